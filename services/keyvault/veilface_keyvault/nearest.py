"""Nearest: from a search's encrypted scores to the few places that auth needs for a decision."""

from collections.abc import Callable, Iterable
from functools import cache

import numpy as np

from veilface.errors import Problem
from veilface.he.ciphertexts import Ciphertexts
from veilface_keyvault.decryptor import Decryptor, live_flags
from veilface_rpc.v1.keyvault_pb2 import NearestRequest, NearestResponse

# These bound what one query can reveal.
MAX_CEILING = 1500
MAX_COUNT = 16


def nearest(
    borrow: Callable[[str], Decryptor], query: NearestRequest.Query, results: Iterable[NearestRequest.Result]
) -> NearestResponse:
    decryptors = cache(borrow)
    decryptors(query.key_id)  # An empty gallery must not hide a missing key.
    if query.threshold + query.margin > MAX_CEILING or not 1 <= query.count <= MAX_COUNT:
        raise Problem("invalid_request", f"Ask for 1 to {MAX_COUNT} places, within {MAX_CEILING / 1000}.")
    threshold, margin = query.threshold / 1000, query.margin / 1000
    least = 1 - (threshold + margin) ** 2 / 2
    found: list[tuple[float, int, int]] = []
    blocks = 0
    for result in results:
        scores = result.ciphertexts  # Each read of the field is a copy.
        products = decryptors(Ciphertexts.key_of(scores)).products(scores, len(result.live))
        near = np.flatnonzero((products >= least) & live_flags(result.live))
        for index in near[np.argsort(-products.flat[near], kind="stable")[: query.count]].tolist():
            row, place = divmod(index, products.shape[1])
            found.append((max(2 - 2 * float(products[row, place]), 0) ** 0.5, blocks + row, place))
        found = sorted(found)[: query.count]
        blocks += len(products)
    if blocks != query.blocks:
        raise Problem("invalid_request", "The search did not send every block's result.")
    return NearestResponse(
        candidates=[
            NearestResponse.Candidate(
                block=block,
                place=place,
                distance=round(distance, 2),
                within_threshold=distance <= threshold,
                within_margin=distance <= found[0][0] + margin,
            )
            for distance, block, place in found
        ]
    )
