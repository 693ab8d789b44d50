"""A party's TLS key and its self-signed certificate, which the other parties pin."""

import hashlib
import os
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from packfed.errors import InputError
from packfed.job.schema import check_party_name

LIFETIME = timedelta(days=730)
# Pinning identifies a party, not a host name. So every certificate bears this one name, which
# diallers ask for, and an address can change without a new certificate.
TLS_NAME = "packfed"

_CLOCK_SKEW = timedelta(days=1)
_FILE_LIMIT = 1 << 16
_PEM = serialization.Encoding.PEM
# Nothing that TLS or X.509 signs begins so, so no signature passes for one of theirs.
_SIGNED = b"packfed signs: "


@dataclass(frozen=True)
class Certificate:
    """A certificate from `keygen`, and the file that holds it."""

    path: Path
    content: x509.Certificate

    @property
    def pem(self) -> bytes:
        return self.content.public_bytes(_PEM)

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.content.public_bytes(serialization.Encoding.DER))

    @property
    def expires(self) -> datetime:
        return self.content.not_valid_after_utc

    def verifies(self, signature: bytes, message: bytes) -> bool:
        key = self.content.public_key()
        assert isinstance(key, ec.EllipticCurvePublicKey), "`load_certificate` allows no other"
        try:
            key.verify(signature, _SIGNED + message, ec.ECDSA(hashes.SHA256()))
        except InvalidSignature:
            return False
        return True


@dataclass(frozen=True)
class Identity:
    """A private key, in PEM, and the certificate that goes with it."""

    key_path: Path
    key: bytes = field(repr=False)
    certificate: Certificate

    def sign(self, message: bytes) -> bytes:
        key = serialization.load_pem_private_key(self.key, None)
        assert isinstance(key, ec.EllipticCurvePrivateKey), "it matches the certificate"
        return key.sign(_SIGNED + message, ec.ECDSA(hashes.SHA256()))


def fingerprint(der: bytes) -> str:
    """The SHA-256 hash, as `openssl x509 -fingerprint -sha256` prints it."""
    return hashlib.sha256(der).digest().hex(":").upper()


def keygen(name: str, folder: Path = Path(), lifetime: timedelta = LIFETIME) -> Identity:
    """Write NAME.key, for its owner's eyes alone, and NAME.crt. Neither is ever overwritten."""
    check_party_name(name)
    key = ec.generate_private_key(ec.SECP256R1())
    certificate = Certificate(folder / f"{name}.crt", _self_sign(name, key, lifetime))
    identity = Identity(folder / f"{name}.key", _key_pem(key), certificate)
    _create(identity.key_path, identity.key, 0o600)
    try:
        _create(certificate.path, certificate.pem, 0o644)
    except BaseException:
        identity.key_path.unlink()
        raise
    return identity


def load_certificate(party: str, path: Path) -> Certificate:
    """`party`'s certificate, if it is one that `keygen` makes and is in date."""
    renew = f"{party} makes one with `packfed keygen {party}`, and gives the .crt file to all"
    try:
        content = x509.load_pem_x509_certificate(_read(path, f"{party}'s certificate"))
        pinnable = _pinnable(content)
    except InputError:
        raise
    except (ValueError, UnsupportedAlgorithm, x509.InvalidVersion, x509.DuplicateExtension):
        raise InputError(f"{path} is not a certificate in PEM form", renew) from None
    if not pinnable:
        raise InputError(f"{path} is not a certificate from `packfed keygen`", renew)
    now, start = datetime.now(UTC), content.not_valid_before_utc
    if now > content.not_valid_after_utc:
        day = content.not_valid_after_utc.date()
        raise InputError(f"{party}'s certificate {path} expired on {day}", renew)
    if now < start:
        raise InputError(
            f"{party}'s certificate {path} is not valid until {start:%Y-%m-%d %H:%M} UTC",
            "check the clock here, and on the machine that made it",
        )
    return Certificate(path, content)


def load_identity(party: str, key_path: Path, certificate: Certificate) -> Identity:
    hint = f"give the .key file that `packfed keygen` made together with {certificate.path.name}"
    data = _read(key_path, "the key")
    try:
        key = serialization.load_pem_private_key(data, password=None)
    except TypeError:
        raise InputError(f"the key {key_path} is locked by a password", hint) from None
    except (ValueError, UnsupportedAlgorithm):
        raise InputError(f"{key_path} is not a private key in PEM form", hint) from None
    ours = isinstance(key, ec.EllipticCurvePrivateKey)
    if not ours or key.public_key() != certificate.content.public_key():
        raise InputError(
            f"the key {key_path} does not match {party}'s certificate {certificate.path}", hint
        )
    return Identity(key_path, _key_pem(key), certificate)


def _self_sign(name: str, key: ec.EllipticCurvePrivateKey, lifetime: timedelta) -> x509.Certificate:
    serial = x509.random_serial_number()
    # TLS finds a pinned certificate by its subject, so no two subjects may be equal.
    subject = x509.Name(
        [
            x509.NameAttribute(NameOID.COMMON_NAME, name),
            x509.NameAttribute(NameOID.SERIAL_NUMBER, f"{serial:x}"),
        ]
    )
    now = datetime.now(UTC)
    uses = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
    return (
        x509.CertificateBuilder(subject, subject, key.public_key(), serial)
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + lifetime)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(TLS_NAME)]), critical=False)
        .add_extension(x509.ExtendedKeyUsage(uses), critical=False)
        .sign(key, hashes.SHA256())
    )


def _pinnable(content: x509.Certificate) -> bool:
    """Whether to trust `content` as a root is to trust it alone: it can vouch for no other."""
    try:
        constraints = content.extensions.get_extension_for_class(x509.BasicConstraints).value
        names = content.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except x509.ExtensionNotFound:
        return False
    key = content.public_key()
    return (
        not constraints.ca
        and content.issuer == content.subject
        and TLS_NAME in names.get_values_for_type(x509.DNSName)
        and isinstance(key, ec.EllipticCurvePublicKey)
        and isinstance(key.curve, ec.SECP256R1)
    )


def _key_pem(key: PrivateKeyTypes) -> bytes:
    return key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


def _read(path: Path, what: str) -> bytes:
    """The file as ASCII: an editor or a mail program may have saved it as UTF-16."""
    try:
        with path.open("rb") as file:
            data = file.read(_FILE_LIMIT)
    except OSError as error:
        raise InputError(f"cannot read {what} {path}: {error.strerror}", "check the path") from None
    return data.replace(b"\0", b"").decode("ascii", errors="ignore").encode()


def _create(path: Path, data: bytes, mode: int) -> None:
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(data)
        except BaseException:
            path.unlink()
            raise
    except FileExistsError:
        hint = "keys are never overwritten: move it away, or choose another name"
        raise InputError(f"{path} already exists", hint) from None
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
