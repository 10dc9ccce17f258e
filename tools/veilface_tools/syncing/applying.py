"""Carrying a difference out. Each step stands by itself, so a run that is cut short is finished by the next."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from veilface import api
from veilface.client import ApiError, Client
from veilface.faces.formats import MAX_BYTES
from veilface_tools.importing import ITEM_CODES
from veilface_tools.syncing.difference import Item, batches
from veilface_tools.syncing.links import Links, new_key
from veilface_tools.syncing.report import Action, Line

# Doors' decisions are audited, and so wait for a batch's transaction.
_ROWS = 100
_PHOTOS_AT_ONCE = 3
_DEEDS: tuple[Action, ...] = ("withdrawn", "closed", "invited", "updated", "revoked")
_STATES: dict[str, Action] = {
    "conflict": "failed",
    "new": "invited",
    "addable": "added",
    "invited": "waiting",
    "held": "waiting",
    "member": "unchanged",
    "left": "unchanged",
}
_EXPIRED = "Their access has ended already, so they are not invited."


def needs_photo(item: Item) -> bool:
    return item.member.photo is not None and item.result.state in ("new", "invited")


def needs_link(item: Item) -> bool:
    return item.result.state == "new"


def describe(item: Item, action: Action | None = None, detail: str | None = None) -> Line:
    member, result = item.member, item.result
    done = next((deed for deed in _DEEDS if deed in result.done and result.state not in ("addable", "conflict")), None)
    return Line(
        row=member.number,
        external_id=result.external_id,
        name=member.row.get("name"),
        action=action or done or _STATES.get(result.state, "skipped"),
        changes=result.changes,
        detail=detail or result.detail or (_EXPIRED if result.state == "expired" else None),
    )


def foresee(item: Item) -> Line:
    if not needs_photo(item):
        return describe(item)
    return describe(item, "failed", fault) if (fault := _photo_fault(item)) else describe(item, "enrolled")


@dataclass
class Run:
    client: Client
    engine: str
    links: Links
    days: float | None = None
    keep_photos: bool = True
    # Is told how many more rows are done.
    advance: Callable[[int], None] = lambda _: None
    # What the step with a photo made of an item, by the item's `id`.
    _with_photo: dict[int, tuple[Action | None, str | None]] = field(default_factory=dict)

    def carry_out(self, items: Sequence[Item]) -> list[Line]:
        """Leavers go first. Access is set before anyone is added to the engine."""
        joiners = [item for item in items if needs_link(item) or needs_photo(item)]
        changed = [item for item in items if item.result.done and not needs_photo(item)]
        self.advance(len(items) - len(joiners) - len(changed))
        self._send([item for item in changed if item.member.row.get("has_left")])
        self._send([item for item in changed if not item.member.row.get("has_left")])
        self._send([item for item in joiners if not needs_photo(item)], inviting=True)
        with_photos = [item for item in joiners if needs_photo(item) and "invited" not in item.result.done]
        self._each(self._enrol, with_photos)
        # This invites those whose photo was refused, and revokes the invitations of the rest.
        self._send(with_photos, inviting=True)
        self._each(self._add, [item for item in items if item.result.state == "addable"])
        return [describe(item, *self._with_photo.get(id(item), ())) for item in items]

    def _send(self, items: Sequence[Item], inviting: bool = False) -> None:
        remaining = iter(items)
        for batch in batches([item.member for item in items], _ROWS):
            rows, keys = [member.row for member in batch], [new_key() for _ in batch] if inviting else []
            if inviting:
                self.links.propose(dict(zip(keys, batch, strict=True)))
                rows = [{**row, "invitation": key} for row, key in zip(rows, keys, strict=True)]
            results = self.client.sync(self.engine, rows, days=self.days).items
            if inviting:
                self.links.confirm(made for made in zip(keys, batch, results, strict=True) if "invited" in made[2].done)
            for result in results:
                next(remaining).result = result
            self.advance(len(batch))

    def _each(self, step: Callable[[Item], tuple[Action | None, str | None]], items: Sequence[Item]) -> None:
        pool = ThreadPoolExecutor(_PHOTOS_AT_ONCE)
        try:
            self._with_photo.update(zip(map(id, items), pool.map(step, items), strict=True))
        finally:
            pool.shutdown(cancel_futures=True)

    def _enrol(self, item: Item) -> tuple[Action | None, str | None]:
        row, photo, fault = item.member.row, item.member.photo, _photo_fault(item)
        try:
            if photo and not fault:
                person = self.client.enroll(
                    photo.read_bytes(),
                    engines=[self.engine],
                    external_id=item.result.external_id,
                    name=row.get("name"),
                    attributes={key: value for key, value in row.get("attributes", {}).items() if value is not None},
                    access=row.get("access"),
                    keep_photo=self.keep_photos,
                    unless_erased=True,
                )
                return "enrolled", _noticed(person.notices)
        except ApiError as error:
            fault = _refusal(error)
        except OSError as error:
            fault = f"The photo cannot be read: {error.strerror}."
        return "failed", f"{fault} They are invited instead."

    def _add(self, item: Item) -> tuple[Action | None, str | None]:
        try:
            return "added", _noticed(self.client.opt_in(item.result.person_id or "", self.engine).notices)
        except ApiError as error:
            return "failed", _refusal(error)


def _photo_fault(item: Item) -> str | None:
    photo = item.member.photo
    try:
        if not (photo and photo.is_file()):
            return f"There is no file {photo}."
        return f"{photo} is over {MAX_BYTES >> 20} MB." if photo.stat().st_size > MAX_BYTES else None
    except OSError as error:
        return f"The photo cannot be read: {error.strerror}."


def _refusal(error: ApiError) -> str:
    """Raises the error again, unless it concerns this person alone."""
    if error.code not in {*ITEM_CODES, "erased", "forbidden", "not_found"}:
        raise error
    return error.detail


def _noticed(notices: Sequence[api.Notice]) -> str | None:
    return next((notice.detail for notice in notices if notice.code != api.ONLY_ONE_PHOTO.code), None)
