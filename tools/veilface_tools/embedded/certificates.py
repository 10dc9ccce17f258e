"""The services' certificates. The authority's key is never stored, so no one can add a service later."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from veilface.files import write_private
from veilface.runtime.tls import Identity

LIFETIME = timedelta(days=3 * 365)
# They are renewed only at a start, so leave room for a long run.
RENEW_WITHIN = timedelta(days=2 * 365)

AUTHORITY = "Veilface services"
_ENCRYPTING = ("key_encipherment", "data_encipherment", "key_agreement", "encipher_only", "decipher_only")


def ensure(identities: Mapping[str, Identity], now: datetime) -> None:
    """Issue a new set, unless the present one is whole, consistent and far from expiry."""
    if _usable(identities, now):
        return
    authority_key = ec.generate_private_key(ec.SECP256R1())
    authority = issue(AUTHORITY, authority_key, authority_key, now)
    for name, identity in identities.items():
        write_private(identity.certificate, issue(name, new_key(identity.key), authority_key, now))
        write_private(identity.authority, authority)


def new_key(path: Path) -> ec.EllipticCurvePrivateKey:
    key = ec.generate_private_key(ec.SECP256R1())
    write_private(path, key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    return key


def _usable(identities: Mapping[str, Identity], now: datetime) -> bool:
    try:
        (authority,) = {x509.load_pem_x509_certificate(i.authority.read_bytes()) for i in identities.values()}
        for identity in identities.values():
            certificate = x509.load_pem_x509_certificate(identity.certificate.read_bytes())
            certificate.verify_directly_issued_by(authority)
            if load_pem_private_key(identity.key.read_bytes(), None).public_key() != certificate.public_key():
                return False
    except (OSError, ValueError, InvalidSignature):
        return False
    return authority.not_valid_before_utc <= now < authority.not_valid_after_utc - RENEW_WITHIN


def issue(
    name: str,
    key: ec.EllipticCurvePrivateKey,
    signer: ec.EllipticCurvePrivateKey,
    now: datetime,
    lifetime: timedelta = LIFETIME,
) -> bytes:
    is_authority = key is signer
    usage = {"digital_signature": not is_authority, "key_cert_sign": is_authority, "crl_sign": is_authority}
    never = dict.fromkeys(("content_commitment", *_ENCRYPTING), False)
    builder = (
        x509.CertificateBuilder()
        .subject_name(x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)]))
        .issuer_name(x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, AUTHORITY)]))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + lifetime)
        .add_extension(x509.BasicConstraints(is_authority, 0 if is_authority else None), critical=True)
        .add_extension(x509.KeyUsage(**usage, **never), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
    )
    if not is_authority:
        purposes = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH])
        builder = builder.add_extension(purposes, critical=False)
        builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
    return builder.sign(signer, hashes.SHA256()).public_bytes(Encoding.PEM)
