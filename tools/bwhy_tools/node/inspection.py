"""What the inspector answers.

Answers are kept in recordings, so a later version must read them: unknown keys are ignored, and
every key but a few has a default. A count without `total` in its name is the change in the sample.
"""

# ruff: noqa: RUF012 - pydantic copies a list that is a default

from typing import Literal

from pydantic import ValidationError

from bwhy_tools.node.inspected_process import InspectedProcess, Part
from bwhy_tools.node.inspector import MARKER


def source_of(host: str) -> str:
    return f"inspector @ {host}"


class Socket(Part):
    inode: int
    kind: str = "tcp"
    state: str = "established"
    local: str = ""
    peer: str = ""
    peer_inode: int | None = None
    is_new: bool = False
    unread: int = 0
    unsent: int = 0
    retries: int = 0
    received: int = 0
    sent: int = 0
    since_received: float | None = None
    since_sent: float | None = None


class Lock(Part):
    """A waiter has the `number` of the lock that it waits for."""

    number: int
    pid: int
    inode: int
    device: str = ""
    exclusive: bool = False
    waiting: bool = False


class File(Part):
    path: str
    kind: str = "file"
    mount: str = "/"
    size: int = 0
    age: float = 0.0
    # Seconds by which it is dated in the future. Its `age` then says nothing.
    ahead: float = 0.0
    # None if it was not seen at the start of the sample.
    grown: int | None = None
    touched: bool = False


class Tail(Part):
    path: str
    text: str = ""


class Stretch(Part):
    """Lines that follow each other. Neither they nor the `lead` before them are masked yet."""

    first: int
    lines: list[str] = []
    lead: list[str] = []
    # The lines that were left out just before it repeat earlier ones.
    follows_repeats: bool = False


class FilePart(Part):
    """What was read of a file or a folder. It is never recorded."""

    path: str
    real: str = ""
    host: str | None = None
    kind: Literal["file", "folder", "other", "binary", "key", "missing", "unreadable"] = "file"
    error: str = ""
    size: int = 0
    # More than `size` in a replay that has only its end.
    whole_size: int = 0
    age: float | None = None
    line_count: int | None = None
    is_unnumbered: bool = False
    lines_searched: int = 0
    matches: int = 0
    stretches: list[Stretch] = []
    entries: list[File] = []


class Waveform(Part):
    """The last simulated time in a VCD file that the job writes, and that at the look's start."""

    path: str
    unit: str
    time: int = 0
    before: int | None = None


class FileSystem(Part):
    mount: str
    type: str = ""
    size: int = 0
    free: int = 0
    inodes: int = 0
    free_inodes: int = 0


class Segment(Part):
    path: str
    changed: bool = False


class Gpu(Part):
    index: int
    busy_percent: int | None = None
    memory_mb: int | None = None
    # Of the time, that its memory was read or written. A kernel that only waits does neither.
    traffic_percent: int | None = None
    # Others compute on it too, so its figures say nothing of the job.
    is_shared: bool = False
    # The job's processes on it that have NCCL, whose kernels spin while they wait.
    nccl_pids: list[int] = []


class UsersProcess(Part):
    """Where the user's files can be read, only those with a TCP connection are listed."""

    pid: int
    name: str = ""
    age: float = 0.0
    cpu: float = 0.0
    is_runnable: bool = False
    terminal: str = ""
    terminal_idle: float | None = None
    ancestors: list[int] = []
    labels: dict[str, str] = {}
    licenses: dict[str, str] = {}
    peers: list[str] = []  # empty if its files cannot be read


class LicenseHost(Part):
    host: str
    addresses: list[str] = []


class Passing(Part):
    command: str = ""
    count: int = 1


class Unseen(Part):
    source: str
    reason: (
        Literal["hung", "denied", "missing", "timeout", "failed", "off", "limit", "memory"]
        | Literal["cut", "32_bit", "container", "foreign_ids", "group"]
    )


class Totals(Part):
    """Over all of the job's processes on a host, also those that were left out."""

    rss: int = 0
    cpu: float = 0.0
    cpu_total: float = 0.0


class Cgroup(Part):
    """Its memory, without the cached files that the kernel can drop."""

    limit: int
    used: int = 0


class MemoryLimit(Part):
    limit: int
    hits: int = 0
    # Bytes that were dropped to make room, and then wanted again. None on an old kernel.
    reread: int | None = None


class CpuLimit(Part):
    limit: float  # in cores
    periods: int = 0
    hits: int = 0  # the periods in which the quota ran out


class NfsMount(Part):
    """What the whole host asked of it in `seconds`."""

    mount: str
    source: str = ""
    seconds: float = 1.0
    # The requests that were answered, their bytes, and the time that they took in all.
    answered: int | None = None
    moved: int = 0
    milliseconds: int = 0
    # Of the connections to its server: the bytes that got through, and the time since any came.
    on_the_wire: int | None = None
    silence: float | None = None


class Inspection(Part):
    version: int
    host: str
    seconds: float
    at: float = 0.0
    uid: int | None = None
    # Equal for two answers from one host, whatever names it was asked by.
    machine: int | None = None
    cpus: int = 1
    load: float = 0.0
    memory: int = 0
    # The job's, and the outsiders that share a lock, pipe, socket or folder with it.
    processes: list[InspectedProcess] = []
    left_out: int = 0
    totals: Totals | None = None
    # The inspector's own, with the least room. It is the job's if the inspector ran inside the job.
    own_cgroup: Cgroup | None = None
    # Of the job's cgroups, those that bind most often.
    memory_limit: MemoryLimit | None = None
    cpu_limit: CpuLimit | None = None
    has_paused: bool = False
    # Made from `ps`, which shows only each process's state, wait channel and CPU time.
    is_sparse: bool = False
    passing: list[Passing] = []
    ended: list[str] = []
    memory_series: list[int] = []
    sockets: list[Socket] = []
    locks: list[Lock] = []
    files: list[File] = []
    tails: list[Tail] = []
    license_tails: list[Tail] = []  # of other files that the job writes
    waveforms: list[Waveform] = []
    disks: list[FileSystem] = []
    nfs: list[NfsMount] = []
    segments: list[Segment] = []
    gpus: list[Gpu] = []
    servers: list[LicenseHost] = []
    addresses: list[str] = []  # the same in an older answer, without their names
    clients: list[UsersProcess] = []
    has_clients: bool = False
    gaps: list[Unseen] = []
    parts: list[FilePart] = []  # of the request's reads

    @property
    def source(self) -> str:
        return f"ps @ {self.host}" if self.is_sparse else source_of(self.host)

    @property
    def left_for_want_of_memory(self) -> bool:
        return Unseen(source="inspector", reason="memory") in self.gaps


def parse_inspection(output: str) -> Inspection | None:
    """Find the result among a launcher's chatter. A line that was cut is no result."""
    try:
        return Inspection.model_validate_json(output.rpartition(f"{MARKER} ")[2].partition("\n")[0])
    except ValidationError:
        return None
