"""The processes of one user that may be behind the seats which a license server lists for them."""

import os
import re
import time

from . import connections, host, procfs
from .patience import Patience, process_place
from .procfs import Json, Stat
from .request import Request

Census = dict[int, Stat]

MAX_CLIENTS = 1000
MAX_SOCKETS_READ = 1024
MAX_ANCESTORS = 12
MAX_SERVERS = 32
TAIL_CHARS = 2000
# Unix98 pseudo-terminals have this major number.
_PTS = 136
_SHELLS = ("sh", "bash", "dash", "csh", "tcsh", "zsh", "ksh")
_VARIABLE = re.compile(r"_LICENSE(?:_FILE|_SERVER)?$|^CDS_LIC_FILE$")
_LICENSE_WORDS = re.compile(r"licen[sc]|feature|checkout|flex(?:lm|net)|token", re.I)
# Such a variable may also hold a key, which must not leave the host.
_ADDRESS = re.compile(r"\d{0,5}@[\w.,@-]{1,300}|/[\w./+@-]{1,300}\.(?:dat|lic)")


def license_variables(pid: int) -> dict[str, str]:
    """`module load` sets these inside the job, where the scheduler does not see them."""
    block = os.fsdecode(procfs.read_bytes(f"/proc/{pid}/environ", 1 << 20))
    pairs = (entry.partition("=") for entry in block.split("\0") if "_LIC" in entry)
    found = {
        name: [part for part in re.split("[:;]", value) if _ADDRESS.fullmatch(part)]
        for name, _, value in pairs
        if _VARIABLE.search(name)
    }
    return {name: ":".join(parts[:MAX_SERVERS]) for name, parts in found.items() if parts}


def about_licenses(tails: list[Json]) -> list[Json]:
    """Keep the ends of those files whose last lines speak of licenses."""
    ends = (tail | {"text": tail.get("text", "")[-TAIL_CHARS:]} for tail in tails)
    return [tail for tail in ends if _LICENSE_WORDS.search(tail["text"])]


def describe_licensing(
    request: Request,
    described: list[Json],
    onlookers: set[int],
    censuses: tuple[Census, Census],
    patience: Patience,
) -> Json:
    """Return the license servers' addresses, and the user's processes that may be their clients."""
    job = [each for each in described if each["in_job"]]
    if not (request.seats_of or request.peers or any(each.get("licenses") for each in job)):
        return {}
    users = {each.get("uid") for each in job if each.get("uid")} or {
        each.get("uid") for each in job
    }
    if request.seats_of:
        users = set(
            patience.each([request.seats_of], host.user_id, lambda _: "user names").values()
        )
    living = (
        pid for pid, stat in censuses[1].items() if stat.state != "Z" and pid not in onlookers
    )
    pids = [pid for pid in living if procfs.owner(pid) in users - {None}]
    found = _clients(pids, censuses, request.labels, patience) if users - {None} else None
    values = {
        value for each in (*job, *(found or ())) for value in each.get("licenses", {}).values()
    }
    named = [name for value in sorted(values) for name in re.findall(r"@([\w.-]+)", value)]
    names = list(dict.fromkeys([*request.peers, *named]))[:MAX_SERVERS]
    by_name = patience.each(names, host.addresses_of, lambda _: "host names")
    servers = [{"host": name, "addresses": addresses} for name, addresses in by_name.items()]
    return {"servers": servers, "clients": found, "has_clients": found is not None}


def _clients(
    pids: list[int], censuses: tuple[Census, Census], labels: list[str], patience: Patience
) -> list[Json] | None:
    """None if any was not read, since the seat may be that one's."""
    first, last = censuses

    def describe(pid: int) -> Json | None:
        stat, is_readable = last[pid], os.access(f"/proc/{pid}/fd", os.R_OK)
        connected = _peers_of(pid, peers) if is_readable else []
        if is_readable and not connected:
            return None
        terminal = _terminal(stat.terminal)
        return {
            "pid": pid,
            # A script goes by its own name, and is still only a shell.
            "name": "sh" if _is_a_shell(pid) else stat.name,
            "age": max(0.0, uptime - stat.started),
            "cpu": stat.cpu - (first[pid].cpu if pid in first else 0.0),
            "is_runnable": stat.state == "R" and pid in first and first[pid].state == "R",
            "terminal": terminal,
            "terminal_idle": _idle_seconds(terminal),
            "ancestors": _ancestors(pid, last),
            "labels": procfs.variables(pid, labels),
            "licenses": license_variables(pid),
            "peers": connected,
        }

    try:
        peers, uptime = connections.established_peers(), procfs.uptime()
    except OSError:
        return None
    found = patience.each(pids[:MAX_CLIENTS], describe, process_place)
    return list(filter(None, found.values())) if len(found) == len(pids) else None


def _peers_of(pid: int, peers: dict[int, str]) -> list[str]:
    fds = procfs.numbered(f"/proc/{pid}/fd")[:MAX_SOCKETS_READ]
    targets = (procfs.link(f"/proc/{pid}/fd/{fd}") for fd in fds)
    inodes = (int(target[8:-1]) for target in targets if target.startswith("socket:["))
    return sorted({peers[inode] for inode in inodes if inode in peers})[:MAX_SERVERS]


def _is_a_shell(pid: int) -> bool:
    program = next(iter(procfs.arguments(pid)), "")
    return program.rpartition("/")[2].lstrip("-") in _SHELLS


def _terminal(device: int) -> str:
    return f"/dev/pts/{os.minor(device)}" if device > 0 and os.major(device) == _PTS else ""


def _idle_seconds(terminal: str) -> float | None:
    """Since a key was pressed there, or anything was printed."""
    status = procfs.file_status(terminal) if terminal else None
    return max(0.0, time.time() - max(status.st_atime, status.st_mtime)) if status else None


def _ancestors(pid: int, census: Census) -> list[int]:
    found: list[int] = []
    while len(found) < MAX_ANCESTORS and pid in census and (pid := census[pid].parent) > 1:
        found.append(pid)
    return found
