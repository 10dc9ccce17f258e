"""What edge does for each route that carries a face: ask auth, embed, encrypt, and hand auth the ciphertext.

Every method blocks, so routes run them on a thread.
"""

import hmac
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, TypeVar

import grpc
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub

from veilface import api
from veilface.errors import KEY_CHANGED, Problem
from veilface.faces import quality
from veilface.he.packing import Vectors, best_shape, smallest_shape
from veilface.runtime.ids import new_id
from veilface.runtime.rpc.channel import calling
from veilface.runtime.rpc.public_keys import fetch_encryptor
from veilface.runtime.timing import Stopwatch
from veilface.sealing.client import Sealer
from veilface_edge import photos
from veilface_edge.intake.batch import parse_batch
from veilface_edge.intake.embeddings import Embedding
from veilface_edge.intake.submission import Submission
from veilface_edge.tries import Tries, Viewpoint
from veilface_edge.vectors import Engine, Reading, Vectoriser
from veilface_rpc.v1 import auth_pb2 as pb
from veilface_rpc.v1.auth_pb2_grpc import AuthServiceStub

_QUICK_SECONDS = 10
_SLOW_SECONDS = 25
BULK_SECONDS = 120
_ROTATIONS = 2

R = TypeVar("R")
# Gives a model, and under it the distance from a photo to each of these kept ones.
Compare = Callable[[bytes, Sequence[pb.KeptPhoto]], tuple[str, dict[str, float]]]


class Pipeline:
    def __init__(self, auth: grpc.Channel, keyvault: grpc.Channel, sealer: Sealer, vectoriser: Vectoriser) -> None:
        self.auth = AuthServiceStub(auth)
        self._auth_health: Any = HealthStub(auth)  # Its stubs declare no verbs.
        self.sealer = sealer
        self.vectoriser = vectoriser
        self.tries = Tries()
        self.encryptor = lru_cache(maxsize=1024)(partial(fetch_encryptor, keyvault, _QUICK_SECONDS))

    def require_auth(self) -> None:
        """After a restart, auth answers over HTTP a moment before this channel has reconnected."""
        with calling("auth"):
            self._auth_health.Check(HealthCheckRequest(), timeout=_QUICK_SECONDS)

    def admit_camera(self, camera_id: str, transcript_hash: bytes) -> pb.AdmitCameraResponse:
        request = pb.AdmitCameraRequest(camera_id=camera_id, transcript_hash=transcript_hash)
        with calling("auth", on_behalf=True):
            return self.auth.AdmitCamera(request, timeout=_QUICK_SECONDS)


