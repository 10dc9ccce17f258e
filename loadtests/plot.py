from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from veilface_tools.bench.search import Run

# Registrants and seconds, as published in the FRIP paper for 2 vCPUs.
PAPER = {1: 1.13, 120: 3.10, 250: 4.95}


def round_trips(runs: Sequence[Run], hardware: str, target: float, path: Path) -> None:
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
    axes.set_title(hardware, fontsize="small")
    axes.grid(alpha=0.3)
    axes.legend(loc="center left")
    figure.savefig(path, dpi=130)
