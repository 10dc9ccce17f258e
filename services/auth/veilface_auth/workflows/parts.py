from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from pydantic import BaseModel

from veilface_auth.acts import Act
from veilface_auth.audit import chain
from veilface_auth.audit.witness import Witness
from veilface_auth.credentials.limits import Limits
from veilface_auth.credentials.usage import Usage
from veilface_auth.engines.models import KnownModel
from veilface_auth.gallery.matchers import Matchers
from veilface_auth.gallery.search import Searcher
from veilface_auth.gallery.snapshots import Snapshots
from veilface_auth.gallery.worker import Worker
from veilface_auth.keyvault import Keyvault
from veilface_auth.model.principal import VEILFACE, Principal
from veilface_auth.outbound.orders import Orders
from veilface_auth.records import Records
from veilface_auth.storage.database import Database
from veilface_auth.storage.replies import Idempotent

R = TypeVar("R", bound=BaseModel)


class Parts:
    """What workflows work with, one of each for the process."""

    def __init__(
        self,
        database: Database,
        keyvault: Keyvault,
        matchers: Matchers,
        models: dict[str, KnownModel],
        limits: Limits,
        orders: Orders,
    ) -> None:
        self.database = database
        self.keyvault = keyvault
        self.matchers = matchers
        self.models = models
        self.limits = limits
        self.usage = Usage(database)
        self.orders, self.addresses = orders, orders.addresses
        self.records = Records(keyvault)
        self.snapshots = Snapshots(database, self.records, matchers)
        self.searcher = Searcher(keyvault, self.snapshots)
        axes = {name: model.principal_axes for name, model in models.items() if model.principal_axes is not None}
        self.worker = Worker(database, keyvault, self.records, self.snapshots, axes)
        self.witness = Witness(database, keyvault)

    @contextmanager
    def acting(self, principal: Principal = VEILFACE) -> Iterator[Act]:
        """One write. If it was audited, keyvault is then told where the log ends, before the caller is answered."""
        with self.database.write() as connection:
            yield (act := Act(connection, principal, self.records))
            ends = chain.append(connection, act.entries) if act.entries else None
        if ends:
            self.witness.tell_if_possible(None if act.lines else ends)

    def once(
        self, principal: Principal, attempt: Idempotent[R], work: Callable[[Act], R], about: str | None = None
    ) -> R:
        """A write that a retry does not repeat."""
        with self.acting(principal) as act:
            return attempt.once(act.connection, partial(work, act), about)
