"""The verbs behind edge's own routes: see proto/veilface_rpc/v1/auth.proto."""

import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

import grpc
from pydantic import BaseModel
from pydantic_core import to_json

from veilface import api
from veilface.runtime.timing import Stopwatch
from veilface.sealing import contexts
from veilface.sealing.client import Sealer
from veilface_auth.credentials import cameras
from veilface_auth.engines import accuracy, directory
from veilface_auth.gallery.search import Probe
from veilface_auth.liveness import verdicts
from veilface_auth.liveness.verdicts import Evidence
from veilface_auth.model.engine import Engine, Hosted, Linked
from veilface_auth.model.principal import Principal
from veilface_auth.queries import admission, places, visibility
from veilface_auth.storage.deadlines import patience
from veilface_auth.storage.replies import Idempotent
from veilface_auth.transport import access
from veilface_auth.workflows import compare, decide, disclose, enrol, liveness, merge, move, opt_in, scan, sign_in
from veilface_auth.workflows.compare import FurtherPhoto, Sample
from veilface_auth.workflows.enrol import Agreement
from veilface_auth.workflows.parts import Parts
from veilface_rpc.v1 import auth_pb2 as pb
from veilface_rpc.v1.auth_pb2_grpc import AuthServiceServicer

R = TypeVar("R", bound=BaseModel)
Context = grpc.ServicerContext

CALLERS = dict.fromkeys(pb.DESCRIPTOR.services_by_name["AuthService"].methods_by_name, ("edge",))
# The deed that each reason for reading a photo is part of.
_PURPOSES = {
    "read": "read_photo",
    "collect": "link",
    "compare": "add_photo",
    "export": "export",
    "opt_in": "opt_in",
    "move": "manage",
    "scan": "manage",
    "merge": "manage",
    "review": "desk",
    "sign_in": "sign_in",
}


