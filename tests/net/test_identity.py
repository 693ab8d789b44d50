import hashlib
import ssl
import stat
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from packfed.errors import InputError
from packfed.net import keygen
from packfed.net.identity import load_certificate, load_identity

PEM = serialization.Encoding.PEM


def test_keygen_makes_a_private_key_and_a_certificate_that_load(tmp_path):
    made = keygen("bank", tmp_path)
    assert stat.S_IMODE((tmp_path / "bank.key").stat().st_mode) == 0o600
    certificate = load_certificate("bank", tmp_path / "bank.crt")
    assert load_identity("bank", tmp_path / "bank.key", certificate) == made
    der = ssl.PEM_cert_to_DER_cert((tmp_path / "bank.crt").read_text())
    assert bytes.fromhex(certificate.fingerprint.replace(":", "")) == hashlib.sha256(der).digest()
    assert (certificate.expires - datetime.now(UTC)).days == 729
    assert "PRIVATE" not in repr(made)


@pytest.mark.parametrize("existing", ["bank.key", "bank.crt"])
def test_keygen_overwrites_nothing_and_leaves_no_half(tmp_path, existing):
    (tmp_path / existing).write_text("old")
    with pytest.raises(InputError, match=f"{existing} already exists"):
        keygen("bank", tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {existing: "old"}


def test_keygen_refuses_a_path_as_a_name_and_a_missing_folder(tmp_path):
    with pytest.raises(InputError, match="cannot name a party"):
        keygen("../bank", tmp_path / "keys")
    with pytest.raises(InputError, match="cannot write"):
        keygen("bank", tmp_path / "keys")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_certificate_saved_by_a_windows_editor_is_the_same(tmp_path, encoding):
    made = keygen("bank", tmp_path).certificate
    made.path.write_bytes(made.pem.decode().replace("\n", "\r\n").encode(encoding))
    assert load_certificate("bank", made.path) == made


def test_unusable_certificates_are_named(tmp_path):
    made = keygen("bank", tmp_path, lifetime=timedelta(seconds=-5))
    key, old = serialization.load_pem_private_key(made.key, None), made.certificate.content
    authority = (
        x509.CertificateBuilder(old.issuer, old.subject, key.public_key(), 1)
        .not_valid_before(old.not_valid_before_utc)
        .not_valid_after(datetime.now(UTC) + timedelta(days=1))
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("packfed")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    (tmp_path / "ca.crt").write_bytes(authority.public_bytes(PEM))
    for file, cause in [
        ("bank.crt", "bank's certificate .* expired on"),
        ("bank.key", "is not a certificate in PEM form"),
        ("absent.crt", "cannot read bank's certificate .*absent.crt"),
        (".", "cannot read"),
        ("ca.crt", "is not a certificate from `packfed keygen`"),
    ]:
        with pytest.raises(InputError, match=cause):
            load_certificate("bank", tmp_path / file)


def test_unusable_keys_are_named(tmp_path):
    bank, _ = keygen("bank", tmp_path), keygen("telco", tmp_path)
    locked = serialization.load_pem_private_key(bank.key, None).private_bytes(
        PEM, serialization.PrivateFormat.PKCS8, serialization.BestAvailableEncryption(b"word")
    )
    (tmp_path / "locked.key").write_bytes(locked)
    for file, cause in [
        ("telco.key", "telco.key does not match bank's certificate"),
        ("bank.crt", "is not a private key"),
        ("locked.key", "locked by a password"),
        ("absent.key", "cannot read the key"),
    ]:
        with pytest.raises(InputError, match=cause):
            load_identity("bank", tmp_path / file, bank.certificate)
