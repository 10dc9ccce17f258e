import io
from collections.abc import Mapping

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from veilface_tools.calibration.pairs import MIN_ERRORS, STEPS, Pairs
from veilface_tools.calibration.report import Report


def draw(report: Report, pairs: Mapping[str, Pairs]) -> bytes:
    """A PNG."""
    # Groups' names are users' text, not mathematics.
    with matplotlib.rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(13, 4), layout="constrained")
        figure.suptitle(f"{report.model}: {report.photos:,} photos of {report.people:,} people")
        by_distance, trade_off, by_size = figure.subplots(1, 3)
        _by_distance(by_distance, pairs[""])
        _trade_off(trade_off, pairs)
        _by_size(by_size, report)
        for axes in figure.axes:
            axes.grid(alpha=0.3)
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter("")
        figure.savefig(output := io.BytesIO(), format="png", dpi=100)
    return output.getvalue()


def _by_distance(axes: Axes, pairs: Pairs) -> None:
    distance = np.arange(len(pairs.same)) / STEPS
    axes.plot(distance, pairs.different / pairs.different[-1], label="False match")
    axes.plot(distance, 1 - pairs.same / pairs.same[-1], "--", label="False non-match")
    axes.set_yscale("log", nonpositive="mask")
    axes.set(title="Pairs", xlabel="Threshold", ylabel="Rate", xlim=(0.3, 1.5))
    axes.legend()


def _trade_off(axes: Axes, groups: Mapping[str, Pairs]) -> None:
    lines, labels = [], []
    for name, pairs in groups.items():
        if pairs.same[-1] and (shown := pairs.different >= MIN_ERRORS).any():
            lines += axes.plot(pairs.different[shown] / pairs.different[-1], 1 - pairs.same[shown] / pairs.same[-1])
            labels.append(name or "Everyone")
    axes.set(title="Pairs", xscale="log", xlabel="False match rate", ylabel="False non-match rate")
    axes.legend(lines, labels)


def _by_size(axes: Axes, report: Report) -> None:
    if not report.galleries:
        axes.set(title="Too few people to try galleries")
        return
    sizes = [gallery.people for gallery in report.galleries]
    accepted = [gallery.false_match_rate or np.nan for gallery in report.galleries]
    missed = [gallery.false_non_match_rate or np.nan for gallery in report.galleries]
    axes.plot(sizes, accepted, "o-", label="Strangers accepted")
    axes.plot(sizes, missed, "s--", label="Enrolled people missed")
    axes.axhline(report.false_match_rate, color="grey", linestyle=":", label="Configured for strangers")
    axes.set(title="Searches, among held-out people", xscale="log", yscale="log", xlabel="People, one photo each")
    axes.legend()
