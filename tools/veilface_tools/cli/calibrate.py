from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from unicodedata import normalize

import typer

from veilface.errors import Explained
from veilface.files import write_private
from veilface.models import catalogue
from veilface_tools.cli.options import Encoding, Json, ModelDir, check_target
from veilface_tools.cli.output import print_json, progress, say, table, warn
from veilface_tools.photo_files import people_in

if TYPE_CHECKING:
    from veilface_tools.calibration.report import PairRates, Report

app = typer.Typer()

_REPORTS = Path("calibration")


@app.command()
def calibrate(
    photos: Annotated[Path, typer.Argument(metavar="DIR", exists=True, file_okay=False, help="Name/photo.jpg")],
    liveness: Annotated[
        bool,
        typer.Option("--liveness", help="Measure the liveness check. DIR has live/, and a folder for each attack."),
    ] = False,
    model: Annotated[str | None, typer.Option(help="Its id, if several are installed.")] = None,
    model_dir: ModelDir = None,
    groups: Annotated[Path | None, typer.Option(help="A CSV of `name` and `group`, to report each group.")] = None,
    encoding: Encoding = None,
    leave_out: Annotated[list[str] | None, typer.Option(help="A folder that is wrongly labelled. Repeatable.")] = None,
    out: Annotated[Path, typer.Option(help="The folder for the report and its curves.")] = _REPORTS,
    force: Annotated[bool, typer.Option("--force", help="Replace a report that is already there.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Leave the model's manifest as it is.")] = False,
    loosen: Annotated[
        bool, typer.Option("--loosen", help="Take these photos' table alone, even where it lets more in.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Measure a model's error rates on your photos, and tighten its thresholds where they need it."""
    if liveness:
        from veilface_tools.cli import calibrate_liveness

        if groups or encoding or leave_out or loosen or out != _REPORTS:
            raise Explained("--liveness prints its report and changes nothing. It takes --model and --json.")
        calibrate_liveness.run(photos, model, model_dir, as_json)
        return

    from veilface.faces.model import FaceModel
    from veilface_tools.calibration import curves, report
    from veilface_tools.calibration.faces import embed_all
    from veilface_tools.calibration.groups import read_groups

    folder, people = catalogue.choose(model_dir, model), people_in(photos)
    if not people:
        raise Explained(f"{photos} has no folders of photos. Lay it out as Name/photo.jpg.")
    for name in dict.fromkeys(leave_out or ()):
        if people.pop(normalize("NFC", name), None) is None:
            raise Explained(f"--leave-out names a folder of photos that is not in {photos}.")
    members = read_groups(groups, people, encoding) if groups else {}
    out.mkdir(parents=True, exist_ok=True)
    report_file, curves_file = out / "report.json", out / "curves.png"
    for target in (report_file, curves_file):
        check_target(target, force, groups)
    with progress() as bar:
        task = bar.add_task("Reading photos", total=sum(map(len, people.values())))
        faces, refused = embed_all(FaceModel(folder), people, lambda: bar.advance(task))
    if refused:
        warn(f"Photos refused: {', '.join(f'{count} {code}' for code, count in refused.items())}.")
    found, pairs = report.measure(folder.manifest.id, faces, refused, members)
    write_private(report_file, found.model_dump_json(indent=2).encode(), overwrite=force)
    write_private(curves_file, curves.draw(found, pairs), overwrite=force)
    print_json(found) if as_json else _print(found)
    warn(f"The report and its curves are in {out}.")
    if dry_run:
        return
    present = folder.manifest.calibration
    chosen = pairs[""].no_looser_than(present, found.calibration) if present and not loosen else found.calibration
    folder.rewrite(principal_axes=report.principal_axes(faces) or folder.manifest.principal_axes)
    if chosen == present:
        warn("The model's table holds for these photos, and stays as it is. --loosen would replace it with theirs.")
        return
    earlier = [*folder.manifest.earlier_calibrations, *filter(None, [present])]
    folder.rewrite(calibration=chosen, earlier_calibrations=earlier)
    warn(f"The manifest in {folder.path} has a new table. Restart Veilface for new engines to take it.")
    warn("An existing engine then takes it with `veilface engines set ID recalibrate=true`.")
    if present:
        warn(f"The one before is kept there too: `veilface models revert {folder.manifest.id}` brings it back.")


def _print(report: "Report") -> None:
    say(f"{report.model}: {report.photos:,} photos of {report.people:,} people.\n")
    table(["distance", "false matches", "false non-matches"], map(_cells, report.pairs))
    if report.galleries:
        say(f"\nAt {100 * report.false_match_rate:g}% for strangers, on {report.held_out_people:,} held-out people:")
        rows = []
        for g in report.galleries:
            rates = (None if rate is None else f"{rate:.2%}" for rate in (g.false_match_rate, g.false_non_match_rate))
            rows.append([f"{g.people:,}", f"{g.threshold}{'' if g.calibrated else ', extrapolated'}", *rates])
        table(["gallery", "threshold", "strangers accepted", "enrolled people missed"], rows)
    else:
        say("\nThere are too few people to hold some out, so no gallery was tried.")
    if report.groups:
        say()
        rows = [[group.name, f"{group.people:,}", *_cells(group.rates)] for group in report.groups]
        table(["group", "people", "distance", "false matches", "false non-matches"], rows)
    say("\nThe nearest photos under different names. If they show one person, correct that or use --leave-out:")
    for suspect in report.suspects:
        say(f"{suspect.distance:.3f}  {'  '.join(suspect.photos)}")


def _cells(rates: "PairRates") -> list[str]:
    shares = ((rates.false_matches, rates.different_pairs), (rates.false_non_matches, rates.same_pairs))
    return [str(rates.distance), *(f"{n / of:.2g} ({n:,} of {of:,})" if of else "no pairs" for n, of in shares)]
