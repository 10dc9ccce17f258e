"""What an attempt must pass to be a match, and at a door to be let in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from veilface import api
from veilface.runtime.ids import now
from veilface_auth.gallery.blocks import Gone
from veilface_auth.gallery.search import Candidate
from veilface_auth.liveness import verdicts
from veilface_auth.model.door import Door
from veilface_auth.model.engine import Hosted
from veilface_auth.model.rows import Access, Consent

# The refusals that say nothing of who it was. With any other, the face is known and the outcome is `denied`.
UNKNOWN = ("not_live", "no_match", "ambiguous")


@dataclass(frozen=True, repr=False)
class Member:
    consent: Consent
    details: api.PersonDetails
    access: Access


@dataclass(frozen=True, repr=False)
class Case:
    engine: Hosted
    liveness: verdicts.Verdict
    # The person whom a verify is about.
    claimed: str | None
    # Why a claim at a door was not searched for.
    barred: Literal["no_consent", "locked_out"] | None = None
    door: Door | None = None
    # The nearest first, each with its owner's consent, if that is in force.
    candidates: Sequence[tuple[Candidate, Consent | None]] = ()
    # The owner of the nearest, if that is within the threshold.
    member: Member | None = None


def refusal(case: Case) -> str | None:
    """The first gate that refuses gives the reason. Only a case that passes them all is a match."""
    gates: Sequence[Callable[[Case], str | None]] = (
        _is_live,
        _may_be_claimed,
        _consents,
        _owes_no_challenge,
        _matches,
        _has_no_rival,
        _has_access,
        _fits_a_rule,
    )
    return next(filter(None, (gate(case) for gate in gates)), None)


def _is_live(case: Case) -> str | None:
    return "not_live" if case.liveness.failed else None


def _may_be_claimed(case: Case) -> str | None:
    return case.barred


def _consents(case: Case) -> None:
    """Someone who left during the search must not match, nor stand in a rival's place. So it is made again."""
    if not all(consent for _, consent in case.candidates):
        raise Gone


def _owes_no_challenge(case: Case) -> None:
    """Whoever is not exempt learns nothing of what the search found. A claim's exemption was checked before it."""
    if case.liveness.owes_challenge and not (case.claimed or (case.member and case.member.consent.exempt)):
        raise verdicts.challenge_required()


def _matches(case: Case) -> str | None:
    return None if case.member else "no_match"


def _has_no_rival(case: Case) -> str | None:
    near = {consent.person_id for candidate, consent in case.candidates if consent and candidate.within_margin}
    return "ambiguous" if len(near) > 1 else None


def _has_access(case: Case) -> str | None:
    return case.member.access.refuses(now()) if case.member else "no_match"


def _fits_a_rule(case: Case) -> str | None:
    return case.door.refuses(case.member.details.attributes, now()) if case.door and case.member else None
