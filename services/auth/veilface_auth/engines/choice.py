"""From the model and the rate that an admin asks for, to how an engine matches."""

from collections.abc import Mapping

from veilface import api
from veilface.errors import Problem
from veilface.models.catalogue import PUBLISHED, how_to_get
from veilface.models.manifest import are_comparable, other_weights
from veilface.models.thresholds import DEFAULT_FALSE_MATCH_RATE
from veilface_auth.engines.models import KnownModel
from veilface_auth.model.engine import Calibrated, Hosted, Matching


def matching(known: Mapping[str, KnownModel], asked: api.ModelChoice, dimension: int | None) -> Matching:
    name = asked.model or next(iter(known))
    if name not in known and dimension is None:
        if name in PUBLISHED:
            raise Problem("invalid_request", f"The model {name} is not installed. {how_to_get(name)}")
        raise Problem(
            "invalid_request",
            f"That model is not installed. Use {' or '.join(known)}, or give its `dimension` and a "
            "`threshold` for an engine that takes only embeddings.",
        )
    model = known.get(name) or KnownModel(dimension or 0, None)
    if dimension not in (None, model.dimension):
        raise Problem(
            "invalid_request",
            f"The model {name} has dimension {model.dimension}. For embeddings of your own, give `model` another name.",
        )
    rule: float | Calibrated
    if asked.threshold is not None:
        rule = round(asked.threshold, 3)
    elif model.calibration:
        rate = asked.false_match_rate or DEFAULT_FALSE_MATCH_RATE
        rule = Calibrated(false_match_rate=rate, calibration=model.calibration)
    else:
        raise Problem(
            "invalid_request",
            "This model's error rates are unknown, so give a `threshold`: a Euclidean distance between unit vectors.",
        )
    return Matching(model=name, dimension=model.dimension, model_fingerprints=model.fingerprints, rule=rule)


def recalibrated(known: Mapping[str, KnownModel], engine: Hosted, rate: float | None) -> Matching:
    """With the table of the model as it is now installed."""
    model = known.get(engine.model)
    if model is None or model.calibration is None or model.dimension != engine.dimension:
        raise Problem(
            "invalid_request",
            f"The error rates of engine {engine.id}'s model are unknown, so it cannot follow a `false_match_rate`. "
            "Run `veilface calibrate`, and restart.",
        )
    if not are_comparable(engine.model_fingerprints, model.fingerprints):
        raise Problem("conflict", other_weights(engine.id, engine.model))
    rate = rate or engine.false_match_rate or DEFAULT_FALSE_MATCH_RATE
    return engine.model_copy(update={"rule": Calibrated(false_match_rate=rate, calibration=model.calibration)})
