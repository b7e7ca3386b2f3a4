"""The connector's own certificate, and the pin on a server's."""

import socket
import threading
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from asyncua.crypto import cert_gen
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from trimtab_service.connectors.errors import ConnectorError

# A new certificate must be trusted anew by a person, so a short life would be an outage waiting to happen.
_DAYS = 3650
_making = threading.Lock()


@dataclass(frozen=True)
class Identity:
    file: Path
    certificate: bytes
    key: bytes
    """Both as DER."""
    uri: str

    @classmethod
    def read(cls, certificate_file: Path, key_file: Path) -> "Identity":
        certificate, content = _certificate(certificate_file), key_file.read_bytes()
        load = serialization.load_pem_private_key if b"-----BEGIN" in content else serialization.load_der_private_key
        try:
            key = load(content, None)
        except (ValueError, TypeError):
            raise ConnectorError(f"{key_file} is not a private key without a password, as PEM or DER.") from None
        names = [each.value for each in certificate.extensions if isinstance(each.value, x509.SubjectAlternativeName)]
        uris = names[0].get_values_for_type(x509.UniformResourceIdentifier) if names else []
        packed = key.private_bytes(Encoding.DER, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        return cls(certificate_file, certificate.public_bytes(Encoding.DER), packed, uris[0] if uris else "")


def own_identity(folder: Path) -> Identity:
    """Made at first use, and then kept whatever the machine is called."""
    certificate_file, key_file = folder / "trimtab.der", folder / "trimtab-key.pem"
    with _making:
        if not certificate_file.exists():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            key = cert_gen.generate_private_key()
            made = _self_signed(key, socket.gethostname())
            key_file.touch(mode=0o600)
            key_file.write_bytes(cert_gen.dump_private_key_as_pem(key))
            certificate_file.write_bytes(made.public_bytes(Encoding.DER))
    return Identity.read(certificate_file, key_file)


def _self_signed(key: RSAPrivateKey, host: str) -> x509.Certificate:
    """Not by asyncua, whose certificates claim to be a CA, which some servers refuse of an application."""
    name, now = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "Trimtab")]), datetime.now(UTC)
    usage = x509.KeyUsage(
        digital_signature=True,
        content_commitment=True,
        key_encipherment=True,
        data_encipherment=True,
        key_agreement=False,
        key_cert_sign=True,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )
    extensions = (
        x509.SubjectAlternativeName([x509.UniformResourceIdentifier(f"urn:{host}:trimtab"), x509.DNSName(host)]),
        x509.BasicConstraints(ca=False, path_length=None),
        usage,
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH]),
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key()),
    )
    # A day early, for a server whose clock is behind.
    valid = now - timedelta(days=1), now + timedelta(days=_DAYS)
    builder = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), *valid)
    for extension in extensions:
        builder = builder.add_extension(extension, critical=False)
    return builder.sign(key, hashes.SHA256())


def require_pinned(offered: x509.Certificate, pinned: Path, folder: Path) -> None:
    """A certificate that is not the pinned one is saved, for a person to compare and move."""
    if pinned.exists() and _certificate(pinned) == offered:
        return
    saved = folder / "untrusted" / f"{pinned.stem}.der"
    for place in (saved.parent, folder / "trusted"):
        place.mkdir(parents=True, exist_ok=True)
    saved.write_bytes(offered.public_bytes(Encoding.DER))
    problem = "is not the one that was trusted" if pinned.exists() else "is not trusted yet"
    raise ConnectorError(
        f"The server's certificate {problem}. If the server shows the thumbprint "
        f"{offered.fingerprint(hashes.SHA1()).hex().upper()}, move {saved} to {pinned}."
    )


def _certificate(file: Path) -> x509.Certificate:
    content = file.read_bytes()
    try:
        return (x509.load_pem_x509_certificate if b"-----BEGIN" in content else x509.load_der_x509_certificate)(content)
    except ValueError:
        raise ConnectorError(f"{file} is not a certificate, as PEM or DER.") from None
