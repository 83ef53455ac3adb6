"""A private CA and a server's certificate, as old clusters have them: with no key identifiers."""

import shutil
import ssl
import subprocess

from tests.support.layers import unavailable

_CONFIG = """
[req]
distinguished_name = names
[names]
[authority]
basicConstraints = critical,CA:TRUE
{none}
[server]
subjectAltName = IP:127.0.0.1
{none}
""".format(none="subjectKeyIdentifier = none\nauthorityKeyIdentifier = none")


def private_ca(folder):
    """The server's TLS context, and the file of the CA to trust."""
    if not shutil.which("openssl"):
        unavailable("openssl is not on PATH")
    (folder / "ca.cnf").write_text(_CONFIG)
    for name, signer in (("authority", ""), ("server", "-CA authority.pem -CAkey authority.key")):
        command = (
            "openssl req -x509 -config ca.cnf -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
            f"-subj /CN={name} -extensions {name} -keyout {name}.key -out {name}.pem {signer}"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem", folder / "server.key")
    return context, folder / "authority.pem"
