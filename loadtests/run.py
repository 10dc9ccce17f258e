"""Run the scenarios on throw-away services, find where the doors saturate, and plot round trips."""

import argparse
import csv
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from matplotlib.figure import Figure

from loadtests.building import build
from veilface.api import Liveness
from veilface.errors import Explained
from veilface_tools.bench.search import Run, Setting, measure
from veilface_tools.cli.output import say, table, warn
from veilface_tools.embedded.scratch import scratch_services

_TARGET_SECONDS = 3
_LOCUSTFILE = Path(__file__).with_name("locustfile.py")
_FIGURES = ("Request Count", "Failure Count", "50%", "95%")
# Whether every target was met, and a row of Locust's for each kind of request.
Result = tuple[bool, list[dict[str, str]]]
SCENARIOS = {
    "doors": (10, ["Door"]),
    "rush": (10, ["Registrar"]),
    "mixed": (10, ["Door", "Registrar", "Leaver"]),
    **{f"doors-{count}": (count, ["Door"]) for count in (1, 2, 4, 30)},
}
# Registrants and seconds, as published in the FRIP paper for 2 vCPUs.
PAPER = {1: 1.13, 120: 3.10, 250: 4.95}


def main() -> int:
    options = _parser().parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    if any(options.out.iterdir()):
        raise Explained(f"{options.out} is not empty. Give --out a new or empty folder.")
    passed, rows = True, []
    rates: dict[int, float] = {}
    for name in dict.fromkeys(options.scenarios):
        warn(f"Scenario {name}")
        with _site(options, options.liveness) as run:
            ran, entries = run(name, *SCENARIOS[name])
        passed &= ran
        for entry in entries:
            rate = float(entry["Requests/s"])
            figures = [entry[column] for column in _FIGURES]
            rows.append([name, SCENARIOS[name][0], entry["Name"], f"{rate:.1f}", *figures])
            rates |= {SCENARIOS[name][0]: rate} if name.startswith("doors") else {}
    table(["scenario", "users", "request", "a second", "sent", "failed", "p50 ms", "p95 ms"], rows)
    say(f"The doors' liveness was {options.liveness}.")
    if len(rates) > 1:
        first = min(users for users, rate in rates.items() if rate >= 0.9 * max(rates.values()))
        say(f"The doors saturate at {max(rates.values()):.1f} photos a second; {first} at once come within a tenth.")
    if options.entrances:
        _count_entrances(options)
    if options.sizes:
        report = measure(options.sizes, Setting(40, options.photos, options.model_dir, options.model), warn)
        (options.out / "round-trip.json").write_text(report.model_dump_json(indent=2))
        _plot(report.runs, report.hardware, options.p95, options.out / "round-trip.png")
        passed &= all(run.p95_seconds <= options.p95 for run in report.runs)
    say(f"{'Passed' if passed else 'FAILED'}. The results are in {options.out}.")
    return 0 if passed else 1


def _count_entrances(options: argparse.Namespace) -> None:
    """To find the limit is to pass it, so a miss here does not fail the run."""
    rows, most = [], 0
    with _site(options, None) as run:
        for count in sorted(options.entrances):
            held, entries = run(f"entrances-{count}", count, ["Entrance"])
            rows += [[count, *(entry[column] for column in _FIGURES)] for entry in entries]
            if not held:
                break
            most = count
    table(["doors", "sent", "failed", "p50 ms", "p95 ms"], rows)
    say(f"At default settings, {most} doors with a person every five seconds stayed inside {options.p95:g} s.")


@contextmanager
def _site(options: argparse.Namespace, liveness: Liveness | None) -> Iterator[Callable[[str, int, list[str]], Result]]:
    """Services with a filled gallery, and a way to run Locust against them."""
    with scratch_services(options.model_dir, warn) as services:
        building = build(services.client, options.people, options.photos, options.model, liveness)
        warn(f"The doors send {len(building.probes)} photos to {building.model}")

        def run(name: str, users: int, classes: list[str]) -> Result:
            command = [sys.executable, "-m", "locust", "-f", str(_LOCUSTFILE), "--headless"]
            settings = {"host": services.client.url, "users": users, "spawn-rate": users, "run-time": options.seconds}
            settings |= {"building": "/dev/stdin", "p95": options.p95}  # It holds photos, so it is written to no file.
            settings |= {"csv": options.out / name, "loglevel": "WARNING", "stop-timeout": 30}
            command += [*(f"--{key}={value}" for key, value in settings.items()), "--only-summary", *classes]
            environment = os.environ | {"VEILFACE_API_KEY": services.data.admin_key.read_text()}
            code = subprocess.run(
                command, env=environment, input=building.model_dump_json().encode(), check=False
            ).returncode
            results = options.out / f"{name}_stats.csv"
            lines = results.read_text().splitlines() if results.exists() else []
            return code == 0, [entry for entry in csv.DictReader(lines) if entry["Type"]]

        yield run


def _plot(runs: Sequence[Run], hardware: str, target: float, path: Path) -> None:
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.plot(list(PAPER), list(PAPER.values()), "s-", color="tab:gray", label="The paper, as published")
    for pruned, style, label in ((False, "o-", "exact"), (True, "^--", "an eighth of the clusters")):
        if chosen := [run for run in runs if run.probe == "photo" and bool(run.probe_clusters) == pruned]:
            axes.plot([r.templates for r in chosen], [r.p95_seconds for r in chosen], style, label=f"Veilface, {label}")
    axes.axhline(target, color="tab:red", linestyle=":", label=f"The {target:g} s target")
    axes.set(xscale="log", yscale="log", xlabel="People in the gallery", ylabel="Round trip, seconds (ours: p95)")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set_title(f"{hardware}; liveness off", fontsize="small")
    axes.grid(alpha=0.3)
    axes.legend(loc="center left")
    figure.savefig(path, dpi=130)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m loadtests.run", description=__doc__)
    parser.add_argument("--scenarios", nargs="*", choices=SCENARIOS, default=list(SCENARIOS))
    parser.add_argument("--seconds", type=int, default=30, help="the length of each scenario")
    parser.add_argument("--people", type=int, default=10_000, help="the scenarios' gallery")
    parser.add_argument(
        "--sizes", nargs="*", type=int, default=[1, 120, 250, 10_000, 100_000], help="galleries to plot"
    )
    parser.add_argument("--p95", type=float, default=_TARGET_SECONDS, help="the target, in seconds")
    parser.add_argument("--liveness", choices=["off", "passive"], default="off", help="the scenarios' doors")
    parser.add_argument("--photos", type=Path, help="a folder of Name/photo.jpg")
    parser.add_argument("--entrances", nargs="*", type=int, help="numbers of doors to try at default settings")
    parser.add_argument("--model", help="by default, the one that a new engine gets")
    parser.add_argument("--model-dir", type=Path)
    dated = Path(".cache/loadtest", time.strftime("%Y-%m-%d-%H%M%S"))
    parser.add_argument("--out", type=Path, default=dated, help="a new or empty folder")
    return parser


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Explained as error:
        sys.exit(str(error))
