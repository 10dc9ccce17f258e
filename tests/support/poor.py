"""Poor pictures, made from good ones in many colours and shapes. Each takes a generator, an image and its face."""

import io

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps

CLOTH = ["#ffffff", "#a8d4ec", "#7fb2dc", "#151515", "#808080", "#1c2850", "#9bd0b0", "#f0b8c8", "#e0e0d8", "#c8a080"]
LENSES = ["#000000", "#101010", "#202020", "#2c1c10", "#102818", "#101838", "#383838", "#401828"]
SKIN = ["#ffdbb8", "#f1c27d", "#e0ac69", "#c68642", "#96644a", "#5c3a24", "#ffd940"]


def _colour(rng, usual=()):
    if usual and rng.random() < 0.7:
        return np.array(Image.new("RGB", (1, 1), str(rng.choice(usual))).getpixel((0, 0)))
    return rng.integers(256, size=3)


def _outline(face, places):
    """From the middle of the eyes, x is in distances between them, and y in distances to the mouth."""
    eyes, mouth = face.landmarks[:2].mean(axis=0), face.landmarks[3:].mean(axis=0)
    across = face.landmarks[1] - face.landmarks[0]
    return [tuple(eyes + x * across + y * (mouth - eyes)) for x, y in places]


def _cover(rng, image, outlines, layer, opacity=1.0):
    """Half of all coverings get shading, grain and a soft edge, as a real one has."""
    stencil = Image.new("L", image.size)
    for outline in outlines:
        ImageDraw.Draw(stencil).polygon(outline, round(255 * opacity))
    layer = np.broadcast_to(layer, (image.height, image.width, 3)).astype(float)
    if rng.random() < 0.5:
        light = cv2.resize(rng.uniform(0.75, 1.05, (12, 12)), image.size, interpolation=cv2.INTER_CUBIC)
        layer = layer * light[..., None] + rng.normal(0, 3, layer.shape)
        stencil = stencil.filter(ImageFilter.GaussianBlur(0.8))
    return Image.composite(Image.fromarray(layer.clip(0, 255).astype("u1")), image, stencil)


def masked(rng, image, face):
    top, side, wide, chin = rng.uniform((0.2, 0.35, 0.85, 1.6), (0.45, 0.6, 1.1, 1.9))
    half = [(0.15, top), (wide, side), (wide * 0.95, 1.15), (wide * 0.5, chin - 0.1), (0, chin)]
    shapes = [
        half + [(-x, y) for x, y in reversed(half)],
        [(-wide, top + 0.1), (wide, top + 0.1), (wide, chin), (-wide, chin)],
        [(wide * np.cos(a), (top + chin + (chin - top) * np.sin(a)) / 2) for a in np.linspace(0, 6.28, 30)],
    ]
    layer, (rows, columns) = _colour(rng, CLOTH), np.indices(image.size[::-1]) / face.sides[0]
    pattern = rng.choice(["plain", "pleats", "checks", "skin"], p=[0.5, 0.25, 0.15, 0.1])
    if pattern == "pleats":
        layer = layer * np.where(rows % 0.13 < 0.02, 0.8, 1)[..., None]
    elif pattern == "checks":
        layer = np.where(((rows % 0.16 < 0.08) ^ (columns % 0.16 < 0.08))[..., None], layer, _colour(rng))
    elif pattern == "skin":
        layer = np.array(image.getpixel(_outline(face, [(0, 0.2)])[0]))
    return _cover(rng, image, [_outline(face, shapes[rng.integers(3)])], layer)


def dark_glassed(rng, image, face):
    wide, high, drop, squareness = rng.uniform((0.34, 0.2, 0, 0.3), (0.48, 0.36, 0.08, 1))
    angles = np.linspace(0, 6.28, 40)
    x, y = (np.sign(curve) * np.abs(curve) ** squareness for curve in (np.cos(angles), np.sin(angles)))
    outlines = [_outline(face, zip(eye + wide * x, drop + high * y, strict=True)) for eye in (-0.5, 0.5)]
    outlines.append(_outline(face, [(-1.05, -0.1), (1.05, -0.1), (1.05, -0.03), (-1.05, -0.03)]))
    return _cover(rng, image, outlines, _colour(rng, LENSES), min(1, rng.uniform(0.8, 1.3)))


