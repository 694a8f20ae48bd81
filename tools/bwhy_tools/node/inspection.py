"""What the inspector answers.

Answers are kept in recordings, so a later version must read them: unknown keys are ignored, and
every key but a few has a default. A count without `total` in its name is the change in the sample.
"""

from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from bwhy_tools.node.inspector import MARKER, is_on_disk


def source_of(host: str) -> str:
    return f"inspector @ {host}"


class Part(BaseModel):
    model_config = ConfigDict(defer_build=True, frozen=True, extra="ignore")


class Call(Part):
    """The system call that a thread sleeps in. `name` is a family, such as `read` or `poll`."""

    name: str
    fds: list[int] = []
    # Those of a poll's descriptors on which it waits to write.
    for_room: list[int] = []
    path: str = ""
    # The child that is waited for, or the thread that owns the mutex or is joined.
    target: int | None = None
    timed: bool = False
    # Of its timer: what is left, or else the whole of it.
    seconds: float | None = None


class Thread(Part):
    tid: int
    name: str = ""
    state: str = "S"
    first_state: str = ""
    cpu: float = 0.0
    # Seconds for which it was ready to run, and got no CPU.
    queued: float = 0.0
    wakeups: int | None = None
    channel: str = ""
    call: Call | None = None
    longest_timer: float | None = None


class OpenFile(Part):
    fd: int
    target: str
    inode: int | None = None
    reads: bool = False
    writes: bool = False
    offset: int = 0
    moved: int = 0
    # "read" or "write" if a lock is held through it.
    lock: str = ""

    @property
    def is_on_disk(self) -> bool:
        return is_on_disk(self.target)


class Frame(Part):
    function: str = ""
    module: str = ""
    file: str = ""
    line: int | None = None
    text: str = ""
    indent: int = 0
    # The source above that line, where its loop begins.
    before: str = ""


class Stack(Part):
    """Frames run from the innermost outwards."""

    language: str
    tid: int | None = None
    thread: str = ""
    frames: list[Frame] = []
    # One number for each sample. Equal numbers mean equal values in the thread, and 0 unknown ones.
    states: list[int] = [0]
    # True if the innermost frame holds only numbers and short strings, so that any change shows.
    plain_values: bool = False
    is_daemon: bool = False
    blocked_by: int | None = None


class Attempt(Part):
    """What a poller tried. `call` is `file`, `lock` or `connect`, and `error` such as ENOENT."""

    call: str
    target: str = ""
    error: str = ""
    count: int = 1


class TimeSpent(Part):
    call: str
    target: str = ""
    share: float = 0.0


class Io(Part):
    read: int = 0
    written: int = 0
    reads: int = 0
    writes: int = 0


class InspectedProcess(Part):
    pid: int
    parent: int = 0
    session: int | None = None
    name: str = ""
    command: str = ""
    state: str = "S"
    in_job: bool = False
    uid: int | None = None
    user: str = ""
    labels: dict[str, str] = {}
    variables: dict[str, str] = {}
    licenses: dict[str, str] = {}  # the variables that name license servers
    folder: str = ""
    age: float = 0.0
    is_new: bool = False
    in_background: bool = False
    exit_status: int | None = None
    cpu: float = 0.0
    kernel_cpu: float = 0.0  # the part of that
    cpu_total: float = 0.0
    queued: float = 0.0
    child_cpu: float = 0.0
    child_cpu_total: float = 0.0
    child_faults: int = 0
    major_faults: int = 0
    rss: int = 0
    # None for another user's process.
    io: Io | None = None
    io_total: Io | None = None
    thread_count: int = 1
    active_threads: int = 0
    allowed_cpus: list[int] = []
    threads: list[Thread] = []
    files: list[OpenFile] = []
    stacks: list[Stack] = []
    attempts: list[Attempt] = []
    time_spent: list[TimeSpent] = []  # by its main thread, in system calls
    # A shell's script, up to the end of the command that it is running.
    script: str = ""
    script_file: str = ""
    # Then `script` is only its outline.
    is_script_withheld: bool = False
    file_count: int = 0
    file_limit: int | None = None
    is_frozen: bool = False
    # Of the time, that its main thread waited for storage. If it did, the mounts that it uses.
    storage_share: float = 0.0
    mounts: list[str] = []
    limits: dict[str, str] = {}
    variable_names: list[str] = []
    safe_variables: dict[str, str] = {}  # whose values are known to be no secrets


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
