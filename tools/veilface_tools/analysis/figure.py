"""The plain and the cipher image, each above its histogram."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from veilface_tools.analysis.statistics import Analysis, Pixels

_SIDE, _CHART, _GAP = 512, 170, 44
_COLOURS = {1: ["#333333"], 3: ["#d03030", "#209040", "#3060d0"]}


def draw(analysis: Analysis) -> bytes:
    """As PNG."""
    report = analysis.report
    canvas = Image.new("RGB", (2 * _SIDE + 3 * _GAP, _SIDE + _CHART + 3 * _GAP), "white")
    pen = ImageDraw.Draw(canvas)
    pen.font = ImageFont.load_default(16)
    panels = [("Plain", analysis.plain, report.plain), (f"Cipher, {report.scheme}", analysis.cipher, report.cipher)]
    tallest = max(int(_histograms(pixels).max()) for _, pixels, _ in panels)
    for column, (title, pixels, figures) in enumerate(panels):
        left, floor = _GAP + column * (_SIDE + _GAP), 2 * _GAP + _SIDE + _CHART
        pen.text((left, _GAP - 10), f"{title}: {figures.entropy:.4f} bits a byte", "black", anchor="ls")
        # Nearest neighbour: averaging would smooth the noise to grey.
        canvas.paste(
            ImageOps.pad(Image.fromarray(pixels), (_SIDE, _SIDE), Image.Resampling.NEAREST, "white"), (left, _GAP)
        )
        histograms = _histograms(pixels)
        # One scale for both, cut off where a few values would flatten the rest.
        top = min(tallest, max(1, round(4 * histograms.mean())))
        pen.text((left, floor - _CHART - 8), f"Histogram, 0 to {top:,} pixels", "black", anchor="ls")
        pen.rectangle((left, floor - _CHART, left + _SIDE, floor), outline="#bbbbbb")
        for counts, colour in zip(histograms, _COLOURS[len(histograms)], strict=True):
            heights = np.minimum(counts / top, 1) * _CHART
            pen.line([(left + 1 + 2 * value, floor - float(height)) for value, height in enumerate(heights)], colour, 2)
        for value in (0, 128, 255):
            pen.text((left + 2 * value, floor + 6), str(value), "black", anchor="mt")
    output = io.BytesIO()
    canvas.save(output, "PNG")
    return output.getvalue()


def _histograms(pixels: Pixels) -> np.ndarray:
    return np.array([np.bincount(plane.ravel(), minlength=256) for plane in np.atleast_3d(pixels).transpose(2, 0, 1)])
