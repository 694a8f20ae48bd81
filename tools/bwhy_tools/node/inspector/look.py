"""One look: a reading of everything, a few seconds of watching, and a second reading."""

import os
import threading
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from . import (
    VERSION,
    clients,
    connections,
    host,
    locks,
    processes,
    procfs,
    programs,
    shared_memory,
    shells,
    sources,
)
from .descriptors import Descriptor
from .members import Members
from .patience import Patience, process_place
from .processes import Reading
from .procfs import Json, Stat
from .programs import Failures, noting_failure
from .request import Request
from .storage import Statuses, Storage
from .watching import Watching

if TYPE_CHECKING:
    from .sleepers import Sleepers
    from .stacks import Stacks

MAX_PROCESSES = 256
MAX_SHELLS = 32
MAX_FOLDERS = 8
MAX_LOGS = 10
MAX_OPEN_FILES = 400
MAX_ENDED = 12
IDLE_CORES = 0.1
_LOG_ENDINGS = (".log", ".out", ".err", "stdout", "stderr", "transcript")


class Moment(NamedTuple):
    at: float
    census: dict[int, Stat]
    readings: dict[int, Reading]
    sockets: dict[int, Json]


def look(request: Request) -> Json:
    return _Look(request).run()


class _Look:
    def __init__(self, request: Request):
        self.request = request
        self.patience = Patience()
        self.storage = Storage(self.patience)
        self.members = Members(request, self.patience)
        self.neighbours: set[int] = set()
        self.gaps: Failures = {}
        self.gpus: list[Json] = []
        self.ended: list[int] = []

    def run(self) -> Json:
        if self.request.room is not None:
            programs.allowance.fit_into(self.request.room)
        first = self._moment(None)
        folders = self._folders(first)
        first_files = self._files(first, folders)
        first_times = self.storage.simulated_times(self._written(first), first_files)
        maps = self.patience.each(self._in_job(first), procfs.mappings, process_place)
        segments = shared_memory.find_segments(maps)
        first_sums = shared_memory.checksums(segments)
        # Even after a wait for a dead mount, there must be something to compare.
        end = max(first.at + self.request.seconds, time.monotonic() + self.request.seconds / 2)
        stacks, sleepers = self._start_readers(first, maps, end)
        gpu_reader = self._start_gpus(first, end)
        del maps
        watching = self._watch(first, end, sleepers)

        last = self._moment(first)
        last_sums = shared_memory.checksums(segments)
        described = self._describe_processes(first, last)
        result: Json = host.describe_host() | {
            "version": VERSION,
            # The scheduler's name for it, which need not be its own.
            "host": self.request.host,
            "at": time.time(),
            "seconds": last.at - first.at,
            "left_out": len(self.members.job) - len(self._in_job(last)),
            "totals": self._totals(first, last),
            "memory_series": watching.memory,
            "passing": watching.passing(),
            "ended": [first.census[pid].name for pid in self.ended][:MAX_ENDED],
            "sockets": connections.describe_sockets(first.sockets, last.sockets),
            "locks": self._locks(last.readings),
            "segments": [
                {"path": path, "changed": last_sums.get(path) != checksum}
                for path, checksum in first_sums.items()
            ],
            "crowd": self._crowd(first, last),
            "processes": described,
        }
        result |= clients.describe_licensing(
            self.request,
            described,
            self.members.onlookers,
            (first.census, last.census),
            self.patience,
        )
        attempts = sleepers.finish() if sleepers else {}
        for process in described:
            process["attempts"] = attempts.get(process["pid"])
            process["time_spent"] = watching.time_spent(process["pid"])
        polled = [each["target"] for found in attempts.values() for each in found]
        polled += self._add_scripts(described, last)
        result |= self._describe_storage(last, folders, first_files, first_times, polled)
        if stacks:
            self._add_stacks(described, stacks)
        gpu_reader.join(1)
        gaps = [*self.gaps, *((place, "hung") for place in self.patience.hung)]
        return result | {
            "gpus": self.gpus,
            "has_paused": self.request.may_pause,
            "gaps": [{"source": source, "reason": reason} for source, reason in gaps],
        }

    def _moment(self, first: Moment | None) -> Moment:
        census = procfs.census()
        before = self.members.job
        self.members.update(census)
        self.ended = sorted(before - census.keys())
        at = time.monotonic()
        known = first.readings if first else {}
        readings = self._read(self._most_telling(census, first), known)
        sockets = self._sockets(readings)
        shared = {f"socket:[{inode}]" for inode in sockets}
        shared |= {
            each.target
            for each in _descriptors(readings.values())
            if each.is_on_disk or each.target.startswith("pipe:")
        }
        holders = {lock["pid"] for lock in self._locks(readings)}
        folders = self._folders(Moment(at, census, readings, sockets))
        if first:
            # Only what is new, or newly holds a lock, can have become a neighbour.
            family = self.neighbours | holders | census.keys() - first.census.keys()
            candidates = {pid: census[pid] for pid in family if pid in census}
            holders |= self.neighbours
        else:
            candidates = census
        self.neighbours = self.members.neighbours(candidates, shared, holders, folders)
        readings |= self._read(sorted(self.neighbours), known)
        return Moment(at, census, readings, self._sockets(readings) if self.neighbours else sockets)

    def _most_telling(self, census: dict[int, Stat], first: Moment | None) -> list[int]:
        """Of too many, take those that work, then those that were read before, then the eldest."""
        before, known = (first.census, first.readings) if first else ({}, {})

        def rank(pid: int) -> tuple[float, bool, bool, float]:
            stat = census[pid]
            used = stat.cpu - (before[pid].cpu if pid in before else 0.0)
            return -used, stat.state == "S", pid not in known, stat.started

        return sorted(self.members.job, key=rank)[:MAX_PROCESSES]

    def _totals(self, first: Moment, last: Moment) -> Json:
        """Over every process of the job, also those that were left out."""
        stats = [last.census[pid] for pid in self.members.job]
        before = [first.census[pid] for pid in self.members.job if pid in first.census]
        return {
            "rss": sum(stat.rss for stat in stats),
            "cpu": sum(stat.cpu for stat in stats) - sum(stat.cpu for stat in before),
            "cpu_total": sum(stat.cpu + stat.child_cpu for stat in stats),
        }

    def _read(self, pids: list[int], known: dict[int, Reading]) -> dict[int, Reading]:
        def read(pid: int) -> Reading | None:
            return processes.read_process(pid, known.get(pid))

        found = self.patience.each(pids, read, process_place)
        return {pid: reading for pid, reading in found.items() if reading}

    def _in_job(self, moment: Moment) -> dict[int, Reading]:
        return {pid: each for pid, each in moment.readings.items() if pid in self.members.job}

    def _sockets(self, readings: dict[int, Reading]) -> dict[int, Json]:
        targets = (each.target for each in _descriptors(readings.values()))
        try:
            return connections.read_sockets(
                {int(target[8:-1]) for target in targets if target.startswith("socket:[")}
            )
        except OSError:
            self.gaps["sockets", "failed"] = None
            return {}

    def _locks(self, readings: dict[int, Reading]) -> list[Json]:
        files = [each for each in _descriptors(readings.values()) if each.is_on_disk]
        return locks.read_locks(set(readings), {each.inode for each in files if each.inode})

    def _folders(self, moment: Moment) -> list[str]:
        current = (procfs.link(f"/proc/{pid}/cwd") for pid in self._in_job(moment))
        return list(filter(None, dict.fromkeys([*self.request.folders, *current])))[:MAX_FOLDERS]

    def _named_files(self, moment: Moment) -> list[str]:
        """Return the logs, the files that are being opened, and those that are open."""
        threads = (t for each in moment.readings.values() for t in each.threads.values())
        opening = [
            thread.call["path"] for thread in threads if thread.call and thread.call.get("path")
        ]
        files = [each for each in _descriptors(moment.readings.values()) if each.is_on_disk]
        files.sort(key=lambda each: not each.writes)
        paths = dict.fromkeys([*self.request.logs, *opening, *(each.target for each in files)])
        return list(paths)[:MAX_OPEN_FILES]

    def _written(self, moment: Moment) -> list[str]:
        files = _descriptors(self._in_job(moment).values())
        return [each.target for each in files if each.is_on_disk and each.writes]

    def _files(self, moment: Moment, folders: list[str]) -> Statuses:
        return self.storage.scan(folders) | self.storage.statuses(self._named_files(moment))

    def _start_readers(
        self, first: Moment, maps: dict[int, list[procfs.Mapping]], end: float
    ) -> "tuple[Stacks, Sleepers] | tuple[None, None]":
        if not self.request.stacks:
            self.gaps["stacks", "off"] = None
            return None, None
        from .sleepers import Sleepers
        from .stacks import Stacks

        job = self._in_job(first)
        own = {pid: job[pid] for pid in job if maps.get(pid) and procfs.owner(pid) == os.getuid()}
        for pid in list(own)[:1]:
            if not procfs.read(f"/proc/{pid}/syscall") and procfs.owner(pid) is not None:
                self.gaps["ptrace", "denied"] = None
        sleepers = Sleepers(own, maps, end, self.gaps)
        if self.request.may_pause:
            sleepers.trace()
        sleepers.watch()
        stacks = Stacks(own, maps, self.request, end, self.gaps)
        stacks.start(sleepers.traced)
        return stacks, sleepers

    def _start_gpus(self, first: Moment, end: float) -> threading.Thread:
        def read() -> None:
            files = _descriptors(self._in_job(first).values())
            if any(each.target.startswith("/dev/nvidia") for each in files):
                with noting_failure(self.gaps):
                    self.gpus = host.read_gpus(self.members.job, end + 1 - time.monotonic())

        reader = threading.Thread(target=read, daemon=True)
        reader.start()
        return reader

    def _watch(self, first: Moment, end: float, sleepers: "Sleepers | None") -> Watching:
        job = self._in_job(first)
        programs_ = [
            pid for pid in job if job[pid].stat.name != "sleep" and not shells.name_of(pid)
        ]
        watching = Watching(first.census, self.members.job, programs_)
        watching.until(end)
        now = ((procfs.stat(f"/proc/{pid}"), each.stat) for pid, each in job.items())
        used = sum(new.cpu - old.cpu for new, old in now if new)
        if sleepers and used < IDLE_CORES * self.request.seconds:
            watching.on_until(sleepers.wake_ups(first.at, self.request.longest))
        return watching

    def _describe_processes(self, first: Moment, last: Moment) -> list[Json]:
        uptime = procfs.uptime()
        identities = self._identify(last.readings)
        if self.request.with_settings:
            for pid, more in self.patience.each(
                identities, processes.settings, process_place
            ).items():
                identities[pid] |= more
        described = []
        for pid, reading in last.readings.items():
            old = first.readings.get(pid)
            if old is None and pid in first.census:
                # It was there but not read, so what it did meanwhile is known from `stat` alone.
                old = reading._replace(stat=first.census[pid])
            elif old and old.stat.started != reading.stat.started:
                old = None
            process = processes.describe(pid, old, reading, uptime) | identities.get(pid, {})
            process["in_job"] = pid in self.members.job
            described.append(process)
        return described

    def _add_scripts(self, described: list[Json], last: Moment) -> list[str]:
        """Return the files that the scripts test."""

        def read(pid: int) -> shells.Script | None:
            return shells.read_script(pid, last.readings[pid], shells.commands_of(pid, described))

        pids = [pid for pid in self._in_job(last) if shells.name_of(pid)][:MAX_SHELLS]
        scripts = self.patience.each(pids, read, process_place)
        tested = []
        for process in described:
            if script := scripts.get(process["pid"]):
                process |= {"script": script.text, "script_file": script.file}
                if script.file and script.line and self.request.stacks:
                    frame = {"file": script.file, "line": script.line}
                    process["stacks"] = [{"language": "shell", "frames": [frame]}]
                tested += shells.tested_files(script, process.get("folder", ""))
        return tested

    def _identify(self, pids: Iterable[int]) -> dict[int, Json]:
        labels = list(dict.fromkeys([*self.request.labels, *self.request.tags]))
        found = self.patience.each(pids, lambda pid: processes.identify(pid, labels), process_place)
        uids = {each["uid"] for each in found.values()} - {None}
        names = self.patience.each(uids, host.user_name, lambda _: "user names")
        return {pid: each | {"user": names.get(each["uid"])} for pid, each in found.items()}

    def _crowd(self, first: Moment, last: Moment) -> list[Json]:
        used = host.busiest(first.census, last.census, self.members.job | self.members.onlookers)
        return [
            {"pid": pid, "name": last.census[pid].name, "cpu": used[pid]}
            | {"rss": last.census[pid].rss, "user": known["user"], "labels": known["labels"]}
            for pid, known in self._identify(used).items()
        ]

    def _describe_storage(
        self,
        last: Moment,
        folders: list[str],
        first_files: Statuses,
        first_times: dict[str, Json],
        polled: list[str],
    ) -> Json:
        polled = [path for path in polled if path.startswith("/")]
        polled = [path for path in polled if not path.startswith(("/proc/", "/sys/"))]
        beside_polled = [path.rpartition("/")[0] for path in polled[:2]]
        files = self._files(last, [*folders, *beside_polled]) | self.storage.statuses(polled)
        job = self._in_job(last).values()
        streams = [each.descriptors.get(fd) for each in job for fd in (1, 2)]
        written = self._written(last)
        newest = sorted(files, key=lambda path: -files[path].st_mtime)
        logs = [
            *self.request.logs,
            *(stream.target for stream in streams if stream and stream.is_on_disk),
            *(path for path in (*written, *newest) if path.endswith(_LOG_ENDINGS)),
        ]
        logs = list(dict.fromkeys(logs))[:MAX_LOGS]
        # A tool's own log may have any name. Its end is read only for what it says of licenses.
        others = [path for path in dict.fromkeys(written) if path not in logs]
        wanted = [*logs, *polled, *self._named_files(last)]
        return {
            "files": self.storage.describe(first_files, files, wanted),
            "tails": self.storage.tails(logs, files),
            "license_tails": clients.about_licenses(self.storage.tails(others[:MAX_LOGS], files)),
            "waveforms": [
                {"path": path, "before": first_times.get(path, {}).get("time")} | reached
                for path, reached in self.storage.simulated_times(written, files).items()
            ],
            "disks": self.storage.disks([*written, *polled, *folders]),
        }

    def _add_stacks(self, described: list[Json], stacks: "Stacks") -> None:
        taken = stacks.finish()
        for process in described:
            process.setdefault("stacks", taken.get(process["pid"], []))
        sources.add_source_lines([s for each in described for s in each["stacks"]], self.storage)


def _descriptors(readings: Iterable[Reading]) -> list[Descriptor]:
    return [each for reading in readings for each in reading.descriptors.values()]