class AuthService(AuthServiceServicer):
    def __init__(self, parts: Parts, sealer: Sealer) -> None:
        self._parts = parts
        self._sealer = sealer

    def Authorise(self, request: pb.AuthoriseRequest, context: Context) -> pb.AuthoriseResponse:
        principal = self._doing(request.caller, request.deed, request.engine_ids)
        reply = pb.AuthoriseResponse(key_id=principal.key_id)
        with self._parts.database.read() as connection:
            engine_ids: Iterable[str] = request.engine_ids
            is_attempt = request.deed in ("identify", "verify")
            door_id = (principal.door or "") if request.caller.from_camera else request.door_id
            if is_attempt and (door := access.place(connection, principal, door_id)):
                engine_ids, reply.door_id = [door.engine_id], door.id
            elif request.deed == "sign_in":
                for photo_id in sign_in.photos_to_compare(connection, principal):
                    reply.to_compare.add(person_id=principal.person_id, photo_id=photo_id)
            elif request.HasField("person_id"):
                reply.person_id = visibility.find_person(connection, principal, request.person_id).id
                engine_ids = visibility.engines_for_photos(connection, principal, reply.person_id)
                for photo_id in compare.kept_to_compare(connection, reply.person_id):
                    reply.to_compare.add(person_id=reply.person_id, photo_id=photo_id)
            engines = directory.find_all(connection, engine_ids)
            demanding = engines if is_attempt else liveness.of_invitation(connection, principal)
            reply.liveness.CopyFrom(self._demand(demanding, is_attempt=is_attempt))
            for engine in engines:
                if request.caller.from_camera:
                    directory.watchable(engine)
                if request.deed in ("identify", "verify", "import"):
                    directory.searchable(engine, one_to_many=request.deed == "identify")
                if isinstance(engine, Hosted):
                    reply.engines.append(self._message(engine))
        return reply

    def Decide(self, request: pb.DecideRequest, context: Context) -> pb.DecideResponse:
        claim, stopwatch = _claim(request), Stopwatch()
        principal = self._doing(request.caller, "identify" if claim is None else "verify", [request.engine_id])
        if request.door_id or principal.door:
            with self._parts.database.read() as connection:
                access.place(connection, principal, request.door_id)
        where, made_at = request.door_id or None, datetime.fromtimestamp(request.made_at, UTC)
        shown = _probe(request.probe), _evidence(request), claim
        attempt = decide.Attempt(request.engine_id, *shown, where, made_at, frozenset(request.admitted))
        decision = decide.decide(self._parts, principal, attempt, stopwatch)
        stages = [pb.DecideResponse.Stage(name=name, seconds=seconds) for name, seconds in stopwatch.seconds.items()]
        return pb.DecideResponse(decision=_document(decision), stages=stages)

    def Register(self, request: pb.RegisterRequest, context: Context) -> pb.Document:
        principal = self._doing(request.caller, "register", request.engine_ids)
        if given := _parsed(api.AccessChange, request.access) if request.HasField("access") else None:
            access.authorise(principal, "desk")
        agreement = Agreement(list(request.engine_ids), _parsed(api.Terms, request.terms), request.unless_erased, given)
        newcomer = _parsed(api.PersonDetails, request.details), agreement, _sample(request.sample)
        attempt = _attempt(api.NewPerson, request.caller, "register")
        return _document(enrol.register(self._parts, principal, attempt, *newcomer, _evidence(request)))

    def AddPhoto(self, request: pb.AddPhotoRequest, context: Context) -> pb.Document:
        principal = self._doing(request.caller, "add_photo", request.sample.probes)
        flags = request.caller.sent_embedding, request.only_if_new, request.unless_erased
        new = FurtherPhoto(_sample(request.sample), *flags, request.distances, request.model)
        attempt = _attempt(api.NewPhoto, request.caller, f"photo {request.sample.person_id}")
        return _document(enrol.add_photo(self._parts, principal, attempt, new))

    def SignIn(self, request: pb.SignInRequest, context: Context) -> pb.Document:
        principal = self._doing(request.caller, "sign_in")
        return _document(sign_in.sign_in(self._parts, principal, request.model, request.distances, _evidence(request)))

    def Import(self, requests: Iterator[pb.ImportRequest], context: Context) -> pb.Document:
        start = next(requests, pb.ImportRequest()).start
        principal = self._doing(start.caller, "import", [start.engine_id])
        work = partial(
            enrol.import_people,
            agreement=Agreement([start.engine_id], _parsed(api.Terms, start.terms), start.unless_erased),
            details=[_parsed(api.PersonDetails, details) for details in start.details],
            depth=start.depth,
            pieces=[request.ciphertexts for request in requests],
        )
        self._parts.worker.wait_for_room([start.engine_id])
        attempt = _attempt(api.ImportResult, start.caller, f"import {start.engine_id}")
        return _document(self._parts.once(principal, attempt, work))

    def ReadPhoto(self, request: pb.ReadPhotoRequest, context: Context) -> pb.ReadPhotoResponse:
        purpose, ids = request.purpose or "read", (request.person_id, request.photo_id)
        principal = self._doing(request.caller, _PURPOSES[purpose], filter(None, [request.engine_id]))
        with self._parts.acting(principal) as act:
            disclosed = disclose.photo(act, purpose, *ids, request.engine_id)
        return pb.ReadPhotoResponse(**vars(disclosed), vendor_context=contexts.collected_photo(request.engine_id, *ids))

    def PrepareOptIn(self, request: pb.PrepareOptInRequest, context: Context) -> pb.PrepareOptInResponse:
        principal = self._doing(request.caller, "opt_in")
        with self._parts.database.read() as connection:
            person_id, engine, photo_ids = opt_in.prepare(connection, principal, request.person_id, request.engine_id)
        if isinstance(engine, Linked):
            return pb.PrepareOptInResponse()
        return pb.PrepareOptInResponse(
            engine=self._message(engine),
            photos=[pb.KeptPhoto(person_id=person_id, photo_id=photo_id) for photo_id in photo_ids],
            same_person=accuracy.same_person(self._parts.models, engine),
        )

    def OptIn(self, request: pb.OptInRequest, context: Context) -> pb.Document:
        principal, terms = self._doing(request.caller, "opt_in"), _parsed(api.OptIn, request.terms)
        made = {photo_id: _probe(probe) for photo_id, probe in request.probes.items()}
        return _document(opt_in.opt_in(self._parts, principal, request.person_id, request.engine_id, terms, made))

    def PrepareMove(self, request: pb.PrepareMoveRequest, context: Context) -> pb.PrepareMoveResponse:
        principal, asked = (
            self._doing(request.caller, "manage", [request.engine_id]),
            _parsed(api.MoveRequest, request.asked),
        )
        successor, owners = move.prepare(self._parts, principal, request.engine_id, asked)
        kept = [pb.KeptPhoto(person_id=person_id, photo_id=photo_id) for photo_id, person_id in owners.items()]
        return pb.PrepareMoveResponse(engine=self._message(successor) if successor else None, photos=kept)

    def Move(self, request: pb.MoveRequest, context: Context) -> pb.Document:
        principal, asked = (
            self._doing(request.caller, "manage", [request.engine_id]),
            _parsed(api.MoveRequest, request.asked),
        )
        made = request.ciphertexts, request.photo_ids, request.unusable_photo_ids
        with patience(), self._parts.acting(principal) as act:
            return _document(move.advance(act, request.engine_id, asked, *made))

    def PrepareScan(self, request: pb.PrepareScanRequest, context: Context) -> pb.PrepareScanResponse:
        principal = self._doing(request.caller, "manage", [request.engine_id])
        with self._parts.database.read() as connection:
            engine, owners = scan.prepare(connection, principal, request.engine_id, request.cursor)
        kept = [pb.KeptPhoto(person_id=person_id, photo_id=photo_id) for photo_id, person_id in owners.items()]
        return pb.PrepareScanResponse(engine=self._message(engine), photos=kept)

    def Scan(self, request: pb.ScanRequest, context: Context) -> pb.Document:
        principal = self._doing(request.caller, "manage", [request.engine_id])
        return _document(scan.advance(self._parts, principal, request.engine_id, list(map(_sample, request.samples))))

    def PrepareMerge(self, request: pb.MergeRequest, context: Context) -> pb.PrepareMergeResponse:
        principal, asked = self._doing(request.caller, "manage"), _parsed(api.MergeRequest, request.asked)
        with self._parts.database.read() as connection:
            plan = merge.plan(connection, self._parts.records, principal, request.person_id, asked)
        reply = pb.PrepareMergeResponse()
        if plan and not asked.even_if_unlike:
            for photo in filter(lambda photo: photo.stored, [*plan.staying, *plan.erasing]):
                side = reply.kept if photo.person_id == plan.kept.id else reply.other
                side.add(person_id=photo.person_id, photo_id=photo.id)
        return reply

    def Merge(self, request: pb.MergeRequest, context: Context) -> pb.Document:
        principal, asked = self._doing(request.caller, "manage"), _parsed(api.MergeRequest, request.asked)
        measured = request.model, {(each.kept, each.other): each.distance for each in request.distances}
        return _document(merge.merge(self._parts, self._sealer, principal, request.person_id, asked, *measured))

    def Export(self, request: pb.ExportRequest, context: Context) -> Iterator[pb.Document]:
        principal = self._doing(request.caller, "export")
        for piece in disclose.export(self._parts, principal, request.person_id, request.timezone):
            yield pb.Document(json=to_json(piece).decode())

    def BeginDisclosure(self, request: pb.DisclosureRequest, context: Context) -> pb.Document:
        principal = self._doing(request.caller, "photos")
        return _document(disclose.begin_video(self._parts, principal, request.person_id, request.video_id))

    def ContinueDisclosure(self, request: pb.DisclosureRequest, context: Context) -> pb.Likeness:
        principal = self._doing(request.caller, "photos")
        found = disclose.continue_video(self._parts, principal, request.person_id, request.video_id)
        kept = [pb.ReadPhotoResponse(**vars(photo)) for photo in found.photos if request.with_photos]
        return pb.Likeness(photos=kept, limit=found.limit, unlike=found.unlike)

    def Explain(self, request: pb.ExplainRequest, context: Context) -> pb.ExplainResponse:
        principal = self._doing(request.caller, "desk", filter(None, [request.engine_id]))
        with self._parts.database.read() as connection:
            place = places.find(connection, principal, request.engine_id, request.door_id)
            found, photo_ids = admission.explain(connection, self._parts.records, principal, place, request.person_id)
        return pb.ExplainResponse(admission=_document(found), photo_ids=photo_ids)

    def NoteFileUse(self, request: pb.NoteFileUseRequest, context: Context) -> pb.NoteFileUseResponse:
        with self._parts.acting(self._doing(request.caller, "photos")) as act:
            act.audit(request.action, reference=request.reference or None, items=request.items)
        return pb.NoteFileUseResponse()

    def AdmitCamera(self, request: pb.AdmitCameraRequest, context: Context) -> pb.AdmitCameraResponse:
        with self._parts.database.read() as connection:
            admitted = cameras.admit(connection, self._parts.records, request.camera_id, request.transcript_hash)
        return pb.AdmitCameraResponse(engine_id=admitted[0], binding=admitted[1])

    def _doing(self, caller: pb.Caller, deed: str, engine_ids: Iterable[str] = ()) -> Principal:
        is_retry = deed == "register" and caller.idempotency_key
        returning: access.Returning = "sign_in" if deed == "sign_in" else "retry" if is_retry else None
        principal = access.authenticate(
            self._parts, caller.api_key, counted=caller.counted, returning=returning, from_camera=caller.from_camera
        )
        if caller.sent_embedding:
            access.authorise(principal, "send_embedding")
        access.authorise(principal, deed, engine_ids)
        return principal

    def _message(self, engine: Hosted) -> pb.Engine:
        copied = engine.model_dump(include=set(pb.Engine.DESCRIPTOR.fields_by_name))
        return pb.Engine(**copied, same_face=accuracy.same_face(self._parts.models, engine))

    def _demand(self, engines: Sequence[Engine], *, is_attempt: bool) -> pb.Demand:
        return pb.Demand(
            mode=verdicts.strictest(engines),
            threshold=max((e.policy.liveness_threshold for e in engines), default=api.DEFAULT_LIVENESS_THRESHOLD),
            same_head=accuracy.same_head(self._parts.models, engines[0].hosted() if is_attempt else None),
        )


