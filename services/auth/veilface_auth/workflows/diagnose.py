"""Each check gives what is wrong, and what to do about it."""

from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta

from sqlalchemy import func, select

from veilface import api
from veilface.errors import KEYS_DO_NOT_OPEN, Problem
from veilface.runtime.ids import now
from veilface.runtime.tls import Identity, expiry
from veilface_auth import keyring
from veilface_auth.consents import holds
from veilface_auth.doors import directory as doors
from veilface_auth.engines import models
from veilface_auth.events import outbox, vendor_links
from veilface_auth.storage.reading import count_of, has_any, ids_of
from veilface_auth.storage.tables import encryption_keys, erasures, jobs, links, untold
from veilface_auth.workflows.parts import Parts
from veilface_rpc.v1.keyvault_pb2 import StatusResponse

_RESTORE_KEYS = "Stop Veilface, and run `veilface keys restore` with a backup, or else see `keys abandon`."
_FAILURES_TO_REPORT = 8
_SLOW_ERASURE = timedelta(minutes=10)
_CERTIFICATE_WARNING = timedelta(days=14)


def warnings(parts: Parts) -> list[str]:
    """For /readyz, which anyone can read, so they name no engine. Raises unless the data's keys open."""
    lost, found = lost_keys(parts)
    if lost:
        detail = f"Data is under {len(lost)} key(s) that are missing or do not open. {_RESTORE_KEYS}"
        raise Problem("unavailable", detail, KEYS_DO_NOT_OPEN)
    damaged = ["A key file does not open. `veilface doctor` says which."] * bool(found.damaged_files)
    stuck = ["A gallery is damaged, or its job keeps failing. `veilface doctor` says which."] * any(_galleries(parts))
    replaced = ["An engine's model was replaced by another. `veilface doctor` says which."] * any(_weights(parts))
    return [*found.warnings, *damaged, *parts.limits.warnings(), *stuck, *replaced]


def status(parts: Parts, identity: Identity) -> api.Status:
    checks: dict[str, tuple[Callable[[], Iterable[str]], str, str]] = {
        "keyvault": (lambda: parts.keyvault.status().warnings, "warning", "It answers, with an HSM."),
        "keys": (lambda: _keys(parts), "failure", "Every key opens."),
        "counters": (parts.limits.warnings, "failure", "Rate limits are being counted."),
        "galleries": (lambda: _galleries(parts), "failure", "All are loaded, and no job is stuck."),
        "weights": (lambda: _weights(parts), "failure", "No engine's model has been replaced by another."),
        "erasures": (lambda: _erasures(parts), "failure", "None is overdue."),
        "webhooks": (lambda: _webhooks(parts), "warning", "No vendor or webhook is behind."),
        "doors": (lambda: _doors(parts), "warning", "No door's last order failed."),
        "holds": (lambda: _holds(parts), "warning", "No one is waiting for an operator."),
        "rotation": (lambda: _rotation(parts), "warning", "No old key is left."),
        "audit": (lambda: _audit(parts), "failure", "No cut was seen. `veilface audit verify` checks each entry."),
        "certificates": (lambda: _certificate(identity), "warning", "Auth's has more than two weeks left."),
    }
    results = []
    for name, (find, level, well) in checks.items():
        try:
            found = [api.Check(name=name, level=level, detail=detail) for detail in find()]
        except Problem as problem:
            found = [api.Check(name=name, level="failure", detail=problem.detail)]
        results += found or [api.Check(name=name, level="ok", detail=well)]
    return api.Status(checks=results)


def _keys(parts: Parts) -> Iterator[str]:
    lost, found = lost_keys(parts)
    if lost:
        yield f"Data is under {len(lost)} key(s) that are missing or do not open, such as {lost[0]}. {_RESTORE_KEYS}"
    if others := [name for name in found.damaged_files if not any(key_id in name for key_id in lost)]:
        yield f"{len(others)} key file(s) do not open, such as {others[0]}. {_RESTORE_KEYS}"


def lost_keys(parts: Parts) -> tuple[list[str], StatusResponse]:
    """Those that do not open, and that data is under before and after keyvault answers: a rotation may be under way."""
    with parts.database.read() as connection:
        needed = keyring.needed(connection)
    found = parts.keyvault.status()
    with parts.database.read() as connection:
        return sorted(needed.intersection(keyring.needed(connection)).difference(found.key_ids)), found


def _galleries(parts: Parts) -> Iterator[str]:
    yield from list(parts.snapshots.faults.values())
    with parts.database.read() as connection:
        stuck = connection.execute(select(jobs).where(jobs.c.failures >= _FAILURES_TO_REPORT)).all()
    yield from (f"The {job.kind} job of engine {job.engine_id} keeps failing. Auth's log says why." for job in stuck)


def _weights(parts: Parts) -> list[str]:
    with parts.database.read() as connection:
        return list(models.mismatches(connection, parts.models))


def _erasures(parts: Parts) -> Iterator[str]:
    with parts.database.read() as connection:
        late = erasures.c.purged_at.is_(None), erasures.c.requested_at < now() - _SLOW_ERASURE
        count = count_of(connection, *late)
    if count:
        yield f"{count:,} are not purged after ten minutes. Check keyvault, the disk, and auth's log."


def _webhooks(parts: Parts) -> Iterator[str]:
    with parts.database.read() as connection:
        for name in ids_of(connection, links.c.engine_id, links.c.failures > 0):
            waiting = connection.scalar(outbox.waiting(name))
            if has_any(connection, links.c.engine_id == name, links.c.due_at == vendor_links.PAUSED):
                yield f"{name} answered 410, and is paused with {waiting:,} waiting. The console's Try now resumes it."
            else:
                yield f"{name} is behind by {waiting:,}. See `veilface engines deliveries {name}`."
        for name, count in connection.execute(select(untold.c.engine_id, func.count()).group_by(untold.c.engine_id)):
            yield (
                f"A restore lost the vendor or webhook of engine {name}, which was told of {count:,} people. "
                "Link it again, or set the webhook, to put it right."
            )


def _doors(parts: Parts) -> Iterator[str]:
    with parts.database.read() as connection:
        for door in doors.troubled(connection):
            yield from (f"{fault} `veilface doors open {door.id}` tries it." for fault in doors.faults(door))


def _holds(parts: Parts) -> Iterator[str]:
    with parts.database.read() as connection:
        if count := count_of(connection, holds.WAITING):
            yield f"{count:,} opt-in(s) show a face that is enrolled already. Decide under People in the console."


def _rotation(parts: Parts) -> Iterator[str]:
    with parts.database.read() as connection:
        states = set(connection.scalars(select(encryption_keys.c.state)))
    if "retiring" in states:
        yield "A rotation is under way. `veilface keys status` shows how far it is."
    if "retired" in states:
        yield "Retired keys still open old backups. Take a new backup, then run `veilface keys destroy`."


def _audit(parts: Parts) -> Iterator[str]:
    if (witnessed := parts.witness.seen()).pruned_damage:
        yield f"Entries up to {witnessed.pruned_damage} did not verify when they were pruned."
    for lost in witnessed.breaks:
        if not lost.by_restore:
            yield f"The log once lacked entry {lost.sequence}, which keyvault had seen. Run `veilface audit verify`."


def _certificate(identity: Identity) -> Iterator[str]:
    if (end := expiry(identity.certificate)) < now() + _CERTIFICATE_WARNING:
        yield f"Auth's ends on {end:%Y-%m-%d}. Check whatever renews them; `veilface up` does so when it starts."
