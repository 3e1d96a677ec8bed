"""Tells the public internet from this machine and the networks around it."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

_GLOBAL_UNICAST = ip_network("2000::/3")
# These carry an IPv4 address in their last four bytes: mapped, and translated by NAT64.
_WRAPPERS = (ip_network("::ffff:0:0/96"), ip_network("64:ff9b::/96"))
# What some versions of Python take for global, and Azure's service address, which only looks it.
_ALSO_PRIVATE = tuple(map(ip_network, ("192.0.0.0/24", "168.63.129.16/32", "2001::/23", "3fff::/20")))


def is_public(address: str) -> bool:
    """False for loopback, private, link-local, shared, reserved and multicast addresses, and for nonsense."""
    try:
        parsed = ip_address(address)
    except ValueError:
        return False
    if isinstance(parsed, IPv6Address):
        if any(parsed in network for network in _WRAPPERS):
            parsed = IPv4Address(parsed.packed[-4:])
        elif parsed.sixtofour:
            parsed = parsed.sixtofour
        elif parsed not in _GLOBAL_UNICAST:
            return False
    return parsed.is_global and not parsed.is_multicast and not any(parsed in one for one in _ALSO_PRIVATE)
