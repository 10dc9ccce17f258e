"""A camera's certificate is verified before its password is sent or its frames are believed."""

import select
import socket
import ssl
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from PIL import Image
from typer.testing import CliRunner

from tests.support.motion_jpeg import http_camera
from tests.support.rtsp import rtsp_camera
from tests.support.stack import eventually
from veilface.camera.capture import Capture
from veilface.camera.sender import Sender
from veilface.camera.trust import Trust
from veilface.errors import Explained
from veilface_tools.cli import app
from veilface_tools.video.transcoding import reading

HERE, ELSEWHERE = x509.IPAddress(ip_address("127.0.0.1")), x509.DNSName("door.example")


class Party:
    """It signs its own certificate unless it has an `issuer`. One with no `address` is named as a factory names it."""

    def __init__(self, file, address=None, issuer=None, days=1, is_authority=False):
        self.file, self.key, now = file, ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
        self.name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, file.stem)])
        issuer, period = issuer or self, (now - timedelta(2), now + timedelta(days))
        draft = x509.CertificateBuilder(issuer.name, self.name, self.key.public_key(), 1, *period)
        draft = draft.add_extension(x509.BasicConstraints(is_authority, None), critical=True)
        if address:
            draft = draft.add_extension(x509.SubjectAlternativeName([address]), critical=False)
        file.write_bytes(draft.sign(issuer.key, hashes.SHA256()).public_bytes(Encoding.PEM))
        file.with_suffix(".key").write_bytes(self.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))

    def serve_with(self, context):
        context.load_cert_chain(self.file, self.file.with_suffix(".key"))
        return context


@pytest.fixture
def authority(tmp_path):
    return Party(tmp_path / "authority.pem", is_authority=True)


@pytest.fixture
def send(monkeypatch):
    """Runs the command as far as its first frame, and gives that frame's width."""

    def run(_, capture):
        with started(capture):
            print(capture.take(30)[0].width)

    monkeypatch.setattr(Sender, "run", run)
    monkeypatch.setattr("veilface.camera.handshake.CameraKey.parse", lambda _: None)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setenv("VEILFACE_CAMERA_KEY", "key")
    return lambda *arguments: int(
        CliRunner().invoke(app, ["camera", "send", *map(str, arguments)], catch_exceptions=False).stdout
    )


@contextmanager
def started(capture):
    capture.start()
    try:
        yield capture
    finally:
        capture.stop()


def first_complaint(url):
    reports = []
    with started(Capture(url, reports.append, Trust())):
        return eventually(lambda: reports)[0]


def camera(party=None, context=None, **options):
    tls = party and party.serve_with(context or ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
    return rtsp_camera(Image.new("RGB", (64, 48)), 6, tls, **options)


def assert_refused(send, party, cause, *options):
    with camera(party) as (url, showings), pytest.raises(Explained, match=cause) as refusal:
        send(url, *options)
    assert (showings, "hunter2" in str(refusal.value)) == ([], False)


def test_an_unknown_certificate_is_refused_by_default(send, tmp_path, authority):
    assert_refused(send, Party(tmp_path / "own.pem", HERE), "self.signed.*--trust FILE")
    assert_refused(send, Party(tmp_path / "issued.pem", HERE, authority), "issuer.*--trust FILE")


def test_the_systems_authorities_are_trusted_for_the_right_host_and_time(send, tmp_path, authority, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.file))
    assert_refused(send, Party(tmp_path / "other.pem", ELSEWHERE, authority), "127.0.0.1.*--certificate-name")
    assert_refused(send, Party(tmp_path / "old.pem", HERE, authority, days=-1), "expired.*clock")
    with camera(door := Party(tmp_path / "door.pem", HERE, authority)) as (url, _):
        assert send(url) == 64
    assert_refused(send, door, "issuer", "--trust", Party(tmp_path / "own.pem", HERE).file)


def test_one_certificate_or_its_authority_can_be_trusted(send, tmp_path, authority):
    own, issued = Party(tmp_path / "own.pem", HERE), Party(tmp_path / "issued.pem", HERE, authority)
    for party, trusted in ((own, own), (issued, authority), (issued, issued)):
        with camera(party) as (url, _):
            assert send(url, "--trust", trusted.file) == 64
    assert_refused(send, Party(tmp_path / "sibling.pem", HERE, authority), "issuer", "--trust", issued.file)


@pytest.mark.parametrize(("address", "name"), [(ELSEWHERE, "door.example"), (None, "IP Camera")])
def test_a_certificate_for_another_name_needs_that_name(send, tmp_path, address, name):
    door = Party(tmp_path / "IP Camera.pem", address)
    assert_refused(send, door, "--certificate-name", "--trust", door.file)
    assert_refused(send, door, "gate.example", "--trust", door.file, "--certificate-name", "gate.example")
    with camera(door) as (url, _):
        assert send(url, "--trust", door.file, "--certificate-name", name) == 64


def test_a_redirection_to_tls_is_verified(send, tmp_path, monkeypatch):
    with camera(door := Party(tmp_path / "own.pem", HERE)) as (url, showings), camera(moved_to=url) as (plain, _):
        assert "cannot be read" in first_complaint(plain)
        assert not showings
        monkeypatch.setenv("SSL_CERT_FILE", str(door.file))
        assert send(plain) == 64


def test_a_certificate_that_changes_is_refused_until_the_right_one_is_back(tmp_path):
    door, context, reports = Party(tmp_path / "own.pem", HERE), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    with camera(door, context) as (url, showings), started(Capture(url, reports.append, Trust(door.file))) as capture:
        assert capture.take(30)
        Party(tmp_path / "impostor.pem", HERE).serve_with(context)
        eventually(lambda: "certificate" in "".join(reports))
        before = len(showings)
        door.serve_with(context)
        eventually(lambda: len(showings) > before)
    assert "hunter2" not in "".join(reports)


def test_trust_that_would_do_nothing_is_refused(send, authority):
    with camera() as (plain, _):
        with pytest.raises(Explained, match="only for rtsps://"):
            send(plain, "--trust", authority.file)
        with pytest.raises(Explained, match="no certificate in PEM"):
            send(plain.replace("rtsp", "rtsps"), "--trust", authority.file.with_suffix(".key"))


def test_motion_jpeg_over_https_is_verified_also_after_a_redirection(send, tmp_path):
    door = Party(tmp_path / "own.pem", HERE)
    tls = door.serve_with(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
    with http_camera(tls=tls) as (url, asked), http_camera(moved_to=url) as (plain, _):
        with pytest.raises(Explained, match=r"self.signed.*--trust FILE"):
            send(url)
        assert "cannot be read" in first_complaint(plain)
        assert not asked
        assert send(url, "--trust", door.file) == 64


def test_ffmpeg_is_never_sent_to_https_where_it_would_verify_nothing(send, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"https://door:hunter2@127.0.0.1:{server.getsockname()[1]}/a.ts"
        (playlist := tmp_path / "a.m3u8").write_text(
            f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST"
        )
        with pytest.raises(Explained, match="cannot be read") as refusal:
            send(playlist)
        assert "hunter2" not in str(refusal.value)
        with http_camera(document=playlist.read_bytes()) as (served, _):
            assert "cannot be read" in first_complaint(f"{served}.m3u8")
        with pytest.raises(Explained, match="not a video"), reading(playlist):
            pass
        assert not select.select([server], [], [], 0)[0]
