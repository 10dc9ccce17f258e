"""Real faces: the packaged portraits always, and LFW where VEILFACE_TEST_DATA has it."""

import io
import os
from functools import cache
from pathlib import Path

from PIL import Image

from veilface.faces import samples
from veilface_tools.photo_files import people_in

ASTRONAUT, ADMIRAL = (path.read_bytes() for path in samples.portraits().values())


def opened(photo):
    return Image.open(io.BytesIO(photo)).convert("RGB")


def encoded(image, kind="JPEG", **options):
    output = io.BytesIO()
    image.save(output, kind, **options)
    return output.getvalue()


def public_data(name):
    root = os.environ.get("VEILFACE_TEST_DATA")
    return Path(root, name) if root and Path(root, name).exists() else None


@cache
def lfw():
    folder = public_data("lfw")
    return people_in(folder) if folder else {}


def with_bystander(subject, bystander, *, bystander_side=200):
    """The subject in the middle, and someone else at the left edge."""
    scene = Image.new("RGB", (1100, 560), "grey")
    scene.paste(opened(subject).resize((420, 460)), (360, 60))
    scene.paste(opened(bystander).resize((bystander_side, bystander_side)), (0, 0))
    return scene


def reference_scenes():
    scenes = {
        "astronaut": opened(ASTRONAUT),
        "admiral": opened(ADMIRAL),
        "altered": opened(samples.altered(ASTRONAUT)),
        "pair": with_bystander(ADMIRAL, ASTRONAUT, bystander_side=350),
        "cut": opened(ADMIRAL).crop((200, 120, 381, 357)),
        "nobody": opened(ASTRONAUT).crop((300, 250, 512, 512)),
    }
    return scenes | {f"lfw-{photos[0].stem}": opened(photos[0].read_bytes()) for photos in list(lfw().values())[::100]}
