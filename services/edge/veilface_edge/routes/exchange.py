"""One REST request and its reply. The body is read on the event loop, and all that blocks is run on a thread."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack
from typing import Annotated, TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from veilface.errors import Problem
from veilface.runtime.web.app import BearerKey, IdempotencyKey
from veilface_edge.allowances import SMALL_BYTES, Allowance, Allowances
from veilface_edge.call import Call, Deed
from veilface_edge.intake.body import MAX_JSON_BYTES, parse_json, read_body, validate
from veilface_edge.intake.embeddings import Embedding
from veilface_edge.intake.submission import MAX_BODY_BYTES, Submission, parse_submission
from veilface_edge.openapi import BINARY
from veilface_rpc.v1.auth_pb2 import Caller, Document

M = TypeVar("M", bound=BaseModel)
T = TypeVar("T")


class Admission:
    """Bounds the requests at work. A longer queue would only answer everyone after they had given up.

    A request counts from when its body has arrived, so a slow upload holds no place, but only its bytes.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._threads = CapacityLimiter(limit)
        self._working = 0

    async def run(self, work: Callable[[], T]) -> T:
        if self._working >= self._limit:
            raise Problem("rate_limited", "Veilface has more work than it can finish in time. Try again shortly.")
        self._working += 1
        try:
            return await to_thread.run_sync(work, limiter=self._threads)
        finally:
            self._working -= 1


class Exchange:
    def __init__(self, request: Request, caller: Caller, held: AsyncExitStack) -> None:
        """`held` is given back when the reply has been sent."""
        self.request, self.call = request, Call(request.app.state.parts, caller)
        self._admission: Admission = request.app.state.admission
        self._allowances: Allowances = request.app.state.allowances
        self._held, self._is_attempt = held, False

    async def authorise(
        self, deed: Deed, engine_ids: Sequence[str] = (), person_id: str | None = None, door_id: str = ""
    ) -> None:
        await run_in_threadpool(self.call.authorise, deed, engine_ids, person_id, door_id)
        self._is_attempt = deed in ("identify", "verify")

    async def body(self, limit: int) -> bytes:
        """After `authorise`, or made-up keys could take all the room."""

        async def make_room(size: int) -> None:
            small = self._allowances.attempts if self._is_attempt else self._allowances.small_bodies
            await self._hold(self._allowances.large_bodies if size > SMALL_BYTES else small, size)

        return await read_body(self.request, limit, make_room)

    async def begin_stream(self) -> None:
        await self._hold(self._allowances.streams, 1)

    async def json(self, schema: type[M]) -> M:
        return validate(schema, parse_json(await self.body(MAX_JSON_BYTES) or b"{}", "The body"))

    def submission(self, body: bytes, most_frames: int = 1, *, answers: bool = False) -> Submission:
        """Costly, so it is for the work that an `answer` runs."""
        content_type = self.request.headers.get("Content-Type", "")
        return parse_submission(
            body, content_type, self.request.query_params.multi_items(), most_frames, answers=answers
        )

    async def answer_face(
        self,
        schema: type[M],
        workflow: Callable[[Call, Submission, M], BaseModel | Document],
        status: int = 200,
        most_frames: int = 1,
        *,
        answers: bool = False,
    ) -> Response:
        """For a body that has a face, and beside it the fields of `schema`."""
        with self.call.stopwatch.stage("upload"):
            body = await self.body(MAX_BODY_BYTES)

        def work(call: Call) -> BaseModel | Document:
            sent = self.submission(body, most_frames, answers=answers)
            call.caller.sent_embedding = isinstance(sent.face, Embedding)
            return workflow(call, sent, validate(schema, sent.fields))

        return await self.answer(work, status)

    async def answer(self, work: Callable[[Call], BaseModel | Document], status: int = 200) -> Response:
        call = self.call
        reply = await self._admission.run(lambda: call.through_rotation(lambda: work(call)))
        call.parts.stages.observe(self.request.scope["route"].name, call.stopwatch)
        text = reply.json if isinstance(reply, Document) else reply.model_dump_json()
        return Response(text, status, {"Server-Timing": call.stopwatch.header()}, "application/json")

    async def answer_with_file(self, work: Callable[[Call], bytes], media_type: str = BINARY) -> Response:
        content = await self._admission.run(lambda: work(self.call))
        await self._hold(self._allowances.replies, len(content))
        return Response(content, media_type=media_type)

    async def _hold(self, allowance: Allowance, amount: int) -> None:
        await self._held.enter_async_context(allowance.holding(self.call.caller.api_key, amount))


async def _fresh(request: Request, key: BearerKey) -> AsyncIterator[Exchange]:
    async with AsyncExitStack() as held:
        yield Exchange(request, Caller(api_key=key), held)


async def _replayable(
    exchange: Annotated[Exchange, Depends(_fresh)], idempotency_key: IdempotencyKey = None
) -> Exchange:
    exchange.call.caller.idempotency_key = idempotency_key or ""
    return exchange


# Only an enrolment takes an Idempotency-Key. Any other stored reply could show a person who has since been erased.
Fresh = Annotated[Exchange, Depends(_fresh)]
Replayable = Annotated[Exchange, Depends(_replayable)]
