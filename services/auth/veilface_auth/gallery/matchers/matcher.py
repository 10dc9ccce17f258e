from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from veilface._matching import Stack, multiply_accumulate
from veilface.he import seal
from veilface.he.ciphertexts import Ciphertexts, Kind, Words
from veilface.he.packing import Shape
from veilface.he.parameters import DEGREE
from veilface_auth.keyvault import EvaluationKeys


class Matcher:
    """Computes encrypted inner products. It holds evaluation keys, which cannot decrypt.

    A search pays for depth - 1 rotations once. Each block then costs one pass over its memory, outside
    the GIL, and a key switch for each of its folds, inside it.
    """

    def __init__(self, key_id: str, relinearisation_keys: bytes, rotation_keys: bytes) -> None:
        self._key_id = key_id
        self._relinearisation = seal.relinearisation_keys(relinearisation_keys)
        self._rotation = seal.rotation_keys(rotation_keys)

    def rotations(self, probe: Ciphertexts, shape: Shape) -> Stack:
        """The probe rotated by R * d for each d below the depth. By doubling, so that noise grows with log d."""
        words = np.empty((shape.depth, 2, DEGREE), np.uint64)
        words[0] = probe.words[0]
        # Depth first, since SEAL's pool never gives back the most that it has held.
        waiting = [(seal.from_words(probe.words[0], Kind.TEMPLATES), 0)]
        while waiting:
            ciphertext, row = waiting.pop()
            for stride in (1 << power for power in range(row.bit_length(), shape.depth.bit_length() - 1)):
                rotated = self._rotate(ciphertext, shape.repeat * stride)
                words[row + stride] = seal.to_words(rotated)
                waiting.append((rotated, row + stride))
        return Stack(words)

    def score(self, block: Stack, shape: Shape, rotations: Stack) -> Ciphertexts:
        return self.score_all([(block, shape)], [rotations])[0][0]

    def score_all(self, blocks: Sequence[tuple[Stack, Shape]], probes: list[Stack]) -> list[list[Ciphertexts]]:
        """For each probe, each block's scores."""
        sums = np.empty((len(probes), len(blocks), 3, DEGREE), np.uint64)
        multiply_accumulate([stack for stack, _ in blocks], probes, sums)
        return [[self._fold(words, shape) for words, (_, shape) in zip(row, blocks, strict=True)] for row in sums]

    def _fold(self, words: Words, shape: Shape) -> Ciphertexts:
        if not shape.folds:
            return Ciphertexts(self._key_id, Kind.SCORES, words[None])
        total = seal.from_words(words, Kind.SCORES)
        seal.evaluator.relinearize_inplace(total, self._relinearisation)
        for step in shape.folds:
            seal.evaluator.add_inplace(total, self._rotate(total, step))
        return Ciphertexts(self._key_id, Kind.SCORES, seal.to_words(total)[None])

    def _rotate(self, ciphertext: seal.Ciphertext, step: int) -> seal.Ciphertext:
        rotated = seal.new_ciphertext()
        seal.evaluator.rotate_vector(ciphertext, step, self._rotation, rotated)
        return rotated


_matchers: WeakKeyDictionary[EvaluationKeys, Matcher] = WeakKeyDictionary()


def matcher_for(keys: EvaluationKeys) -> Matcher:
    """The same one for as long as someone keeps the keys, and no longer."""
    return _matchers.get(keys) or _matchers.setdefault(keys, Matcher(keys.key_id, keys.relinearisation, keys.rotation))
