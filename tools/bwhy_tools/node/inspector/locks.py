"""Who holds, and who waits for, the locks on the job's files."""

from . import procfs
from .procfs import Json

MAX_LOCKS = 200


def read_locks(pids: set[int], inodes: set[int]) -> list[Json]:
    """Return every lock on a file that is among `inodes`, or that one of `pids` has locked."""
    locks = [
        lock for line in procfs.read("/proc/locks", 1 << 22).splitlines() if (lock := _parse(line))
    ]
    wanted = inodes | {lock["inode"] for lock in locks if lock["pid"] in pids}
    return [lock for lock in locks if lock["inode"] in wanted][:MAX_LOCKS]


def _parse(line: str) -> Json | None:
    # 1: FLOCK  ADVISORY  WRITE 359 fe:00:11691 0 EOF
    # 1: -> FLOCK  ADVISORY  WRITE 371 fe:00:11691 0 EOF
    words = line.replace("->", "").split()
    if len(words) != 8 or words[1] not in ("FLOCK", "POSIX", "OFDLCK"):
        return None
    number, _, _, mode, pid, file, _, _ = words
    device, _, inode = file.rpartition(":")
    if not inode.isdigit():
        return None
    return {
        "number": int(number.rstrip(":")),
        "pid": int(pid),
        "device": device,
        "inode": int(inode),
        "exclusive": mode == "WRITE",
        "waiting": "->" in line,
    }
