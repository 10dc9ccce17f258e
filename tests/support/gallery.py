"""Auth's gallery on a real database and keyvault, with its jobs run by hand."""

from veilface import api
from veilface.he.packing import Shape, best_shape, smallest_shape, unpack
from veilface.runtime.ids import new_id, now
from veilface.runtime.timing import Stopwatch
from veilface_auth.consents import grants
from veilface_auth.credentials.limits import Limits
from veilface_auth.engines import directory
from veilface_auth.engines.models import known_models
from veilface_auth.gallery.blocks import read_ciphertexts
from veilface_auth.gallery.layout import blocks_to_purge
from veilface_auth.gallery.matchers.threads import ThreadMatchers
from veilface_auth.gallery.search import Probe
from veilface_auth.keyvault import Keyvault
from veilface_auth.liveness.verdicts import Evidence
from veilface_auth.model.principal import Principal
from veilface_auth.outbound.addresses import Addresses
from veilface_auth.outbound.orders import Orders
from veilface_auth.queries import engines, people, receipts
from veilface_auth.storage import leases, tables
from veilface_auth.storage.paging import Window
from veilface_auth.storage.replies import Idempotent
from veilface_auth.workflows import configure, decide, enrol, erase, opt_in, rotate
from veilface_auth.workflows.compare import Findings, Sample
from veilface_auth.workflows.parts import Parts

ADMIN = Principal(new_id(), frozenset({"admin"}), frozenset())


class Watched(Keyvault):
    """Records what Repack is sent, and runs `meanwhile` once, just as keyvault answers."""

    meanwhile = None

    def __init__(self, channel):
        super().__init__(channel)
        self.sent, self.searched = [], []

    def repack(self, requests, ciphertexts):
        self.sent.append(list(requests))
        return self._after(list(super().repack(iter(self.sent[-1]), ciphertexts)))

    def nearest(self, query, results):
        self.searched.append(query.blocks)
        return self._after(super().nearest(query, results))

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
        configure.create(
            self.parts, ADMIN, Idempotent(api.Engine, "", None, b""), api.EngineRequest(id=name, **options)
        )

    def encrypted(self, vector, name):
        engine = self.read(directory.find, name)
        key_ids = filter(None, (engine.key_id, engine.previous_key_id))
        return Probe(*(self.vault.keys(key_id).encryptor.vector(vector).to_bytes() for key_id in key_ids))

    @property
    def engine(self):
        return self.read(directory.find, "e")

    @property
    def keys(self):
        return self.vault.keys(self.engine.key_id)

    def restart(self):
        """As a new process would start: nothing in memory, and whoever held a job fenced off."""
        self.parts = Parts(
            self.database, self.keyvault, ThreadMatchers(), known_models(None), Limits(None, 0), Orders(Addresses())
        )
        self.snapshots, self.searcher, self.worker = self.parts.snapshots, self.parts.searcher, self.parts.worker
        self.write(leases.end)

    def import_all(self, vectors):
        shape = min(best_shape(128, len(vectors)), smallest_shape(128, len(vectors)), key=lambda shape: shape.depth)
        starts = range(0, len(vectors), shape.places)
        pieces = [self.keys.encryptor.block(vectors[at : at + shape.places], shape).to_bytes() for at in starts]
        nameless = [api.PersonDetails()] * len(vectors)
        result = self.act(enrol.import_people, enrol.Agreement(["e"]), nameless, shape.depth, pieces)
        return [item.id for item in result.items]

    def recluster(self):
        self.act(configure.recluster, "e")

    def prune(self, count):
        self.change(probe_clusters=count)

    def change(self, **settings):
        configure.change(self.parts, ADMIN, "e", api.EngineChange(**settings))

    def read(self, function, *arguments):
        with self.database.read() as connection:
            return function(connection, *arguments)

    def write(self, function, *arguments):
        with self.database.write() as connection:
            return function(connection, *arguments)

    def act(self, function, *arguments):
        with self.parts.acting(ADMIN) as act:
            return function(act, *arguments)

    def enrol(self, vector, external_id=None, into=("e",)):
        return self.register(Sample(new_id(), new_id(), {e: self.encrypted(vector, e) for e in into}), external_id)

    def register(self, sample, external_id=None):
        """The write alone, with no search for duplicates."""
        details, agreement = api.PersonDetails(external_id=external_id), enrol.Agreement(list(sample.probes))
        return self.act(enrol._register, details, agreement, sample, Findings()).id

    def opt_in(self, person, name="e", **terms):
        """With no template."""
        engine = self.read(directory.find, name)
        if self.read(grants.find, person, name):
            return self.act(opt_in._consent, api.Terms(**terms), person, engine, {})
        return self.act(enrol._admit, engine, [person], api.Terms(**terms))

    def find(self, external_id):
        found = self.read(people.page, self.parts.records, ADMIN, people.PeopleWindow(external_id=external_id))
        return found.items[0].id if found.items else None

    def erase(self, person):
        return self.act(erase.person, person)

    def state(self, erasure):
        erase.finish_purges(self.parts)
        return self.read(receipts.read, ADMIN, erasure).state

    def identify(self, vector):
        decision = self.decide("e", self.encrypted(vector, "e"))
        return decision.person.id if decision.person else None

    def verify(self, vector, person, name="e"):
        return self.decide(name, self.encrypted(vector, name), person).outcome

    def decide(self, name, probe, claim=None):
        attempt = decide.Attempt(name, probe, Evidence(is_embedding=True), claim and api.Claim(person_id=claim))
        return decide.decide(self.parts, ADMIN, attempt, Stopwatch())

    def step(self, kind="repack"):
        self.write(lambda connection: connection.execute(tables.jobs.update().values(due_at=now())))
        return self.worker.run_due_jobs(kind)

    def settle(self, *, clustering=True):
        assert any(not (self.step() or (clustering and self.step("cluster"))) for _ in range(50))
        rotate.finish(self.parts)

    def blocks(self):
        return self.read(blocks_to_purge, self.parts.records, self.engine, {})

    def stores(self, vector):
        """Whether any place of any block, live or dead, decrypts to this template."""
        for block in self.blocks():
            slots = self.keys.decryptor.decrypt(self.read(read_ciphertexts, block))
            if (unpack(slots, Shape(128, block.depth)) @ vector > 0.99).any():
                return True
        return False
