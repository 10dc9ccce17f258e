"""The times that the console shows."""

from veilface.runtime.timing import Stopwatch
from veilface_edge.stages import Stages


def took(**seconds):
    stopwatch = Stopwatch()
    stopwatch.seconds.update(seconds)
    return stopwatch


def test_only_the_latest_500_decisions_count():
    stages = Stages()
    for seconds in [9] * 500 + [0.02] * 500:
        stages.observe("identify", took(search=seconds, search_score=seconds))
    stages.observe("enroll", took(embed=1))
    timings = stages.recent()
    assert (timings.decisions, [stage.stage for stage in timings.stages]) == (500, ["search", "total"])
    assert (timings.stages[0].p50_ms, timings.stages[0].p95_ms) == (20, 20)


def test_one_edge_does_not_count_anothers_decisions():
    busy, idle = Stages(), Stages()
    busy.observe("identify", took(search=1))
    assert (busy.recent().decisions, idle.recent().decisions) == (1, 0)
