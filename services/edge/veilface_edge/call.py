"""Asking auth over gRPC, on one caller's behalf. Auth alone judges what the caller may do. Every method blocks."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, TypeVar

from google.protobuf.message import Message
from pydantic import BaseModel

from veilface.api import Scope
from veilface.errors import KEY_CHANGED, Problem
from veilface.runtime.rpc.channel import calling
from veilface.runtime.timing import Stopwatch
from veilface_edge.parts import QUICK_SECONDS, SLOW_SECONDS, Parts
from veilface_rpc.v1 import auth_pb2 as pb

Deed = Literal["identify", "verify", "register", "add_photo", "import", "opt_in", "sign_in"] | Scope
T = TypeVar("T")

_ROTATIONS = 2


class Call:
    def __init__(self, parts: Parts, caller: pb.Caller) -> None:
        self.parts, self.auth, self.caller = parts, parts.auth, caller
        self.stopwatch = Stopwatch()
        self._asked = pb.AuthoriseRequest()
        # Auth's answer to the latest `authorise`.
        self.grant = pb.AuthoriseResponse()

    def ask(
        self, verb: Callable[..., T], request: Message | Iterator[Message], stage: str, seconds: float = SLOW_SECONDS
    ) -> T:
        """The only way to `auth`. Its refusal is raised as the caller's own Problem."""
        with self.stopwatch.stage(stage), calling("auth", on_behalf=True):
            reply = verb(request, timeout=seconds)
        self.caller.counted = True
        return reply

    def authorise(
        self, deed: Deed, engine_ids: Sequence[str] = (), person_id: str | None = None, door_id: str = ""
    ) -> None:
        self._asked = pb.AuthoriseRequest(deed=deed, engine_ids=engine_ids, person_id=person_id, door_id=door_id)
        self.authorise_again()

    def authorise_again(self) -> None:
        self._asked.caller.CopyFrom(self.caller)
        self.grant = self.ask(self.auth.Authorise, self._asked, "authorise", QUICK_SECONDS)

    @property
    def engine(self) -> pb.Engine:
        """For a deed in one engine."""
        (engine,) = self.grant.engines
        return engine

    def through_rotation(self, work: Callable[[], T]) -> T:
        """What was encrypted under a key that has just been replaced is encrypted again."""
        for _ in range(_ROTATIONS):
            try:
                return work()
            except Problem as problem:
                if problem.reason != KEY_CHANGED:
                    raise
            self.authorise_again()
        return work()

    def note_file_use(self, action: str, items: int = 1, reference: str = "") -> None:
        request = pb.NoteFileUseRequest(caller=self.caller, action=action, items=items, reference=reference)
        self.ask(self.auth.NoteFileUse, request, "audit", QUICK_SECONDS)


def document(model: BaseModel, include: set[str] | None = None, *, exclude_unset: bool = False) -> pb.Document:
    return pb.Document(json=model.model_dump_json(include=include, exclude_unset=exclude_unset))
