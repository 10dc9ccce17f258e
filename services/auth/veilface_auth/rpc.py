"""The verbs behind edge's routes. Each authorises its caller and delegates."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import cast

import grpc
from sqlalchemy import Connection

from veilface import api
from veilface.timing import Stopwatch
from veilface_auth.decisions.service import decide
from veilface_auth.engines.service import find_engines
from veilface_auth.keys.principal import Principal, authenticate
from veilface_auth.parts import Parts
from veilface_auth.people import checks, enrolment
from veilface_auth.people.photos import Sample, read_sealed
from veilface_auth.people.service import engines_to_change, find_person
from veilface_auth.storage.replies import Attempt, R
from veilface_rpc.v1 import auth_pb2 as pb
from veilface_rpc.v1.auth_pb2_grpc import AuthServiceServicer

CALLERS = dict.fromkeys(("Authorise", "Register", "AddPhoto", "Import", "Decide", "ReadPhoto"), ("edge",))


class Auth(AuthServiceServicer):
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._database = parts.database

    def Authorise(self, request: pb.AuthoriseRequest, context: grpc.ServicerContext) -> pb.AuthoriseResponse:
        with self._database.read() as connection:
            principal = _authorise(connection, request.caller, cast("api.Scope", request.scope), request.engine_ids)
            engine_ids = list(request.engine_ids)
            if request.HasField("person_id"):
                find_person(connection, principal, request.person_id)
                engine_ids = engines_to_change(connection, principal, request.person_id)
            engines = find_engines(connection, engine_ids).values()
        return pb.AuthoriseResponse(
            engines=[
                pb.AuthoriseResponse.Engine(
                    id=e.id, model=e.model, dimension=e.dimension, key_id=e.key_id, templates=e.templates
                )
                for e in engines
            ],
            may_send_embeddings=principal.has("embeddings"),
        )

    def Register(self, request: pb.RegisterRequest, context: grpc.ServicerContext) -> pb.RegisterResponse:
        principal, sample = self._admit(request.caller, request.sample)
        details = api.PersonDetails.model_validate_json(request.details_json)
        attempt = _attempt(api.NewPerson, request.caller, "register")
        if (person := attempt.earlier(self._database)) is None:
            notices = list(checks.other_people(self._parts, principal, sample))
            work = partial(enrolment.register, principal=principal, details=details, sample=sample, notices=notices)
            person = self._commit(attempt, work, sample)
        return pb.RegisterResponse(reply_json=person.model_dump_json())

    def AddPhoto(self, request: pb.AddPhotoRequest, context: grpc.ServicerContext) -> pb.AddPhotoResponse:
        principal, sample = self._admit(request.caller, request.sample)
        attempt = _attempt(api.NewPhoto, request.caller, f"photo {sample.person_id}")
        if (photo := attempt.earlier(self._database)) is None:
            notices = []
            # Whoever may send embeddings has done their own checks, and an import must not search for each row.
            if request.only_if_new or not request.caller.sent_embedding:
                notices = checks.own_photos(self._parts, sample, only_if_new=request.only_if_new)
                notices += checks.other_people(self._parts, principal, sample)
            work = partial(enrolment.add_photo, principal=principal, sample=sample, notices=notices)
            photo = self._commit(attempt, work, sample)
        return pb.AddPhotoResponse(reply_json=photo.model_dump_json())

    def ReadPhoto(self, request: pb.ReadPhotoRequest, context: grpc.ServicerContext) -> pb.ReadPhotoResponse:
        with self._database.read() as connection:
            principal = _authorise(connection, request.caller, "photos", ())
            return pb.ReadPhotoResponse(
                sealed_photo=read_sealed(connection, principal, request.person_id, request.photo_id)
            )

    def Import(self, requests: Iterator[pb.ImportRequest], context: grpc.ServicerContext) -> pb.ImportResponse:
        start = next(requests, pb.ImportRequest()).start
        work = partial(
            enrolment.import_people,
            principal=self._principal(start.caller, "enroll", [start.engine_id]),
            engine_id=start.engine_id,
            details=[api.PersonDetails.model_validate_json(details) for details in start.details_json],
            depth=start.depth,
            pieces=[request.ciphertexts for request in requests],
        )
        self._parts.worker.wait_for_room([start.engine_id])
        result = _attempt(api.ImportResult, start.caller, f"import {start.engine_id}").commit(self._database, work)
        return pb.ImportResponse(reply_json=result.model_dump_json())

    def Decide(self, request: pb.DecideRequest, context: grpc.ServicerContext) -> pb.DecideResponse:
        principal = self._principal(request.caller, "identify", [request.engine_id])
        claimed = request.person_id if request.HasField("person_id") else None
        stopwatch = Stopwatch()
        decision = decide(
            self._database, self._parts.searcher, principal, request.engine_id, request.probe, claimed, stopwatch
        )
        stages = [pb.DecideResponse.Stage(name=name, seconds=seconds) for name, seconds in stopwatch.seconds.items()]
        return pb.DecideResponse(reply_json=decision.model_dump_json(), stages=stages)

    def _admit(self, caller: pb.Caller, sample: pb.Sample) -> tuple[Principal, Sample]:
        principal = self._principal(caller, "enroll", sample.templates)
        return principal, Sample(sample.person_id, sample.photo_id, dict(sample.templates), sample.sealed_photo)

    def _commit(self, attempt: Attempt[R], work: Callable[[Connection], R], sample: Sample) -> R:
        self._parts.worker.wait_for_room(sample.templates)
        return attempt.commit(self._database, work, sample.person_id)

    def _principal(self, caller: pb.Caller, scope: api.Scope, engine_ids: Iterable[str]) -> Principal:
        with self._database.read() as connection:
            return _authorise(connection, caller, scope, engine_ids)


def _authorise(connection: Connection, caller: pb.Caller, scope: api.Scope, engine_ids: Iterable[str]) -> Principal:
    principal = authenticate(connection, caller.api_key)
    principal.require(scope, engine_ids)
    if caller.sent_embedding:
        principal.require("embeddings")
    return principal


def _attempt(reply_type: type[R], caller: pb.Caller, route: str) -> Attempt[R]:
    return Attempt(reply_type, caller.api_key, caller.idempotency_key, route.encode() + caller.fingerprint)
