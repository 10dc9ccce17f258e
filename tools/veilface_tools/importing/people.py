"""Enrolling people from photos on disk, however they were listed."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TypedDict

from veilface import api
from veilface.client import ApiError, Client
from veilface.client.options import AccessChange, PersonDetails
from veilface.errors import Problem
from veilface_tools import photo_files
from veilface_tools.importing import ELSEWHERE, OTHER_NAME, Outcome, Status, refused

_AT_ONCE = 3


@dataclass(frozen=True, repr=False)
class Listed:
    external_id: str
    name: str | None
    # Each with the words that point a reader to it.
    photos: list[tuple[str, Path]] = field(default_factory=list)
    attributes: dict[str, str] = field(default_factory=dict)
    access: AccessChange | None = None
    consent_end: datetime | None = None


class _Options(TypedDict):
    keep_photo: bool
    unless_erased: bool


def import_listed(
    client: Client, engines: Sequence[str], people: Sequence[Listed], keep_photos: bool, include_erased: bool
) -> Iterator[Outcome]:
    """One outcome for each photo."""
    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        options = _Options(keep_photo=keep_photos, unless_erased=not include_erased)
        for outcomes in pool.map(lambda person: list(_Enrolment(client, engines, person, options).run()), people):
            yield from outcomes
    finally:
        pool.shutdown(cancel_futures=True)


@dataclass
class _Enrolment:
    client: Client
    engines: Sequence[str]
    listed: Listed
    options: _Options
    known: api.Person | None = None
    added: int = 0

    def run(self) -> Iterator[Outcome]:
        for source, path in self.listed.photos:
            try:
                yield self._photo(source, path)
            except ApiError as error:
                yield refused(source, error)
            except Problem as problem:
                yield Outcome(source, "failed", problem.code, problem.detail)
            except OSError as error:
                yield Outcome(source, "failed", "invalid_image", f"The photo cannot be read: {error.strerror}.")
            except UnicodeError:
                yield Outcome(source, "failed", "invalid_request", "The folder's name is not UTF-8. Rename it.")

    def _photo(self, source: str, path: Path) -> Outcome:
        listed = self.listed
        if (known := self.known or self._find()) is None:
            details = PersonDetails(name=listed.name, external_id=listed.external_id, attributes=listed.attributes)
            try:
                new = self.client.enroll(
                    photo_files.read(path),
                    engines=self.engines,
                    access=listed.access,
                    consent=api.Terms(expires_at=listed.consent_end) if listed.consent_end else None,
                    **details,
                    **self.options,
                )
                self.known = new
                return _done(source, "enrolled", new.notices)
            except ApiError as error:
                if error.code != "conflict" or (known := self._find()) is None:  # Or else another import was quicker.
                    raise
        self.known = known
        if not set(self.engines) <= set(self.known.engines):
            raise ApiError("conflict", ELSEWHERE)
        if listed.name and self.known.name and listed.name != self.known.name:
            raise ApiError("conflict", OTHER_NAME)
        if len(self.known.photos) + self.added >= api.MAX_PHOTOS:
            return Outcome(source, "skipped", detail=f"The person has {api.MAX_PHOTOS} photos already.")
        # An earlier run may have sent any of them.
        photo = self.client.add_photo(self.known.id, photo_files.read(path), only_if_new=True, **self.options)
        self.added += 1
        return _done(source, "added", photo.notices)

    def _find(self) -> api.Person | None:
        return next(self.client.people(external_id=self.listed.external_id), None)


def _done(source: str, status: Status, notices: Sequence[api.Notice]) -> Outcome:
    notice = next((notice for notice in notices if notice.code != "another_photo_would_help"), None)
    return Outcome(source, status, notice.code, notice.detail) if notice else Outcome(source, status)
