"""Makes the certificates that close the bundled store's gRPC port, in the folder that is named.

SeaweedFS cannot turn off its S3 gateway's gRPC port, which can add users. So that port demands a
client certificate from a CA whose key is thrown away here. They are made as the pod starts, because
Helm would make other ones at each rendering.
"""

import sys
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


def _self_signed(name: str, is_ca: bool) -> tuple[bytes, bytes]:
    key, subject = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string(f"CN={name}"),
    )
    start, end = (datetime(year, 1, 1, tzinfo=UTC) for year in (2020, 2120))
    builder = x509.CertificateBuilder(
        subject, subject, key.public_key(), x509.random_serial_number(), start, end
    )
    certificate = builder.add_extension(x509.BasicConstraints(is_ca, None), True).sign(
        key, hashes.SHA256()
    )
    return certificate.public_bytes(Encoding.PEM), key.private_bytes(
        Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()
    )


def main(folder: Path) -> None:
    certificate, key = _self_signed("store", is_ca=False)
    (folder / "grpc.crt").write_bytes(certificate)
    (folder / "grpc.key").write_bytes(key)
    (folder / "nobody-ca.crt").write_bytes(_self_signed("nobody", is_ca=True)[0])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
