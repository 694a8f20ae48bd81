"""The one classifier of log lines, from data/failures and a site's own files."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from bwhy_tools.base.bundled import DATA
from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.site_patterns import TimedPattern
from bwhy_tools.base.user_files import read_model
from bwhy_tools.base.wording import say
from bwhy_tools.licenses.messages import BUNDLED_TOOLS, read_bundled
from bwhy_tools.logs.failure.kinds import FailureKind
from bwhy_tools.logs.failure.patterns import PatternTable, clues_in_a_file
from bwhy_tools.logs.failure.roles import MARKED, Family, LineRole
from bwhy_tools.logs.failure.site_files import SiteFile
from bwhy_tools.logs.failure.tools import Said, Tool, Toolbox, tool_from

WARNING = re.compile(
    r"^\W{0,200}(?:\S++ ){0,2}\W{0,200}warn(?:ing)?\b|\b\w*Warning:|^W\d{4} |\*W,", re.I
)


class Label(NamedTuple):
    role: LineRole | None  # None: ordinary output
    kind: FailureKind | None = None
    family: Family | None = None
    said: Said | None = None  # where it is in a tool's own syntax
    is_waived: bool = False


class _Rule(NamedTuple):
    role: LineRole
    family: Family | None = None
    after_kinds: bool = False
    in_simulation: bool = False


class FailureCatalogue:
    def __init__(self, site_files: Sequence[Path] = ()):
        """Raises `BwhyError`."""
        files = {path: read_model(path, SiteFile) for path in site_files}
        own = [kind for file in files.values() for kind in file.kind]
        bundled, self._general, tools = _bundled()
        # A site's kind or tool takes the place of a bundled one with its id.
        self.kinds = {kind.id: kind for kind in bundled} | {kind.id: kind for kind in own}
        self._own = PatternTable(((k, k.patterns) for k in own), TimedPattern) if own else None
        self._own_tools = list(_own_tools(files, tools))
        replaced = {tool.id for tool in self._own_tools}
        self.toolbox = Toolbox([*(t for t in tools if t.id not in replaced), *self._own_tools])
        self._waivers = [waiver for file in files.values() for waiver in file.waive]
        sources = [source for kind in own for source in kind.patterns]
        self.own_clues = clues_in_a_file(chain(sources, *map(_sources_of, self._own_tools)))

    def own_kind_of(self, text: str) -> FailureKind | None:
        """Raises `SlowPattern`, as do the methods below."""
        own = self._own.matching(text) if self._own else ()
        return next((kind for kind in own if kind.marks_a_line), None)

    def is_own(self, text: str) -> bool:
        """Tell whether a site's own kind or tool knows this line."""
        return bool(self.own_kind_of(text)) or any(
            tool.read(text) or any(word in text for word in (*tool.announces, *tool.signs))
            for tool in self._own_tools
        )

    def kind_of(self, text: str) -> FailureKind | None:
        return next((kind for kind in self._kinds_of(text) if kind.marks_a_line), None)

    def kind_named_by(self, text: str, in_stack: bool = False) -> FailureKind | None:
        """Name what an error says, or what a crash's stack shows."""
        kinds = self._kinds_of(text)
        return next((k for k in kinds if (k.in_stack if in_stack else k.only_names)), None)

    def _kinds_of(self, text: str) -> Iterator[FailureKind]:
        yield from self._own.matching(text) if self._own else ()
        for entry in self._general.matching(text):
            if isinstance(entry, FailureKind) and self.kinds[entry.id] is entry:
                yield entry

    def kind_with_code(self, exit_code: int | None) -> FailureKind | None:
        return next((kind for kind in self.kinds.values() if exit_code in kind.exit_codes), None)

    def label(self, text: str, tools: Sequence[Tool] = ()) -> Label:
        """`tools` are those that may have written it, the likeliest first."""
        said = next(filter(None, (tool.read(text) for tool in tools)), None)
        if said and (said.role is LineRole.SURVIVED or self._is_waived(said)):
            return Label(LineRole.HARMLESS, said=said, is_waived=True)
        if kind := self.own_kind_of(text):
            return Label(kind.role, kind, kind.family, said and said._replace(errors=None))
        if said is None:
            return self._general_label(text, any(tool.simulates for tool in tools))
        kind = self.kind_of(text) if said.role in MARKED else None
        role = LineRole.FATAL if kind and kind.role is LineRole.FATAL else said.role
        return Label(role, kind, kind.family if kind else None, said)

    def _is_waived(self, said: Said) -> bool:
        return said.message_id is not None and any(
            waiver.tool in (None, said.tool.id) and fnmatchcase(said.message_id, waiver.id)
            for waiver in self._waivers
        )

    def _general_label(self, text: str, in_simulation: bool) -> Label:
        for entry in self._general.matching(text):
            if isinstance(entry, _Rule):
                if in_simulation or not entry.in_simulation:
                    return Label(entry.role, None, entry.family)
            elif entry.marks_a_line and self.kinds[entry.id] is entry:
                role = LineRole.COMPLAINT if WARNING.search(text) else entry.role
                return Label(role, entry, entry.family)
        return Label(None)

    def is_worded_as_fatal(self, text: str) -> bool:
        """Whatever its kind, as an exception is."""
        rules = (entry for entry in self._general.matching(text) if isinstance(entry, _Rule))
        return any(rule.role is LineRole.FATAL for rule in rules)


def _own_tools(files: dict[Path, SiteFile], bundled: list[Tool]) -> Iterator[Tool]:
    known = list(bundled)
    for path, file in files.items():
        for table in file.tool:
            if table.like and all(tool.id != table.like for tool in known):
                ids = sorted({tool.id for tool in known})
                raise BwhyError(say("failure.no_such_tool", path=path, id=table.like, known=ids))
            known.append(tool_from(table.model_dump(exclude_unset=True), known, TimedPattern))
            yield known[-1]


def _sources_of(tool: Tool) -> Iterator[str]:
    return chain(map(re.escape, (*tool.announces, *tool.signs)), *tool.patterns.values())


@cache
def _bundled() -> tuple[list[FailureKind], PatternTable[_Rule | FailureKind], list[Tool]]:
    def tables(name: str, key: str) -> list[dict[str, Any]]:
        return list(read_bundled(DATA / "failures" / name)[key])

    kinds = list(map(FailureKind.model_validate, tables("kinds.toml", "kind")))
    entries: list[tuple[_Rule | FailureKind, Sequence[str]]] = []
    for table in tables("lines.toml", "line"):
        fields: dict[str, Any] = {**table, "role": LineRole(table["role"])}
        patterns, rule = fields.pop("patterns"), _Rule(**fields)
        entries += [(kind, kind.patterns) for kind in kinds if rule.after_kinds]
        entries.append((rule, patterns))
    tools: list[Tool] = []
    for table in tables(BUNDLED_TOOLS.name, "tool"):
        tools.append(tool_from(table, tools))
    return kinds, PatternTable(entries), tools
