"""Enrolling a face that has just been sent: a new person, another photo of them, or a batch of embeddings."""

import io

from PIL import Image as Pillow
from PIL import ImageOps

from veilface import api
from veilface.faces import quality
from veilface.he.packing import best_shape, smallest_shape
from veilface.runtime.ids import new_id
from veilface.sealing import contexts
from veilface.sealing.envelope import Image
from veilface_edge.call import Call, document
from veilface_edge.intake.batch import parse_batch
from veilface_edge.intake.embeddings import Embedding
from veilface_edge.intake.submission import Submission
from veilface_edge.parts import BULK_SECONDS
from veilface_edge.workflows import kept, liveness, probes, retries
from veilface_rpc.v1 import auth_pb2 as pb

_DETAILS = set(api.PersonDetails.model_fields)
# So that a lattice envelope, 28 times this, still fits one message to auth.
_MAX_KEPT_BYTES = 2 << 20


def register(call: Call, sent: Submission, registration: api.Registration) -> api.NewPerson:
    call.authorise("register", registration.engines)
    sample, face = _sample(call, sent, new_id(), registration)
    request = pb.RegisterRequest(
        details=document(registration, _DETAILS),
        sample=sample,
        engine_ids=registration.engines,
        terms=document(registration.consent),
        unless_erased=registration.unless_erased,
        evidence=liveness.of_enrolment(call, sent),
        access=document(registration.access, exclude_unset=True) if registration.access else None,
    )
    reply = retries.store_once(call, call.auth.Register, request, sent)
    return api.NewPerson.model_validate_json(reply.json).model_copy(update={"face": face})


def add_photo(call: Call, sent: Submission, options: api.FurtherPhoto) -> api.NewPhoto:
    sample, face = _sample(call, sent, call.grant.person_id, options)
    request = pb.AddPhotoRequest(sample=sample, only_if_new=options.only_if_new, unless_erased=options.unless_erased)
    if call.grant.to_compare and isinstance(sent.face, bytes):
        request.model, distances = kept.compare(call, sent.face, "compare")
        request.distances.update(distances)
    reply = retries.store_once(call, call.auth.AddPhoto, request, sent)
    return api.NewPhoto.model_validate_json(reply.json).model_copy(update={"face": face})


def import_people(call: Call, body: bytes) -> pb.Document:
    engine, call.caller.fingerprint = call.engine, retries.fingerprint(call, body)
    with call.stopwatch.stage("decode"):
        batch, vectors = parse_batch(body, engine)
    shapes = (
        best_shape(engine.dimension, engine.templates + len(vectors)),
        smallest_shape(engine.dimension, len(vectors)),
    )
    shape = min(shapes, key=lambda shape: shape.depth)
    start = pb.ImportRequest.Start(
        caller=call.caller,
        engine_id=engine.id,
        details=[document(person, _DETAILS, exclude_unset=True) for person in batch.people],
        depth=shape.depth,
        terms=document(batch.consent),
        unless_erased=batch.unless_erased,
    )
    del batch  # Its embeddings, as Python's floats, take several times the room of `vectors`.
    requests = [pb.ImportRequest(start=start)]
    with call.stopwatch.stage("encrypt"):
        for first in range(0, len(vectors), shape.places):
            block = call.parts.encryptor(engine.key_id).block(vectors[first : first + shape.places], shape)
            requests += [pb.ImportRequest(ciphertexts=piece) for piece in block.messages()]
    return call.ask(call.auth.Import, iter(requests), "store", BULK_SECONDS)


def _sample(
    call: Call, sent: Submission, person_id: str, options: api.PhotoOptions
) -> tuple[pb.Sample, api.Face | None]:
    """The face, encrypted for each engine of the grant, and where it is in the photo."""
    sample, engines, face = pb.Sample(person_id=person_id, photo_id=new_id()), call.grant.engines, None
    if isinstance(sent.face, Embedding):
        vectors = [sent.face.for_engine(engine) for engine in engines]
    else:
        sighting, vectors = call.parts.vectoriser.read_to_enrol(sent.face, engines, call.stopwatch, quality.check)
        face = sighting.describe()
    for engine, vector in zip(engines, vectors, strict=True):
        sample.probes[engine.id].CopyFrom(probes.encrypt(call, engine, vector))
    if face and options.keep_photo:
        with call.stopwatch.stage("seal"):
            photo = Image.from_file(_bare_jpeg(sighting.picture.image))
            sample.sealed_photo = call.parts.sealer.seal(photo, contexts.kept_photo(person_id, sample.photo_id))
    return sample, face


def _bare_jpeg(image: Pillow.Image) -> bytes:
    """A decoded picture has no metadata."""
    while True:
        output = io.BytesIO()
        image.save(output, "JPEG", quality=95, subsampling=0)
        if output.tell() <= _MAX_KEPT_BYTES:
            return output.getvalue()
        image = ImageOps.scale(image, 0.8)
