"""Which files and mounts matter to a job, and how they change in a look."""

from . import clients, namespaces, nfs
from .patience import Patience
from .processes import Moment, Reading, descriptors_of
from .procfs import Json
from .request import Request
from .storage import Statuses, Storage

MAX_FOLDERS = 8
MAX_LOGS = 10
MAX_OPEN_FILES = 400
_LOG_ENDINGS = (".log", ".out", ".err", "stdout", "stderr", "transcript")


class JobFiles:
    def __init__(self, request: Request, patience: Patience):
        self.storage = Storage(patience)
        self._request = request
        self._patience = patience
        self._traffic = nfs.Traffic()
        for path in (*request.folders, *request.logs):
            namespaces.named_by_the_host(path)
        self._folders: list[str] = []
        self._first: Statuses = {}
        self._first_times: dict[str, Json] = {}

    def folders(self, job: dict[int, Reading]) -> list[str]:
        current = (namespaces.link(pid, "cwd") for pid in job)
        return list(filter(None, dict.fromkeys([*self._request.folders, *current])))[:MAX_FOLDERS]

    def add_inodes(self, readings: dict[int, Reading]) -> None:
        """Before Linux 5.14, /proc gives no inode to find a file's locks by. This adds them."""
        files = [each for each in descriptors_of(readings.values()) if each.is_on_disk]
        unknown = dict.fromkeys(each.target for each in files if each.inode is None)
        statuses = self.storage.statuses(list(unknown)[:MAX_OPEN_FILES])
        for reading in readings.values():
            for fd, each in reading.descriptors.items():
                if each.target in statuses:
                    reading.descriptors[fd] = each._replace(inode=statuses[each.target].st_ino)

    def begin(self, first: Moment) -> None:
        self._folders = self.folders(first.job)
        # On a dead mount this wait can be ended, unlike one for a file with unwritten pages.
        self.storage.disks([*self._folders, *self._named(first)])
        self._first = self._statuses(first, self._folders)
        self._first_times = self.storage.simulated_times(_written(first), self._first)

    def describe(self, last: Moment, processes: list[Json], polled: list[str]) -> Json:
        storage = self.storage
        polled = [path for path in polled if path.startswith("/")]
        polled = [path for path in polled if not path.startswith(("/proc/", "/sys/"))]
        beside_polled = [path.rpartition("/")[0] for path in polled[:2]]
        files = self._statuses(last, [*self._folders, *beside_polled]) | storage.statuses(polled)
        streams = [each.descriptors.get(fd) for each in last.job.values() for fd in (1, 2)]
        written = _written(last)
        newest = sorted(files, key=lambda path: -files[path].st_mtime)
        logs = [
            *self._request.logs,
            *(stream.target for stream in streams if stream and stream.is_on_disk),
            *(path for path in (*written, *newest) if path.endswith(_LOG_ENDINGS)),
        ]
        logs = list(dict.fromkeys(logs))[:MAX_LOGS]
        # A tool's own log may have any name. Its end is read only for what it says of licenses.
        others = [path for path in dict.fromkeys(written) if path not in logs]
        wanted = [*logs, *polled, *self._named(last)]
        return {
            "files": storage.describe(self._first, files, wanted),
            "tails": storage.tails(logs, files),
            "license_tails": clients.about_licenses(storage.tails(others[:MAX_LOGS], files)),
            "waveforms": [
                {"path": path, "before": self._first_times.get(path, {}).get("time")} | reached
                for path, reached in storage.simulated_times(written, files).items()
            ],
            "disks": storage.disks([*written, *polled, *self._folders]),
            "nfs": self._describe_nfs(last, processes, [*wanted, *self._folders]),
        }

    def _named(self, moment: Moment) -> list[str]:
        """Return the logs, the files that are being opened, and those that are open."""
        readings = moment.readings.values()
        opening = [path for reading in readings for path in _being_opened(reading)]
        files = [each for each in descriptors_of(readings) if each.is_on_disk]
        files.sort(key=lambda each: not each.writes)
        paths = dict.fromkeys([*self._request.logs, *opening, *(each.target for each in files)])
        return list(paths)[:MAX_OPEN_FILES]

    def _statuses(self, moment: Moment, folders: list[str]) -> Statuses:
        return self.storage.scan(folders) | self.storage.statuses(self._named(moment))

    def _describe_nfs(self, last: Moment, processes: list[Json], paths: list[str]) -> list[Json]:
        """Each process that waits for storage is given the mounts that it uses."""
        storage, on_nfs, suspects = self.storage, nfs.mounts(), []
        for process in processes:
            reading = last.readings[process["pid"]]
            waiting = [thread for thread in reading.threads.values() if thread.state == "D"]
            if waiting or process["storage_share"]:
                used = map(storage.mount_of, _paths_used(process["pid"], reading))
                process["mounts"] = list(dict.fromkeys(used))
                suspects += process["mounts"]
            # Without ptrace, a path that is being looked up cannot be read, and may lie anywhere.
            if process["in_job"] and any(thread.call is None for thread in waiting):
                suspects += {m.source.partition(":/")[0]: m.point for m in on_nfs.values()}.values()
        # The status of a file may come from this host's cache. The free space never does.
        storage.disks(
            [each for each in dict.fromkeys(suspects) if each in on_nfs][: nfs.MAX_MOUNTS]
        )
        points = [*self._patience.hung, *suspects, *map(storage.mount_of, paths)]
        return self._traffic.describe(list(dict.fromkeys(points)))


def _written(moment: Moment) -> list[str]:
    files = descriptors_of(moment.job.values())
    return [each.target for each in files if each.is_on_disk and each.writes]


def _being_opened(reading: Reading) -> list[str]:
    calls = (thread.call for thread in reading.threads.values())
    return [call["path"] for call in calls if call and call.get("path")]


def _paths_used(pid: int, reading: Reading) -> list[str]:
    files = [each.target for each in reading.descriptors.values() if each.is_on_disk]
    others = (namespaces.link(pid, name) for name in ("cwd", "exe"))
    return [*_being_opened(reading), *reversed(files), *filter(None, others)]
