"""One look at a job: the processes of all its hosts, with their pipes and sockets joined."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from bwhy_tools.facts.job import Job
from bwhy_tools.licenses.servers import endpoints
from bwhy_tools.node.clients import USUAL_PORTS, variables_in
from bwhy_tools.node.inspected_process import InspectedProcess, OpenFile, Thread
from bwhy_tools.node.inspection import File, Inspection, Socket
from bwhy_tools.node.inspector import JVM_THREADS, RANK_VARIABLES

BUSY_CORES = 0.1
# A starved process gets little, so the time for which it queued counts too.
BUSY_DEMAND = 0.5
# In one look. Less than this is what a monitor or a keep-alive moves.
BULK_BYTES = 4096
# Through which bash reads its script.
SCRIPT_FD = 255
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
    def is_a_fork(self) -> bool:
        return self.parent is not None and self.parent.process.command == self.process.command

    @property
    def is_java(self) -> bool:
        return any(thread.name == "VM Thread" for thread in self.process.threads)

    @property
    def cores(self) -> float:
        return self.per_second(self.process.cpu)

    @property
    def demand(self) -> float:
        return self.per_second(self.process.cpu + self.process.queued)

    @property
    def is_busy(self) -> bool:
        if self.inspection.is_sparse and self.process.state == "R":
            return True
        return self.cores >= BUSY_CORES or self.demand >= BUSY_DEMAND

    @property
    def watches_the_system(self) -> bool:
        """Many frameworks read their own figures from /proc all the time."""
        return any(each.target.startswith(("/proc/", "/sys/")) for each in self.process.attempts)

    @property
    def rank(self) -> str | None:
        variables = self.process.variables
        return next((variables[name] for name in RANK_VARIABLES if name in variables), None)

    @cached_property
    def threads(self) -> dict[int, Thread]:
        return {thread.tid: thread for thread in self.process.threads}

    @cached_property
    def own_threads(self) -> list[Thread]:
        """Without a JVM's housekeepers, and its first thread, which only waits for `main`."""
        if not self.is_java:
            return self.process.threads
        threads = (each for each in self.process.threads if each.tid != self.process.pid)
        return [thread for thread in threads if not thread.name.startswith(JVM_THREADS)]

    @cached_property
    def files(self) -> dict[int, OpenFile]:
        return {file.fd: file for file in self.process.files}

    @property
    def data_files(self) -> list[OpenFile]:
        """Without its standard streams and, in a shell, its script."""
        return [each for each in self.process.files if each.is_on_disk and 2 < each.fd != SCRIPT_FD]

    @property
    def nfs_files(self) -> list[OpenFile]:
        folders = tuple(f"{each.mount.rstrip('/')}/" for each in self.inspection.nfs)
        return [each for each in self.data_files if each.target.startswith(folders)]

    @property
    def is_opaque(self) -> bool:
        """Its files cannot be read. That hides nothing of a starter that sleeps over its child."""
        is_asleep = not any(each.cpu or each.wakeups != 0 for each in self.process.threads)
        is_a_starter = is_asleep and any(each.process.io is not None for each in self.children)
        return self.process.io is None and not is_a_starter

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


class CpuUse(NamedTuple):
    """Of the job on one host, in cores."""

    got: float
    wanted: float  # what it got, and what it queued for
    waits_for_disk: bool


