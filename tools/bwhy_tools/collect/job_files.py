"""Reading a file of a job: from here if that shows the same file, and else on the job's host."""

import json
import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import IO

from bwhy_tools.base.concurrency import gather, or_gap
from bwhy_tools.base.errors import BwhyError, CouldNotLook, Gap, Refused
from bwhy_tools.base.site_patterns import TimedPattern
from bwhy_tools.base.wording import first_few, say
from bwhy_tools.checks.inside.look import Look
from bwhy_tools.collect.inside import MAX_HOSTS
from bwhy_tools.collect.process_tree import PREFIX, parse_pid
from bwhy_tools.collect.reach import JobPlaces, Place, joined
from bwhy_tools.facts.job import FINISHED, Job
from bwhy_tools.node.inspection import File, FilePart, Inspection
from bwhy_tools.node.inspection_request import InspectionRequest
from bwhy_tools.node.inspector.file_parts import MAX_ENTRIES, Wanted, part_of
from bwhy_tools.site import FileHung
from bwhy_tools.sources.cache import Sources
from bwhy_tools.sources.inspections import inspect_host, ways_onto
from bwhy_tools.sources.read_rule import Reach, ReadRule

# Long enough for a stack of each process.
GLANCE_SECONDS = 1.0
MAX_FILES_A_PROBE = 12
# Each host has its own of these, so a file of that name here may be another.
_HOSTS_OWN = re.compile(r"/(?:var/tmp|var/spool|dev/shm|\w{0,9}(?:tmp|scratch|local)[\w-]{0,9})/")


class NoSuchFile(BwhyError):
    pass


