from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from veilface._matching import Keys, Stack, multiply_accumulate
from veilface.he import seal
from veilface.he.arithmetic import backend
from veilface.he.ciphertexts import Ciphertexts, Kind, Words
from veilface.he.packing import Shape
from veilface.he.parameters import DEGREE
from veilface_auth.keyvault import EvaluationKeys


def stacked(block: Ciphertexts) -> Stack:
    return Stack(backend(), block.words)


class Matcher:
    """Computes encrypted inner products. It holds evaluation keys, which cannot decrypt.

    A search pays for depth - 1 rotations once. Each block then costs one pass over its memory, and one key switch
    unless it is full. None of it holds the GIL.
    """

    def __init__(self, key_id: str, relinearisation_keys: bytes, rotation_keys: bytes) -> None:
        self._key_id = key_id
        self._keys = Keys(backend(), seal.evaluation_words(relinearisation_keys, rotation_keys))

    def rotations(self, probe: Ciphertexts, shape: Shape, threads: int = 1) -> Stack:
        """The probe rotated by R * d for each d below the depth."""
        return self._keys.rotations(probe.words[0], shape.repeat, shape.depth, threads)

    def score(self, block: Stack, shape: Shape, probe: Ciphertexts) -> Ciphertexts:
        return self.score_all([block], shape, [self.rotations(probe, shape)])[0]

    def score_all(self, blocks: Sequence[Stack], shape: Shape, probes: list[Stack]) -> list[Ciphertexts]:
        """For each probe's rotations, a ciphertext of scores for each block."""
        sums = np.empty((len(probes), len(blocks), 3, DEGREE), np.uint64)
        multiply_accumulate(list(blocks), probes, sums)
        return [Ciphertexts(self._key_id, Kind.SCORES, self._folded(words, shape), shape.folds) for words in sums]

    def _folded(self, sums: Words, shape: Shape) -> Words:
        if not shape.folds:
            return sums
        words = np.empty((len(sums), 2, DEGREE), np.uint64)
        self._keys.relinearise(sums, shape.folds, words)
        return words


_matchers: WeakKeyDictionary[EvaluationKeys, Matcher] = WeakKeyDictionary()


def matcher_for(keys: EvaluationKeys) -> Matcher:
    """The same one for as long as someone keeps the keys, and no longer."""
    return _matchers.get(keys) or _matchers.setdefault(keys, Matcher(keys.key_id, keys.relinearisation, keys.rotation))
