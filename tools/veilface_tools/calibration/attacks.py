"""The passive liveness check on a site's own captures, reported as ISO/IEC 30107-3 asks: each kind of attack apart."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pydantic import BaseModel, Field
from scipy.stats import binomtest

from veilface.api import DEFAULT_LIVENESS_THRESHOLD
from veilface.errors import Explained, Problem
from veilface.faces import liveness
from veilface.faces.detection import Detector
from veilface.faces.finding import find
from veilface.runtime.cores import cores
from veilface.runtime.timing import Stopwatch
from veilface_tools import photo_files

LIVE = "live"
THRESHOLDS = sorted({0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, DEFAULT_LIVENESS_THRESHOLD})
MOST_ACCEPTED, MOST_REFUSED = 0.01, 0.05


class Captures(BaseModel):
    """Every file of one folder is judged, or is counted under the reason why it was not."""

    folder: str
    files: int
    judged: int
    not_judged: dict[str, int]


class Share(BaseModel):
    count: int
    of: int
    rate: float
    at_most: float = Field(description="With 95 % confidence, if the captures were independent of each other.")


class Rates(BaseModel):
    threshold: float
    live_refused: Share = Field(description="The standard's BPCER.")
    attacks_accepted: dict[str, Share] = Field(description="The standard's APCER, for each kind.")

    @property
    def worst(self) -> float:
        return max(share.rate for share in self.attacks_accepted.values())


class Report(BaseModel):
    model: str = Field(description="Whose detector found the faces.")
    captures: list[Captures]
    default_threshold: float = DEFAULT_LIVENESS_THRESHOLD
    rates: list[Rates]
    recommended_threshold: float | None = Field(description="Never below the default. Null if none stops the attacks.")
    advice: list[str]


def judge_all(
    detector: Detector, passive: liveness.Passive, kinds: Mapping[str, Sequence[Path]], advance: Callable[[], None]
) -> dict[str, list[float | str]]:
    """For each file, the score that edge would give it, or the reason why there is none."""

    def judge(path: Path) -> float | str:
        try:
            liveness.require_room(sighting := find(detector, photo_files.read(path), Stopwatch()))
            return passive.score(sighting)
        except Problem as problem:
            return problem.reason or problem.code
        except OSError:
            return "unreadable"
        finally:
            advance()

    with ThreadPoolExecutor(cores()) as pool:
        return {kind: list(pool.map(judge, paths)) for kind, paths in kinds.items()}


def measure(model: str, results: Mapping[str, Sequence[float | str]]) -> Report:
    scores = {kind: [each for each in own if not isinstance(each, str)] for kind, own in results.items()}
    reasons = {kind: Counter(each for each in own if isinstance(each, str)) for kind, own in results.items()}
    for kind in (kind for kind in scores if not scores[kind]):
        why = ", ".join(f"{count} {reason}" for reason, count in reasons[kind].items())
        raise Explained(f"No file in {kind}/ could be judged ({why}). Give whole frames from the camera, not crops.")
    captures = [
        Captures(folder=kind, files=len(results[kind]), judged=len(scores[kind]), not_judged=reasons[kind])
        for kind in results
    ]
    live = scores.pop(LIVE)
    rates = [
        Rates(
            threshold=threshold,
            live_refused=_share([score < threshold for score in live]),
            attacks_accepted={kind: _share([score >= threshold for score in own]) for kind, own in scores.items()},
        )
        for threshold in THRESHOLDS
    ]
    # A few attacks that failed are no ground for letting more in.
    safe = (row for row in rates if row.threshold >= DEFAULT_LIVENESS_THRESHOLD and row.worst <= MOST_ACCEPTED)
    chosen = next(safe, None)
    return Report(
        model=model,
        captures=captures,
        rates=rates,
        recommended_threshold=chosen and chosen.threshold,
        advice=_advice(rates, chosen),
    )


def _share(errors: Sequence[bool]) -> Share:
    at_most = binomtest(sum(errors), len(errors), alternative="less").proportion_ci(0.95).high
    return Share(count=sum(errors), of=len(errors), rate=sum(errors) / len(errors), at_most=at_most)


def _advice(rates: Sequence[Rates], chosen: Rates | None) -> list[str]:
    aim = f"at most {MOST_ACCEPTED:.0%} of each kind of attack"
    challenge = "`veilface engines set ID liveness=challenge`"
    if chosen is None:
        return [f"No threshold accepts {aim}. Do not leave this camera unattended, or ask for more with {challenge}."]
    usual = chosen.threshold == DEFAULT_LIVENESS_THRESHOLD
    which = "the default, which" if usual else "the lowest above the default that"
    advice = [
        f"Recommended: {chosen.threshold:g}, {which} accepts {aim} here. "
        f"Set it with `veilface engines set ID liveness_threshold={chosen.threshold:g}`."
    ]
    if chosen.live_refused.rate > MOST_REFUSED:
        advice.append(
            f"It refuses {chosen.live_refused.rate:.1%} of live captures. Try more light on the face, and the camera "
            "further back, and measure again."
        )
        for row in [row for row in rates if row.worst <= MOST_ACCEPTED and row.live_refused.rate <= MOST_REFUSED][-1:]:
            advice.append(
                f"{row.threshold:g} would refuse {row.live_refused.rate:.1%}, but it is looser than the default, and "
                "lets in more of the attacks that you did not try."
            )
    bounds = ", ".join(f"{share.at_most:.1%} of {kind}" for kind, share in chosen.attacks_accepted.items())
    advice.append(
        "Even if each file is a separate attempt, a sample of this size shows only that, with 95% confidence, it "
        f"accepts under {bounds}. With none accepted, 30 attempts show 10%, and 300 show 1%. Frames of one attempt "
        "count for little more than one, and nothing is known of a kind that was not tried."
    )
    return advice
