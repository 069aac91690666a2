"""Addresses."""

from __future__ import annotations

import ipaddress
import socket
from typing import Any

from _natron import shared

interfaces, ip_addrs, ip_addrs6, subnets, subnets6, hw_addr, interface_ip, in_subnet, calc_net, get_fqhostname = (
    shared.built_in("modules", f"network.{name}")
    for name in (
        "interfaces", "ip_addrs", "ip_addrs6", "subnets", "subnets6", "hw_addr", "interface_ip", "in_subnet", "calc_net",
        "get_fqdn",
    )
)  # fmt: skip


def _version(text: Any) -> int | None:
    try:
        return ipaddress.ip_address(text).version
    except ValueError:
        return None


def is_ip(ip_addr: object) -> bool:
    return _version(ip_addr) is not None


def is_ipv4(ip_addr: object) -> bool:
    return _version(ip_addr) == 4


def is_ipv6(ip_addr: object) -> bool:
    return _version(ip_addr) == 6


def is_loopback(addr: str) -> bool:
    return ipaddress.ip_address(addr).is_loopback


def host_to_ips(host: str) -> list[str] | None:
    try:
        return list(dict.fromkeys(str(found[4][0]) for found in socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)))
    except OSError:
        return None


def ip_to_host(ip: str) -> str | None:
    try:
        return socket.gethostbyaddr(ip)[0]
    except OSError:
        return None


def is_subnet(cidr: str) -> bool:
    try:
        return "/" in cidr and bool(ipaddress.ip_network(cidr))
    except (TypeError, ValueError):
        return False
