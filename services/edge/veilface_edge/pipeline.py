"""What edge does for each route that carries a face: ask auth, embed, encrypt, and hand auth the ciphertext.

Every method blocks, so routes run them on a thread.
"""

import hmac
from collections.abc import Sequence
from functools import lru_cache, partial

import grpc

from veilface import api
from veilface.ckks.encryptor import Encryptor
from veilface.ckks.packing import best_shape, smallest_shape
from veilface.errors import Problem
from veilface.ids import new_id
from veilface.rpc.channel import calling
from veilface.rpc.public_keys import fetch_encryptor
from veilface.sealing.client import Sealer
from veilface.timing import Stopwatch
from veilface_edge import photos
from veilface_edge.intake.batch import parse_batch
from veilface_edge.intake.embeddings import Embedding
from veilface_edge.intake.submission import Submission
from veilface_edge.vectors import Engine, Reading, Vectoriser
from veilface_rpc.v1 import auth_pb2 as pb
from veilface_rpc.v1.auth_pb2_grpc import AuthServiceStub

_QUICK_SECONDS = 10
_SLOW_SECONDS = 60


class Pipeline:
    def __init__(self, auth: grpc.Channel, keyvault: grpc.Channel, sealer: Sealer, vectoriser: Vectoriser) -> None:
        self.auth = AuthServiceStub(auth)
        self.sealer = sealer
        self.vectoriser = vectoriser
        self.encryptor = lru_cache(maxsize=1024)(partial(fetch_encryptor, keyvault, _QUICK_SECONDS))


