"""What photos cost edge: large ones beside a small one, hostile bodies, and memory over many requests."""

import io
import itertools
import json
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import httpx
import numpy as np
from PIL import Image
from pydantic import BaseModel

from veilface.client.faces import stage_times
from veilface.errors import Explained
from veilface.faces import samples
from veilface.models import catalogue
from veilface_tools.bench import galleries, hostile, machine
from veilface_tools.bench.timing import medians
from veilface_tools.embedded.scratch import scratch_services

_SIZES = {"250 px": (250, 250), "12 MP": (3000, 4000), "48 MP": (6000, 8000)}
_SAMPLES = 10


class Size(BaseModel):
    photo: str
    file_bytes: int
    p50_seconds: float
    times_smallest: float
    stage_milliseconds: dict[str, float]


class Refusal(BaseModel):
    body: str
    status: int
    seconds: float


class Report(machine.Report):
    sizes: list[Size]
    refusals: list[Refusal]
    requests: int
    # After each tenth of the requests. Null where the system does not say.
    edge_bytes: list[int | None]


def measure(repeats: int, requests: int, model_dir: Path | None, say: Callable[[str], None]) -> Report:
    catalogue.required(model_dir)
    with Image.open(samples.portraits()["Grace Hopper"]) as portrait:
        photos = {name: _as_from_a_phone(portrait, size) for name, size in _SIZES.items()}
    with scratch_services(model_dir, say) as services:
        client, edge = services.client, services.data.running().pids["edge"]
        model = galleries.choose_model(client, None)
        client.create_engine("bench", model=model, threshold=galleries.threshold(model), liveness="off")
        client.enroll(photos["250 px"], engines=["bench"])
        headers = {"Authorization": f"Bearer {services.data.admin_key.read_text().strip()}"}
        with httpx.Client(base_url=client.url, headers=headers, timeout=60, trust_env=False) as http:
            sizes = _sizes(http, photos, repeats)
            refusals = [_refusal(http, name, make()) for name, make in hostile.BODIES.items()]
            say(f"Sending {requests:,} mixed requests")
            mixed, memory = itertools.cycle(_mixture(photos)), []
            for _ in range(_SAMPLES):
                for body in itertools.islice(mixed, requests // _SAMPLES):
                    _timed(http, body)
                memory.append(machine.memory(edge, "VmRSS"))
    return Report(sizes=sizes, refusals=refusals, requests=requests, edge_bytes=memory)


def _timed(http: httpx.Client, body: bytes | Iterable[bytes]) -> tuple[httpx.Response, float]:
    started = time.perf_counter()
    return http.post("/v1/engines/bench/identify", content=body), time.perf_counter() - started


def _sizes(http: httpx.Client, photos: dict[str, bytes], repeats: int) -> list[Size]:
    """In turn, so that a busy moment slows them all."""
    rounds = [{name: _timed(http, photo) for name, photo in photos.items()} for _ in range(repeats)]
    sizes: list[Size] = []
    for name, photo in photos.items():
        replies, seconds = zip(*(each[name] for each in rounds), strict=True)
        if any(reply.json().get("outcome") != "match" for reply in replies):
            raise Explained(f"The {name} photo did not match, so its time means nothing.")
        median = float(np.median(seconds))
        stages = medians([stage_times(reply.headers["Server-Timing"]) for reply in replies])
        ratio = median / sizes[0].p50_seconds if sizes else 1
        sizes.append(
            Size(photo=name, file_bytes=len(photo), p50_seconds=median, times_smallest=ratio, stage_milliseconds=stages)
        )
    return sizes


def _refusal(http: httpx.Client, name: str, body: bytes | Iterable[bytes]) -> Refusal:
    reply, seconds = _timed(http, body)
    return Refusal(body=name, status=reply.status_code, seconds=seconds)


def _mixture(photos: dict[str, bytes]) -> list[bytes]:
    small = Image.open(io.BytesIO(photos["250 px"]))
    forms = [_saved(small, kind) for kind in ("JPEG", "PNG", "WEBP", "AVIF", "TIFF", "GIF")]
    faceless, embedding = _saved(small.crop((0, 0, 40, 250)), "PNG"), {"embedding": [1] * 9, "model": "other"}
    faults = [faceless, photos["250 px"][:5000], b"junk", hostile.pixel_bomb(), json.dumps(embedding).encode()]
    return [*(forms + faults) * 2, hostile.deep_json(), photos["12 MP"]]


def _as_from_a_phone(portrait: Image.Image, size: tuple[int, int]) -> bytes:
    """With a sensor's grain, without which an enlarged photo would be small and quick to decode."""
    pixels = np.asarray(portrait.resize(size, Image.Resampling.BILINEAR)).clip(6, 249)
    grain = np.random.default_rng(0).integers(12, size=(size[1], size[0], 1), dtype=np.uint8)
    return _saved(Image.fromarray(pixels - 6 + grain), "JPEG", quality=90)


def _saved(image: Image.Image, kind: str, **options: int) -> bytes:
    image.save(output := io.BytesIO(), kind, **options)
    return output.getvalue()
