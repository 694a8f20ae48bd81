"""The processes of all hosts as one family, with the ends of their pipes and sockets joined."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from bwhy_tools.checks.running.inside.view import JobView
from bwhy_tools.node.inspection import File, InspectedProcess, Inspection, OpenFile, Socket, Thread
from bwhy_tools.node.inspector import RANK_VARIABLES

BUSY_CORES = 0.1
# A starved process gets little, so the time for which it queued counts too.
BUSY_DEMAND = 0.5
SHELLS = frozenset({"bash", "sh", "dash", "csh", "tcsh", "zsh", "ksh", "slurm_script"})


@dataclass(eq=False, repr=False)
class Task:
    """A process on its host: the job's, or an outsider that shares something with it."""

    process: InspectedProcess
    inspection: Inspection
    parent: "Task | None" = None
    children: list["Task"] = field(default_factory=list)

    @property
    def host(self) -> str:
        return self.inspection.host

    @property
    def name(self) -> str:
        return self.process.name

    @property
    def in_job(self) -> bool:
        return self.process.in_job

    @property
    def is_shell(self) -> bool:
        return self.name in SHELLS or bool(self.process.script)

    @property
    def cores(self) -> float:
        return self.per_second(self.process.cpu)

    @property
    def demand(self) -> float:
        return self.per_second(self.process.cpu + self.process.queued)

    @property
    def is_busy(self) -> bool:
        return self.cores >= BUSY_CORES or self.demand >= BUSY_DEMAND

    @property
    def rank(self) -> str | None:
        variables = self.process.variables
        return next((variables[name] for name in RANK_VARIABLES if name in variables), None)

    @cached_property
    def threads(self) -> dict[int, Thread]:
        return {thread.tid: thread for thread in self.process.threads}

    @cached_property
    def files(self) -> dict[int, OpenFile]:
        return {file.fd: file for file in self.process.files}

    def per_second(self, amount: float) -> float:
        return amount / max(0.1, self.inspection.seconds)

    def family(self) -> Iterator["Task"]:
        """Yield this task and its descendants."""
        left = [self]
        while left:
            yield (task := left.pop())
            left += task.children

    def lineage(self) -> Iterator["Task"]:
        """Yield this task and its ancestors."""
        task: Task | None = self
        while task:
            yield task
            task = task.parent


class Scene:
    def __init__(self, view: JobView):
        self.view = view
        self.tasks = [task for each in view.inspections for task in _family(each)]
        self.job = [task for task in self.tasks if task.in_job]
        tops = [task for task in self.job if not (task.parent and task.parent.in_job)]
        self.tops = sorted(tops, key=lambda task: -task.process.age)
        self._openers: dict[tuple[str, str], list[tuple[Task, OpenFile]]] = defaultdict(list)
        for task in self.tasks:
            for file in task.process.files:
                self._openers[task.host, file.target].append((task, file))
        self._files = {(each.host, f.path): f for each in view.inspections for f in each.files}
        self._sockets = {
            (each.host, f"socket:[{socket.inode}]"): socket
            for each in view.inspections
            for socket in each.sockets
        }
        self._license_addresses = {one for each in view.inspections for one in each.addresses}
        self._by_ends = {
            (socket.local, socket.peer): self._openers[key]
            for key, socket in self._sockets.items()
            if socket.peer and self._openers.get(key)
        }

    @cached_property
    def missing_hosts(self) -> list[str]:
        seen = {each.host for each in self.view.inspections}
        return [host for host in dict.fromkeys(self.view.hosts) if host not in seen]

    @cached_property
    def is_complete(self) -> bool:
        """True if every process of the job was read."""
        is_cut = any(
            each.left_out or any(gap.source.startswith("/proc/") for gap in each.gaps)
            for each in self.view.inspections
        )
        return self.is_readable and not self.missing_hosts and not is_cut

    @cached_property
    def is_readable(self) -> bool:
        """Of another user's process, the kernel shows little more than its state and CPU time."""
        return all(task.process.io is not None for task in self.job)

    @cached_property
    def age(self) -> float:
        return max([self.view.run_seconds or 0.0, *(task.process.age for task in self.tops)])

    def openers(self, host: str, target: str) -> list[tuple[Task, OpenFile]]:
        return self._openers.get((host, target), [])

    def writers(self, host: str, target: str) -> list[Task]:
        return list(dict.fromkeys(task for task, f in self.openers(host, target) if f.writes))

    def readers(self, host: str, target: str) -> list[Task]:
        return list(dict.fromkeys(task for task, f in self.openers(host, target) if f.reads))

    def file(self, host: str, path: str) -> File | None:
        return self._files.get((host, path))

    def socket(self, host: str, target: str) -> Socket | None:
        return self._sockets.get((host, target))

    def sockets(self, task: Task) -> list[Socket]:
        targets = dict.fromkeys(file.target for file in task.process.files)
        return [socket for target in targets if (socket := self.socket(task.host, target))]

    def peers(self, task: Task, socket: Socket) -> list[Task]:
        """Return who has the other end, on any host that was seen."""
        here = self.openers(task.host, f"socket:[{socket.peer_inode}]")
        ends = here or self._by_ends.get((socket.peer, socket.local), [])
        return list(dict.fromkeys(peer for peer, _ in ends))

    def is_license_socket(self, socket: Socket) -> bool:
        address, _, port = socket.peer.rpartition(":")
        is_loopback = address.startswith("127.") or address == "[::1]"
        # A vendor daemon listens on a port of its own, on the server's host.
        is_on_its_host = address.strip("[]") in self._license_addresses and not is_loopback
        return is_on_its_host or any(port == str(known) for known, _ in self.view.license_servers)

    def other_job(self, task: Task) -> str | None:
        job = None if task.in_job else self.view.job_of(task.process.labels)
        return None if job == self.view.job_id else job

    def short_path(self, path: str) -> str:
        folder = self.view.folder.rstrip("/")
        return path.removeprefix(f"{folder}/") if folder else path


def _family(inspection: Inspection) -> list[Task]:
    living = (each for each in inspection.processes if each.state != "Z" or each.thread_count > 1)
    tasks = {each.pid: Task(each, inspection) for each in sorted(living, key=lambda p: p.pid)}
    for task in tasks.values():
        parent = tasks.get(task.process.parent)
        # Processes are read one by one, so a reused pid could close a loop.
        if parent and task not in parent.lineage():
            task.parent = parent
            parent.children.append(task)
    return list(tasks.values())
