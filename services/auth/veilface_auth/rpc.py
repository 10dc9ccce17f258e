"""The verbs behind edge's routes. Each authorises its caller and delegates."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import cast

import grpc
from pydantic import BaseModel
from sqlalchemy import Connection

from veilface import api
from veilface.errors import Problem
from veilface.runtime.timing import Stopwatch
from veilface_auth.audit import log as audit
from veilface_auth.cameras import service as cameras
from veilface_auth.consents import service as consents
from veilface_auth.decisions.service import decide, require_allowed
from veilface_auth.engines import moves, selfcheck
from veilface_auth.engines.service import find_engines, is_linked, require_hosted
from veilface_auth.keys.principal import Principal, authenticate
from veilface_auth.parts import Parts
from veilface_auth.people import checks, enrolment, photos
from veilface_auth.people.export import export
from veilface_auth.people.photos import Sample
from veilface_auth.people.service import engines_for_photos, find_person
from veilface_auth.storage.deadlines import patience
from veilface_auth.storage.paging import AnyRow
from veilface_auth.storage.replies import Attempt, R
from veilface_rpc.v1 import auth_pb2 as pb
from veilface_rpc.v1.auth_pb2_grpc import AuthServiceServicer

CALLERS = dict.fromkeys(pb.DESCRIPTOR.services_by_name["AuthService"].methods_by_name, ("edge",))


class Auth(AuthServiceServicer):
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._database = parts.database

    def Authorise(self, request: pb.AuthoriseRequest, context: grpc.ServicerContext) -> pb.AuthoriseResponse:
        principal, engine_ids = self._principal(request.caller, request.deed), list(request.engine_ids)
        reply = pb.AuthoriseResponse()
        _require(principal, request.deed, engine_ids)
        with self._database.read() as connection:
            if request.HasField("person_id"):
                reply.person_id = find_person(connection, principal, request.person_id).id
                engine_ids = engines_for_photos(connection, principal, reply.person_id)
                for photo_id in checks.kept_to_compare(connection, reply.person_id):
                    reply.to_compare.add(person_id=reply.person_id, photo_id=photo_id)
            engines = find_engines(connection, engine_ids).values()
        for engine in engines:
            if request.deed in ("identify", "verify"):
                require_allowed(engine, verifying=request.deed == "verify")
            elif request.deed == "import":
                require_hosted(engine)
        reply.engines.extend(self._message(engine) for engine in engines if not is_linked(engine))
        return reply

    def Register(self, request: pb.RegisterRequest, context: grpc.ServicerContext) -> pb.Document:
        principal, sample = self._permitted(request.caller, "register", request.engine_ids), _sample(request.sample)
        attempt = _attempt(api.NewPerson, request.caller, "register")
        if (person := attempt.earlier(self._database)) is None:
            found = checks.other_people(self._parts, principal, sample)
            work = partial(
                enrolment.register,
                records=self._parts.records,
                principal=principal,
                details=api.PersonDetails.model_validate_json(request.details.json),
                agreement=enrolment.Agreement(list(request.engine_ids), _terms(request.terms), request.unless_erased),
                sample=sample,
                findings=found,
            )
            person = self._commit(attempt, work, sample)
        return _document(person)

    def AddPhoto(self, request: pb.AddPhotoRequest, context: grpc.ServicerContext) -> pb.Document:
        principal, sample = (
            self._permitted(request.caller, "add_photo", request.sample.probes),
            _sample(request.sample),
        )
        attempt = _attempt(api.NewPhoto, request.caller, f"photo {sample.person_id}")
        if (photo := attempt.earlier(self._database)) is None:
            photo = self._add_photo(attempt, principal, sample, request)
        return _document(photo)

    def ReadPhoto(self, request: pb.ReadPhotoRequest, context: grpc.ServicerContext) -> pb.ReadPhotoResponse:
        principal = self._principal(request.caller)
        with self._database.write() as connection:
            return photos.release(connection, principal, request)

    def Import(self, requests: Iterator[pb.ImportRequest], context: grpc.ServicerContext) -> pb.Document:
        start = next(requests, pb.ImportRequest()).start
        work = partial(
            enrolment.import_people,
            records=self._parts.records,
            principal=self._permitted(start.caller, "import", [start.engine_id]),
            agreement=enrolment.Agreement([start.engine_id], _terms(start.terms), start.unless_erased),
            details=[api.PersonDetails.model_validate_json(details.json) for details in start.details],
            depth=start.depth,
            pieces=[request.ciphertexts for request in requests],
        )
        self._parts.worker.wait_for_room([start.engine_id])
        result = _attempt(api.ImportResult, start.caller, f"import {start.engine_id}").commit(self._database, work)
        return _document(result)

    def Decide(self, request: pb.DecideRequest, context: grpc.ServicerContext) -> pb.DecideResponse:
        principal = self._permitted(request.caller, "identify", [request.engine_id])
        claim, stopwatch = request.person_id if request.HasField("person_id") else None, Stopwatch()
        probe = [request.probe.ciphertext, request.probe.under_previous_key]
        decision = decide(self._parts, principal, request.engine_id, probe, claim, stopwatch)
        stages = [pb.DecideResponse.Stage(name=name, seconds=seconds) for name, seconds in stopwatch.seconds.items()]
        return pb.DecideResponse(decision=_document(decision), stages=stages)

    def PrepareOptIn(self, request: pb.PrepareOptInRequest, context: grpc.ServicerContext) -> pb.PrepareOptInResponse:
        principal = self._principal(request.caller)
        with self._database.read() as connection:
            person, engine = consents.admit(connection, principal, request.person_id, request.engine_id)
            photo_ids = consents.photos_to_embed(connection, person.id, engine)
        return pb.PrepareOptInResponse(
            engine=self._message(engine),
            photos=[pb.KeptPhoto(person_id=person.id, photo_id=photo_id) for photo_id in photo_ids],
            same_person=checks.same_person(self._parts, engine),
        )

    def OptIn(self, request: pb.OptInRequest, context: grpc.ServicerContext) -> pb.Document:
        principal, terms = self._principal(request.caller), _terms(request.terms)
        with self._database.read() as connection:
            person, engine = consents.admit(connection, principal, request.person_id, request.engine_id)
            is_new = consents.is_newcomer(connection, person.id, engine.id)
        sample = _sample(pb.Sample(probes={engine.id: request.probe} if request.HasField("probe") else {}))
        neighbours = checks.other_people(self._parts, principal, sample).neighbours if is_new else {}
        self._parts.worker.wait_for_room([request.engine_id] if request.templates else [])
        with self._database.write() as connection:
            consents.admit(connection, principal, request.person_id, request.engine_id, lock=True)
            # Or one person could outvote a gallery, by leaving and coming back.
            is_new = consents.is_newcomer(connection, person.id, engine.id)
            consent = consents.opt_in(
                connection, self._parts.records, principal, request.person_id, engine.id, terms, request.templates
            )
            selfcheck.record(connection, neighbours if is_new else {})
        return _document(consent)

    def PrepareMove(self, request: pb.PrepareMoveRequest, context: grpc.ServicerContext) -> pb.PrepareMoveResponse:
        principal, asked = (
            self._permitted(request.caller, "admin"),
            api.MoveRequest.model_validate_json(request.asked.json),
        )
        successor, rows = moves.prepare(self._parts, principal, request.engine_id, asked)
        kept = [pb.KeptPhoto(person_id=row.person_id, photo_id=row.id) for row in rows]
        return pb.PrepareMoveResponse(engine=self._message(successor) if successor else None, photos=kept)

    def Move(self, request: pb.MoveRequest, context: grpc.ServicerContext) -> pb.Document:
        principal, asked = (
            self._permitted(request.caller, "admin"),
            api.MoveRequest.model_validate_json(request.asked.json),
        )
        made = request.ciphertexts, request.photo_ids, request.unusable_photo_ids
        with patience(), self._database.write() as connection:
            move = moves.advance(connection, self._parts.records, principal, request.engine_id, asked, *made)
        return _document(move)

    def Export(self, request: pb.ExportRequest, context: grpc.ServicerContext) -> pb.Document:
        document = export(self._parts, self._principal(request.caller), request.person_id)
        return _document(document)

    def NoteFileUse(self, request: pb.NoteFileUseRequest, context: grpc.ServicerContext) -> pb.NoteFileUseResponse:
        principal = self._permitted(request.caller, "photos")
        with self._database.write() as connection:
            audit.record(
                connection, request.action, principal.key_id, reference=request.reference or None, items=request.items
            )
        return pb.NoteFileUseResponse()

    def AdmitCamera(self, request: pb.AdmitCameraRequest, context: grpc.ServicerContext) -> pb.AdmitCameraResponse:
        with self._database.read() as connection:
            return cameras.admit(connection, self._parts.records, request.camera_id, request.transcript_hash)

    def _add_photo(
        self, attempt: Attempt[api.NewPhoto], principal: Principal, sample: Sample, request: pb.AddPhotoRequest
    ) -> api.NewPhoto:
        """The search cannot be made under the person's lock, so it is made again if another photo got in first."""
        for _ in range(api.MAX_PHOTOS):
            try:
                compared = checks.own_photos(self._parts, principal, sample, request)
            except Problem:
                # The photo that it repeats may be its own, from a try that was still under way.
                if (earlier := attempt.earlier(self._database)) is None:
                    raise
                return earlier
            if not request.caller.sent_embedding:  # An import must not search the gallery for each row.
                compared.notices.extend(checks.other_people(self._parts, principal, sample).notices)
            work = partial(
                enrolment.add_photo,
                records=self._parts.records,
                principal=principal,
                sample=sample,
                compared=compared,
                unless_erased=request.unless_erased,
            )
            with suppress(checks.Outdated):
                return self._commit(attempt, work, sample)
        raise checks.Outdated

    def _commit(self, attempt: Attempt[R], work: Callable[[Connection], R], sample: Sample) -> R:
        self._parts.worker.wait_for_room(sample.templates)
        return attempt.commit(self._database, work, sample.person_id)

    def _message(self, engine: AnyRow) -> pb.Engine:
        copied = ("id", "model", "model_fingerprints", "dimension", "key_id", "previous_key_id", "templates")
        return pb.Engine(
            **{name: getattr(engine, name) for name in copied}, same_face=checks.same_face(self._parts, engine)
        )

    def _permitted(self, caller: pb.Caller, deed: str, engine_ids: Iterable[str] = ()) -> Principal:
        principal = self._principal(caller, deed)
        _require(principal, deed, engine_ids)
        return principal

    def _principal(self, caller: pb.Caller, deed: str = "") -> Principal:
        with self._database.read() as connection:
            retrying = deed == "register" and bool(caller.idempotency_key)
            principal = authenticate(connection, caller.api_key, retrying=retrying, over_link=caller.from_camera)
        if not (caller.counted or caller.from_camera):
            self._parts.limits.count_request(principal)
        if caller.sent_embedding:
            principal.require("embeddings")
        return principal


