"""One process in the inspector's answer. `inspection.py` has the rest, and the rules for both."""

from pydantic import BaseModel, ConfigDict

from bwhy_tools.node.inspector import is_on_disk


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
