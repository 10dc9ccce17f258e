"""Seeded mixes of backups, rotations, restores, erasures and damaged files."""

import shutil
from contextlib import ExitStack, suppress

import jwt
import numpy as np
import pytest

from tests.support.forms import flipped
from tests.support.site import Site
from veilface.errors import Explained
from veilface_auth.people import erased_ids
from veilface_keyvault import keyfiles
from veilface_tools.synthetic import unit_vectors


class History:
    """A deployment, beside a plain record of who must match and who must not."""

    def __init__(self, site, folder, rng):
        self.site, self.folder, self.rng, self.exits = site, folder, rng, ExitStack()
        self.faces, self.present, self.erased, self.backups, self.signatures = {}, set(), set(), [], []
        self.unledgered = set()
        self.running = self.exits.enter_context(site.running())
        self.file_keys = self.running.file_keys()

    def enrol(self):
        (vector,), badge = unit_vectors(self.rng, 1, 128), f"badge-{len(self.faces)}"
        person = self.running.enrol(vector, badge)
        self.faces[person] = vector, badge
        self.present.add(person)

    def erase(self):
        if self.present:
            self.present.remove(person := self.pick(sorted(self.present)))
            self.erased.add(person)
            self.signatures.append(self.running.receipt(self.running.erase(person)).signature)

    def erase_unseen_by_keyvault_then_restore(self):
        self.running.database.after_deferred = lambda: None
        self.erase()
        self.restore()

    def rotate(self):
        self.running.rotate(self.pick(["engine", "records", "photos", "wrapping"]))

    def destroy(self):
        self.rotate()
        self.running.destroy()

    def back_up(self):
        pair = [self.folder / f"{len(self.backups)}.{kind}" for kind in ("db", "tar")]
        self.offline(lambda: self.site.stores.back_up(*pair))
        self.backups.append((*pair, set(self.present)))

    def restore(self, damage=False):
        data, keys, people = self.pick(self.backups)
        files = [data, self.pick([keys, keys, None])]
        if damage:
            which = self.rng.integers(2) if files[1] else 0
            content, at = files[which].read_bytes(), self.rng.integers(files[which].stat().st_size)
            files[which] = self.folder / "damaged"
            files[which].write_bytes(self.pick([flipped(content, at), content[:at]]))
        try:
            self.offline(lambda: self.site.stores.restore(*files, replace=True))
            self.present = people - self.erased
        except Explained as refusal:
            assert damage or (files[1] is None and "they were destroyed" in str(refusal))

    def restore_damaged(self):
        self.restore(damage=True)

    def damage_a_key_then_mend_it(self):
        self.back_up()
        path = self.site.data.keys / self.pick(keyfiles.names_in(self.site.data.keys))
        path.write_bytes(flipped(path.read_bytes(), self.rng.integers(path.stat().st_size)))
        for deed in (lambda: self.running.rotate("wrapping"), self.running.destroy):
            with suppress(Explained):
                deed()
        self.offline(lambda: self.site.stores.restore_keys(self.backups[-1][1]))

    def lose_the_machine(self):
        """Only a backup and the receipts are left."""
        data, keys, people = self.pick(self.backups)
        (receipts := self.folder / "receipts").write_text("\n".join(self.signatures))
        self.exits.close()
        shutil.rmtree(self.site.data.path)
        self.site, self.present = Site(self.site.data.path), people - self.erased
        self.unledgered |= self.erased - people
        given = [receipts] if self.signatures else []
        self.offline(lambda: self.site.stores.restore(data, keys, (), given, without_ledger=True))

    def offline(self, work):
        """One process can have only one SoftHSM2 token open."""
        self.exits.close()
        try:
            work()
        finally:
            self.running = self.exits.enter_context(self.site.running())

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def check(self):
        running = self.running
        for person, (vector, badge) in self.faces.items():
            assert running.identify(vector) == running.find(badge) == (person if person in self.present else None)
        barred = {self.faces[person][1] for person in self.erased - self.unledgered}
        assert running.read(erased_ids.among, running.parts.records, barred) == barred
        assert running.file_keys() == self.file_keys
        assert not running.keyvault.status().damaged_files
        for signature in self.signatures:
            assert jwt.decode(signature, jwt.PyJWK(running.keyvault.signing_keys()[0]))


STEPS = [
    *[History.enrol] * 4,
    *[History.erase, History.back_up, History.restore, History.restore_damaged, History.destroy] * 2,
    History.rotate,
    History.erase_unseen_by_keyvault_then_restore,
    History.damage_a_key_then_mend_it,
    History.lose_the_machine,
]


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 12))])
def test_no_history_loses_a_key_or_revives_a_person(site, wrapping, tmp_path, seed):
    history = History(site, tmp_path, rng := np.random.default_rng([seed, len(wrapping)]))
    with history.exits:
        for step in (History.enrol, History.enrol, History.enrol, History.back_up, *rng.permutation(STEPS)):
            step(history)
            history.check()
    assert history.erased
