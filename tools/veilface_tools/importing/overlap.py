from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def two_at_a_time(send: Callable[[T], R], batches: Iterable[T]) -> Iterator[R]:
    """The replies, in order. Edge encrypts one batch while auth stores the one before.

    After a fault, the reply to a batch that was already under way is still given, since its people are enrolled.
    """
    with ThreadPoolExecutor(2) as pool:
        under_way = deque[Future[R]]()
        try:
            for batch in batches:
                under_way.append(pool.submit(send, batch))
                if len(under_way) == 2:
                    yield under_way.popleft().result()
        except Exception:
            yield from (last.result() for last in under_way if not last.exception())
            raise
        yield from (last.result() for last in under_way)
