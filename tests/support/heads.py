"""Real heads and real prints, and answers to challenges that are made from them."""

from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace
from unittest.mock import patch

import cv2
import numpy as np
import pytest
from PIL import Image
from prometheus_client import REGISTRY

from tests.support.models import loaded
from tests.support.photos import encoded, opened, public_data
from veilface.client import Answer, Client
from veilface.faces.finding import find
from veilface.runtime.timing import Stopwatch
from veilface_auth.gallery.search import Searcher
from veilface_auth.liveness import challenges

needs_heads = pytest.mark.skipif(
    not (public_data("webcam") and public_data("poses")), reason="VEILFACE_TEST_DATA lacks webcam or poses"
)
BOTH_WAYS = ("left", "right", "right", "left")
OTHER_WAY = {"left": "right", "right": "left"}


@cache
def captures(kind, person):
    """`kind` is `live` or `print`."""
    return [path.read_bytes() for path in sorted(public_data(f"webcam/{kind}/{person}").iterdir())]


def views(series, degrees=30, tilt=0):
    """Of one head: from the `front`, and turned to its own `left` and `right`."""
    pans = {"front": 0, "left": -degrees, "right": degrees}
    return {way: public_data(f"poses/{series}/tilt{tilt:+}_pan{pan:+}.jpg").read_bytes() for way, pan in pans.items()}


def flat_views(photo, degrees):
    """Of a flat picture that is turned about its upright axis, at one and a half times its width from the lens."""
    pixels = np.asarray(opened(photo))
    height, width = pixels.shape[:2]
    lens = np.array([[1.5 * width, 0, width / 2], [0, 1.5 * width, height / 2], [0, 0, 1]])

    def turned(angle):
        warp = lens @ np.array([[np.cos(angle), 0, 0], [0, 1, 0], [np.sin(angle), 0, 1]]) @ np.linalg.inv(lens)
        warped = cv2.warpPerspective(pixels, warp, (width, height), borderMode=cv2.BORDER_REPLICATE)
        return encoded(Image.fromarray(warped), quality=95)

    return {"front": photo, "left": turned(np.radians(degrees)), "right": turned(-np.radians(degrees))}


def folded_views(photo, fold=30, degrees=30):
    """Of a picture that is folded back on both sides of the nose, and seen from afar."""
    pixels = np.asarray(opened(photo))
    nose = find(loaded("sface").detector, photo, Stopwatch()).face.landmarks[2, 0]
    across, down = np.meshgrid(*(np.arange(side, dtype=np.float32) for side in pixels.shape[1::-1]))

    def turned(angle):
        shrunk = np.where(across < nose, np.cos(np.radians(fold - angle)), np.cos(np.radians(fold + angle)))
        source = (nose + (across - nose) / shrunk).astype(np.float32)
        warped = cv2.remap(pixels, source, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return encoded(Image.fromarray(warped), quality=95)

    return {"front": turned(0), "left": turned(degrees), "right": turned(-degrees)}


def answer(challenge, seen, steps=None):
    return Answer(challenge.id, seen["front"], [[seen[step]] for step in steps or challenge.steps])


def rigged(client, engine, steps=BOTH_WAYS):
    """A challenge with these steps, from a stack in this process."""
    coming = iter(steps)
    with patch.object(challenges, "secrets", SimpleNamespace(choice=lambda _: next(coming))):
        return client.challenge(engine)


def client_of(stack, engines, scopes=("identify", "distances")):
    return Client(stack.url, stack.client.create_key(list(scopes), engines).key)


def failures(check):
    """As a stack in this process has counted them."""
    return REGISTRY.get_sample_value("veilface_liveness_failures_total", {"check": check}) or 0


@contextmanager
def searches():
    """Has a call for each search of a gallery, which is the only way from a decision to keyvault."""
    with patch.object(Searcher, "search", autospec=True, side_effect=Searcher.search) as search:
        yield search
