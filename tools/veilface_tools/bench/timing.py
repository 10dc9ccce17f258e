import timeit
from collections.abc import Callable, Mapping, Sequence
from statistics import median

Steps = dict[str, Callable[[], object]]


def medians(rounds: Sequence[Mapping[str, float]]) -> dict[str, float]:
    return {name: median(each.get(name, 0) for each in rounds) for name in rounds[0]}


def in_turns(rivals: Sequence[Steps], repeats: int) -> list[dict[str, float]]:
    """Each step's median milliseconds. They take turns, so that a noisy moment falls on every rival alike."""
    rounds = [
        [{name: 1000 * timeit.timeit(step, number=1) for name, step in steps.items()} for steps in rivals]
        for _ in range(repeats)
    ]
    return [medians(own) for own in zip(*rounds, strict=True)]