def _require(principal: Principal, deed: str, engine_ids: Iterable[str]) -> None:
    if deed == "register" and principal.is_invited:
        if not principal.engines.issuperset(engine_ids):
            raise Problem("forbidden", "This invitation does not offer that engine. GET /v1/offers lists its own.")
    elif deed == "opt_in":
        consents.require_say(principal)
    elif not (deed == "add_photo" and principal.is_person):
        scope = {"register": "enroll", "add_photo": "enroll", "import": "enroll", "verify": "identify"}.get(deed, deed)
        principal.require(cast("api.Scope", scope), engine_ids)


def _sample(sent: pb.Sample) -> Sample:
    templates = {engine_id: probe.ciphertext for engine_id, probe in sent.probes.items()}
    previous = {engine_id: probe.under_previous_key for engine_id, probe in sent.probes.items()}
    return Sample(sent.person_id, sent.photo_id, templates, sent.sealed_photo, previous)


def _terms(sent: pb.Document) -> api.Terms:
    return api.Terms.model_validate_json(sent.json)


def _document(model: BaseModel) -> pb.Document:
    return pb.Document(json=model.model_dump_json())


def _attempt(reply_type: type[R], caller: pb.Caller, route: str) -> Attempt[R]:
    return Attempt(reply_type, caller.api_key, caller.idempotency_key, route.encode() + caller.fingerprint)
