"""The camera protocol between two processes on loopback, beside the same frames over bare TCP.

A frame is compressed, sealed, sent, opened and decompressed. Faces are not searched for.
"""

import asyncio
import io
import itertools
import multiprocessing
import os
import socket
import statistics
import time
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.sharedctypes import Synchronized
from pathlib import Path

import numpy as np
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from PIL import Image

from veilface import _ascon
from veilface.camera.connection import Connection, compress
from veilface.camera.handshake import CameraKey, bind
from veilface.camera.receiving import Incoming
from veilface.camera.sender import picture_of
from veilface.faces import samples
from veilface.runtime.ids import new_id
from veilface_tools.bench import machine
from veilface_tools.bench.timing import Steps, in_turns
from veilface_tools.video.transcoding import reading

SIZE, QUALITY = (640, 480), 80
_ROUNDS = 3


class Report(machine.Report):
    width: int = SIZE[0]
    height: int = SIZE[1]
    frames: int
    jpeg_bytes: int
    frames_per_second: float
    unencrypted_frames_per_second: float
    paper_frames_per_second: float = 13
    stage_milliseconds: dict[str, float]
    ascon_megabytes_per_second: float
    chacha20_megabytes_per_second: float


def measure(frames: int, video: Path | None) -> Report:
    pictures, key = list(_pictures(video)), CameraKey.generate(new_id())
    rates: dict[bool, list[float]] = {True: [], False: []}
    for encrypted in [True, False] * _ROUNDS:
        rates[encrypted].append(_carry(pictures, frames, key if encrypted else None))
    secret, jpeg, megabyte = os.urandom(16), compress(pictures[0], QUALITY), os.urandom(10**6)
    sealed, rival = _ascon.seal(secret, secret, b"", jpeg), ChaCha20Poly1305(secret * 2)
    stages: Steps = {
        "compress": lambda: compress(pictures[0], QUALITY),
        "seal": lambda: _ascon.seal(secret, secret, b"", jpeg),
        "open": lambda: _ascon.open(secret, secret, b"", sealed),
        "decompress": lambda: _decompress(jpeg),
    }
    ciphers: Steps = {
        "ascon": lambda: _ascon.seal(secret, secret, b"", megabyte),
        "chacha20": lambda: rival.encrypt(secret[:12], megabyte, None),
    }
    by_stage, by_cipher = in_turns([stages, ciphers], 51)
    return Report(
        frames=frames,
        jpeg_bytes=len(jpeg),
        frames_per_second=round(statistics.median(rates[True]), 1),
        unencrypted_frames_per_second=round(statistics.median(rates[False]), 1),
        stage_milliseconds={name: round(milliseconds, 3) for name, milliseconds in by_stage.items()},
        ascon_megabytes_per_second=round(1000 / by_cipher["ascon"]),
        chacha20_megabytes_per_second=round(1000 / by_cipher["chacha20"]),
    )


def _pictures(video: Path | None) -> Iterator[Image.Image]:
    if video:
        with reading(video) as (container, stream):
            for frame in itertools.islice(container.decode(stream), 60):
                yield picture_of(frame, 1920).resize(SIZE)
        return
    rng = np.random.default_rng(0)
    for path in samples.portraits().values():
        pixels = np.asarray(Image.open(path).convert("RGB").resize(SIZE))
        sensor_noise = rng.normal(0, 3, pixels.shape)
        yield Image.fromarray((pixels + sensor_noise).clip(0, 255).astype(np.uint8))


def _carry(pictures: list[Image.Image], frames: int, key: CameraKey | None) -> float:
    """The clock stops when the last frame has been decompressed."""
    jpegs = (compress(picture, QUALITY) for picture in itertools.islice(itertools.cycle(pictures), frames))
    context = multiprocessing.get_context("spawn")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        count = context.Value("q", 0)
        receiver = context.Process(target=_receive, args=(listener, key, count), daemon=True)
        receiver.start()
        seconds = _send_sealed(listener, key, jpegs) if key else _send_bare(listener, jpegs)
        receiver.join()
    received: int = count.value
    return received / seconds


def _send_sealed(listener: socket.socket, key: CameraKey, jpegs: Iterator[bytes]) -> float:
    with Connection(listener.getsockname(), key) as connection:
        started = time.perf_counter()
        for jpeg in jpegs:
            connection.wait_for_room()
            connection.send(jpeg, time.monotonic())
        connection.end()
        return time.perf_counter() - started


def _send_bare(listener: socket.socket, jpegs: Iterator[bytes]) -> float:
    with socket.create_connection(listener.getsockname(), 60) as connection:
        connection.recv(1)
        started = time.perf_counter()
        for jpeg in jpegs:
            connection.sendall(len(jpeg).to_bytes(4) + jpeg)
        connection.shutdown(socket.SHUT_WR)
        connection.recv(1)
        return time.perf_counter() - started


def _receive(listener: socket.socket, key: CameraKey | None, count: "Synchronized[int]") -> None:
    async def receive() -> None:
        reader, writer = await asyncio.open_connection(sock=listener.accept()[0])
        if key:
            answer = await (incoming := Incoming(reader, writer)).hello()
            await incoming.key(answer, bind(key.handshake_secret, answer.transcript_hash))
            async for jpeg in incoming.frames():
                count.value += _decompress(jpeg)
        else:
            writer.write(b"!")
            with suppress(EOFError):
                while True:
                    count.value += _decompress(await reader.readexactly(int.from_bytes(await reader.readexactly(4))))
        writer.close()
        await writer.wait_closed()

    asyncio.run(receive())


def _decompress(jpeg: bytes) -> bool:
    with Image.open(io.BytesIO(jpeg)) as image:
        image.load()
        return image.size == SIZE
