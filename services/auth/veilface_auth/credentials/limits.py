"""Counting each key's requests, in this process or, for replicas, in Redis."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from limits.storage import MemoryStorage, RedisStorage, Storage
from redis import ConnectionError as RedisConnectionError
from redis import RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from veilface.errors import Explained, Problem
from veilface_auth.model.rows import Credential

log = logging.getLogger(__name__)

_WINDOW_SECONDS = 60
_REDIS_SECONDS = 0.5
# So that a frozen Redis costs one request in a while its time-out, and not every request.
_REST_SECONDS = 2


class Limits:
    def __init__(self, redis_url: str | None, default_rate: int) -> None:
        self._default_rate = default_rate
        self._local = MemoryStorage()
        self._shared: Storage = self._local
        self._resting_until = 0.0
        if redis_url:
            options = dict.fromkeys(("socket_timeout", "socket_connect_timeout"), _REDIS_SECONDS)
            # Only for a connection that a restart closed. After a time-out, the request may have been counted.
            retry = Retry(NoBackoff(), 1, supported_errors=(RedisConnectionError,))
            try:
                self._shared = RedisStorage(redis_url, retry=retry, **options)  # type: ignore[arg-type]
            except ValueError:
                raise Explained("VEILFACE_REDIS_URL must be a redis:// or rediss:// URL.") from None

    def warnings(self) -> list[str]:
        with suppress(Problem), self._store() as store:
            store.incr("ping", 1)
            return []
        return ["Redis is not answering. Each replica counts requests by itself."]

    def count_request(self, credential: Credential) -> None:
        """Without Redis each replica counts by itself: a door must not stay shut for want of a counter."""
        limit = credential.rate_limit
        if limit is None:
            limit = 0 if "admin" in credential.scopes else self._default_rate
        if not limit:
            return
        name = f"rate/{credential.id}"
        try:
            with self._store() as store:
                wait = store.incr(name, _WINDOW_SECONDS) > limit and _seconds_left(store, name)
        except Problem:
            wait = self._local.incr(name, _WINDOW_SECONDS) > limit and _seconds_left(self._local, name)
        if wait:
            detail = f"This key may make {limit:,} requests a minute. Try again in {wait} s."
            raise Problem("rate_limited", detail, "key_limit", wait)

    @contextmanager
    def _store(self) -> Iterator[Storage]:
        down = Problem("unavailable", "Redis is not answering.")
        if time.monotonic() < self._resting_until:
            raise down
        try:
            yield self._shared
        except RedisError as error:
            log.warning("Redis failed: %s", type(error).__name__)
            self._resting_until = time.monotonic() + _REST_SECONDS
            raise down from None


def _seconds_left(store: Storage, name: str) -> int:
    return max(1, math.ceil(store.get_expiry(name) - time.time()))
