import numpy as np
from numpy.typing import NDArray

MODULUS: int

class Stack:
    def __init__(self, words: NDArray[np.uint64]) -> None: ...
    @property
    def depth(self) -> int: ...

def multiply_accumulate(blocks: list[Stack], probes: list[Stack], out: NDArray[np.uint64]) -> None: ...
