import weakref

import pytest

from veilface.errors import Problem
from veilface.runtime.loans import Loans
from veilface_keyvault.engine_keys import EngineKeys
from veilface_keyvault.wrapping.software import FileKey


def store_in(folder):
    return EngineKeys(folder, FileKey(folder / "wrapping.key"))


def test_each_engine_has_its_own_pair_which_outlives_a_restart(tmp_path):
    first, second = (store_in(tmp_path).create(engine, 128) for engine in ("a", "b"))
    store = store_in(tmp_path)
    assert (store.get(first).engine_id, store.get(first).dimension) == ("a", 128)
    assert store.get(first).public_key != store.get(second).public_key


def test_a_changed_or_cut_key_file_is_refused(tmp_path, rng):
    key_id = store_in(tmp_path).create("a", 128)
    path = tmp_path / "engines" / f"{key_id}.key"
    good = path.read_bytes()
    for index in [*range(100), *rng.integers(len(good), size=20), len(good) - 1]:
        for bad in (good[:index] + bytes([good[index] ^ 1]) + good[index + 1 :], good[:index]):
            path.write_bytes(bad)
            with pytest.raises(Problem, match=key_id):
                store_in(tmp_path).get(key_id)


@pytest.mark.parametrize("key_id", ["0" * 32, "../wrapping", "", "\0"])
def test_an_unknown_key_is_not_found(tmp_path, key_id):
    with pytest.raises(Problem, match="no such key"):
        store_in(tmp_path).get(key_id)


def test_a_key_is_dropped_when_its_loan_ends_however_busy_it_is():
    class Unwrapped:
        pass

    now = [0.0]
    loans = Loans(lambda _: (Unwrapped(), 5), lambda: now[0])
    first = weakref.ref(loans.borrow("key"))
    now[0] = 4.9
    assert loans.borrow("key") is first()
    now[0] = 5.0
    loans.expire()
    assert first() is None
    assert loans.borrow("key") is not None
