"""Where a webhook or a door's order may go. The check is made on the very address that is then connected to."""

import re
import socket
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

import httpx

from veilface.errors import Problem

Address = IPv4Address | IPv6Address

_SETTING = "VEILFACE_WEBHOOK_NETWORKS"
WEB, BROKERS, SECURE = ("http", "https"), ("mqtt", "mqtts"), ("https", "mqtts")
_PORTS = {"http": 80, "https": 443, "mqtt": 1883, "mqtts": 8883}
_NAT64 = IPv6Network("64:ff9b::/96")


class Addresses:
    def __init__(self, private_networks: Sequence[IPv4Network | IPv6Network] = ()) -> None:
        self._networks = private_networks

    def parse(self, text: str, schemes: tuple[str, str] = WEB) -> httpx.URL:
        try:
            url = httpx.URL(text)
            named = re.fullmatch(rb"[\w.:-]+", url.raw_host)
            usable = named and url.scheme in schemes and not url.userinfo and 0 < (url.port or 1) < 65536
        except (httpx.InvalidURL, UnicodeError):
            usable = False
        if not usable:
            example = "https://host.example/path" if schemes == WEB else "mqtts://broker.example:8883"
            raise Problem("invalid_request", f"The `url` looks like {example}, with no password in it.")
        return url

    def check(self, text: str, schemes: tuple[str, str] = WEB) -> None:
        """What can be told with no look-up. A name is judged at each delivery, since its address can change."""
        url = self.parse(text, schemes)
        try:
            address = ip_address("127.0.0.1" if url.host == "localhost" else url.host)
        except ValueError:
            if url.scheme not in SECURE and not self._networks:
                raise _plain_http() from None
        else:
            self.require(address, url.scheme)

    def resolve(self, url: httpx.URL) -> list[str]:
        found = socket.getaddrinfo(url.raw_host, None, type=socket.SOCK_STREAM)
        hosts = list(dict.fromkeys(str(entry[4][0]) for entry in found))
        for host in hosts:
            self.require(ip_address(host), url.scheme)
        return hosts

    def require(self, address: Address, scheme: str) -> None:
        if any(address in network for network in self._networks):
            return
        if not _is_public(address):
            raise Problem("invalid_request", f"That address is private. List its network in {_SETTING}.")
        if scheme not in SECURE:
            raise _plain_http()


def port_of(url: httpx.URL) -> int:
    return url.port or _PORTS[url.scheme]


def _is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        inner = IPv4Address(address.packed[12:]) if address in _NAT64 else address.ipv4_mapped or address.sixtofour
        if inner:
            return _is_public(inner)
        if address.is_site_local or address.is_reserved:
            return False
    return address.is_global and not address.is_multicast


def _plain_http() -> Problem:
    return Problem("invalid_request", f"It needs TLS, as HTTPS has, unless its network is listed in {_SETTING}.")
