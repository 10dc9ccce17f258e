import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from veilface.faces.decoding import decode
from veilface.sealing.envelope import COIN_BYTES, Envelope, Image
from veilface.sealing.keys import SEED_BYTES, SecretKey
from veilface.sealing.schemes import RINGS, Scheme
from veilface_gpucrypto import lattice
from veilface_gpucrypto.backends.choice import choose
from veilface_tools import photo_files

Pixels = NDArray[np.uint8]

_MAX_SIDE = 1024


class Figures(BaseModel):
    entropy: float = Field(title="Entropy, bits")
    horizontal: float | None = Field(title="Correlation, horizontal")
    vertical: float | None = Field(title="Correlation, vertical")
    diagonal: float | None = Field(title="Correlation, diagonal")
    npcr: float | None = Field(None, title="NPCR, %")
    uaci: float | None = Field(None, title="UACI, %")


class Report(BaseModel):
    scheme: str
    plain: Figures
    cipher: Figures
    # Duong-Ngoc, Nguyen Tan and Lee (2020). Its correlation is the largest of the three.
    paper: Figures = Figures(
        entropy=7.9978, horizontal=0.0039, vertical=0.0039, diagonal=0.0039, npcr=99.6104, uaci=33.4691
    )
    ideal: Figures = Figures(
        entropy=8, horizontal=0, vertical=0, diagonal=0, npcr=100 * 255 / 256, uaci=100 * 257 / 768
    )
    envelope_entropy: float


@dataclass(frozen=True, repr=False)
class Analysis:
    plain: Pixels
    cipher: Pixels
    report: Report


def read_pixels(path: Path) -> Pixels:
    """A grey picture keeps its one channel."""
    image = decode(photo_files.read(path), _MAX_SIDE).image
    image.thumbnail((_MAX_SIDE, _MAX_SIDE))
    pixels = np.asarray(image)
    return pixels[:, :, 0] if (pixels == pixels[:, :, :1]).all() else pixels


def analyse(plain: Pixels, scheme: Scheme) -> Analysis:
    """NPCR and UACI compare the cipher images of two images that differ in one bit."""
    neighbour = plain.copy()
    neighbour.flat[plain.size // 2] ^= 1
    key = SecretKey(RINGS[scheme], os.urandom(SEED_BYTES))
    # The same coins for both, so that any difference comes from that bit.
    coins, items = os.urandom(COIN_BYTES), [(Image.from_pixels(pixels), b"") for pixels in (plain, neighbour)]
    envelopes = lattice.seal(choose("auto"), "0" * 32, key.public, items, lambda _: coins)
    cipher, other = (cipher_image(Envelope.parse(envelope)) for envelope in envelopes)
    difference = np.abs(cipher.astype(np.int16) - other)
    sensitivity = {"npcr": 100 * float((difference > 0).mean()), "uaci": 100 * float(difference.mean()) / 255}
    report = Report(
        scheme=scheme.label,
        plain=measure(plain),
        cipher=measure(cipher).model_copy(update=sensitivity),
        envelope_entropy=entropy(np.frombuffer(envelopes[0], np.uint8)),
    )
    return Analysis(plain, cipher, report)


def cipher_image(envelope: Envelope) -> Pixels:
    """Eight coefficients of c2, in 14 bytes, carry each byte of the image. This takes the first one's low byte."""
    layout, ring = envelope.header.layout, RINGS[envelope.header.scheme]
    c2 = np.frombuffer(envelope.body, np.uint8).reshape(-1, 2, ring.ciphertext_bytes // 2)[:, 1]
    return Image(layout, c2[:, ::14].ravel()[COIN_BYTES : COIN_BYTES + layout.length].tobytes()).pixels()


def measure(pixels: Pixels) -> Figures:
    return Figures(
        entropy=entropy(pixels),
        horizontal=_correlation(pixels[:, :-1], pixels[:, 1:]),
        vertical=_correlation(pixels[:-1], pixels[1:]),
        diagonal=_correlation(pixels[:-1, :-1], pixels[1:, 1:]),
    )


def entropy(values: Pixels) -> float:
    flat = values.ravel()
    # In pieces, since bincount widens every byte to eight.
    counts = np.sum([np.bincount(flat[at : at + 2**20], minlength=256) for at in range(0, len(flat), 2**20)], axis=0)
    shares = counts[counts > 0] / len(flat)
    return float(np.sum(shares * np.log2(1 / shares)))


def _correlation(first: Pixels, second: Pixels) -> float | None:
    if first.size < 2 or np.ptp(first) == 0 or np.ptp(second) == 0:
        return None
    return float(np.corrcoef(first.ravel(), second.ravel())[0, 1])
