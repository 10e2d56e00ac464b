"""The other ends of DICOM connections, and the certificates that secure them. No DICOM library is imported."""

import re
import ssl
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path
from typing import NamedTuple

from plainrule.errors import PlainruleError, UsageError

_TITLE = re.compile(r"(?! *$)[ -\[\]-~]{1,16}")
_ADDRESS = re.compile(
    r"(?P<title>.+)@(?:\[(?P<ipv6>[0-9a-fA-F:.]+)\]|(?P<host>[\w.-]+)):(?P<port>[0-9]{1,5})", re.ASCII
)


class Tls(NamedTuple):
    """PEM files. The other end's certificate must be in `authority`, or be signed by one that is."""

    authority: str | Path
    certificate: str | Path | None = None
    key: str | Path | None = None
    """None if it is in the certificate's file."""

    def context(self, *, listening: bool) -> ssl.SSLContext:
        """TLS 1.2 or later. A PACS must have the name or address that it is called by, and a sender a certificate."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if listening else ssl.PROTOCOL_TLS_CLIENT)
        context.verify_mode = ssl.CERT_REQUIRED
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        try:
            context.load_verify_locations(self.authority)
        except OSError as error:
            raise PlainruleError("is missing, or holds no certificate in PEM", place=self.authority) from error
        if not self.certificate:
            if listening or self.key:
                raise UsageError("TLS needs this computer's own certificate too")
            return context
        try:
            context.load_cert_chain(self.certificate, self.key, password="")
        except OSError as error:
            remedy = "give both in PEM, and the key without a password"
            raise PlainruleError("is missing, or does not go with its key", remedy, self.certificate) from error
        return context


def tls_of(authority: str | Path | None, certificate: str | Path | None, key: str | Path | None) -> Tls | None:
    if not authority and (certificate or key):
        raise UsageError("TLS needs the certificate of the authority that vouches for the other end")
    return Tls(authority, certificate or None, key or None) if authority else None


class Pacs(NamedTuple):
    title: str
    host: str
    port: int
    calling_title: str
    tls: Tls | None = None

    @classmethod
    def at(cls, address: str, calling_title: str = "PLAINRULE", tls: Tls | None = None) -> "Pacs":
        """There is no default for any part of the address."""
        match = _ADDRESS.fullmatch(address.strip())
        if not match or not 0 < int(match["port"]) < 2**16:
            raise UsageError(f"write the PACS's address as AE@HOST:PORT, not `{address}`")
        host = match["host"] or match["ipv6"]
        return cls(ae_title(match["title"]), host, int(match["port"]), ae_title(calling_title), tls)

    def __str__(self) -> str:
        return f"{self.title}@{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"


class Sender(NamedTuple):
    """Anyone can claim an AE title, so the address must match too."""

    title: str
    address: IPv4Address | IPv6Address

    @classmethod
    def at(cls, text: str) -> "Sender":
        title, found, address = text.strip().rpartition("@")
        if not found:
            raise UsageError(f"write a sender as AE@ADDRESS, such as MR1@10.0.0.5, not `{text}`")
        return cls(ae_title(title), address_in(address))

    def __str__(self) -> str:
        return f"{self.title}@{self.address}"


def ae_title(text: str) -> str:
    if not _TITLE.fullmatch(text):
        raise UsageError(f"`{text}` is not an AE title: 1 to 16 ASCII characters, and no backslash")
    return text.strip()


def address_in(text: str) -> IPv4Address | IPv6Address:
    """
    >>> str(address_in("::ffff:10.0.0.5")), str(address_in("[::1]"))
    ('10.0.0.5', '::1')
    """
    try:
        address = ip_address(text.strip("[] "))
    except ValueError:
        raise UsageError(f"`{text}` is not an IP address", "write one such as 10.0.0.5, with no port") from None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address
