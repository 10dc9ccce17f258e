"""Cluster and Route: k-means on each template's few coordinates along axes that keyvault does not know."""

import itertools
import os
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from veilface.errors import Problem
from veilface_keyvault.decryptor import Decryptor, live_flags
from veilface_keyvault.routing import Points, fit, likeliest
from veilface_keyvault.wrapping import CannotUnwrap, WrappingKey
from veilface_keyvault.wrapping.software import unwrap_large, wrap_large
from veilface_rpc.v1.keyvault_pb2 import ClusterRequest, ClusterResponse, RouteRequest

# More axes would sketch a template too well, and a smaller cluster would single people out.
MAX_AXES = 32
MIN_CLUSTER = 20
MAX_CLUSTERS = 4096

_SAMPLE_PER_CLUSTER = 500
_MAX_SAMPLE = 200_000
_REPAIRS = 12
# Version 1 was sealed under the wrapping key, and version 2 is under the engine's.
_MODEL_VERSION = 2


def cluster(decryptor: Decryptor, start: ClusterRequest.Start, requests: Iterator[ClusterRequest]) -> ClusterResponse:
    live = live_flags(start.live)
    total = int(live.sum())
    if not 1 <= start.axes <= MAX_AXES or not 1 <= start.clusters <= min(MAX_CLUSTERS, total // MIN_CLUSTER):
        raise Problem("invalid_request", f"Use up to {MAX_AXES} axes, and clusters of at least {MIN_CLUSTER}.")
    points = np.empty((total, start.axes), np.float32)
    try:
        _fill(points, live, decryptor, (request.scores for request in requests))
        centroids, labels = k_means(points, start.clusters)
        model = fit(points, labels, len(centroids))
    finally:
        points.fill(0)
    header = bytes([_MODEL_VERSION, start.axes])
    sealed = wrap_large(decryptor.sealing_key, model, _context(start.key_id, header))
    return ClusterResponse(clusters=len(centroids), labels=labels.astype("<u2").tobytes(), sealed_model=header + sealed)


def _fill(points: Points, live: NDArray[np.bool_], decryptor: Decryptor, sent: Iterator[ClusterRequest.Scores]) -> None:
    starts = np.cumsum([0, *live.sum(axis=1)])
    missing = set(itertools.product(range(len(live)), range(points.shape[1])))
    for scores in sent:
        for block, products in zip(
            scores.blocks, decryptor.products(scores.ciphertexts, len(scores.blocks)), strict=True
        ):
            if (block, scores.axis) not in missing:
                raise Problem("invalid_request", "A block's scores against an axis came twice, or were not expected.")
            missing.remove((block, scores.axis))
            points[starts[block] : starts[block + 1], scores.axis] = products[live[block]]
    if missing:
        raise Problem("invalid_request", "The clustering did not get every block's scores against every axis.")


def route(decryptor: Decryptor, wrapping_key: WrappingKey, request: RouteRequest) -> list[int]:
    header, sealed = request.sealed_model[:2], request.sealed_model[2:]
    try:
        key = wrapping_key if header.startswith(b"\x01") else decryptor.sealing_key
        model = unwrap_large(key, sealed, _context(request.key_id, header))
    except CannotUnwrap:
        raise Problem("invalid_request", "The clustering is damaged, or another key's. Recluster the engine.") from None
    point = decryptor.products(request.ciphertexts, 1)[0, : header[1]]
    return likeliest(model, point)[: request.count]


def k_means(points: Points, count: int) -> tuple[Points, NDArray[np.int64]]:
    """Centroids, and each point's nearest. Every cluster has at least MIN_CLUSTER points."""
    # A second and 80 MB, which a keyvault that never clusters need not pay.
    from sklearn.cluster import KMeans
    from sklearn.metrics import pairwise_distances_argmin

    rng = np.random.default_rng(int.from_bytes(os.urandom(16)))
    sample = points[rng.permutation(len(points))[: min(_MAX_SAMPLE, _SAMPLE_PER_CLUSTER * count)]]
    model = KMeans(count, max_iter=50).fit(sample)
    for _ in range(_REPAIRS):
        sizes = np.bincount(model.labels_, minlength=count)
        small = np.flatnonzero(sizes * len(points) < MIN_CLUSTER * len(sample))
        if not len(small):
            break
        # Each small cluster's centroid moves into one of the largest, to split it.
        starts = model.cluster_centers_.copy()
        for lost, large in zip(small, np.argsort(-sizes), strict=False):
            starts[lost] = starts[large] + rng.normal(0, 1e-3, starts.shape[1])
        model = KMeans(count, init=starts, max_iter=50).fit(sample)
    centroids = model.cluster_centers_
    labels = pairwise_distances_argmin(points, centroids)
    while (sizes := np.bincount(labels, minlength=len(centroids))).min() < MIN_CLUSTER:
        smallest = sizes.argmin()
        centroids, orphans = np.delete(centroids, smallest, axis=0), labels == smallest
        labels -= labels > smallest
        if orphans.any():
            labels[orphans] = pairwise_distances_argmin(points[orphans], centroids)
    return centroids, labels


def _context(key_id: str, header: bytes) -> bytes:
    return b"clustering " + key_id.encode() + header
