"""Where the time of requests with a face goes: for Prometheus, and the latest few hundred for the console."""

from collections import deque

import numpy as np
from prometheus_client import Histogram

from veilface import api
from veilface.runtime.metrics import BUCKETS
from veilface.runtime.timing import Stopwatch

_KEPT = 500
_seconds = Histogram(
    "veilface_stage_seconds", "The stages of requests that succeeded", ["route", "stage"], buckets=BUCKETS
)


class Stages:
    def __init__(self) -> None:
        self._decisions: deque[dict[str, float]] = deque(maxlen=_KEPT)

    def observe(self, route: str, stopwatch: Stopwatch) -> None:
        for stage, seconds in stopwatch.seconds.items():
            _seconds.labels(route, stage).observe(seconds)
        if "search" in stopwatch.seconds:
            whole = {stage: seconds for stage, seconds in stopwatch.seconds.items() if not stage.startswith("search_")}
            self._decisions.append(whole | {"total": stopwatch.elapsed()})

    def recent(self) -> api.Timings:
        rows = list(self._decisions)
        stages = []
        for stage in dict.fromkeys(stage for row in sorted(rows, key=len, reverse=True) for stage in row):
            p50, p95 = np.percentile([row[stage] for row in rows if stage in row], [50, 95]) * 1000
            stages.append(api.StageTime(stage=stage, p50_ms=round(p50, 1), p95_ms=round(p95, 1)))
        return api.Timings(decisions=len(rows), stages=stages)
