"""Signed receipts as lines for the ledger, so that an erasure outlives a ledger that was lost."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import ECKey

from veilface.errors import Explained
from veilface.runtime import ledger

_KEPT = ("id", "person_id", "erased", "engine", "photo_id", "requested_at")


def as_lines(receipts: Iterable[Sequence[str]], signers: Iterable[bytes]) -> Iterator[str]:
    """Each receipt is where it was found, and its signature."""
    keys = [ECKey.import_key(public) for public in signers]
    for source, signature in receipts:
        claims = _verified(signature, keys)
        if claims is None:
            raise Explained(
                f"A receipt in {source} is damaged, or was not signed by these keys. Nothing changed. "
                "An earlier release made its signing key at the first receipt, so an older backup may lack it."
            )
        named = claims["engine"] if claims["erased"] == "engine" else claims["person_id"]
        if not named or (claims["erased"] == "photo" and not claims.get("photo_id")):
            raise Explained(
                f"Receipt {claims['id']} in {source} is from an earlier release, and does not say what was erased. "
                "Leave it out, and do that erasure again afterwards."
            )
        yield json.dumps({"version": ledger.VERSION, "kind": "receipt"} | {name: claims.get(name) for name in _KEPT})


def _verified(signature: str, keys: Iterable[ECKey]) -> Mapping[str, object] | None:
    for key in keys:
        with suppress(JoseError, TypeError, ValueError):  # A malformed header raises the last two.
            return jwt.decode(signature, key, algorithms=["ES256"]).claims
    return None
