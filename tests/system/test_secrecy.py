"""Nothing secret is on the disk, in a log, or in a message to auth or keyvault."""

import base64
import sqlite3
from contextlib import ExitStack, closing
from types import SimpleNamespace

import numpy as np
import pytest
import zstandard

from tests.support.calls import body, face, matched
from tests.support.models import loaded
from tests.support.photos import ADMIRAL, encoded, opened
from tests.support.servers import softhsm_released
from tests.support.tap import tapped
from veilface.client import Client
from veilface.faces.decoding import decode
from veilface.faces.finding import find
from veilface.runtime.timing import Stopwatch
from veilface.sealing.schemes import Scheme
from veilface_keyvault.keyfiles import KeyFolder
from veilface_keyvault.photo_keys import PhotoKeys
from veilface_keyvault.settings import KeyvaultSettings
from veilface_keyvault.wrapping.choice import open_wrapping_key
from veilface_tools.embedded.deployment import prepared
from veilface_tools.embedded.supervisor import supervised
from veilface_tools.synthetic import unit_vectors

NAME, EXTERNAL_ID = "Grace Brewster Hopper", "badge-19061209"
SMALL_PHOTO = encoded(opened(ADMIRAL).resize((200, 234)))


def pieces(data):
    """Several, since a message may be framed and a row may span pages; and each as base64 and as hex."""
    for start in range(len(data) // 4, len(data) - 48, max(48, len(data) // 8)):
        piece = data[start : start + 48]
        if len(set(piece)) > 16:
            yield from (piece, piece.hex().encode(), *(base64.b64encode(piece[at : at + 45]) for at in range(3)))


def spellings(vector):
    for first in (0, 60):
        yield from (vector[first : first + 5].astype(kind).tobytes() for kind in ("<f8", "<f4", "<f2", ">f8", ">f4"))
    yield from (f"{abs(value):.12f}"[:11].encode() for value in vector[:8])


def unwrapped_keys(data):
    with softhsm_released():
        wrapping_key = open_wrapping_key(KeyvaultSettings(tls_dir="/", port=1, keys_dir=data.keys), has_keys=True)
        engines, photos = (KeyFolder(data.keys / name, wrapping_key) for name in ("engines", "photos"))
        (engine_key,) = engines.usable()
        photo_key = PhotoKeys(data.keys, wrapping_key).current(Scheme.HYBRID)
        secret, photo_secret = engines.unwrap(engine_key), photos.unwrap(photo_key)
        words = zstandard.ZstdDecompressor().decompressobj().decompress(secret[16:])
        data_keys = [wrapping_key.unwrap(key.wrapped_secret[:60], key.context) for key in (engine_key, photo_key)]
        # The middle of a KEM's secret key is its public key.
        return [*pieces(secret), *pieces(words), *pieces(photo_secret[:1792]), photo_secret[-32:], *data_keys]


def exercise(client, vectors):
    client.create_engine("office")
    person = client.enroll(ADMIRAL, engines=["office"], name=NAME, external_id=EXTERNAL_ID)
    client.add_photo(person.id, SMALL_PHOTO)
    others = [client.enroll(face(vector), engines=["office"]).id for vector in vectors[:3]]
    client.import_people("office", "sface", [{"embedding": vector.tolist()} for vector in vectors[3:]])
    assert matched(client.identify("office", ADMIRAL)) == person.id
    assert matched(client.verify("office", others[1], face(vectors[1]))) == others[1]
    assert next(client.people(external_id=EXTERNAL_ID)).name == NAME
    client.wait_until_purged(client.erase(others[0]).id)
    for path, request in (
        ("/v1/people", {"json": body(vectors[0], name=NAME, external_id=EXTERNAL_ID)}),
        ("/v1/people", {"content": ADMIRAL[:40_000]}),
        ("/v1/engines/office/identfy", {"content": SMALL_PHOTO}),
        ("/v1/engines/office/identfy", {"json": body(vectors[0])}),
        ("/v1/engines", {"json": {"id": "x", "image": base64.b64encode(SMALL_PHOTO).decode()}}),
    ):
        assert client._http.post(path, **request).is_client_error
    return client.photo(person.id, person.photos[0].id)


@pytest.fixture(scope="module")
def seen(tmp_path_factory, model_dir):
    face_model = loaded("sface")
    root = tmp_path_factory.mktemp("secrecy")
    (root / "tmp").mkdir()
    vectors = unit_vectors(np.random.default_rng(0), 8, 128)
    with prepared(root / "data", 0, model_dir) as deployment, ExitStack() as stack:
        data, taps = deployment.data, {}
        for caller, variable, server, protocol in (
            ("edge", "AUTH_RPC", "auth", "h2"),
            ("edge", "AUTH_HTTP", "auth", "http/1.1"),
            ("edge", "KEYVAULT", "keyvault", "h2"),
            ("auth", "KEYVAULT", "keyvault", "h2"),
            ("gpu-crypto", "KEYVAULT", "keyvault", "h2"),
        ):
            settings, name = deployment.environments[caller], f"VEILFACE_{variable}_ADDRESS"
            tap = tapped(settings[name], data.identity(server), server, data.identity(caller), protocol)
            taps[caller, variable] = stack.enter_context(tap)
            settings[name] = taps[caller, variable].address
        for settings in deployment.environments.values():
            settings["TMPDIR"] = str(root / "tmp")
        public = stack.enter_context(tapped(deployment.url.removeprefix("http://")))
        with supervised(deployment, print):
            api_key = data.admin_key.read_text().strip()
            kept = exercise(Client(f"http://{public.address}", api_key, retries=1), vectors)
            # While it runs, too: SQLite removes its log when it closes.
            files = {f"{path} (running)": path.read_bytes() for path in root.rglob("*") if path.is_file()}
    files |= {str(path): path.read_bytes() for path in root.rglob("*") if path.is_file()}
    picture = decode(ADMIRAL)
    crop = face_model.crop(picture.image, find(face_model.detector, ADMIRAL, Stopwatch()).face)
    embedding = face_model.embed(crop)
    secrets = {
        "photo": [
            p for data in (ADMIRAL, SMALL_PHOTO, kept, picture.image.tobytes(), crop.tobytes()) for p in pieces(data)
        ],
        "embedding": [s for vector in (*vectors, embedding / np.linalg.norm(embedding)) for s in spellings(vector)],
        "key": unwrapped_keys(data),
    }
    messages = {str(link): tap.recorded for link, tap in taps.items()}
    return SimpleNamespace(
        data=data, files=files, messages=messages, public=public.recorded, secrets=secrets, api_key=api_key
    )


def holding(places, needles):
    return [place for place, content in places.items() if any(needle in content for needle in needles)]


def test_the_search_finds_what_is_there(seen):
    assert holding({"public": seen.public}, seen.secrets["photo"])
    assert holding({"public": seen.public}, seen.secrets["embedding"])
    assert len(seen.secrets["key"]) > 20
    assert len(holding(seen.messages, [b"VFCT"])) == 2
    assert len(holding(seen.messages, [b"VFIM"])) == 1
    assert len(holding(seen.messages, [NAME.encode()])) == 2
    assert all(seen.messages.values())
    assert b"Repack by auth: ok" in seen.data.log("keyvault").read_bytes()
    with closing(sqlite3.connect(seen.data.database)) as database:
        assert database.execute("SELECT sum(live_count) FROM blocks").fetchone() == (9,)


@pytest.mark.parametrize("kind", ["photo", "embedding", "key"])
def test_no_file_log_or_message_holds_a_secret(seen, kind):
    assert holding(seen.files | seen.messages, seen.secrets[kind]) == []


def test_names_go_only_to_auth_and_api_keys_stay_in_their_file(seen):
    names = holding(seen.files | seen.messages, [NAME.encode(), EXTERNAL_ID.encode()])
    assert sorted(names) == ["('edge', 'AUTH_HTTP')", "('edge', 'AUTH_RPC')"]
    assert holding(seen.files, [seen.api_key.encode()]) == [
        f"{seen.data.admin_key} (running)",
        str(seen.data.admin_key),
    ]


def test_the_data_folder_is_private(seen):
    secret = [seen.data.path, seen.data.admin_key, seen.data.database, *seen.data.keys.rglob("*")]
    assert [path for path in [*secret, *seen.data.path.glob("tls/*/*")] if path.stat().st_mode & 0o077] == []
