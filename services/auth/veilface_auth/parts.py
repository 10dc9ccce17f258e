from dataclasses import dataclass

from veilface_auth.engines.models import KnownModel
from veilface_auth.gallery.search import Searcher
from veilface_auth.gallery.snapshots import Snapshots
from veilface_auth.gallery.worker import Worker
from veilface_auth.keyvault import Keyvault
from veilface_auth.storage.database import Database


@dataclass(frozen=True)
class Parts:
    """What auth's routes and verbs work with, one of each for the process."""

    database: Database
    keyvault: Keyvault
    snapshots: Snapshots
    searcher: Searcher
    worker: Worker
    models: dict[str, KnownModel]
