"""Judging addresses. Nothing here is connected to."""

from ipaddress import ip_address, ip_network

import pytest

from veilface.errors import Problem
from veilface_auth.outbound.addresses import Addresses

PRIVATE = "127.0.0.1 0.0.0.0 10.1.2.3 100.64.0.1 169.254.0.9 192.168.0.1 224.0.0.1 ::1 fd00::1 fe80::1 fec0::1"
DISGUISED = "::ffff:127.0.0.1 64:ff9b::7f00:1 2002:7f00:1:: ::7f00:1"


@pytest.mark.parametrize("address", f"{PRIVATE} {DISGUISED}".split())
def test_a_private_address_needs_the_setting(address):
    with pytest.raises(Problem, match="VEILFACE_WEBHOOK_NETWORKS"):
        Addresses().require(ip_address(address), "https")
    Addresses([ip_network(address)]).require(ip_address(address), "http")


def test_a_public_address_needs_https():
    Addresses().require(ip_address("11.0.0.1"), "https")
    with pytest.raises(Problem, match="HTTPS"):
        Addresses().require(ip_address("11.0.0.1"), "http")


@pytest.mark.parametrize("host", ["localhost", "2130706433", "0x7f.1"])
def test_a_name_is_judged_by_what_it_resolves_to(host):
    with pytest.raises(Problem, match="private"):
        Addresses().resolve(Addresses().parse(f"https://{host}/"))
