"""The main job on real faces: 500 people, their second photos and 500 strangers, through REST, on defaults."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tests.support.stack import running
from veilface_auth.engines.thresholds import MARGIN
from veilface_edge.faces.decoding import decode

PEOPLE = 500
NOISE = 0.005


def test_lfw_accuracy_and_agreement_with_a_plaintext_search(lfw, model_dir, face_model, tmp_path, capsys):
    members = [name for name, photos in lfw.items() if len(photos) > 1][:PEOPLE]
    strangers = [name for name, photos in lfw.items() if len(photos) == 1][:PEOPLE]
    enrolled = [lfw[name][0] for name in members]
    probes = [lfw[name][1] for name in members] + [lfw[name][0] for name in strangers]

    def embed(path):
        picture = decode(path.read_bytes())
        return face_model.embed(face_model.crop(picture.image, face_model.locate(picture)))

    with running(tmp_path / "data", VEILFACE_MODEL_DIR=model_dir) as stack, ThreadPoolExecutor(3) as pool:
        client, engine = stack.client, stack.new_engine()
        list(pool.map(lambda p: client.enroll(p.read_bytes(), engines=[engine], name=p.parent.name), enrolled))
        decisions = list(pool.map(lambda path: client.identify(engine, path.read_bytes()), probes))
        threshold = client.engine(engine).threshold
        gallery, vectors = (np.array(list(pool.map(embed, paths))) for paths in (enrolled, probes))

    answers = [decision.person.name if decision.person else decision.outcome for decision in decisions]
    right = sum(answer == name for answer, name in zip(answers, members, strict=False))
    wrong = sum(decision.outcome == "match" for decision in decisions[:PEOPLE]) - right
    admitted = sum(decision.outcome == "match" for decision in decisions[PEOPLE:])

    differing = []
    for decision, answer, vector in zip(decisions, answers, vectors, strict=True):
        distances = np.linalg.norm(gallery - vector, axis=1)
        best, second = np.sort(distances)[:2]
        plain = (
            "no_match" if best > threshold else "ambiguous" if second - best <= MARGIN else members[distances.argmin()]
        )
        if answer != plain:
            differing.append(min(abs(best - threshold), abs(second - best - MARGIN)))
        elif decision.person:
            assert abs(decision.distance - best) < 0.005 + NOISE
    with capsys.disabled():
        print(
            f"\nLFW at threshold {threshold}: {right} right and {wrong} wrong of {PEOPLE}, {admitted} of {PEOPLE} "
            f"strangers admitted, {len(differing)} of {len(probes)} decisions unlike a plaintext search's"
        )
    assert right >= 0.70 * PEOPLE
    assert wrong <= 0.01 * PEOPLE
    assert admitted <= 0.02 * PEOPLE
    assert max(differing, default=0) <= NOISE
