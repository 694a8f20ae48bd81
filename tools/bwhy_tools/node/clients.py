"""What an inspection shows of licenses: the servers that a job uses, and their clients."""

from collections.abc import Callable, Mapping
from datetime import datetime, timedelta

from bwhy_tools.base.addresses import split_addresses
from bwhy_tools.facts.licenses import Client, place_of
from bwhy_tools.node.inspection import Inspection, UsersProcess

BUSY_CORES = 0.1
# Those that FlexNet tries by itself, and the one that Cadence's servers usually have.
USUAL_PORTS = frozenset(map(str, (*range(27000, 27010), 5280)))


def clients_in(
    inspection: Inspection,
    now: datetime,
    job_with: Callable[[Mapping[str, str]], str | None],
    job_id: str | None = None,
) -> list[Client]:
    """`job_id` is that of the job which was inspected."""
    in_job = {each.pid for each in inspection.processes if each.in_job}
    hosts = {
        address: place_of("", server.host)[1]
        for server in inspection.servers
        for address in server.addresses
    }

    def client(process: UsersProcess) -> Client:
        addresses = (peer.rpartition(":")[0].strip("[]") for peer in process.peers)
        values = process.licenses.values()
        return Client(
            process.pid,
            process.name,
            now - timedelta(seconds=process.age),
            is_busy=process.is_runnable or process.cpu >= BUSY_CORES * inspection.seconds,
            terminal=process.terminal or None,
            terminal_idle=process.terminal_idle,
            ancestors=tuple(process.ancestors),
            job=job_id if process.pid in in_job else job_with(process.labels),
            is_readable=bool(process.peers),
            connected_to=frozenset(hosts[each] for each in addresses if each in hosts),
            servers=frozenset(each for value in values for each in split_addresses(value)),
        )

    return list(map(client, inspection.clients))


def variables_in(inspection: Inspection) -> dict[str, str]:
    """Join the license variables of the job's processes, which may each have set their own."""
    found: dict[str, dict[str, None]] = {}
    for process in inspection.processes:
        for name, value in process.licenses.items() if process.in_job else ():
            found.setdefault(name, {}).update(dict.fromkeys(split_addresses(value)))
    return {name: ":".join(addresses) for name, addresses in found.items()}


def unnamed_peers(inspection: Inspection) -> list[tuple[str, str]]:
    """List each host and port that the job is connected to, apart from known license servers."""
    known = {address for server in inspection.servers for address in server.addresses}
    own = {file.target for each in inspection.processes if each.in_job for file in each.files}
    connected = (each for each in inspection.sockets if f"socket:[{each.inode}]" in own)
    peers = (each.peer.rpartition(":") for each in connected if each.kind == "tcp" and each.peer)
    return list(dict.fromkeys((host, port) for host, _, port in peers if host not in known))
