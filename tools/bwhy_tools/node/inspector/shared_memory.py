"""Whether shared memory changes. Ranks on one host pass their messages through it."""

import zlib
from collections.abc import Iterable

from . import procfs
from .procfs import PAGE_BYTES, Mapping

BUDGET_BYTES = 48 << 20
MAX_SEGMENT_BYTES = 8 << 20
CHUNK_BYTES = 1 << 18
_PLACES = ("/dev/shm/", "/SYSV", "/memfd:", "/dev/zero", "/tmp/")


def find_segments(maps: dict[int, list[Mapping]]) -> list[tuple[int, Mapping]]:
    """Return each segment that two or more of the processes can write, with one of them."""
    users: dict[str, dict[int, Mapping]] = {}
    for pid, mappings in maps.items():
        for mapping in mappings:
            if mapping.mode == "rw-s" and mapping.path.startswith(_PLACES):
                users.setdefault(mapping.path, {})[pid] = mapping
    return [next(iter(each.items())) for each in users.values() if len(each) > 1][:256]


def checksums(segments: list[tuple[int, Mapping]]) -> dict[str, int]:
    share = min(MAX_SEGMENT_BYTES, BUDGET_BYTES // max(1, len(segments)))
    sums = {}
    for pid, mapping in segments:
        checksum = None
        for chunk in _chunks(pid, mapping, min(share, mapping.end - mapping.start)):
            checksum = zlib.crc32(chunk, checksum or 0)
        if checksum is not None:
            sums[mapping.path] = checksum
    return sums


def _chunks(pid: int, mapping: Mapping, count: int) -> Iterable[bytes]:
    if mapping.path.endswith(" (deleted)"):
        # To read a page that is not there would create it, at the job's expense.
        pages = procfs.resident_pages(pid, mapping.start, count)
        return (procfs.memory(pid, address, PAGE_BYTES) for address in pages)
    path = f"/proc/{pid}/root{mapping.path}"
    return (
        chunk
        for offset in range(0, count, CHUNK_BYTES)
        if (chunk := procfs.read_at(path, mapping.offset + offset, CHUNK_BYTES))
    )
