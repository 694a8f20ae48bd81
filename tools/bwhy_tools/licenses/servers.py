"""Which license servers to ask, from settings and from environment variables."""

import re
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from bwhy_tools.base.addresses import split_addresses

Manager = Literal["flexnet", "rlm"]

_FLEXNET_VARIABLE = re.compile(r"\w+_LICENSE_FILE|CDS_LIC_FILE|SALT_LICENSE_SERVER")
_RLM_VARIABLE = re.compile(r"\w+_LICENSE")


class Server(NamedTuple):
    manager: Manager
    address: str  # port@host, three of them joined by commas, or a license file


def _manager_of(variable: str) -> Manager | None:
    if _FLEXNET_VARIABLE.fullmatch(variable):
        return "flexnet"
    return "rlm" if _RLM_VARIABLE.fullmatch(variable) else None


def license_variables(env: Mapping[str, str]) -> dict[str, str]:
    """Keep the variables that name license servers, and of each only its addresses."""
    addresses = {name: split_addresses(value) for name, value in env.items() if _manager_of(name)}
    return {name: ":".join(found) for name, found in addresses.items() if found}


def servers_in(env: Mapping[str, str]) -> list[Server]:
    # A vendor's own variable is searched before the general one.
    names = sorted(env, key=lambda name: (name == "LM_LICENSE_FILE", name))
    return [
        Server(manager, address)
        for name in names
        if (manager := _manager_of(name))
        for address in split_addresses(env[name])
    ]


def distinct(servers: Iterable[Server]) -> list[Server]:
    first_spelling: dict[tuple[str, str], Server] = {}
    for server in servers:
        first_spelling.setdefault((server.manager, server.address.lower()), server)
    return list(first_spelling.values())


def endpoints(addresses: Iterable[str]) -> list[tuple[int, str]]:
    """List each port and host. FlexNet's first port is meant where none is given."""
    pairs = (pair for each in addresses for pair in re.findall(r"(\d*)@([\w.-]+)", each))
    return [(int(port or 27000), host) for port, host in pairs]
