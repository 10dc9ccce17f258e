"""Pictures that show more of their kind than of their person. Enrolled, one would let in strangers pictured alike.

Each measure compares parts of one face with each other, so none follows the tone of the skin. The limits were set
on the photos that docs/accuracy.md lists. Pictures that fall just short of one, the models still tell apart.
"""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from veilface.errors import Problem
from veilface.faces.finding import Sighting
from veilface.faces.geometry import aligned
from veilface.faces.network import Floats

# Parts of a face that is aligned in 112 by 112 pixels, as rows and columns.
_HEAD = np.s_[20:108:2, 20:92:2]
_INNER, _UPPER = np.s_[34:104, 28:84], np.s_[34:70, 28:84]
_BROW, _BRIDGE = np.s_[30:38:2, 42:70:2], np.s_[42:58:2, 51:61:2]
_EYES = np.s_[48:58, 30:46], np.s_[48:58, 66:82]
_CHEEKS = np.s_[68:80:2, 34:78:2]
_NOSE, _MOUTH, _JAW = np.s_[72:82, 46:66], np.s_[84:100, 44:68], np.s_[72:104:2, 38:74:2]
# Squares that are finer than this share of the face do no harm.
_GRID_PIXELS = 128
_DRAWN = "This looks like a drawing, or is heavily retouched. Send a photo."


def check(sighting: Sighting) -> None:
    pixels = _blurred(np.asarray(aligned(sighting.picture.image, sighting.face, 112), np.float32), 1)
    # Aligning would soften lines and squares, so those are sought in the pixels as they came.
    unturned = sighting.cut_out().convert("F")
    unturned.thumbnail((_GRID_PIXELS, 2 * _GRID_PIXELS), Image.Resampling.BOX)
    if _is_infrared(pixels):
        detail = "The picture is colourless and bleached, like an infrared one or a sketch. Take one in ordinary light."
        raise Problem("poor_quality", detail, "infrared")
    if _is_blocky(grey := np.asarray(unturned)):
        detail = "The face is made of coarse squares. Send the original photo, not an enlarged or compressed copy."
        raise Problem("poor_quality", detail, "blocky")
    # A mask is flat too, so the upper half must agree.
    texture, upper_texture = _textures(pixels.mean(axis=2))
    if all(map(_has_few_tones, (grey, grey[: len(grey) // 2]))) or (texture < 0.04 and upper_texture < 0.08):
        raise Problem("poor_quality", _DRAWN, "drawn")
    # In logarithms, the strength of the light is a constant that differences lose.
    logs = np.log(pixels + 16)
    if _is_masked(logs):
        raise Problem("poor_quality", "The nose and mouth are covered. Uncover them for this photo.", "covered")
    if all(_is_behind_a_lens(logs[eye], logs[_CHEEKS]) for eye in _EYES):
        detail = "The eyes cannot be seen. Take off dark glasses, or anything that shades them, for this photo."
        raise Problem("poor_quality", detail, "covered")
    # Grain can give a drawing some texture.
    if texture < 0.07 and _is_one_paint(pixels):
        raise Problem("poor_quality", _DRAWN, "drawn")


def _is_infrared(pixels: Floats) -> bool:
    """One tint, with skin near white, or lips and eyes nearly as light as it. A black-and-white photo has neither."""
    second_colour = np.linalg.eigvalsh(np.cov(pixels[_HEAD].reshape(-1, 3).T))[1]
    darkest, middle, lightest = np.percentile(pixels[40:102, 30:82].max(axis=2), [5, 50, 95])
    return bool(second_colour < 2**2 and (middle > 205 or darkest > 0.68 * lightest))


def _has_few_tones(grey: Floats) -> bool:
    """Most of it stands in spikes of its histogram."""
    shares = np.histogram(grey, 64, (grey.min(), grey.max() + 1))[0] / grey.size
    around = np.median(sliding_window_view(np.pad(shares, 4, "reflect"), 9), axis=1)
    return bool((shares - around).clip(0).sum() > 0.48)


def _textures(grey: Floats) -> tuple[float, float]:
    """Usual detail over that of edges, in the face and its upper half. Unlike a drawing, skin has some everywhere."""
    detail = np.abs(_blurred(grey, 1) - _blurred(grey, 2))
    usual, edges = np.percentile(detail[_INNER], [30, 95])
    return float(usual / (edges + 1e-6)), float(np.percentile(detail[_UPPER], 30) / (edges + 1e-6))


def _is_one_paint(pixels: Floats) -> bool:
    """Half of a coloured face has exactly one hue, however it is shaded. Skin's varies."""
    colours = _blurred(pixels, 1)[_INNER].reshape(-1, 3) + 8
    hues = colours / colours.sum(axis=1, keepdims=True)
    usual, furthest = np.percentile(np.linalg.norm(hues - np.median(hues, axis=0), axis=1), [50, 97])
    return bool(furthest > 0.015 and usual < 0.07 * (furthest + 0.01))


def _is_blocky(grey: Floats) -> bool:
    """Its edges run at right angles, as angles that agree when taken four times. So they do above a chequered mask."""
    slopes = (cv2.Scharr(grey, -1, 1, 0) + 1j * cv2.Scharr(grey, -1, 0, 1))[2:-2, 2:-2]
    votes = (slopes / (np.abs(slopes) + 16)) ** 4
    return all(abs(part.sum()) > 0.27 * np.abs(part).sum() for part in (votes, votes[: len(votes) // 2]))


def _is_masked(logs: Floats) -> bool:
    """Next to no skin shows below the eyes, or there is no nose or mouth in it. A beard leaves the nose and cheeks."""
    skin = np.concatenate([logs[part].reshape(-1, 3) for part in (_BROW, _BRIDGE)])
    light = logs.mean(axis=2)
    detail = _blurred(light, 1) - _blurred(light, 2.5)
    features = max(detail[part].std() for part in (_NOSE, _MOUTH)) / (detail[46:58, 30:82].std() + 1e-3)
    return bool(np.percentile(_unlike(logs[_JAW], skin, 0.25), 20) > 0.22 or features < 0.28)


def _is_behind_a_lens(eye: Floats, cheeks: Floats) -> bool:
    """Far darker than the cheeks or far from their colour, or a little of either with no eye to be seen."""
    light = np.exp(eye.mean(axis=2) - np.median(cheeks.mean(axis=2)))
    dim, bright = np.percentile(light, [15, 85])
    tint = np.percentile(_unlike(eye[::2, ::2], cheeks, 0.1), 30)
    return bool(bright < 0.36 or tint > 0.36 or (bright - dim < 0.12 and (bright < 0.6 or tint > 0.12)))


def _unlike(part: Floats, skin: Floats, weight_of_light: float) -> Floats:
    """For each pixel, how far its colour is from the nearest tenth of the skin's."""
    apart = part.reshape(-1, 1, 3) - skin.reshape(1, -1, 3)
    light = apart.mean(axis=2, keepdims=True)
    distances = np.sqrt(((apart - light) ** 2).sum(axis=2) + (weight_of_light * light[..., 0]) ** 2)
    return np.asarray(np.percentile(distances, 10, axis=1), np.float32)


def _blurred(values: Floats, radius: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(values, (0, 0), radius), np.float32)
