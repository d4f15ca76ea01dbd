"""Recognise the addresses that a name must not lead to."""

from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address, ip_network

_THIS_NETWORK = ip_network("0.0.0.0/8")
# The last 32 bits of these are an IPv4 address: mapped, compatible, translated and NAT64.
_ENDING_IN_IPV4 = tuple(
    map(IPv6Network, ("::ffff:0:0/96", "::/96", "::ffff:0:0:0/96", "64:ff9b::/96"))
)
# Most clouds give out a machine's credentials at a link-local address. These are the exceptions.
_METADATA_SERVICES = tuple(map(ip_address, ("fd00:ec2::254", "100.100.100.200")))


def special_kind(text: str) -> str:
    """Return what is special about an address, such as "a loopback address", or else ""."""
    address = ip_address(text.partition("%")[0])
    if kind := _kind(address):
        return kind
    if isinstance(address, IPv6Address) and (wrapped := _wrapped_ipv4(address)):
        return _kind(wrapped)
    return ""


def _kind(address: IPv4Address | IPv6Address) -> str:
    # A connection to an unspecified address reaches this machine.
    if address.is_loopback or address.is_unspecified or address in _THIS_NETWORK:
        return "a loopback address"
    if address.is_link_local:
        return "a link-local address"
    if address.is_multicast:
        return "a multicast address"
    if address in _METADATA_SERVICES:
        return "the address of a cloud's metadata service"
    return ""


def _wrapped_ipv4(address: IPv6Address) -> IPv4Address | None:
    if any(address in network for network in _ENDING_IN_IPV4):
        return IPv4Address(address.packed[-4:])
    return address.teredo[1] if address.teredo else address.sixtofour
