"""What one thread waits for, from the system call that it sleeps in."""

from bwhy_tools.checks.running.inside.scene import Scene, Task
from bwhy_tools.checks.running.inside.waits import On, WaitEdge
from bwhy_tools.node.inspection import Call, OpenFile, Socket, Thread

_TERMINALS = ("/dev/pts/", "/dev/tty")
_STORAGE_CHANNELS = ("request_wait_answer", "rpc_wait", "nfs_wait")
_VFORK_CHANNELS = ("kernel_clone", "vfork", "do_fork")
# Where ptrace is forbidden, the kernel still names the function that a thread sleeps in.
_CALL_OF_CHANNEL = {
    "do_wait": "wait",
    "nanosleep": "sleep",
    "pipe_read": "read",
    "pipe_write": "write",
    "wait_for_partner": "open",
    "poll": "poll",
    "select": "poll",
    "accept": "accept",
    "wait_woken": "read",
    "sk_wait_data": "read",
    "unix_stream": "read",
}


def call_of(task: Task, thread: Thread) -> Call:
    if thread.call and thread.call.name != "restart":
        return thread.call
    name = next((call for part, call in _CALL_OF_CHANNEL.items() if part in thread.channel), "")
    kinds = ("pipe:",) if "pipe" in thread.channel else ("socket:", *_TERMINALS)
    files = [file for file in task.process.files if file.target.startswith(kinds)]
    fds = [file.fd for file in files if (file.writes if name == "write" else file.reads)]
    return Call(name=name or "other", fds=fds, timed=True)


def leading_thread(task: Task) -> Thread | None:
    """Return the main thread, or the one whose end or whose mutex it waits for."""
    thread = task.threads.get(task.process.pid)
    for _ in task.threads:
        owner = _awaited_thread(task, thread) if thread else None
        if owner not in task.threads:
            break
        thread = task.threads[owner]
    return thread


def _awaited_thread(task: Task, thread: Thread) -> int | None:
    call = thread.call
    return call.target if call and call.name in ("mutex", "join") else None


def thread_cycle(task: Task) -> list[int]:
    """Return the threads of a ring in which each waits for what the next one holds."""
    owners = {
        thread.tid: owner
        for thread in task.process.threads
        # A mutex is read while the process runs, so only a thread that never woke is trusted.
        if (owner := _awaited_thread(task, thread)) and is_still(thread)
        if thread.call and not thread.call.timed
    }
    owners |= {s.tid: s.blocked_by for s in task.process.stacks if s.tid and s.blocked_by}
    for start in owners:
        ring = [start]
        while (owner := owners.get(ring[-1])) and owner not in ring:
            ring.append(owner)
        if owner == start:
            return ring
    return []


def is_still(thread: Thread) -> bool:
    return thread.first_state == thread.state != "R" and not thread.cpu and not thread.wakeups


def storage_wait(task: Task, thread: Thread) -> WaitEdge | None:
    is_in_storage = thread.state == "D" or any(c in thread.channel for c in _STORAGE_CHANNELS)
    is_forking = any(channel in thread.channel for channel in _VFORK_CHANNELS)
    if not is_in_storage or is_forking or not is_still(thread):
        return None
    call = call_of(task, thread)
    paths = [task.files[fd].target for fd in call.fds if fd in task.files]
    return WaitEdge(On.STORAGE, call.path or "".join(paths[:1]), thread=thread)


def lock_wait(scene: Scene, task: Task, polled_path: str = "") -> WaitEdge | None:
    """Find the lock that a process queues for, or that it keeps trying at `polled_path`."""
    locks, pid = task.inspection.locks, task.process.pid
    paths = {file.inode: file.target for file in task.process.files if file.inode}
    inodes = [lock.inode for lock in locks if lock.waiting and lock.pid == pid]
    for thread in task.process.threads:
        if thread.call and thread.call.name == "flock" and thread.state == "S":
            inodes += [task.files[fd].inode or 0 for fd in thread.call.fds if fd in task.files]
    if polled_path:
        inodes += [file.inode or 0 for _, file in scene.openers(task.host, polled_path)]
    if not inodes:
        return WaitEdge(On.LOCK, polled_path) if polled_path else None
    held = [lock for lock in locks if lock.inode == inodes[0] and not lock.waiting]
    # The process that took a lock may be gone, and have left it to those that share its file.
    holders = [
        other
        for other in scene.tasks
        if other.host == task.host and other is not task
        if any(lock.pid == other.process.pid for lock in held)
        or any(file.lock and file.inode == inodes[0] for file in other.process.files)
    ]
    eldest = [holder for holder in holders if holder.parent not in holders]
    return WaitEdge(On.LOCK, paths.get(inodes[0], polled_path), eldest, is_certain=not polled_path)