class Call:
    """One request's way through the pipeline. `authorise` comes first."""

    def __init__(
        self, pipeline: Pipeline, api_key: str, idempotency_key: str | None, *, over_link: bool = False
    ) -> None:
        self.stopwatch = Stopwatch()
        self.pipeline = pipeline
        self._auth = pipeline.auth
        self._caller = pb.Caller(api_key=api_key, idempotency_key=idempotency_key or "")
        # A camera makes no requests, so it has no rate limit.
        self._caller.over_link = self._caller.counted = over_link
        self._asked = pb.AuthoriseRequest()
        self._grant = pb.AuthoriseResponse()

    def ask(self, verb: Callable[..., R], request: Any, stage: str = "store", seconds: float = _SLOW_SECONDS) -> R:
        """Call auth on the caller's behalf."""
        request.caller.CopyFrom(self._caller)
        with self.stopwatch.stage(stage), calling("auth", on_behalf=True):
            reply = verb(request, timeout=seconds)
        self._caller.counted = True
        return reply

    def authorise(self, deed: str, engine_ids: Sequence[str] = (), person_id: str | None = None) -> None:
        self._asked = pb.AuthoriseRequest(scope=deed, engine_ids=engine_ids, person_id=person_id)
        self.authorise_again()

    def authorise_again(self) -> None:
        self._grant = self.ask(self._auth.Authorise, self._asked, "authorise", _QUICK_SECONDS)

    @property
    def engines(self) -> Sequence[Engine]:
        return self._grant.engines

    @property
    def viewpoint(self) -> Viewpoint:
        (engine,) = self.engines
        return Viewpoint((self._caller.api_key, engine.id, engine.model, engine.dimension), engine.same_face)

    def encrypt(self, engines: Sequence[Engine], vectors: Sequence[Vectors]) -> pb.Sample:
        sample = pb.Sample()
        with self.stopwatch.stage("encrypt"):
            for engine, vector in zip(engines, vectors, strict=True):
                for key_id, into in (
                    (engine.key_id, sample.templates),
                    (engine.previous_key_id, sample.previous_probes),
                ):
                    if key_id:
                        into[engine.id] = self.pipeline.encryptor(key_id).vector(vector).to_bytes()
        return sample

    def through_rotation(self, work: Callable[[], R]) -> R:
        """What was encrypted under a key that has just been replaced is encrypted again."""
        for _ in range(_ROTATIONS):
            try:
                return work()
            except Problem as problem:
                if problem.reason != KEY_CHANGED:
                    raise
            self.authorise_again()
        return work()

    def register(self, submission: Submission, registration: api.Registration) -> api.NewPerson:
        self.authorise("register", registration.engines)
        sample, reading = self._sample(submission, new_id(), registration)
        request = pb.RegisterRequest(
            details_json=registration.model_dump_json(include=set(api.PersonDetails.model_fields)),
            sample=sample,
            engine_ids=registration.engines,
            terms_json=registration.consent.model_dump_json(),
            unless_erased=registration.unless_erased,
        )
        reply = self.ask(self._auth.Register, request)
        return api.NewPerson.model_validate_json(reply.reply_json).model_copy(update={"face": reading.face})

    def add_photo(self, submission: Submission, options: api.FurtherPhoto, compare: Compare) -> api.NewPhoto:
        sample, reading = self._sample(submission, self._grant.person_id, options)
        request = pb.AddPhotoRequest(sample=sample, **options.model_dump(include={"only_if_new", "unless_erased"}))
        if self._grant.to_compare and not isinstance(submission.face, Embedding):
            request.model, distances = compare(submission.face, self._grant.to_compare)
            request.distances.update(distances)
        reply = self.ask(self._auth.AddPhoto, request)
        return api.NewPhoto.model_validate_json(reply.reply_json).model_copy(update={"face": reading.face})

    def note_file_use(self, action: str, items: int = 1, reference: str = "") -> None:
        request = pb.NoteFileUseRequest(action=action, items=items, reference=reference)
        self.ask(self._auth.NoteFileUse, request, "audit", _QUICK_SECONDS)

    def seal_file(self, content: bytes, scheme: str) -> bytes:
        self.pipeline.vectoriser.check_image(content)
        self.note_file_use("file.sealed")
        return photos.seal_file(self.pipeline.sealer, content, scheme)

    def open_file(self, envelope: bytes) -> bytes:
        self.note_file_use("file.opened")
        return photos.open_file(self.pipeline.sealer, envelope)

    def decide(self, submission: Submission, person_id: str | None = None, *, limit_tries: bool) -> api.Decision:
        if isinstance(submission.face, Embedding):
            reading = self._given(submission.face)
        else:
            frames = [submission.face, *submission.further_frames]
            reading = self.pipeline.vectoriser.read_attempt(frames, self.engines[0], self.stopwatch)
        search = partial(self.decide_on, reading, person_id)
        return self.pipeline.tries.search(self.viewpoint, reading.vectors[0], search) if limit_tries else search()

    def decide_on(self, reading: Reading, person_id: str | None = None) -> api.Decision:
        sample = self.encrypt(self.engines, reading.vectors)
        ((engine_id, probe),) = sample.templates.items()
        previous = sample.previous_probes.get(engine_id, b"")
        request = pb.DecideRequest(engine_id=engine_id, probe=probe, previous_probe=previous, person_id=person_id)
        reply = self.ask(self._auth.Decide, request, "search")
        for stage in reply.stages:
            self.stopwatch.add(f"search_{stage.name}", stage.seconds)
        return api.Decision.model_validate_json(reply.reply_json).model_copy(update={"face": reading.face})

    def import_batch(self, body: bytes) -> api.ImportResult:
        self._note_embedding()
        self._note_content(body)
        (engine,) = self._grant.engines
        with self.stopwatch.stage("decode"):
            start, vectors = parse_batch(body, engine)
        shapes = (
            best_shape(engine.dimension, engine.templates + len(vectors)),
            smallest_shape(engine.dimension, len(vectors)),
        )
        shape = min(shapes, key=lambda shape: shape.depth)
        start.MergeFrom(pb.ImportRequest.Start(caller=self._caller, engine_id=engine.id, depth=shape.depth))
        requests = [pb.ImportRequest(start=start)]
        with self.stopwatch.stage("encrypt"):
            for first in range(0, len(vectors), shape.places):
                block = self.pipeline.encryptor(engine.key_id).block(vectors[first : first + shape.places], shape)
                requests += [pb.ImportRequest(ciphertexts=piece) for piece in block.messages()]
        with self.stopwatch.stage("store"), calling("auth", on_behalf=True):
            reply = self._auth.Import(iter(requests), timeout=BULK_SECONDS)
        return api.ImportResult.model_validate_json(reply.reply_json)

    def _sample(self, submission: Submission, person_id: str, options: api.PhotoOptions) -> tuple[pb.Sample, Reading]:
        if self._caller.idempotency_key:
            self._note_content(*submission.contents())
        if isinstance(submission.face, Embedding):
            reading = self._given(submission.face)
        else:
            reading = self.pipeline.vectoriser.read_to_enrol(
                submission.face, self.engines, self.stopwatch, quality.check
            )
        sample = self.encrypt(self.engines, reading.vectors)
        sample.person_id, sample.photo_id = person_id, new_id()
        if options.keep_photo and reading.picture is not None:
            with self.stopwatch.stage("seal"):
                sample.sealed_photo = photos.seal_photo(
                    self.pipeline.sealer, reading.picture, person_id, sample.photo_id
                )
        return sample, reading

    def _given(self, embedding: Embedding) -> Reading:
        self._note_embedding()
        return Reading([embedding.for_engine(engine) for engine in self.engines])

    def _note_embedding(self) -> None:
        if not self._grant.may_send_embeddings:
            raise Problem("forbidden", "This key lacks the `embeddings` scope. Send a photo, or use another key.")
        self._caller.sent_embedding = True

    def _note_content(self, *contents: bytes) -> None:
        # Keyed, so that the stored value cannot confirm a guessed photo.
        first, *others = (hmac.digest(self._caller.api_key.encode(), content, "sha256") for content in contents)
        self._caller.fingerprint, self._caller.other_fingerprints[:] = first, others