def _evidence(request: pb.DecideRequest | pb.RegisterRequest | pb.SignInRequest) -> Evidence:
    caller, seen = request.caller, request.evidence
    looks_live = seen.looks_live if seen.HasField("looks_live") else None
    return Evidence(
        caller.sent_embedding, caller.from_camera, looks_live, seen.scene_replaced, seen.challenge_id, seen.turns
    )


def _claim(request: pb.DecideRequest) -> api.Claim | None:
    if not request.HasField("person_id"):
        return None
    return api.Claim(**json.loads(request.claim.json or "{}"), person_id=request.person_id or None)


def _probe(sent: pb.Probe) -> Probe:
    return Probe(sent.ciphertext, sent.under_previous_key)


def _sample(sent: pb.Sample) -> Sample:
    probes = {engine_id: _probe(probe) for engine_id, probe in sent.probes.items()}
    return Sample(sent.person_id, sent.photo_id, probes, sent.sealed_photo)


def _parsed(kind: type[R], sent: pb.Document) -> R:
    return kind.model_validate_json(sent.json)


def _document(model: BaseModel) -> pb.Document:
    return pb.Document(json=model.model_dump_json())


def _attempt(reply_type: type[R], caller: pb.Caller, route: str) -> Idempotent[R]:
    return Idempotent(reply_type, caller.api_key, caller.idempotency_key, route.encode() + caller.fingerprint)