def blocky(rng, image, face):
    """Enlarged from a face of 10 to 24 pixels, or compressed until JPEG's squares show."""
    if rng.random() < 0.2:
        image.save(saved := io.BytesIO(), "JPEG", quality=int(rng.integers(1, 6)))
        return Image.open(saved).convert("RGB")
    small = ImageOps.scale(image, rng.uniform(10, 24) / face.sides[0], int(rng.choice([0, 2, 4])))
    large = small.resize(image.size, Image.Resampling.NEAREST)
    return large.rotate(rng.uniform(-10, 10), Image.Resampling.BILINEAR) if rng.random() < 0.25 else large


def infrared(rng, image, face, settings=None):
    """Simulated: the red channel, softened, bleached and noisy. A camera with no filter tints it."""
    soft, gamma, gain, noise = settings or rng.uniform((0.8, 0.45, 1, 3), (2, 0.7, 1.25, 10))
    red = np.asarray(image.getchannel("R").filter(ImageFilter.GaussianBlur(float(soft * face.sides[0]) / 95))) / 255
    grey = 255 * gain * red**gamma + rng.normal(0, noise, red.shape)
    tint = [(1, 1, 1), (1, 1, 1), (1, 0.85, 1), (0.8, 1, 0.8)][0 if settings else rng.integers(4)]
    return Image.fromarray((grey.clip(0, 255)[..., None] * tint).astype("u1"))


def drawn(rng, image, face):
    """Mostly an avatar of flat or shaded shapes, which owes nothing to the photo. Else the photo, in a few inks."""
    if (style := rng.random()) < 0.15:
        return image.filter(ImageFilter.MedianFilter(5)).quantize(int(rng.integers(4, 10)), dither=0).convert("RGB")
    if style < 0.3:
        grey = cv2.medianBlur(np.asarray(image.convert("L")), 3)
        return Image.fromarray(cv2.adaptiveThreshold(grey, 255, 0, 0, 9, 4)).convert("RGB")
    picture = Image.new("RGB", (500, 500), tuple(_colour(rng)))
    pen, skin, hair = ImageDraw.Draw(picture), _colour(rng, SKIN), tuple(_colour(rng) // 2)
    wide, high, apart, eye, nose, mouth = rng.uniform((95, 120, 38, 15, 35, 28), (120, 150, 52, 24, 55, 48))
    line = "black" if rng.random() < 0.3 else None
    pen.ellipse((100, 390, 400, 620), tuple(_colour(rng)))
    pen.rectangle((215, 350, 285, 415), tuple(skin))
    pen.ellipse((238 - wide, 220 - high, 262 + wide, 190 + high), hair)
    pen.ellipse((250 - wide, 255 - high, 250 + wide, 255 + high), tuple(skin), line, 3)
    for x in (250 - apart, 250 + apart):
        pen.ellipse((x - eye, 230 - eye * 0.6, x + eye, 230 + eye * 0.6), "white", line, 2)
        pen.ellipse((x - 9, 221, x + 9, 239), "#201810")
        pen.line((x - 24, 204, x + 24, 204), hair, 7)
    pen.polygon([(250, 240), (234, 240 + nose), (266, 240 + nose)], tuple(skin * 3 // 4))
    pen.chord((250 - mouth, 300, 250 + mouth, 345), 0, 180, (int(rng.integers(140, 200)), 65, 70))
    picture = picture.reduce(2).rotate(rng.uniform(-6, 6) * (rng.random() < 0.5))
    from_light = np.linalg.norm(np.indices((250, 250)).T - rng.uniform(90, 160, 2), axis=2, keepdims=True) / 90
    shade = (1 - rng.choice([0, 0, 0.3]) * from_light**2).clip(0.4)
    grain = rng.normal(0, rng.choice([0, 0, 2]), (250, 250, 3))
    return Image.fromarray((np.asarray(picture) * shade + grain).clip(0, 255).astype("u1"))


# Each with the reason for which it is refused.
KINDS = {masked: "covered", dark_glassed: "covered", blocky: "blocky", infrared: "infrared", drawn: "drawn"}