class JobFiles:
    def __init__(self, sources: Sources, job: Job, wanted: Wanted):
        self._sources = sources
        self._site = sources.site
        self._job = job
        self._wanted = wanted
        self._gaps: list[Gap] = []
        self._hung_folders: tuple[str, ...] = ()

    async def read(self, typed: str) -> FilePart:
        """`HOST:PATH` names one of the job's hosts. Raises `BwhyError`."""
        job, (prefix, _, rest) = self._job, typed.partition(":")
        host, path = (prefix, rest) if prefix in job.hosts and rest else (None, typed)
        if path.startswith("~/"):
            path = joined(job.home or self._site.env.get("HOME", "/"), path[2:])
        plain = Place(host, joined(job.working_folder or "/", path))
        rule = self._rule(Reach())
        await rule.refuse_if_secret(plain.path)
        # Only where the folder and the logs do not have it are the processes asked.
        parts = await self.read_each([plain], rule)
        if not parts and (places := await self._places()):
            rule = self._rule(places.reach)
            parts = await self.read_each(places.meant_by(posixpath.normpath(path), host), rule)
        if parts:
            return parts[0]
        if self._gaps:
            raise CouldNotLook(self._gaps[0])
        if await self._may_try(plain, rule):
            raise NoSuchFile(say("file.missing", path=plain.path))
        folders = first_few((await rule.roots()).folders) or "-"
        raise Refused(say("file.out_of_reach", path=plain.path, job=job.id, roots=folders))

    def _rule(self, reach: Reach) -> ReadRule:
        return ReadRule(self._site, self._sources.settings, [self._job], reach)

    async def read_each(self, places: Sequence[Place], rule: ReadRule) -> list[FilePart]:
        """Return those that exist and may be read, in their order."""
        places = [each for each in places if await self._may_try(each, rule)]
        found: dict[Place, FilePart | None] = {}
        for place in places:
            if not _HOSTS_OWN.match(f"{place.path}/") and (part := await self._here(place, rule)):
                found[place] = part
        found |= await self._on_hosts([each for each in places if each not in found], rule)
        for place in (each for each in places if each not in found):
            found[place] = await self._here(place, rule)
        return [part for place in places if (part := found[place])]

    async def _may_try(self, place: Place, rule: ReadRule) -> bool:
        # A link here says nothing of the host's own file of that name.
        with suppress(Refused):
            return (await rule.for_real_paths())(place.path) or bool(await rule.allowed(place.path))
        return False

    async def _here(self, place: Place, rule: ReadRule) -> FilePart | None:
        site, settings = self._site, self._sources.settings
        # On a dead mount, each file in turn would cost the whole time limit.
        if place.path.startswith(self._hung_folders):
            return None
        try:
            real = await rule.allowed(place.path)
            kind = await site.kind_of(real, settings.file_timeout)
            if kind == "folder":
                return await self._listing(real)
            if kind == "other":
                return FilePart(path=place.path, real=real, kind="other")
            [read] = await site.sift_each(
                [real], settings.scan_timeout, self._part_as_json, lambda _, opened: opened == real
            )
            if isinstance(read, Gap):
                raise CouldNotLook(read)
        except Refused:
            return None
        except CouldNotLook as error:
            self._gaps.append(error.gap)
            if isinstance(error, FileHung):
                self._hung_folders += (f"{posixpath.dirname(place.path)}/",)
            return None
        if read is None:
            return None
        age = (read.at - read.entry.modified).total_seconds()
        about = {"path": place.path, "real": real, "age": age, "whole_size": read.entry.size}
        return FilePart.model_validate(json.loads(read.text) | about)

    def _part_as_json(self, name: str, file: IO[bytes]) -> bytes:
        search = TimedPattern(self._wanted.grep, re.I).search
        return json.dumps(part_of(file, self._wanted, search)).encode()

    async def _listing(self, folder: str) -> FilePart:
        timeout, now = self._sources.settings.file_timeout, self._site.now()
        listing = await self._site.list_folder(folder, timeout, MAX_ENTRIES)
        entries = [
            File(
                path=posixpath.basename(each.path),
                kind="folder" if each.is_folder else "file",
                size=each.size,
                age=(now - each.modified).total_seconds(),
            )
            for each in listing.entries
        ]
        return FilePart(path=folder, real=folder, kind="folder", entries=entries)

    async def _on_hosts(self, places: list[Place], rule: ReadRule) -> dict[Place, FilePart | None]:
        """A place is left out if its host could not be asked."""
        found: dict[Place, FilePart | None] = {}
        may_read = await rule.for_real_paths()
        for host in self._hosts:
            there = [each for each in places if (each.host or self._hosts[0]) == host]
            for start in range(0, len(there), MAX_FILES_A_PROBE):
                asked = {
                    each.through or each.path: each for each in there[start:][:MAX_FILES_A_PROBE]
                }
                request = InspectionRequest(reads=list(asked), wanted=self._wanted, seconds=8)
                answer = await self._ask(host, request)
                for part in answer.parts if answer else ():
                    place = asked[part.path]
                    is_open = bool(part.real) and may_read(rule.as_named(place.path, part.real))
                    named = part.model_copy(update={"path": place.path, "host": host})
                    found[place] = named if is_open or part.kind == "unreadable" else None
        return found

    @property
    def _hosts(self) -> list[str]:
        """Those that may be looked at. A shared server can read more than its caller."""
        job, sources = self._job, self._sources
        may_look = sources.settings.may_probe or job.id.startswith(PREFIX)
        if sources.access.caller or not may_look or job.phase in FINISHED:
            return []
        return list(dict.fromkeys(job.hosts))[:MAX_HOSTS]

    async def _ask(self, host: str, request: InspectionRequest) -> Inspection | None:
        ways = ways_onto(self._sources, self._job, host)
        answer = await or_gap(inspect_host(self._sources, self._job, host, request, ways))
        if isinstance(answer, Gap):
            self._gaps.append(answer)
            return None
        return answer

    async def _places(self) -> JobPlaces | None:
        job, settings = self._job, self._sources.settings
        glance = partial(
            InspectionRequest,
            seconds=GLANCE_SECONDS,
            stacks=settings.stacks and not settings.read_only,
        )
        if job.id.startswith(PREFIX):
            request = glance(roots=[parse_pid(job.id)])
        else:
            request = glance(tags=self._sources.batch.probes.marks_of(job) if self._hosts else {})
        answers = await gather(self._ask(host, request) for host in self._hosts)
        inspections = [each for each in answers if each]
        return JobPlaces(Look(job, inspections)) if inspections else None
