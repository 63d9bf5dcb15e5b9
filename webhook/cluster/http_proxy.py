"""Which HTTP proxy leads to the API server, by the rules of Go's `net/http`.

Clusters set `NO_PROXY` for Go programs, usually with the Service network as a CIDR. Python's own rules ignore a CIDR,
and would send calls to a proxy that cannot reach the API server.
"""

from collections.abc import Mapping
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from yarl import URL


def proxy_for(url: URL, environment: Mapping[str, str]) -> str | None:
    """Returns the URL of the proxy, or None for a direct connection."""
    proxy = _read_variable(environment, f"{url.scheme}_proxy")
    host = (url.raw_host or "").lower()
    address = _parse_address(host)
    if not proxy or host == "localhost" or (address and address.is_loopback):
        return None
    entries = _read_variable(environment, "no_proxy").lower().split(",")
    if any(_matches(entry.strip(), host, url.port) for entry in entries):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _read_variable(environment: Mapping[str, str], name: str) -> str:
    return environment.get(name.upper()) or environment.get(name, "")


def _matches(entry: str, host: str, port: int | None) -> bool:
    """An entry is `*`, a CIDR, or an address or domain with an optional port. A malformed entry matches nothing."""
    address = _parse_address(host)
    if entry == "*":
        return True
    if "/" in entry:
        with suppress(ValueError):
            return address is not None and address in ip_network(entry, strict=False)
        return False
    if ":" in entry and not _parse_address(entry):
        entry, _, only_port = entry.rpartition(":")
        if only_port not in ("", str(port)):
            return False
    if address:
        return address == _parse_address(entry.strip("[]"))
    if entry.startswith((".", "*.")):  # These forms match subdomains only.
        return host.endswith(entry.removeprefix("*"))
    return bool(entry) and f".{host}".endswith(f".{entry}")


def _parse_address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text)
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address
