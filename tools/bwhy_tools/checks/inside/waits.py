"""What can be waited for, and what one thread's system call says that it waits for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from bwhy_tools.checks.finding import LIKELY, POSSIBLE, Confidence
from bwhy_tools.checks.inside.look import Look, Task
from bwhy_tools.node.inspected_process import Call, OpenFile, Thread
from bwhy_tools.node.inspection import Socket


class On(StrEnum):
    """Each is worded by the text `inside.wait.VALUE`."""

    CPU = "nothing"
    SIGNAL = "signal"
    FROZEN = "frozen"
    STORAGE = "storage"
    FIFO = "fifo"
    PIPE_READ = "pipe_read"
    PIPE_WRITE = "pipe_write"
    STDIN = "stdin"
    TERMINAL = "terminal"
    PROMPT = "prompt"
    PERSON = "person"
    WINDOW = "window"
    CONNECT = "connect"
    PEER = "peer"
    NAME = "name"
    LICENSE = "license"
    CLIENTS = "clients"
    LOCK = "lock"
    UNSEEN_LOCK = "unseen_lock"
    HIDDEN_LOCK = "hidden_lock"
    SEMAPHORE = "semaphore"
    THREADS = "threads"
    WAKE_UP = "wake_up"
    EXIT = "exit"
    CHILDREN = "children"
    HELPERS = "helpers"
    POOL = "pool"
    BACKGROUND = "background"
    HELD_PIPE = "held_pipe"
    FINISHED = "finished"
    LAUNCHED = "launched"
    STEP = "step"
    RANKS = "ranks"
    ABSENT_RANKS = "absent_ranks"
    ELSEWHERE = "elsewhere"
    FILE = "poll_file"
    CONTENT = "poll_content"
    LOCK_FILE = "poll_lock-file"
    SERVICE = "poll_service"
    COMMAND = "poll_command"
    RETRY = "retry"
    SLEEP = "sleep"
    FOR_EVER = "sleep_endless"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Wait:
    on: On
    # A path, an address or a call's name.
    thing: str = ""
    # Who could end it.
    targets: Sequence[Task] = ()
    thread: Thread | None = None
    # `LIKELY` where the kernel says so. `POSSIBLE` where it follows only from what else is seen.
    certainty: Confidence = LIKELY
    seconds: float | None = None
    socket: Socket | None = None
    # It sleeps and tries again, and is not blocked.
    is_polled: bool = False
    # The process that has taken the lock, if it is on this host and cannot be seen.
    hidden_pid: int | None = None

    @property
    def tid(self) -> int | None:
        return self.thread.tid if self.thread else None

    @property
    def is_certain(self) -> bool:
        return self.certainty is not POSSIBLE


_TERMINALS = ("/dev/pts/", "/dev/tty")
_STORAGE_CHANNELS = ("request_wait_answer", "rpc_wait", "nfs_wait", "ptlrpc")
_FREEZER_CHANNELS = ("refrigerator", "do_freezer_trap")
_VFORK_CHANNELS = ("kernel_clone", "vfork", "do_fork")
# To `ps`, and where ptrace is forbidden, the kernel still names the function that a thread sleeps
# in. The names change from kernel to kernel, so only their stems are matched.
_CHANNELS = (
    (("do_wait", "kernel_wait", "wait4", "sigsuspend"), "wait", On.CHILDREN),
    (("futex", "semop", "semtimedop"), "futex", On.WAKE_UP),
    (("locks_", "flock", "setlk", "posix_lock", "nlmclnt"), "flock", On.UNSEEN_LOCK),
    (("tty_read", "read_chan"), "read", On.TERMINAL),
    (("pipe_write",), "write", On.PIPE_WRITE),
    (("pipe_read", "pipe_wait"), "read", On.STDIN),
    (("wait_for_partner", "fifo_open"), "open", On.FIFO),
    (("accept",), "accept", On.CLIENTS),
    (("sk_", "sock", "tcp_", "inet_", "unix_", "skb_", "recvmsg", "wait_woken"), "read", On.PEER),
    (("poll", "select"), "poll", On.UNKNOWN),
    (("nanosleep", "hrtimer", "pause"), "sleep", On.SLEEP),
)


def _by_channel(thread: Thread) -> tuple[str, On]:
    rows = (row for row in _CHANNELS if any(stem in thread.channel for stem in row[0]))
    return next(((call, on) for _, call, on in rows), ("other", On.UNKNOWN))


def channel_wait(thread: Thread) -> Wait:
    """For a process whose files cannot be seen. A pipe or a socket may then be any."""
    on = _by_channel(thread)[1]
    is_plain = on not in (On.STDIN, On.PEER, On.FIFO) and thread.first_state == thread.state
    return Wait(on, thread=thread, certainty=LIKELY if is_plain else POSSIBLE)


def call_of(task: Task, thread: Thread) -> Call:
    if thread.call and thread.call.name != "restart":
        return thread.call
    name = _by_channel(thread)[0]
    kinds = ("pipe:",) if "pipe" in thread.channel else ("socket:", *_TERMINALS)
    files = [file for file in task.process.files if file.target.startswith(kinds)]
    fds = [file.fd for file in files if (file.writes if name == "write" else file.reads)]
    # NFS 4 sleeps for a lock in the same function as a socket or a terminal does for its data.
    if name == "flock" or ("wait_woken" in thread.channel and not fds and task.nfs_files):
        files = task.nfs_files if name != "flock" else task.data_files
        return Call(name="flock", fds=[file.fd for file in files if not file.lock], timed=True)
    return Call(name=name, fds=fds, timed=True)


def awaited_thread(thread: Thread) -> int | None:
    call = thread.call
    return call.target if call and call.name in ("mutex", "join") else None


def leading_thread(task: Task) -> Thread | None:
    """Return the main thread, or the one whose end or whose mutex it waits for."""
    thread = task.threads.get(task.process.pid)
    for _ in task.threads:
        owner = awaited_thread(thread) if thread else None
        if owner not in task.threads:
            break
        thread = task.threads[owner]
    return thread


def never_woke(thread: Thread) -> bool:
    return thread.first_state == thread.state != "R" and not thread.cpu and not thread.wakeups


def is_frozen(task: Task) -> bool:
    """In version 1 of cgroups, a frozen process has the state of one that waits for storage."""
    channels = (thread.channel for thread in task.process.threads[:1])
    by_channel = any(stem in channel for channel in channels for stem in _FREEZER_CHANNELS)
    return task.process.is_frozen or by_channel


def storage_wait(task: Task, thread: Thread) -> Wait | None:
    is_in_storage = thread.state == "D" or any(c in thread.channel for c in _STORAGE_CHANNELS)
    if not is_in_storage or any(channel in thread.channel for channel in _VFORK_CHANNELS):
        return None
    is_one_glance = task.inspection.is_sparse and not thread.first_state
    if not never_woke(thread) and not is_one_glance:
        return None
    call = call_of(task, thread)
    paths = [task.files[fd].target for fd in call.fds if fd in task.files and thread.call]
    # To flush a large file takes many seconds on a sound disk.
    certainty = POSSIBLE if is_one_glance or call.name == "sync" else LIKELY
    return Wait(On.STORAGE, call.path or "".join(paths[:1]), thread=thread, certainty=certainty)


def lock_wait(look: Look, task: Task, polled_path: str = "") -> Wait | None:
    """Find the lock that a process queues for, or that it keeps trying at `polled_path`."""
    locks, pid = task.inspection.locks, task.process.pid
    paths = {file.inode: file.target for file in task.process.files if file.inode}
    inodes = [lock.inode for lock in locks if lock.waiting and lock.pid == pid]
    for thread in task.process.threads:
        if thread.state == "S" and (call := call_of(task, thread)).name == "flock":
            files = [task.files[fd] for fd in call.fds if fd in task.files]
            # Without ptrace, the call may be for any of them.
            inodes += [file.inode or 0 for file in files] if len(files) < 2 else [0]
    inodes += [file.inode or 0 for _, file in look.openers(task.host, polled_path)]
    if not inodes and not polled_path:
        return None
    inode = inodes[0] if inodes else None
    held = [lock for lock in locks if lock.inode == inode and not lock.waiting]
    # The process that took a lock may be gone, and have left it to those that share its file.
    holders = [
        other
        for other in look.tasks
        if other.host == task.host and other is not task
        if any(lock.pid == other.process.pid for lock in held)
        or any(file.lock and inode and file.inode == inode for file in other.process.files)
    ]
    eldest = [holder for holder in holders if holder.parent not in holders]
    path = paths.get(inode or 0, polled_path)
    if not eldest:
        hidden = next((lock.pid for lock in held if 0 < lock.pid != pid), None)
        on = On.HIDDEN_LOCK if hidden else On.UNSEEN_LOCK
        return Wait(on, path, certainty=POSSIBLE, is_polled=bool(polled_path), hidden_pid=hidden)
    return Wait(On.LOCK, path, eldest, is_polled=bool(polled_path))


def descriptor_wait(look: Look, task: Task, thread: Thread) -> Wait | None:
    """Return a wait for a FIFO, pipe, terminal or socket."""
    call = call_of(task, thread)
    if call.name == "open" and thread.state == thread.first_state == "S":
        file = look.file(task.host, call.path)
        if "wait_for_partner" in thread.channel or (file and file.kind == "fifo"):
            return Wait(On.FIFO, call.path, thread=thread)
    if call.name not in ("read", "write", "poll", "connect", "accept"):
        return None
    files = [task.files[fd] for fd in call.fds if fd in task.files]
    waits = [wait for file in files if (wait := _file_wait(look, task, thread, call, file))]
    order = (On.CONNECT, On.PEER, On.PIPE_WRITE, On.CLIENTS, On.TERMINAL, On.STDIN, On.PIPE_READ)
    waits.sort(key=lambda wait: order.index(wait.on))
    is_a_guess = call is not thread.call
    return _any_of(waits) if waits and is_a_guess else next(iter(waits), None)


def _any_of(waits: list[Wait]) -> Wait:
    """Without ptrace the descriptor is unknown, so whoever could end one of these could end it."""
    if all(set(each.targets) == set(waits[0].targets) and each.targets for each in waits[1:]):
        return waits[0]
    targets = list(dict.fromkeys(target for each in waits for target in each.targets))
    return replace(waits[0], targets=targets, certainty=POSSIBLE)


def _file_wait(look: Look, task: Task, thread: Thread, call: Call, file: OpenFile) -> Wait | None:
    if file.target.startswith(_TERMINALS):
        return Wait(On.TERMINAL, file.target, thread=thread) if call.name != "write" else None
    # `tail -f` and asyncio watch a pipe's write end only to learn that its reader has gone.
    if call.name == "poll" and not file.reads and file.fd not in call.for_room:
        return None
    socket, status = look.socket(task.host, file.target), look.file(task.host, file.target)
    is_writing = call.name == "write" or not file.reads or file.fd in call.for_room
    # A Unix socket with no name is one of a pair, and serves as a pipe.
    if socket and (socket.local or look.address_of(task, socket)):
        return _socket_wait(look, task, thread, socket, len(call.fds) == 1, is_writing)
    if socket:
        ends = look.peers(task, socket)
    elif file.target.startswith("pipe:") or (status and status.kind == "fifo"):
        ends = (look.readers if is_writing else look.writers)(task.host, file.target)
    else:
        return None
    others = [end for end in ends if end is not task]
    if not others and file.fd > 2:
        # Event loops and threads wake themselves through a pipe. A lone thread cannot.
        if not ends or call.name == "poll" or task.process.thread_count > 1:
            return None
        others = [task]
    on = On.PIPE_WRITE if is_writing else On.STDIN if file.fd == 0 else On.PIPE_READ
    certainty = POSSIBLE if call.name == "poll" and call.timed else LIKELY
    return Wait(on, file.target if status else "", others, thread, certainty)


def _socket_wait(
    look: Look, task: Task, thread: Thread, socket: Socket, is_only: bool, is_writing: bool
) -> Wait | None:
    if socket.state == "connecting":
        return Wait(On.CONNECT, socket.peer, thread=thread, socket=socket)
    listeners, peers = look.listeners(task), look.peers(task, socket)
    if socket in listeners:
        return Wait(On.CLIENTS, listeners[0].local, thread=thread, certainty=POSSIBLE)
    if socket.state != "established" or peers == [task]:
        return None
    if is_writing and is_only and peers:
        return Wait(On.PIPE_WRITE, look.address_of(task, socket), peers, thread)
    # A server does not wait for its idle clients, nor an event loop for the job's other parts.
    if not is_only and (listeners or any(peer.in_job for peer in peers)):
        return None
    silences = [each for each in (socket.since_received, socket.since_sent) if each is not None]
    address, certainty = look.address_of(task, socket), LIKELY if is_only else POSSIBLE
    return Wait(On.PEER, address, peers, thread, certainty, min(silences, default=None), socket)
