"""A receipt that the released version signed. Its key's x starts with a zero byte, which a JWK must keep."""

import base64
import json
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from veilface.errors import Explained
from veilface_keyvault.custody.receipts import as_lines
from veilface_keyvault.signing import _jwk

RELEASED = json.loads((Path(__file__).parents[1] / "fixtures/released/receipt.json").read_text())
KEY, RECEIPT = base64.b64decode(RELEASED["public_key"]), RELEASED["receipt"]
ANOTHER_KEY = (
    ec.generate_private_key(ec.SECP256R1()).public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
)
HEAD, CLAIMS, SIGNATURE = RECEIPT["signature"].split(".")


def part(document):
    return base64.urlsafe_b64encode(json.dumps(document).encode()).rstrip(b"=").decode()


def test_a_released_key_is_published_as_it_was():
    assert _jwk(KEY) == RELEASED["jwk"]


def test_a_released_receipt_verifies_among_other_keys():
    (line,) = map(json.loads, as_lines([("file", RECEIPT["signature"])], [ANOTHER_KEY, KEY]))
    assert (line["id"], line["person_id"], line["erased"]) == (RECEIPT["id"], RECEIPT["person_id"], "person")


REFUSED = {
    "other claims": f"{HEAD}.{part(RECEIPT | {'person_id': 'another'})}.{SIGNATURE}",
    "unsigned": f"{part({'alg': 'none'})}.{CLAIMS}.",
    "another algorithm": f"{part({'alg': 'HS256'})}.{CLAIMS}.{SIGNATURE}",
    "a list for a header": f"{part(['alg'])}.{CLAIMS}.{SIGNATURE}",
    "a number for a list": f"{part({'alg': 'ES256', 'crit': 1})}.{CLAIMS}.{SIGNATURE}",
    "cut short": RECEIPT["signature"][:-9],
    "no parts": "",
    "not ASCII": f"{HEAD}.é\udcff.{SIGNATURE}",
}


@pytest.mark.parametrize("fault", REFUSED)
def test_a_damaged_receipt_is_refused_by_name(fault):
    with pytest.raises(Explained, match="in file is damaged"):
        list(as_lines([("file", REFUSED[fault])], [KEY]))


def test_a_receipt_of_other_keys_is_refused():
    with pytest.raises(Explained, match="not signed by these keys"):
        list(as_lines([("file", RECEIPT["signature"])], [ANOTHER_KEY]))
