"""Throwaway certificates, accounts and listeners for a cluster that checks who its clients are."""

import ipaddress
import secrets
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from deploy.local_kafka.settings import HOST

LISTENERS = {"TLS": "SSL", "MTLS": "SSL", "SASL": "SASL_PLAINTEXT", "SASLTLS": "SASL_SSL"}
USERS = ("admin", "app")
SCRAM = ("SCRAM-SHA-256", "SCRAM-SHA-512")
_MODULES = "org.apache.kafka.common.security"


class Authority:
    """A certificate authority whose files are in `folder`. A second one serves to make certificates nobody trusts."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._folder = folder
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _common_name(f"local-kafka-{secrets.token_hex(4)}")
        signing_only = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        self.certificate = folder / "ca.pem"
        self._sign(self.certificate, self._name, self._key, x509.BasicConstraints(True, None), signing_only)

    def issue(self, name: str) -> tuple[Path, Path]:
        """The certificate file and key file of `name`, valid as a client and as a server on loopback."""
        certificate, key_file = self._folder / f"{name}.pem", self._folder / f"{name}.key"
        if not certificate.exists():
            key = ec.generate_private_key(ec.SECP256R1())
            hosts = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(HOST))])
            self._sign(certificate, _common_name(name), key, hosts)
            pem, pkcs8 = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
            key_file.write_bytes(key.private_bytes(pem, pkcs8, serialization.NoEncryption()))
        return certificate, key_file

    def _sign(
        self, file: Path, subject: x509.Name, key: ec.EllipticCurvePrivateKey, *extensions: x509.ExtensionType
    ) -> None:
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            self._name, subject, key.public_key(), x509.random_serial_number(), now - timedelta(1), now + timedelta(30)
        )
        for extension in (
            *extensions,
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
        ):
            builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        file.write_bytes(builder.sign(self._key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM))


class Security:
    """`admin` may do anything, as may clients that give no name; `app` may do nothing until an ACL allows it."""

    def __init__(self, folder: Path) -> None:
        self.authority = Authority(folder)
        self.passwords = {user: secrets.token_hex(12) for user in USERS}
        certificate, key = self.authority.issue("broker")
        self._keystore = folder / "keystore.pem"
        self._keystore.write_bytes(key.read_bytes() + certificate.read_bytes())

    def broker_settings(self) -> dict[str, object]:
        accounts = " ".join(f'user_{user}="{password}"' for user, password in self.passwords.items())
        logins = {"PLAIN": f"{_MODULES}.plain.PlainLoginModule required {accounts};"}
        logins |= dict.fromkeys(SCRAM, f"{_MODULES}.scram.ScramLoginModule required;")
        return {
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS;User:admin",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self._keystore.as_posix(),
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.authority.certificate.as_posix(),
            "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
            "listener.name.mtls.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": ",".join(logins),
        } | {
            f"listener.name.{listener}.{mechanism.lower()}.sasl.jaas.config": login
            for listener in ("sasl", "sasltls")
            for mechanism, login in logins.items()
        }

    def format_arguments(self) -> list[str]:
        return [
            f"--add-scram={mechanism}=[name={user},password={password}]"
            for mechanism in SCRAM
            for user, password in self.passwords.items()
        ]

    def client_properties(self, listener: str, user: str, mechanism: str) -> dict[str, str]:
        protocol = LISTENERS[listener]
        properties = {"security.protocol": protocol}
        if protocol.endswith("SSL"):
            properties["ssl.ca.location"] = str(self.authority.certificate)
        if listener == "MTLS":
            certificate, key = self.authority.issue(user)
            properties |= {"ssl.certificate.location": str(certificate), "ssl.key.location": str(key)}
        if protocol.startswith("SASL"):
            properties |= {"sasl.mechanism": mechanism, "sasl.username": user, "sasl.password": self.passwords[user]}
        return properties


def _common_name(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
