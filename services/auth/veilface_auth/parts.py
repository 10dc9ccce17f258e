from veilface_auth.audit.witness import Witness
from veilface_auth.encryption.records import Records
from veilface_auth.engines.models import KnownModel
from veilface_auth.gallery.search import Searcher
from veilface_auth.gallery.snapshots import Snapshots
from veilface_auth.gallery.worker import Worker
from veilface_auth.keys.limits import Limits
from veilface_auth.keyvault import Keyvault
from veilface_auth.links.addresses import Addresses
from veilface_auth.matchers import Matchers
from veilface_auth.storage.database import Database


class Parts:
    """What auth's routes and verbs work with, one of each for the process."""

    def __init__(
        self,
        database: Database,
        keyvault: Keyvault,
        matchers: Matchers,
        models: dict[str, KnownModel],
        limits: Limits,
        addresses: Addresses,
    ) -> None:
        self.database = database
        self.keyvault = keyvault
        self.models = models
        self.limits = limits
        self.addresses = addresses
        self.records = Records(keyvault)
        self.snapshots = Snapshots(database, self.records, matchers)
        self.searcher = Searcher(keyvault, self.snapshots)
        axes = {name: model.principal_axes for name, model in models.items() if model.principal_axes is not None}
        self.worker = Worker(database, keyvault, self.records, self.snapshots, axes)
        self.witness = Witness(database, keyvault)
        database.after_deferred = self.witness.tell_if_possible
