"""Keep the traffic to a Prefect server on this machine, and its password, away from proxies.

Prefect opens its own HTTP and websocket clients, here and in child processes. The variable
`no_proxy` is the one setting that they all obey.
"""

import ipaddress
import os
from urllib.request import getproxies_environment

from rankhouse.schemas.errors import RankhouseError

_USABLE_SCHEMES = ("http", "https", "socks5", "socks5h")


def bypass_proxies(host: str) -> None:
    """Add a host to `no_proxy`, for this process and its children. Other hosts keep the proxy."""
    proxies = getproxies_environment()  # it knows which of two spellings counts
    exempt = [name.strip() for name in proxies.pop("no", "").split(",") if name.strip()]
    if proxies and exempt != ["*"] and host not in exempt:
        os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join([*exempt, host])


def is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def require_usable_proxies() -> None:
    """Refuse a kind of proxy with which Prefect can open no client, even for an exempt host."""
    proxies = getproxies_environment()
    if "*" in map(str.strip, proxies.get("no", "").split(",")):
        return
    for name in ("http", "https", "all"):
        scheme, separator, _ = proxies.get(name, "").partition("://")
        if separator and scheme.lower() not in _USABLE_SCHEMES:
            raise RankhouseError(
                f"Prefect cannot work while {name}_proxy or {name.upper()}_PROXY starts with "
                f"{scheme}://. Start it with http:// or socks5:// instead, or unset it"
            )
