"""TCP and Unix sockets, from the kernel interface that `ss` uses."""

import socket
import struct
from collections.abc import Iterator

from .procfs import Json

MAX_SOCKETS = 500
_NETLINK_SOCK_DIAG, _BY_FAMILY, _DUMP = 4, 20, 0x301
_ERROR, _DONE = 2, 3
_TCP_INFO = _UNIX_PEER = 2
_UNIX_NAME = 0
_SHOW_NAME_AND_PEER = 5
_STATES = {1: "established", 2: "connecting", 8: "closed-by-peer", 10: "listening"}
_NFS_PORT = ":2049"
_ALL_BUT_TIME_WAIT = 0xFFF & ~(1 << 6)


def read_sockets(inodes: set[int]) -> dict[int, Json]:
    """Return the sockets among `inodes`, and their other ends on this host. Raises OSError."""
    if not inodes:
        return {}
    tcp = [*_tcp(socket.AF_INET), *_tcp(socket.AF_INET6)]
    by_ends = {(each["local"], each["peer"]): each["inode"] for each in tcp}
    for each in tcp:
        each["peer_inode"] = by_ends.get((each["peer"], each["local"])) or None
    everything = {each["inode"]: each for each in (*tcp, *_unix())}
    own = [everything[inode] for inode in sorted(inodes) if inode in everything][:MAX_SOCKETS]
    others = [everything[each["peer_inode"]] for each in own if each["peer_inode"] in everything]
    return {each["inode"]: each for each in (*own, *others)}


def established_peers() -> dict[int, str]:
    """Return the other end of every TCP connection, by its inode. Raises OSError."""
    tcp = (*_tcp(socket.AF_INET), *_tcp(socket.AF_INET6))
    return {each["inode"]: each["peer"] for each in tcp if each["state"] == "established"}


def to_nfs_servers() -> list[Json]:
    """Return this host's connections to NFS servers. Raises OSError."""
    tcp = (*_tcp(socket.AF_INET), *_tcp(socket.AF_INET6))
    return [each for each in tcp if each["peer"].endswith(_NFS_PORT)]


def describe_sockets(first: dict[int, Json], last: dict[int, Json]) -> list[Json]:
    described = []
    for inode, now in last.items():
        old = first.get(inode, {})
        figures = now | {"is_new": not old}
        for name in ("received", "sent"):
            if (total := figures.pop(f"{name}_total", None)) is not None:
                figures[name] = total - old.get(f"{name}_total", 0)
        described.append(figures)
    return described


def _tcp(family: int) -> Iterator[Json]:
    request = struct.pack("BBBxI48x", family, socket.IPPROTO_TCP, 1 << 1, _ALL_BUT_TIME_WAIT)
    for message in _dump(request):
        local_port, peer_port = struct.unpack_from("!HH", message, 4)
        unread, unsent, _, inode = struct.unpack_from("IIII", message, 56)
        state = _STATES.get(message[1], "closing")
        is_listening = state == "listening"
        found = {
            "inode": inode,
            "kind": "tcp",
            "state": state,
            "local": _address(family, message[8:24], local_port),
            "peer": "" if is_listening else _address(family, message[24:40], peer_port),
            "unread": unread,
            "unsent": 0 if is_listening else unsent,
            "retries": message[3],
        }
        info = _attributes(message[72:]).get(_TCP_INFO, b"")
        if len(info) >= 136 and state in ("established", "closed-by-peer"):
            since_sent, _, since_received = struct.unpack_from("III", info, 44)
            found["sent_total"], found["received_total"] = struct.unpack_from("QQ", info, 120)
            found["since_sent"], found["since_received"] = since_sent / 1e3, since_received / 1e3
        yield found


def _unix() -> Iterator[Json]:
    request = struct.pack("BxxxIII8x", socket.AF_UNIX, 0xFFF, 0, _SHOW_NAME_AND_PEER)
    for message in _dump(request):
        attributes = _attributes(message[16:])
        peer = attributes.get(_UNIX_PEER)
        yield {
            "inode": struct.unpack_from("I", message, 4)[0],
            "kind": "unix",
            "state": _STATES.get(message[2], "closing"),
            "local": attributes.get(_UNIX_NAME, b"").strip(b"\0").decode(errors="replace"),
            "peer_inode": struct.unpack("I", peer)[0] if peer else None,
        }


def _address(family: int, packed: bytes, port: int) -> str:
    host = socket.inet_ntop(family, packed[:4] if family == socket.AF_INET else packed)
    host = host.removeprefix("::ffff:")
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _dump(request: bytes) -> Iterator[bytes]:
    """A family that the kernel was built without gives nothing."""
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as kernel:
        kernel.settimeout(1)
        kernel.send(struct.pack("IHHII", 16 + len(request), _BY_FAMILY, _DUMP, 1, 0) + request)
        while data := kernel.recv(1 << 16):
            offset = 0
            while offset < len(data):
                length, kind = struct.unpack_from("IH", data, offset)
                if kind in (_ERROR, _DONE):
                    code = -struct.unpack_from("i", data, offset + 16)[0]
                    if code and request[0] == socket.AF_INET:
                        raise OSError(code, "the kernel lists no TCP sockets")
                    return
                yield data[offset + 16 : offset + length]
                offset += (length + 3) & ~3


def _attributes(data: bytes) -> dict[int, bytes]:
    found = {}
    offset = 0
    while offset + 4 <= len(data):
        length, kind = struct.unpack_from("HH", data, offset)
        found[kind] = data[offset + 4 : offset + length]
        offset += max(4, (length + 3) & ~3)
    return found
