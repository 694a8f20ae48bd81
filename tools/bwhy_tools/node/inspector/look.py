"""One look: a reading of everything, a few seconds of watching, and a second reading."""

import os
import threading
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

from . import (
    VERSION,
    blind_spots,
    cgroups,
    clients,
    connections,
    gpus,
    host,
    locks,
    nfs,
    processes,
    procfs,
    programs,
    shared_memory,
    shells,
    sources,
)
from .job_files import JobFiles
from .members import Members
from .patience import Patience, process_place
from .processes import Moment, Reading, descriptors_of
from .procfs import Json, Stat
from .programs import Failures, noting_failure
from .request import Request
from .watching import Watching

if TYPE_CHECKING:
    from .sleepers import Sleepers
    from .stacks import Stacks

MAX_PROCESSES = 256
MAX_SHELLS = 32
MAX_ENDED = 12
IDLE_CORES = 0.1


def look(request: Request) -> Json:
    return _Look(request).run()


class _Look:
    def __init__(self, request: Request):
        self.request = request
        self.patience = Patience()
        self.files = JobFiles(request, self.patience)
        self.members = Members(request, self.patience)
        self.neighbours: set[int] = set()
        self.gaps: Failures = {}
        self.gpus: list[Json] = []
        self.ended: list[int] = []

    def run(self) -> Json:
        if self.request.room is not None:
            programs.allowance.fit_into(self.request.room)
        first = self._moment(None)
        pressure = cgroups.Pressure(list(first.job))
        self.files.begin(first)
        maps = self.patience.each(first.job, procfs.mappings, process_place)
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
            "left_out": len(self.members.job) - len(last.job),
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
            **pressure.describe(),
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
            process["storage_share"] = watching.storage_share(process["pid"])
        polled = [each["target"] for found in attempts.values() for each in found]
        tested = self._add_scripts(described, last)
        result |= self.files.describe(last, described, [*polled, *tested.values()])
        # A loop's file is looked up by the script's own words, which in a container differ.
        by_path = {file["path"]: file for file in result["files"]}
        renamed = {words: path for words, path in tested.items() if words != path}
        result["files"] += [by_path[p] | {"path": w} for w, p in renamed.items() if p in by_path]
        if stacks:
            self._add_stacks(described, stacks)
        gpu_reader.join(1)
        if gpu_reader.is_alive():
            self.gaps["nvidia-smi", "timeout"] = None
        self.gaps |= blind_spots.find(self.members, last.job, last.census, self.patience)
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
        job = dict(readings)
        sockets = self._sockets(readings)
        shared = {f"socket:[{inode}]" for inode in sockets}
        shared |= {
            each.target
            for each in descriptors_of(readings.values())
            if each.is_on_disk or each.target.startswith("pipe:")
        }
        holders = {lock["pid"] for lock in self._locks(readings)}
        folders = self.files.folders(job)
        if first:
            # Only what is new, or newly holds a lock, can have become a neighbour.
            family = self.neighbours | holders | census.keys() - first.census.keys()
            candidates = {pid: census[pid] for pid in family if pid in census}
            holders |= self.neighbours
        else:
            candidates = census
        self.neighbours = self.members.neighbours(candidates, shared, holders, folders)
        readings |= self._read(sorted(self.neighbours), known)
        return Moment(
            at, census, job, readings, self._sockets(readings) if self.neighbours else sockets
        )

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
        readings = {pid: reading for pid, reading in found.items() if reading}
        self.files.add_inodes(readings)
        return readings

    def _sockets(self, readings: dict[int, Reading]) -> dict[int, Json]:
        targets = (each.target for each in descriptors_of(readings.values()))
        try:
            return connections.read_sockets(
                {int(target[8:-1]) for target in targets if target.startswith("socket:[")}
            )
        except OSError:
            self.gaps["sockets", "failed"] = None
            return {}

    def _locks(self, readings: dict[int, Reading]) -> list[Json]:
        files = [each for each in descriptors_of(readings.values()) if each.is_on_disk]
        return locks.read_locks(set(readings), {each.inode for each in files if each.inode})

    def _start_readers(
        self, first: Moment, maps: dict[int, list[procfs.Mapping]], end: float
    ) -> "tuple[Stacks, Sleepers] | tuple[None, None]":
        if not self.request.stacks:
            self.gaps["stacks", "off"] = None
            return None, None
        from .sleepers import Sleepers
        from .stacks import Stacks

        job = first.job
        own = {pid: job[pid] for pid in job if maps.get(pid) and procfs.owner(pid) == os.getuid()}
        for pid in list(own)[:1]:
            if not procfs.read(f"/proc/{pid}/syscall") and procfs.owner(pid) is not None:
                self.gaps["ptrace", "denied"] = None
        if any(procfs.is_32_bit(maps[pid]) for pid in own):
            self.gaps["stacks", "32_bit"] = None
        sleepers = Sleepers(own, maps, end, self.gaps)
        if self.request.may_pause:
            sleepers.trace()
        sleepers.watch()
        stacks = Stacks(own, maps, self.request, end, self.gaps)
        stacks.start(sleepers.traced)
        return stacks, sleepers

    def _start_gpus(self, first: Moment, end: float) -> threading.Thread:
        def read() -> None:
            files = descriptors_of(first.job.values())
            if any(each.target.startswith("/dev/nvidia") for each in files):
                with noting_failure(self.gaps):
                    self.gpus = gpus.read_gpus(self.members.job, end)

        reader = threading.Thread(target=read, daemon=True)
        reader.start()
        return reader

    def _watch(self, first: Moment, end: float, sleepers: "Sleepers | None") -> Watching:
        job = first.job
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

    def _add_scripts(self, described: list[Json], last: Moment) -> dict[str, str]:
        """Return the files that the scripts test."""

        def read(pid: int) -> shells.Script | None:
            return shells.read_script(pid, last.readings[pid], shells.commands_of(pid, described))

        pids = [pid for pid in last.job if shells.name_of(pid)][:MAX_SHELLS]

        def place(pid: int) -> str:
            mount = self.files.storage.mount_of(shells.open_script(last.readings[pid]))
            return mount if mount in nfs.mounts() else process_place(pid)

        scripts = self.patience.each(pids, read, place)
        tested: dict[str, str] = {}
        for process in described:
            if script := scripts.get(process["pid"]):
                process |= {"script": script.text, "script_file": script.file}
                if script.file and script.line and self.request.stacks:
                    frame = {"file": script.file, "line": script.line}
                    process["stacks"] = [{"language": "shell", "frames": [frame]}]
                tested |= shells.tested_files(process["pid"], script, process.get("folder", ""))
        return tested

    def _identify(self, pids: Iterable[int]) -> dict[int, Json]:
        labels = list(dict.fromkeys([*self.request.labels, *self.request.tags]))
        found = self.patience.each(pids, lambda pid: processes.identify(pid, labels), process_place)
        uids = {each["uid"] for each in found.values()} - {None}
        names = self.patience.each(uids, host.user_name, lambda _: "user names")
        return {pid: each | {"user": names.get(each["uid"])} for pid, each in found.items()}

    def _add_stacks(self, described: list[Json], stacks: "Stacks") -> None:
        taken = stacks.finish()
        for process in described:
            process.setdefault("stacks", taken.get(process["pid"], []))
        sources.add_source_lines(
            [s for each in described for s in each["stacks"]], self.files.storage
        )
