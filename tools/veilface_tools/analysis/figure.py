"""The plain and the cipher image, each above its histogram."""

import io

import numpy as np
from matplotlib.figure import Figure

from veilface_tools.analysis.statistics import Analysis

_COLOURS = {1: ["#333333"], 3: ["#d03030", "#209040", "#3060d0"]}


def draw(analysis: Analysis) -> bytes:
    """As PNG."""
    report, figure = analysis.report, Figure(figsize=(12, 8), layout="constrained")
    panels = [("Plain", analysis.plain, report.plain), (f"Cipher, {report.scheme}", analysis.cipher, report.cipher)]
    columns = figure.subplots(2, 2, height_ratios=[3, 1], sharey="row").T
    for (title, pixels, figures), (picture, chart) in zip(panels, columns, strict=True):
        # Nearest neighbour: averaging would smooth the noise to grey.
        picture.imshow(pixels, "gray", vmin=0, vmax=255, interpolation="nearest")
        picture.set(title=f"{title}: {figures.entropy:.4f} bits a byte", xticks=[], yticks=[])
        planes = np.atleast_3d(pixels).transpose(2, 0, 1)
        for plane, colour in zip(planes, _COLOURS[len(planes)], strict=True):
            chart.plot(np.bincount(plane.ravel(), minlength=256), color=colour)
        # Cut off at four times the mean, since a few values would flatten the rest.
        chart.set(title="Histogram, in pixels", xlim=(0, 255), ylim=(0, max(1, 4 * planes[0].size / 256)))
    figure.savefig(output := io.BytesIO(), format="png", dpi=100)
    return output.getvalue()
