"""Auth's gallery on a real database and keyvault, with its jobs run by hand."""

from veilface import api
from veilface.he.packing import Shape, best_shape, smallest_shape, unpack
from veilface.runtime.ids import new_id, now
from veilface.runtime.timing import Stopwatch
from veilface_auth.decisions.service import decide
from veilface_auth.engines import management
from veilface_auth.engines import service as engines
from veilface_auth.engines.models import known_models
from veilface_auth.erasures import purging, receipts
from veilface_auth.erasures import service as erasures
from veilface_auth.gallery import jobs
from veilface_auth.gallery.blocks import read_ciphertexts
from veilface_auth.gallery.layout import blocks_to_purge
from veilface_auth.keys.limits import Limits
from veilface_auth.keys.principal import Principal
from veilface_auth.keyvault import Keyvault
from veilface_auth.links.addresses import Addresses
from veilface_auth.matchers.threads import ThreadMatchers
from veilface_auth.parts import Parts
from veilface_auth.people import enrolment
from veilface_auth.people import service as people
from veilface_auth.people.checks import Findings
from veilface_auth.people.photos import Sample
from veilface_auth.storage import tables
from veilface_auth.storage.paging import Window
from veilface_auth.storage.replies import Attempt

ADMIN = Principal(new_id(), frozenset({"admin"}), frozenset())
IN_E = enrolment.Agreement(["e"])


class Watched(Keyvault):
    """Records what Repack is sent, and runs `meanwhile` once, just as keyvault answers."""

    meanwhile = None

    def __init__(self, channel):
        super().__init__(channel)
        self.sent, self.searched = [], []

    def repack(self, requests):
        self.sent.append(list(requests))
        return self._after(super().repack(iter(self.sent[-1])))

    def nearest(self, requests):
        def counted():
            for request in requests:
                self.searched += [request.query.blocks] * request.HasField("query")
                yield request

        return self._after(super().nearest(counted()))

    def cluster(self, requests):
        return self._after(super().cluster(requests))

    def _after(self, reply):
        action, self.meanwhile = self.meanwhile, None
        if action:
            action()
        return reply


class Gallery:
    def __init__(self, database, vault, **options):
        self.database, self.keyvault = database, Watched(vault.channels["auth"])
        self.restart()
        if not self.read(engines.page, ADMIN, Window()).items:
            self.add_engine("e", model="facenet-casia", **options)
        self.vault = vault

    def add_engine(self, name, **options):
        management.create(self.parts, ADMIN, api.EngineRequest(id=name, **options), Attempt(api.Engine, "", None, b""))

    def encrypted(self, vector, name):
        return self.vault.keys(self.read(engines.find_engine, name).key_id).encryptor.vector(vector).to_bytes()

    @property
    def engine(self):
        return self.read(engines.find_engine, "e")

    @property
    def keys(self):
        return self.vault.keys(self.engine.key_id)

    def restart(self):
        """As a new process would start: nothing in memory, and whoever held a job fenced off."""
        self.parts = Parts(self.database, self.keyvault, ThreadMatchers(), known_models(None), Limits(), Addresses())
        self.snapshots, self.searcher, self.worker = self.parts.snapshots, self.parts.searcher, self.parts.worker
        self.write(jobs.release_all)

    def import_all(self, vectors):
        shape = min(best_shape(128, len(vectors)), smallest_shape(128, len(vectors)), key=lambda shape: shape.depth)
        starts = range(0, len(vectors), shape.places)
        pieces = [self.keys.encryptor.block(vectors[at : at + shape.places], shape).to_bytes() for at in starts]
        result = self.write(
            enrolment.import_people,
            self.parts.records,
            ADMIN,
            IN_E,
            [api.PersonDetails()] * len(vectors),
            shape.depth,
            pieces,
        )
        return [item.id for item in result.items]

    def recluster(self):
        self.write(management.recluster, "e")

    def prune(self, count):
        self.write(management.change, self.parts.models, ADMIN, "e", api.EngineChange(probe_clusters=count))

    def read(self, function, *arguments):
        with self.database.read() as connection:
            return function(connection, *arguments)

    def write(self, function, *arguments):
        with self.database.write() as connection:
            return function(connection, *arguments)

    def enrol(self, vector, external_id=None, into=("e",)):
        sample = Sample(new_id(), new_id(), {name: self.encrypted(vector, name) for name in into})
        return self.write(
            enrolment.register,
            self.parts.records,
            ADMIN,
            api.PersonDetails(external_id=external_id),
            enrolment.Agreement(into),
            sample,
            Findings(),
        ).id

    def find(self, external_id):
        found = self.read(people.page, self.parts.records, ADMIN, people.PeopleWindow(external_id=external_id))
        return found.items[0].id if found.items else None

    def erase(self, person):
        return self.write(erasures.erase_person, ADMIN, person)

    def state(self, erasure):
        purging.finish(self.database, self.snapshots)
        return self.read(receipts.read, ADMIN, erasure).state

    def identify(self, vector):
        key_ids = filter(None, (self.engine.key_id, self.engine.previous_key_id))
        probe = [self.vault.keys(key_id).encryptor.vector(vector).to_bytes() for key_id in key_ids]
        decision = decide(self.parts, ADMIN, "e", probe, None, Stopwatch())
        return decision.person.id if decision.person else None

    def verify(self, vector, person, name="e"):
        return decide(self.parts, ADMIN, name, [self.encrypted(vector, name)], person, Stopwatch()).outcome

    def step(self, kind="repack"):
        self.write(lambda connection: connection.execute(tables.jobs.update().values(due_at=now())))
        return self.worker.run_due_jobs(kind)

    def settle(self, *, clustering=True):
        assert any(not (self.step() or (clustering and self.step("cluster"))) for _ in range(50))

    def blocks(self):
        return self.read(blocks_to_purge, self.parts.records, self.engine, {})

    def stores(self, vector):
        """Whether any place of any block, live or dead, decrypts to this template."""
        for block in self.blocks():
            slots = self.keys.decryptor.decrypt(self.read(read_ciphertexts, block))
            if (unpack(slots, Shape(128, block.depth)) @ vector > 0.99).any():
                return True
        return False
