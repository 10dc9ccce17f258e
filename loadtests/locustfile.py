"""Door traffic, an enrolment rush, and erasures. Every answer is checked, and only an Entrance pauses.

    VEILFACE_API_KEY=... locust -f loadtests/locustfile.py --host URL --headless -u 10 -t 30s Door

It needs an admin key, and leaves two engines and their people behind: use a server that can be thrown away.
"""

import base64
import logging
import os
import random
import time
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import numpy as np
from locust import FastHttpUser, events, task
from locust.env import Environment

from loadtests.building import Building, build
from veilface.client import Client
from veilface.errors import Explained
from veilface_tools.synthetic import at_distance, unit_vectors

log = logging.getLogger(__name__)
rng = np.random.default_rng(1)

_PACE_SECONDS = 5


@events.init_command_line_parser.add_listener
def _options(parser: ArgumentParser) -> None:
    parser.add_argument("--people", type=int, default=10_000, help="The size of the doors' gallery.")
    parser.add_argument("--photos", default="", help="A folder of Name/photo.jpg, in place of the sample portraits.")
    parser.add_argument("--liveness", choices=["off", "passive"], default="off", help="The doors' mode.")
    parser.add_argument("--model", default="", help="By default, the one that a new engine gets.")
    parser.add_argument("--building", default="", help="A file that describes engines which are filled already.")
    parser.add_argument("--p95", type=float, default=3, help="The seconds that each kind of request must stay within.")


@events.init.add_listener
def _prepare(environment: Environment, **_: object) -> None:
    options: Any = environment.parsed_options
    if options.building:
        Caller.building = Building.model_validate_json(Path(options.building).read_bytes())
        return
    try:
        with Client(options.host or "", os.environ.get("VEILFACE_API_KEY", "")) as client:
            photos = Path(options.photos) if options.photos else None
            Caller.building = build(client, options.people, photos, options.model or None, options.liveness)
    except Explained as error:
        raise SystemExit(str(error)) from None
    log.info("The doors send %d photos, with liveness %s", len(Caller.building.probes), options.liveness)


@events.quitting.add_listener
def _judge(environment: Environment, **_: object) -> None:
    options: Any = environment.parsed_options
    total = environment.stats.total
    faults = [
        f"{entry.name} has a p95 of {milliseconds} ms"
        for entry in environment.stats.entries.values()
        if (milliseconds := entry.get_response_time_percentile(0.95)) > 1000 * options.p95
    ]
    faults += [f"{total.num_failures} requests failed or got a wrong answer"] if total.num_failures else []
    faults += [] if total.num_requests else ["no request was answered"]
    for fault in faults:
        log.error("%s", fault)
    if faults:
        environment.process_exit_code = 1


class Caller(FastHttpUser):
    abstract = True
    building: Building

    def call(self, name: str, method: str, path: str, body: object = None, **expected: object) -> Any:
        """The reply, or None after counting a failure. A person in `expected` is given by some of their fields."""
        headers = {"Authorization": f"Bearer {os.environ['VEILFACE_API_KEY'].strip()}"}
        with self.client.request(method, path, name=name, json=body, headers=headers, catch_response=True) as reply:
            if not 200 <= reply.status_code < 300:
                reply.failure(f"status {reply.status_code}")
            elif not _agrees(reply.json(), expected):
                reply.failure("wrong answer")
            else:
                return reply.json()
        return None

    def identify(self, name: str, face: dict[str, object], **person: str) -> None:
        expected = {"outcome": "match", "person": person} if person else {"outcome": "no_match"}
        self.call(name, "POST", f"/v1/engines/{self.building.doors}/identify", face, **expected)

    def join(self) -> tuple[str | None, dict[str, object]]:
        """Enrol someone whom nobody resembles. A door must know them at once. Gives their id and a probe."""
        (vector,) = unit_vectors(rng, 1, self.building.dimension)
        face, probe = (
            {"embedding": v.tolist(), "model": self.building.model} for v in (vector, at_distance(rng, vector, 0.5))
        )
        person = self.call("enrol, embedding", "POST", "/v1/people", face | {"engines": [self.building.doors]})
        if person:
            self.identify("identify, just enrolled", probe, id=person["id"])
        return person and person["id"], probe


class Door(Caller):
    weight = 3

    @task
    def admit(self) -> None:
        photo, external_id = random.choice(self.building.probes)
        self.identify("identify, photo", _image(photo), external_id=external_id)


class Entrance(Door):
    """A door at which someone arrives every five seconds. Each keeps to a moment of its own in those five.

    Locust's `constant_pacing` counts from when the users were made, so they would all come at once.
    """

    def on_start(self) -> None:
        self.moment = random.uniform(0, _PACE_SECONDS)
        time.sleep(self.wait_time())

    def wait_time(self) -> float:
        return (self.moment - time.monotonic()) % _PACE_SECONDS


class Registrar(Caller):
    @task
    def register(self) -> None:
        photo, _ = random.choice(self.building.probes)
        self.call("enrol, photo", "POST", "/v1/people", _image(photo) | {"engines": [self.building.visitors]})
        self.join()


class Leaver(Caller):
    @task
    def leave(self) -> None:
        person, probe = self.join()
        if person and self.call("erase", "DELETE", f"/v1/people/{person}"):
            self.identify("identify, just erased", probe)


def _image(photo: Any) -> dict[str, object]:
    return {"image": base64.b64encode(photo).decode()}


def _agrees(found: Any, expected: object) -> bool:
    if isinstance(expected, dict):
        return isinstance(found, dict) and all(_agrees(found.get(name), value) for name, value in expected.items())
    return bool(found == expected)
