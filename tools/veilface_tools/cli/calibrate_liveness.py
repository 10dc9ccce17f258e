"""`veilface calibrate --liveness`."""

from pathlib import Path

from veilface.api import DEFAULT_LIVENESS_THRESHOLD
from veilface.errors import Explained
from veilface.faces.liveness import Passive
from veilface.faces.model import FaceModel
from veilface.models import catalogue
from veilface_tools.calibration import attacks
from veilface_tools.cli.output import end_if_json, progress, say, table
from veilface_tools.photo_files import is_photo, is_stray, photos_in, under

_LAYOUT = "Lay it out as live/, and a folder for each kind of attack, such as print/ and screen/."


def run(captures: Path, model: str | None, model_dir: Path | None, as_json: bool) -> None:
    kinds, folders = _files_by_kind(captures), catalogue.required(model_dir)
    folder = catalogue.choose(model_dir, model or next(iter(folders)))
    if (passive := Passive.among(folders.values())) is None:
        raise Explained("The liveness model is not installed. Run `veilface models pull liveness`.")
    photos = {kind: list(filter(is_photo, paths)) for kind, paths in kinds.items()}
    with progress() as bar:
        task = bar.add_task("Reading photos", total=sum(map(len, photos.values())))
        results = attacks.judge_all(FaceModel(folder).detector, passive, photos, lambda: bar.advance(task))
    for kind, paths in kinds.items():
        results[kind] += ["not_a_photo"] * (len(paths) - len(photos[kind]))
    report = attacks.measure(folder.manifest.id, results)
    end_if_json(report, as_json)
    say(f"Faces were found by {report.model}. A file that is not judged opens no door, and is in no rate.\n")
    reasons = list(dict.fromkeys(["too_close", "no_face", *(r for each in report.captures for r in each.not_judged)]))
    table(
        ["folder", "files", "judged", *reasons],
        ([c.folder, c.files, c.judged, *(c.not_judged.get(r, 0) for r in reasons)] for c in report.captures),
    )
    say()
    table(
        ["threshold", "live refused (BPCER)", *(f"{kind} accepted (APCER)" for kind in list(kinds)[1:])],
        map(_cells, report.rates),
    )
    for sentence in report.advice:
        say(f"\n{sentence}")


def _files_by_kind(root: Path) -> dict[str, list[Path]]:
    """The live ones first."""
    folders = [path for path in sorted(root.iterdir()) if path.is_dir() and not is_stray(path)]
    kinds = {folder.name: [path for path in under(folder) if not is_stray(path)] for folder in folders}
    if attacks.LIVE not in kinds:
        raise Explained(f"{root} has no folder named {attacks.LIVE}. {_LAYOUT}")
    if len(kinds) == 1:
        raise Explained(f"{root} has no folder of attacks. {_LAYOUT}")
    if photos_in(root):
        raise Explained(f"{root} has photos that are in no folder, and so are neither live nor an attack. {_LAYOUT}")
    for kind, paths in kinds.items():
        if not any(map(is_photo, paths)):
            raise Explained(f"{root / kind} has no photos. Add some, or remove it. A video must be saved as frames.")
    return {attacks.LIVE: kinds[attacks.LIVE]} | kinds


def _cells(rates: attacks.Rates) -> list[str]:
    label = f"{rates.threshold:g}" + ", the default" * (rates.threshold == DEFAULT_LIVENESS_THRESHOLD)
    shares = rates.live_refused, *rates.attacks_accepted.values()
    return [label, *(f"{share.rate:.1%} ({share.count:,} of {share.of:,})" for share in shares)]