class Call:
    """One request's way through the pipeline. `authorise` comes first."""

    def __init__(self, pipeline: Pipeline, api_key: str, idempotency_key: str | None) -> None:
        self.stopwatch = Stopwatch()
        self._pipeline = pipeline
        self._auth = pipeline.auth
        self._caller = pb.Caller(api_key=api_key, idempotency_key=idempotency_key or "")
        self._grant = pb.AuthoriseResponse()

    def authorise(self, scope: api.Scope, engine_ids: Sequence[str] = (), person_id: str | None = None) -> None:
        request = pb.AuthoriseRequest(caller=self._caller, scope=scope, engine_ids=engine_ids, person_id=person_id)
        with self.stopwatch.stage("authorise"), calling("auth", on_behalf=True):
            self._grant = self._auth.Authorise(request, timeout=_QUICK_SECONDS)

    def register(self, submission: Submission, registration: api.Registration) -> api.NewPerson:
        self.authorise("enroll", registration.engines)
        sample, face = self._sample(submission, new_id(), registration)
        details = registration.model_dump_json(include=set(api.PersonDetails.model_fields))
        request = pb.RegisterRequest(caller=self._caller, details_json=details, sample=sample)
        with self.stopwatch.stage("store"), calling("auth", on_behalf=True):
            reply = self._auth.Register(request, timeout=_SLOW_SECONDS)
        return api.NewPerson.model_validate_json(reply.reply_json).model_copy(update={"face": face})

    def add_photo(self, submission: Submission, person_id: str, options: api.FurtherPhoto) -> api.NewPhoto:
        sample, face = self._sample(submission, person_id, options)
        request = pb.AddPhotoRequest(caller=self._caller, sample=sample, only_if_new=options.only_if_new)
        with self.stopwatch.stage("store"), calling("auth", on_behalf=True):
            reply = self._auth.AddPhoto(request, timeout=_SLOW_SECONDS)
        return api.NewPhoto.model_validate_json(reply.reply_json).model_copy(update={"face": face})

    def read_photo(self, person_id: str, photo_id: str) -> bytes:
        request = pb.ReadPhotoRequest(caller=self._caller, person_id=person_id, photo_id=photo_id)
        with calling("auth", on_behalf=True):
            reply = self._auth.ReadPhoto(request, timeout=_SLOW_SECONDS)
        return photos.open_photo(self._pipeline.sealer, reply.sealed_photo, person_id, photo_id)

    def seal_file(self, content: bytes, scheme: str) -> bytes:
        self._pipeline.vectoriser.check_image(content)
        return photos.seal_file(self._pipeline.sealer, content, scheme)

    def open_file(self, envelope: bytes) -> bytes:
        return photos.open_file(self._pipeline.sealer, envelope)

    def decide(self, submission: Submission, person_id: str | None) -> api.Decision:
        templates, reading = self._encrypt(submission, enrolling=False)
        ((engine_id, probe),) = templates.items()
        request = pb.DecideRequest(caller=self._caller, engine_id=engine_id, probe=probe, person_id=person_id)
        with self.stopwatch.stage("search"), calling("auth", on_behalf=True):
            reply = self._auth.Decide(request, timeout=_SLOW_SECONDS)
        for stage in reply.stages:
            self.stopwatch.add(f"search_{stage.name}", stage.seconds)
        return api.Decision.model_validate_json(reply.reply_json).model_copy(update={"face": reading.face})

    def import_batch(self, body: bytes) -> api.ImportResult:
        self._note_embedding()
        self._note_content(body)
        (engine,) = self._grant.engines
        with self.stopwatch.stage("decode"):
            details, vectors = parse_batch(body, engine)
        shapes = (
            best_shape(engine.dimension, engine.templates + len(vectors)),
            smallest_shape(engine.dimension, len(vectors)),
        )
        shape = min(shapes, key=lambda shape: shape.depth)
        start = pb.ImportRequest.Start(
            caller=self._caller, engine_id=engine.id, details_json=details, depth=shape.depth
        )
        requests = [pb.ImportRequest(start=start)]
        with self.stopwatch.stage("encrypt"):
            for first in range(0, len(vectors), shape.places):
                block = self._encryptor(engine).block(vectors[first : first + shape.places], shape)
                requests += [pb.ImportRequest(ciphertexts=piece) for piece in block.messages()]
        with self.stopwatch.stage("store"), calling("auth", on_behalf=True):
            reply = self._auth.Import(iter(requests), timeout=_SLOW_SECONDS)
        return api.ImportResult.model_validate_json(reply.reply_json)

    def _sample(
        self, submission: Submission, person_id: str, options: api.PhotoOptions
    ) -> tuple[pb.Sample, api.Face | None]:
        templates, reading = self._encrypt(submission, enrolling=True)
        sample = pb.Sample(person_id=person_id, photo_id=new_id(), templates=templates)
        if options.keep_photo and reading.picture is not None:
            with self.stopwatch.stage("seal"):
                sample.sealed_photo = photos.seal_photo(
                    self._pipeline.sealer, reading.picture, person_id, sample.photo_id
                )
        return sample, reading.face

    def _encrypt(self, submission: Submission, *, enrolling: bool) -> tuple[dict[str, bytes], Reading]:
        if isinstance(submission.face, Embedding):
            self._note_embedding()
        if self._caller.idempotency_key:
            self._note_content(submission.content())
        engines = self._grant.engines
        reading = self._pipeline.vectoriser.read(submission.face, engines, self.stopwatch, enrolling=enrolling)
        with self.stopwatch.stage("encrypt"):
            pairs = zip(engines, reading.vectors, strict=True)
            return {engine.id: self._encryptor(engine).vector(vector).to_bytes() for engine, vector in pairs}, reading

    def _encryptor(self, engine: Engine) -> Encryptor:
        return self._pipeline.encryptor(engine.key_id)

    def _note_embedding(self) -> None:
        if not self._grant.may_send_embeddings:
            raise Problem("forbidden", "This key lacks the `embeddings` scope. Send a photo, or use another key.")
        self._caller.sent_embedding = True

    def _note_content(self, content: bytes) -> None:
        # Keyed, so that the stored value cannot confirm a guessed photo.
        self._caller.fingerprint = hmac.digest(self._caller.api_key.encode(), content, "sha256")