def descriptor_wait(scene: Scene, task: Task, thread: Thread) -> WaitEdge | None:
    """Return a wait for a FIFO, pipe, terminal or socket."""
    call = call_of(task, thread)
    if call.name == "open" and thread.state == thread.first_state == "S":
        file = scene.file(task.host, call.path)
        if "wait_for_partner" in thread.channel or (file and file.kind == "fifo"):
            return WaitEdge(On.FIFO, call.path, thread=thread)
    if call.name not in ("read", "write", "poll", "connect"):
        return None
    files = [task.files[fd] for fd in call.fds if fd in task.files]
    waits = [wait for file in files if (wait := _file_wait(scene, task, thread, call, file))]
    order = (On.CONNECT, On.PEER, On.PIPE_WRITE, On.TERMINAL, On.PIPE_READ)
    return min(waits, key=lambda wait: order.index(wait.on), default=None)


def _file_wait(
    scene: Scene, task: Task, thread: Thread, call: Call, file: OpenFile
) -> WaitEdge | None:
    is_only = len(call.fds) == 1
    if file.target.startswith(_TERMINALS):
        return WaitEdge(On.TERMINAL, file.target, thread=thread) if call.name != "write" else None
    # `tail -f` and asyncio watch a pipe's write end only to learn that its reader has gone.
    if call.name == "poll" and not file.reads and file.fd not in call.for_room:
        return None
    socket, status = scene.socket(task.host, file.target), scene.file(task.host, file.target)
    is_writing = call.name == "write" or not file.reads
    if socket and (socket.kind == "tcp" or _is_named(scene, task, socket)):
        return _socket_wait(scene, task, thread, socket, is_only)
    if socket:
        ends = scene.peers(task, socket)
    elif file.target.startswith("pipe:") or (status and status.kind == "fifo"):
        ends = (scene.readers if is_writing else scene.writers)(task.host, file.target)
    else:
        return None
    others = [end for end in ends if end is not task]
    is_certain = call.name != "poll" or not call.timed
    if not others and file.fd > 2:
        # Event loops and threads wake themselves through a pipe. A lone thread cannot.
        if not ends or call.name == "poll" or task.process.thread_count > 1:
            return None
        others = [task]
    on = On.PIPE_WRITE if is_writing else On.PIPE_READ
    return WaitEdge(on, file.target, others, thread, is_certain, is_stdin=file.fd == 0)


def _is_named(scene: Scene, task: Task, socket: Socket) -> bool:
    """A Unix socket with no name is one of a pair, and serves as a pipe."""
    other_end = scene.socket(task.host, f"socket:[{socket.peer_inode}]")
    return bool(socket.local or (other_end and other_end.local))


def _socket_wait(
    scene: Scene, task: Task, thread: Thread, socket: Socket, is_only: bool
) -> WaitEdge | None:
    if socket.state == "connecting":
        return WaitEdge(On.CONNECT, socket.peer, thread=thread, socket=socket)
    listening = {port_of(each) for each in scene.sockets(task) if each.state == "listening"}
    peers = scene.peers(task, socket)
    # A server does not wait for its idle clients, nor an event loop for the job's other parts.
    is_internal = any(peer.in_job for peer in peers) and not is_only
    if socket.state != "established" or port_of(socket) in listening or is_internal:
        return None
    if peers == [task] or (listening and not is_only):
        return None
    other_end = scene.socket(task.host, f"socket:[{socket.peer_inode}]")
    address = socket.peer or (other_end.local if other_end else "")
    silences = [each for each in (socket.since_received, socket.since_sent) if each is not None]
    seconds = min(silences, default=None)
    return WaitEdge(On.PEER, address, peers, thread, is_only, seconds=seconds, socket=socket)


def port_of(socket: Socket) -> str:
    return socket.local.rpartition(":")[2]
