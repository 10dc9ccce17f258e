import itertools

import numpy as np
import pytest

from hardware import rlwe
from hardware.rlwe import RING, Job, Rlwe
from hardware.streams import Refused
from tests.support import lattice_model
from tests.support.photos import ASTRONAUT, opened
from tests.support.sealing import KeyPair
from veilface.sealing.envelope import Image
from veilface.sealing.keys import SecretKey, streams
from veilface.sealing.schemes import Q, Scheme
from veilface_gpucrypto.backends.cpu import CpuBackend

PRODUCT = CpuBackend("portable", 1)


def case(rng, count):
    key, messages = SecretKey(RING, rng.bytes(32)), rng.integers(256, size=(count, 64), dtype="u1")
    return key, messages, streams([rng.bytes(32)], [count])


def test_a_thousand_random_cases_are_bit_identical_to_the_product(rng):
    core = Rlwe()
    for turn in range(20):
        core.stalls = (0, 0, 0, 40)[turn % 4]
        key, messages, noise = case(rng, 50)
        ciphertexts = core.encrypt(key.public, messages, noise)
        assert np.array_equal(ciphertexts, PRODUCT.encrypt(key.public, messages, noise))
        assert np.array_equal(core.decrypt(key, ciphertexts), messages)


def test_any_bytes_decrypt_as_in_the_product_at_the_edges_of_decoding_too(rng):
    key = case(rng, 0)[0]
    edges = [0, 1, Q // 4, Q // 4 + 1, 3 * Q // 4, 3 * Q // 4 + 1, Q - 1, Q, Q + Q // 4 + 1, 2**14 - 1]
    values = [[np.full(512, first), np.resize(edges, 512)] for first in edges]
    ciphertexts = np.vstack(
        [rlwe.pack(np.array(values)).reshape(len(edges), -1), rng.integers(256, size=(30, 1792), dtype="u1")]
    )
    assert np.array_equal(Rlwe(20).decrypt(key, ciphertexts), PRODUCT.decrypt(key, ciphertexts))


def test_extreme_keys_noise_and_messages_follow_the_definition(rng):
    """The product's own sampler would never draw these."""
    core, signs = Rlwe(), np.resize([1, -1], 512)
    noises = [np.full(512, value) for value in (0, 16, -16)] + [16 * signs, np.where(signs > 0, 31, -32)]
    cases = list(itertools.product(noises, noises[1:4], (0, 255)))
    errors, messages = np.array([[e, other, e] for e, other, _ in cases]), np.array([[m] * 64 for *_, m in cases], "u1")
    for a, b in (np.zeros((2, 512), int), np.full((2, 512), Q - 1), rng.choice([0, 1, Q // 2, Q - 1], (2, 512))):
        core.exchange(rlwe.frames(Job.PUBLIC_KEY, rlwe.pack(np.array([a, b]))), 0)
        found = rlwe.ciphertexts_in(core.exchange(rlwe.encryptions(messages, errors), len(cases)))
        for ciphertext, (e1, e2, e3), message in zip(found, errors, messages, strict=True):
            c1 = (a * lattice_model.transform(e1) + lattice_model.transform(e2)) % Q
            c2 = (lattice_model.times(lattice_model.untransform(b), e1) + e3 + Q // 2 * int(message[0] & 1)) % Q
            assert np.array_equal(ciphertext, lattice_model.pack(np.concatenate([c1, c2])))


@pytest.mark.parametrize("stalls", [0, 50, 95])
def test_keys_encryptions_and_decryptions_may_follow_each_other_in_any_order(rng, stalls):
    keys = [case(rng, 1) for _ in range(2)]
    sent, expected, public, secret = [rlwe.public_key(keys[0][0].public), rlwe.secret_key(keys[0][0])], [], 0, 0
    for job in rng.choice(list(Job), 40):
        _, message, noise = case(rng, 1)
        if job == Job.PUBLIC_KEY:
            sent.append(rlwe.public_key(keys[public := 1 - public][0].public))
        elif job == Job.SECRET_KEY:
            sent.append(rlwe.secret_key(keys[secret := 1 - secret][0]))
        elif job == Job.ENCRYPT:
            sent.append(rlwe.encryptions(message, rlwe.noise(noise)))
            expected.append(PRODUCT.encrypt(keys[public][0].public, message, noise).reshape(128, 14))
        else:
            sent.append(rlwe.frames(Job.DECRYPT, PRODUCT.encrypt(keys[secret][0].public, message, noise)))
            expected.append(np.pad(message.T, ((0, 0), (0, 13))))
    received = Rlwe(stalls).exchange(np.concatenate(sent), len(expected))
    assert np.array_equal(received["data"][:, :14], np.vstack(expected))
    assert (np.flatnonzero(received["last"]) + 1).tolist() == np.cumsum([*map(len, expected)]).tolist()
    assert not received["user"].any()


def test_without_its_key_a_job_gives_flagged_zeros_even_if_the_key_comes_next(rng):
    core, (key, message, noise) = Rlwe(), case(rng, 1)
    jobs = (
        rlwe.encryptions(message, rlwe.noise(noise)),
        rlwe.frames(Job.DECRYPT, core.encrypt(key.public, message, noise)),
    )
    core.reset()
    received = core.exchange(np.concatenate([jobs[0], rlwe.public_key(key.public), jobs[1], rlwe.secret_key(key)]), 2)
    assert received["user"].all()
    assert not received["data"].any()
    with pytest.raises(Refused):
        rlwe.messages_in(received)


def test_a_reset_in_the_middle_of_a_frame_leaves_nothing_behind(rng):
    key, messages, noise = case(rng, 2)
    for beats in (1, 64, 130, 200):
        core = Rlwe()
        core.exchange(rlwe.encryptions(messages, rlwe.noise(noise))[:beats], 0)
        core.reset()
        assert np.array_equal(core.encrypt(key.public, messages, noise), PRODUCT.encrypt(key.public, messages, noise))


def test_a_block_takes_128_cycles_whatever_the_key_and_the_data(rng):
    def stamps(fill):
        core, jobs = Rlwe(), [Job.PUBLIC_KEY, Job.SECRET_KEY, *[Job.ENCRYPT] * 3, *[Job.DECRYPT] * 3]
        received = core.exchange(np.concatenate([rlwe.frames(job, np.frombuffer(fill(1792), "u1")) for job in jobs]), 6)
        assert np.diff(received["cycle"][received["last"] == 1]).tolist() == [128] * 5
        return received["cycle"].tolist()

    assert stamps(rng.bytes) == stamps(bytes) == stamps(lambda count: b"\xff" * count)


def test_the_product_opens_a_face_that_the_ring_lwe_core_sealed_and_the_other_way_round():
    pixels = np.asarray(opened(ASTRONAUT).crop((130, 30, 320, 220)).resize((64, 64)))
    face, keys = Image.from_pixels(pixels), KeyPair(Scheme.RLWE512)
    for sealing, opening in ((Rlwe(), keys.backend), (keys.backend, Rlwe())):
        keys.backend = sealing
        envelope = keys.seal(face, b"photo")
        keys.backend = opening
        assert np.array_equal(keys.open(envelope, b"photo").pixels(), pixels)
