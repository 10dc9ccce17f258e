"""The four sets of faces, as each model sees them. What takes minutes to compute is kept in .cache/accuracy."""

import ast
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np

from tests.support.models import MODEL_DIR, loaded
from tests.support.photos import public_data
from veilface import faces
from veilface.errors import Problem
from veilface.faces import quality
from veilface.faces.finding import find
from veilface.models.manifest import digest
from veilface.runtime.timing import Stopwatch
from veilface_tools.calibration.faces import Faces, embed_all
from veilface_tools.photo_files import people_in

FOLDERS = {"lfw": "lfw", "webcam": "webcam/live", "studio": "studio", "poses": "poses"}
# Model-labelled, each on evidence other than a score: the second name of someone who is in LFW twice.
SET_ASIDE = {
    # The same photo under two names.
    *("Andrew_Caldecott", "Martha_Bowen", "Raul_Ibanez"),
    # One name, spelt or ordered in two ways.
    *("Glenn_Rivers", "John_Burnett", "Mireya_Elisa_Moscoso_Rodriguez", "Prince_Felipe", "Ruano_Pascual"),
    *("Sung_Hong_Choi", "Wang_Nan", "Yingfan_Wang"),
    # Wears the sponsor's headband of Janica Kostelic, as in her own photo.
    "Anja_Paerson",
}
# Far nearer than any other two of the studio's people, so the second is reported apart.
LOOK_ALIKES = ("009", "019")


@cache
def people(name):
    """`poses` has two folders for each person."""
    listed = {}
    for folder, paths in people_in(public_data(FOLDERS[name])).items():
        if folder not in (*SET_ASIDE, LOOK_ALIKES[1]):
            listed.setdefault(folder.partition("-")[0] if name == "poses" else folder, []).extend(paths)
    return listed


def _cached(label, model, sources, compute):
    code = [ast.dump(ast.parse(Path(faces.__file__).with_name(f"{source}.py").read_text())) for source in sources]
    key = digest([code, loaded(model).manifest.files, sorted(SET_ASIDE)])
    path = MODEL_DIR.with_name("accuracy") / f"{label}-{model}-{key[:12]}.npz"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        np.savez(path, *compute())
    return list(np.load(path).values())


_EMBEDDING = ("decoding", "detection", "finding", "geometry", "model", "mtcnn", "yunet")


@cache
def seen(model, name):
    def compute():
        found = embed_all(loaded(model), people(name), lambda: None)[0]
        return found.vectors, found.names, found.paths

    return Faces(*_cached(name, model, _EMBEDDING, compute))


def verdict(photo, model="sface"):
    """Why an enrolment would be refused, or "" if it would not."""
    try:
        quality.check(find(loaded(model).detector, photo, Stopwatch()))
    except Problem as problem:
        return problem.reason or problem.code
    return ""


@cache
def verdicts(name, model="sface"):
    paths = [str(path) for paths in people(name).values() for path in paths]

    def compute():
        with ThreadPoolExecutor(2) as pool:
            return [list(pool.map(lambda path: verdict(Path(path).read_bytes(), model), paths))]

    (found,) = _cached(f"verdicts-{name}", model, (*_EMBEDDING, "likeness", "quality"), compute)
    return dict(zip(paths, found.tolist(), strict=True))


def enrollable(found, name):
    return np.array([not verdicts(name)[path] for path in found.paths])


def halves(found, name):
    """By person. LFW's are 30 and 70 in a hundred, so that the larger still fills a gallery of 2,000."""
    names = np.unique(found.names)
    return found.split() if name == "lfw" else (found.of(names[::2]), found.of(names[1::2]))
