"""The keywords that methods take. Each is the field of that name in the API, which also supplies its default."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Literal, Required, TypedDict

from pydantic import JsonValue

from veilface import api


class Paging(TypedDict, total=False):
    limit: int  # Of each page. A list fetches the next page when it is needed, up to the last.
    cursor: str | int


class Timeline(Paging, total=False):
    newest_first: bool


class KeyFilter(Paging, total=False):
    kind: Literal["key", "token", "invitation"]
    person_id: str | None


class PeopleFilter(Paging, total=False):
    id: str | None
    external_id: str | None
    engine: str | None


class HistoryFilter(Timeline, total=False):
    action: str | None


class AuditFilter(HistoryFilter, total=False):
    actor: str | None
    door: str | None
    engine: str | None
    person_id: str | None
    reference: str | None
    since: datetime | None
    until: datetime | None


class EngineSettings(TypedDict, total=False):
    purpose: str
    notice: str | None
    notice_version: str | None
    release: Sequence[str]
    consent_days: float | None
    inactivity_days: float | None
    pseudonyms: bool
    verify_only: bool
    liveness: api.Liveness
    liveness_threshold: float
    lockout_attempts: int
    lockout_seconds: int
    false_match_rate: float | None
    probe_clusters: int | None


class NewEngine(EngineSettings, total=False):
    model: str | None
    dimension: int | None
    threshold: float | None
    clusters: int | None
    link: api.LinkRequest | None


class EngineChange(EngineSettings, total=False):
    recalibrate: bool


class Attempt(TypedDict, total=False):
    limit_tries: bool
    fixed_camera: bool


class Claim(Attempt, total=False):
    external_id: str | None
    reference: str | None
    sign: bool


class DoorFilter(Paging, total=False):
    engine: str | None


class DoorSettings(TypedDict, total=False):
    label: str | None
    timezone: str | None
    rules: Sequence[api.Rule | Mapping[str, JsonValue]]
    actions: Sequence[api.Action | Mapping[str, JsonValue]]


class DoorChange(DoorSettings, total=False):
    new_secret: bool


class AccessChange(TypedDict, total=False):
    from_: datetime | str | None
    until: datetime | str | None
    suspended: bool


def as_sent(access: AccessChange | None) -> dict[str, object] | None:
    """`from` is a keyword in Python."""
    return {name.rstrip("_"): value for name, value in dict(access).items()} if access else None


class RollFilter(Paging, total=False):
    kind: Literal["people", "invitations"]


class SyncRow(TypedDict, total=False):
    external_id: Required[str]
    name: str | None
    attributes: Mapping[str, JsonValue]
    access: AccessChange | None
    has_left: bool
    invitation: str


class Place(TypedDict, total=False):
    door: str | None
    engine: str | None


class VisitFilter(Place, Paging, total=False):
    since: datetime | str
    until: datetime | str
    person_id: str | None


class MonthFilter(Place, Paging, total=False):
    timezone: str | None
    person_id: str | None


class DuplicateFilter(Paging, total=False):
    dismissed: bool


class Merge(TypedDict, total=False):
    name_from: api.Side | None
    external_id_from: api.Side | None
    attributes_from: api.Side | None
    erase_photos: Sequence[str]
    even_if_unlike: bool


class Move(TypedDict, total=False):
    threshold: float | None
    false_match_rate: float | None
    drop_unmovable: bool


class LinkChange(TypedDict, total=False):
    url: str
    public_key: str
    new_secret: bool


class Terms(TypedDict, total=False):
    purpose: str | None
    notice_version: str | None
    expires_at: datetime | str | None
    release: Sequence[str] | None


class PersonDetails(TypedDict, total=False):
    name: str | None
    external_id: str | None
    attributes: Mapping[str, JsonValue] | None


class ImportedPerson(PersonDetails):
    embedding: Sequence[float]


class Import(TypedDict, total=False):
    consent: api.Terms | None
    unless_erased: bool


class Registration(PersonDetails, Import, total=False):
    engines: Sequence[str]
    keep_photo: bool
    access: AccessChange | None


class FurtherPhoto(TypedDict, total=False):
    keep_photo: bool
    only_if_new: bool
    unless_erased: bool
