"""Self-signed certificates: which to keep, and which to serve. Each certificate is its own authority."""

import base64
import ipaddress
import ssl
import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple, Self

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from schedop.problems.errors import InputError

# The API server's clock may be behind ours.
_BACKDATED_SECONDS = 3600
# Every API server learns of a new certificate authority within this time.
_SETTLING_SECONDS = 60
_PEM = serialization.Encoding.PEM


class KeyPair(NamedTuple):
    certificate: bytes
    key: bytes
    issued: float
    expires: float

    @classmethod
    def read(cls, pem: bytes) -> Self:
        """Parse a certificate with its key, or raise ValueError."""
        certificate, key = x509.load_pem_x509_certificate(pem), serialization.load_pem_private_key(pem, None)
        if certificate.public_key() != key.public_key():
            raise ValueError("the key is not the certificate's")
        issued = certificate.not_valid_before_utc.timestamp() + _BACKDATED_SECONDS
        key_pem = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        return cls(certificate.public_bytes(_PEM), key_pem, issued, certificate.not_valid_after_utc.timestamp())

    @classmethod
    def issue(cls, host: str, now: float, lifetime: float) -> Self:
        key, serial = ec.generate_private_key(ec.SECP256R1()), x509.random_serial_number()
        # OpenSSL tries only the first authority of a name.
        name = x509.Name.from_rfc4514_string(f"CN=schedop-{serial:x}")
        start, end = (datetime.fromtimestamp(seconds, UTC) for seconds in (now - _BACKDATED_SECONDS, now + lifetime))
        builder = x509.CertificateBuilder(name, name, key.public_key(), serial, start, end)
        certificate = builder.add_extension(x509.SubjectAlternativeName([_subject_name(host)]), critical=False)
        key_pem = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        return cls.read(certificate.sign(key, hashes.SHA256()).public_bytes(_PEM) + key_pem)

    def load_into(self, tls: ssl.SSLContext) -> None:
        try:
            with tempfile.NamedTemporaryFile(buffering=0) as file:  # ssl reads a key only from a file.
                file.write(self.pem)
                tls.load_cert_chain(file.name)
        except OSError as failure:
            raise InputError(f"cannot load the certificate, which needs a writable /tmp: {failure}") from failure

    @property
    def pem(self) -> bytes:
        return self.certificate + self.key

    @property
    def renewal(self) -> float:
        return self.expires - (self.expires - self.issued) / 3

    @property
    def settled(self) -> float:
        return self.issued + min(_SETTLING_SECONDS, (self.expires - self.issued) / 10)


def _subject_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def pairs_in(data: dict[str, str]) -> list[KeyPair]:
    """Return the Secret's key pairs, the oldest first. A pair that cannot be read is dropped at the next write."""
    pairs = []
    for encoded in data.values():
        try:
            pairs.append(KeyPair.read(base64.b64decode(encoded)))
        except (TypeError, ValueError):
            continue
    return sorted(pairs, key=lambda pair: pair.issued)


def as_data(pairs: Sequence[KeyPair]) -> dict[str, str]:
    return {f"{number}.pem": base64.b64encode(pair.pem).decode() for number, pair in enumerate(pairs)}


def as_bundle(pairs: Sequence[KeyPair]) -> str:
    return base64.b64encode(b"".join(pair.certificate for pair in pairs)).decode()


def renewed(pairs: Sequence[KeyPair], host: str, now: float, lifetime: float) -> list[KeyPair]:
    valid = [pair for pair in pairs if pair.issued - _BACKDATED_SECONDS < now < pair.expires]
    return valid if any(now < pair.renewal for pair in valid) else [*valid, KeyPair.issue(host, now, lifetime)]


def to_serve(pairs: Sequence[KeyPair], bundles: Sequence[str], now: float) -> KeyPair:
    """Return the newest pair that every API server trusts by now, or else the oldest pair."""
    trusted = [base64.b64decode(bundle) for bundle in bundles]
    ready = [pair for pair in pairs if pair.settled <= now and all(pair.certificate in bundle for bundle in trusted)]
    return ready[-1] if ready else pairs[0]
