"""Finding logs by a template of their paths, such as results/*/{test}.{seed}/sim.log."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Set
from typing import NamedTuple

from bwhy_tools.base.errors import Gap, UsageError
from bwhy_tools.base.wording import say
from bwhy_tools.facts.files import Entry
from bwhy_tools.logs.failure.run_names import RunName
from bwhy_tools.regression.files import MAX_ENTRIES, Files, is_named_like_a_log

MAX_DEPTH = 12
# Each more would multiply the time that a match can take.
MAX_WILDCARDS = 3
_NUMBER, _TEXT = "([0-9]{1,80})", "(.{1,255}?)"
_FIELDS = {"job": _NUMBER, "index": _NUMBER, "seed": _NUMBER}
_FIELDS |= {"name": _TEXT, "user": _TEXT, "test": _TEXT}
# As people know them from bsub -o, sbatch -o and their scripts.
_OTHER_NAMES = {
    **dict.fromkeys(["%J", "%j", "%A", "id", "jobid", "job_id", "lsb_jobid"], "job"),
    **dict.fromkeys(["slurm_job_id", "slurm_array_job_id"], "job"),
    **dict.fromkeys(["%I", "%a", "lsb_jobindex", "slurm_array_task_id"], "index"),
    **dict.fromkeys(["%x", "lsb_jobname", "slurm_job_name"], "name"),
    "%u": "user",
}
_PART = re.compile(
    r"\$?\{(\w{0,40})(?::0?\d{1,2}d?)?\}|\$(\w{1,40})|%\d{0,2}([A-Za-z])|(\*+|\?)|.", re.S
)

Fields = Mapping[str, str]


class Match(NamedTuple):
    entry: Entry
    fields: Fields


def name_from(fields: Fields) -> RunName:
    return RunName(fields.get("test"), fields.get("seed"))


class _Step(NamedTuple):
    """One part of a path. None as the pattern: any number of folders."""

    pattern: re.Pattern[str] | None
    fields: tuple[str, ...] = ()
    is_open_ended: bool = True  # so it matches other files than logs too


_ANY_FOLDERS, _ANY_NAME = _Step(None), _Step(re.compile(".+", re.S))


class LogTemplate:
    def __init__(self, typed: str):
        """Raises `UsageError`."""
        self.typed = typed
        parts = posixpath.normpath(posixpath.expanduser(typed)).split("/")
        plain = [not re.search(r"[*?{}$]|%\d{0,2}[A-Za-z]", part) for part in parts]
        fixed = [*plain, False].index(False)
        self.start = "/".join(parts[:fixed]) or ("/" if parts[0] == "" else ".")
        self._steps = [_step_of(part, typed) for part in parts[fixed:]]

    async def matches(
        self, start: str, files: Files, wanted: Mapping[str, Set[str]]
    ) -> tuple[list[Match], list[Gap]]:
        """`start` is `self.start` made absolute. A folder that matches stands for all its logs."""
        found: dict[str, Match] = {}
        gaps = []
        folders: list[tuple[str, Fields, tuple[_Step, ...]]] = [(start, {}, tuple(self._steps))]
        if not self._steps and not await files.is_folder(start):
            name = _Step(re.compile(re.escape(posixpath.basename(start))), is_open_ended=False)
            folders = [(posixpath.dirname(start), {}, (name,))]
        for _ in range(MAX_DEPTH):
            listings = await files.listings(path for path, _, _ in folders)
            gaps += [each for each in listings.values() if isinstance(each, Gap)]
            below = []
            for path, fields, steps in folders:
                entries = listings[path]
                for entry in () if isinstance(entries, Gap) else entries:
                    for more, rest in _taken(entry, steps or (_ANY_FOLDERS,), fields, wanted):
                        if rest is None:
                            found.setdefault(entry.path, Match(entry, more))
                        elif not (entry.is_link and files.may_read):
                            below.append((entry.path, more, rest))
            folders = list(
                {(path, rest): (path, more, rest) for path, more, rest in below}.values()
            )
            if len(found) + len(folders) > MAX_ENTRIES:
                raise UsageError(say("triage.too_many_logs", limit=MAX_ENTRIES))
        return list(found.values()), gaps


def _taken(
    entry: Entry, steps: tuple[_Step, ...], fields: Fields, wanted: Mapping[str, Set[str]]
) -> Iterator[tuple[Fields, tuple[_Step, ...] | None]]:
    """Yield the fields so far, with the steps that are left below it. None: it is a log."""
    name, step, rest = posixpath.basename(entry.path), steps[0], steps[1:]
    if step.pattern is None:
        # A filer's .snapshot holds copies of everything.
        if entry.is_folder and not name.startswith("."):
            yield fields, steps
        if rest or not entry.is_folder:
            yield from _taken(entry, rest or (_ANY_NAME,), fields, wanted)
        return
    found = step.pattern.fullmatch(name)
    if found is None or (name.startswith(".") and not step.pattern.pattern.startswith(r"\.")):
        return
    more = dict(fields)
    for field, value in zip(step.fields, found.groups(), strict=True):
        value = str(int(value)) if field in ("job", "index") else value
        if more.setdefault(field, value) != value or value not in wanted.get(field, [value]):
            return
    if entry.is_folder or (entry.is_link and rest):
        yield more, rest
    elif not rest and (not step.is_open_ended or is_named_like_a_log(name)):
        yield more, None


def _step_of(part: str, typed: str) -> _Step:
    if part == "**":
        return _ANY_FOLDERS
    pieces, fields, wildcards = [], [], 0
    for found in _PART.finditer(part):
        braced, variable, letter, wildcard = found.groups()
        name = f"%{letter}" if letter else (braced or variable or "").lower()
        field = _OTHER_NAMES.get(name, name)
        if field in _FIELDS:
            fields.append(field)
            pieces.append(_FIELDS[field])
        elif wildcard:
            pieces.append("." if wildcard == "?" else ".{0,255}")
        elif name or found[0] in "{}":
            raise UsageError(say("triage.bad_field", typed=typed, field=found[0]))
        else:
            pieces.append(re.escape(found[0]))
        wildcards += pieces[-1] in (_TEXT, ".{0,255}")
    if wildcards > MAX_WILDCARDS or len(fields) > 2 * MAX_WILDCARDS:
        raise UsageError(say("triage.too_many_wildcards", typed=typed, limit=MAX_WILDCARDS))
    is_open_ended = pieces[-1] in (_NUMBER, _TEXT, ".{0,255}") and not is_named_like_a_log(part)
    return _Step(re.compile("".join(pieces), re.S), tuple(fields), is_open_ended)
