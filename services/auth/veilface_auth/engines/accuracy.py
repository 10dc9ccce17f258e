"""An engine's thresholds, and what can be said of its errors."""

from collections.abc import Iterator, Mapping

from veilface.models import thresholds
from veilface.models.catalogue import LARGER
from veilface.models.tables import SHIPPED, Calibration
from veilface.models.thresholds import Threshold, chances
from veilface_auth.engines.models import KnownModel
from veilface_auth.model.engine import Calibrated, Hosted

# A gallery has outgrown its model once it misses this share of attempts. In a small one, size is not the cause.
_TOO_MANY_MISSES, _SMALL = 0.2, 50


def tries_in(engine: Hosted) -> float:
    """A stranger's, in one search of the whole gallery."""
    return max(chances(engine.people, engine.templates), 1)


def threshold_of(engine: Hosted, claimed_templates: int | None = None) -> Threshold:
    """For the whole gallery, or for one person with this many templates."""
    if not isinstance(rule := engine.rule, Calibrated):
        return Threshold(rule, calibrated=False)
    count = tries_in(engine) if claimed_templates is None else chances(1, claimed_templates)
    return thresholds.derive(rule.calibration, rule.false_match_rate, count, engine.tightened_by)


def best_table(known: Mapping[str, KnownModel], engine: Hosted) -> Calibration | None:
    """An engine with a fixed threshold has none of its own."""
    return engine.calibration or (known[engine.model].calibration if engine.model in known else None)


def same_person(known: Mapping[str, KnownModel], engine: Hosted) -> float:
    return thresholds.same_person(best_table(known, engine), threshold_of(engine, 1).distance)


def same_face(known: Mapping[str, KnownModel], engine: Hosted) -> float:
    return thresholds.same_face(best_table(known, engine), threshold_of(engine, 1).distance, engine.tightened_by)


def same_head(known: Mapping[str, KnownModel], engine: Hosted | None) -> float:
    """With no engine, under the default model."""
    if engine is None:
        return thresholds.same_head(next(iter(known.values())).calibration)
    return thresholds.same_head(best_table(known, engine), threshold_of(engine, 1).distance, engine.tightened_by)


def report(engine: Hosted) -> dict[str, object]:
    """These fields of `api.Engine`."""
    threshold, table = threshold_of(engine), engine.calibration
    fields: dict[str, object] = {
        "threshold": threshold.distance,
        "verify_threshold": threshold_of(engine, 1).distance,
        "calibrated": threshold.calibrated,
        "false_match_rate": engine.false_match_rate,
    }
    if table is None:
        return fields | {"warnings": ["The threshold is fixed, so more strangers will match as the gallery grows."]}
    passing, failing = thresholds.expected_errors(table, threshold.distance, tries_in(engine), engine.tightened_by)
    last = table.points[-1]
    at_least = last.miss_rate if threshold.distance < last.distance else failing
    outgrown = engine.people >= _SMALL and (at_least or 0) > _TOO_MANY_MISSES
    return fields | {
        "expected_false_match_rate": passing,
        "expected_false_non_match_rate": failing,
        "better_model": LARGER.get(engine.model) if outgrown else None,
        "warnings": list(_warnings(engine, threshold, outgrown)),
    }


def _warnings(engine: Hosted, threshold: Threshold, outgrown: bool) -> Iterator[str]:
    if not threshold.calibrated:
        yield (
            "This gallery size and false match rate lie beyond the model's calibration. The threshold is "
            "extrapolated, the true rate is unknown, and many genuine attempts may fail. Prefer verify."
        )
    if engine.tightened_by:
        yield (
            f"Its people resemble each other more than the calibration predicts, so it has lowered its thresholds by "
            f"{engine.tightened_by:.3f}, and misses them more often. "
            "Check the camera and the light, and whether people are enrolled many times over."
        )
    if outgrown:
        advice = "Give each person a second photo, or use verify."
        if better := LARGER.get(engine.model):
            first = "" if better in SHIPPED else " calibrate it on your own photos,"
            advice = (
                f"Move to {better}: run `veilface models pull {better}`,{first} restart, and run "
                f"`veilface engines move {engine.id} {better}`."
            )
        yield f"The gallery has outgrown {engine.model}, which may miss over a fifth of genuine attempts. {advice}"