class Look:
    """The inspector's is full, and one by `ps` is sparse. With neither it holds no process."""

    def __init__(
        self,
        job: Job,
        inspections: Sequence[Inspection] = (),
        license_servers: Sequence[tuple[int, str]] = (),  # port and host
        job_of: Callable[[Mapping[str, str]], str | None] = lambda labels: labels.get("job"),
    ):
        self.job = job
        self.inspections = inspections
        self.is_full = bool(inspections) and not inspections[0].is_sparse
        self.folder = job.working_folder or ""
        self.tasks = [task for each in inspections for task in _family(each)]
        self.own = [task for task in self.tasks if task.in_job]
        tops = [task for task in self.own if not (task.parent and task.parent.in_job)]
        self.tops = sorted(tops, key=lambda task: -task.process.age)
        self._job_of = job_of
        own_servers = endpoints(x for each in inspections for x in variables_in(each).values())
        self._license_ports = {str(port) for port, _ in (*license_servers, *own_servers)}
        self._license_addresses = {one for each in inspections for one in each.addresses}
        self._license_addresses |= {
            one for each in inspections for server in each.servers for one in server.addresses
        }
        self._openers: dict[tuple[str, str], list[tuple[Task, OpenFile]]] = defaultdict(list)
        for task in self.tasks:
            for file in task.process.files:
                self._openers[task.host, file.target].append((task, file))
        self._files = {(each.host, file.path): file for each in inspections for file in each.files}
        self._sockets = {
            (each.host, f"socket:[{socket.inode}]"): socket
            for each in inspections
            for socket in each.sockets
        }
        self._by_ends = {
            (socket.local, socket.peer): self._openers[key]
            for key, socket in self._sockets.items()
            if socket.peer and self._openers.get(key)
        }

    @cached_property
    def missing_hosts(self) -> list[str]:
        seen = {each.host for each in self.inspections}
        return [host for host in dict.fromkeys(self.job.hosts) if host not in seen]

    @cached_property
    def is_readable(self) -> bool:
        """Of another user's process, the kernel shows little more than its state and CPU time."""
        return not any(task.is_opaque for task in self.own)

    @cached_property
    def is_complete(self) -> bool:
        """True if the inspector read every process of the job."""
        is_cut = any(
            each.left_out or any(gap.source.startswith("/proc/") for gap in each.gaps)
            for each in self.inspections
        )
        return self.is_full and self.is_readable and not self.missing_hosts and not is_cut

    @cached_property
    def age(self) -> float:
        return max([self.job.run_seconds or 0.0, *(task.process.age for task in self.tops)])

    @cached_property
    def cpu(self) -> dict[str, CpuUse]:
        """By host. The processes that were left out count too."""
        found = {}
        for each in self.inspections:
            tasks = [task for task in self.own if task.inspection is each]
            got = sum(task.process.cpu for task in tasks)
            got = each.totals.cpu if each.totals and each.left_out else got
            got += sum(task.process.child_cpu for task in tasks)
            wanted = got + sum(task.process.queued for task in tasks)
            states = {thread.state for task in tasks for thread in task.process.threads}
            is_paging = any(task.process.major_faults for task in tasks)
            seconds = max(0.1, each.seconds)
            found[each.host] = CpuUse(got / seconds, wanted / seconds, "D" in states or is_paging)
        return found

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

    def listeners(self, task: Task) -> list[Socket]:
        """A JVM opens one for jcmd, and a rank for the other ranks. Neither makes it a server."""
        found = [each for each in self.sockets(task) if each.state == "listening"]
        found = [each for each in found if ".java_pid" not in each.local and task.rank is None]
        return sorted(found, key=lambda each: each.kind != "tcp")

    def peers(self, task: Task, socket: Socket) -> list[Task]:
        """Return who has the other end, on any host that was seen."""
        here = self.openers(task.host, f"socket:[{socket.peer_inode}]")
        ends = here or self._by_ends.get((socket.peer, socket.local), [])
        return list(dict.fromkeys(peer for peer, _ in ends))

    def address_of(self, task: Task, socket: Socket) -> str:
        """Of the other end. Only one end of a Unix socket has a name."""
        other_end = self.socket(task.host, f"socket:[{socket.peer_inode}]")
        return socket.peer or (other_end.local if other_end else "")

    def is_license_server(self, address: str) -> bool:
        host, _, port = address.rpartition(":")
        is_loopback = host.startswith("127.") or host == "[::1]"
        # A vendor daemon listens on a port of its own, on the server's host.
        is_on_its_host = host.strip("[]") in self._license_addresses and not is_loopback
        return is_on_its_host or port in self._license_ports or port in USUAL_PORTS

    def other_job(self, task: Task) -> str | None:
        job = None if task.in_job else self._job_of(task.process.labels)
        return None if job == self.job.id else job

    def awaited_job(self, task: Task) -> str | None:
        """Name the job that one of this job's own processes stands in for."""
        job = self._job_of(task.process.labels) if task.name == "nios" else None
        return None if job == self.job.id else job

    def short_path(self, path: str) -> str:
        folder = self.folder.rstrip("/")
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
