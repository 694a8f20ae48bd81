"""From a log's text to its outcome and its first cause."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import lru_cache, partial
from typing import NamedTuple

from bwhy_tools.base.masking import mask_secrets
from bwhy_tools.facts.causes import Cause
from bwhy_tools.licenses.messages import Messages
from bwhy_tools.logs.failure.catalogue import FailureCatalogue, Label
from bwhy_tools.logs.failure.cause import FirstCause, RunnerUp, described, pointers_from
from bwhy_tools.logs.failure.digest import Digester, Judge, Weight
from bwhy_tools.logs.failure.episodes import Episodes
from bwhy_tools.logs.failure.labelling import Labeller, label_rows
from bwhy_tools.logs.failure.later_output import Standing
from bwhy_tools.logs.failure.license_lines import LicenseLines
from bwhy_tools.logs.failure.outcome import LogOutcome, ending_of
from bwhy_tools.logs.failure.ranking import Candidate, ranked
from bwhy_tools.logs.failure.roles import MARKED, TROUBLE, LineRole
from bwhy_tools.logs.failure.rows import LogRow, drawn_lines, numbered, own_words
from bwhy_tools.logs.failure.signature import signature_of
from bwhy_tools.logs.failure.tools import ANY_SIMULATOR, Tool
from bwhy_tools.logs.license_trail import Trail, trail_of_an_error

MAX_RUNNERS_UP = 4
# So many candidates are searched for ones that say something else than the first.
MAX_COMPARED = 200
# Long numbers decide no general label, so lines that differ only in them are labelled once.
_DIGITS = re.compile(r"(?<![\d#-])[1-9]\d{2,}|(?<=\.)\d+")


class LogVerdict(NamedTuple):
    outcome: LogOutcome
    # Where the outcome is not "failed", only the likeliest line.
    cause: FirstCause | None = None
    pointers: tuple[str, ...] = ()  # other logs that it sends its reader to
    is_stated: bool = False  # it has passed by a verdict, and not by a mere "done"
    is_in_doubt: bool = False  # what follows its cause does not show that the run got over it
    tool: str | None = None  # that wrote its cause, or else its end


class LabelledLog(NamedTuple):
    rows: list[LogRow]
    banners: list[int]  # the line numbers at which each tool last announced itself
    is_whole: bool  # no line was left out


class FailureReader:
    def __init__(self, catalogue: FailureCatalogue, messages: Messages):
        self.catalogue = catalogue
        self.licenses = LicenseLines(catalogue, messages)
        self.digest = Digester(self.judge(self.weight_of))

    def judge(self, weigh: Callable[[frozenset[str], bytes], Weight]) -> Judge:
        def for_log(start: bytes) -> Callable[[bytes], Weight]:
            return partial(weigh, self.catalogue.toolbox.words_in(start.decode("latin-1")))

        return Judge(for_log, self.catalogue.own_clues, self.is_own)

    def weight_of(self, announced: frozenset[str], line: bytes) -> Weight:
        """Tell how much a line could matter. A simulator may have begun unseen."""
        toolbox, label, weight = self.catalogue.toolbox, self.catalogue.label, Weight.NONE
        quiet = (None, LineRole.HARMLESS, LineRole.COMPLAINT, LineRole.FINISHED)
        for shown, words in _said(line):
            tools = toolbox.named_by(announced | toolbox.words_in(shown))
            if label(words, tools).role in MARKED:
                return Weight.ERROR
            found = label(words, (*tools, ANY_SIMULATOR))
            if found.role not in quiet or found.is_waived or self.licenses.meaning(words):
                weight = Weight.NOTABLE
        return weight

    def label_alone(self, line: str) -> Label:
        """Label one line, with no log around it to say which tool is running."""
        shown, words, _ = own_words(line)
        toolbox = self.catalogue.toolbox
        return self.catalogue.label(words, toolbox.named_by(toolbox.words_in(shown)))

    def ends_a_program(self, line: str, label: Label) -> bool:
        """A missing command or a full disk is fatal to a step, and need not be to its program."""
        kind = label.kind
        if kind is None:
            is_fatal = label.role is LineRole.FATAL
        else:
            is_a_death = kind.cause == Cause.EXIT_CRASH or kind.id == "killed"
            is_fatal = is_a_death or kind.id in ("assertion", "simulator-fatal", "uvm-fatal")
        return is_fatal or self.catalogue.is_worded_as_fatal(own_words(line)[1])

    def is_own(self, line: bytes) -> bool:
        return any(self.catalogue.is_own(words) for _, words in _said(line))

    def read(self, text: str, has_failed: bool = False) -> LogVerdict:
        """With `has_failed`, look for a cause also where the log ends in a word of success."""
        return self.verdict_on(self.labelled(text), has_failed)

    def labelled(self, text: str, label: Labeller | None = None) -> LabelledLog:
        rows = list(numbered(text))
        sighted = self.catalogue.toolbox.sighted([row.shown for row in rows])
        label_rows(rows, sighted, label or self._labeller())
        banners = [
            rows[each.last_banner].number for each in sighted if each.last_banner is not None
        ]
        return LabelledLog(rows, banners, not rows or rows[-1].number <= text.count("\n") + 1)

    def _labeller(self) -> Labeller:
        known: dict[object, Label] = {}

        def label(words: str, tools: tuple[Tool, ...]) -> Label:
            # A site's pattern may turn on any figure, and a tool's message has its id.
            key = words if self.catalogue.own_clues else _DIGITS.sub("1", words), tools
            if key not in known or known[key].said:
                known[key] = self.catalogue.label(words, tools)
            return known[key]

        return label

    def verdict_on(
        self,
        log: LabelledLog,
        has_failed: bool,
        noise: Collection[str] = (),
        wants_a_guess: bool = False,
    ) -> LogVerdict:
        """`noise` has the signatures of lines that mean nothing, whatever they say."""
        for row in log.rows if noise else ():
            if row.role in TROUBLE and signature_of(row.text) in noise:
                row.is_excused = True
                row.demote(LineRole.HARMLESS)
        trail = self.licenses.mark(log.rows)
        self._settle_counts(log)
        episodes = Episodes(log.rows)
        outcome, is_stated, tool = ending_of(episodes, log.banners)
        running = (each.id for row in log.rows[-1:] for each in row.tools)
        verdict = LogVerdict(
            outcome,
            is_stated=is_stated,
            is_in_doubt=episodes.standing is Standing.DOUBTFUL,
            tool=tool or next(running, None),
        )
        is_wanted = has_failed or outcome != "passed" or (wants_a_guess and not is_stated)
        candidates = ranked(episodes) if is_wanted else []
        if not candidates:
            return verdict
        position = candidates[0].position
        cause = self._cause(log.rows, episodes.rows[position], trail)
        cause = cause._replace(runners_up=tuple(_runners_up(episodes.rows, candidates)))
        first = max(
            (each.first for each in episodes.all if each.first <= position), default=position
        )
        pointers = pointers_from(log.rows, min(first, len(log.rows) - 1))
        return verdict._replace(cause=cause, pointers=pointers, tool=cause.tool or verdict.tool)

    def _settle_counts(self, log: LabelledLog) -> None:
        """A count of nothing but excused errors is a count of none."""
        excused: dict[Tool, int] = {}
        has_errors: set[Tool] = set()
        for row in log.rows:
            if row.said is None:
                continue
            tool, count = row.said.tool, row.said.errors
            if row.is_marked:
                has_errors.add(tool)
            elif row.is_excused and not count:
                excused[tool] = excused.get(tool, 0) + 1
            # A digest keeps only one of the lines that are alike.
            elif (
                count
                and tool in excused.keys() - has_errors
                and (count <= excused[tool] or not log.is_whole)
            ):
                as_none = tool.read(re.sub(rf"(?<!\d){count}(?!\d)", "0", row.text))
                row.demote(as_none.role if as_none else LineRole.HARMLESS)
                row.is_excused = True

    def _cause(self, rows: list[LogRow], row: LogRow, trail: Trail | None) -> FirstCause:
        cause = described(rows, row, self.catalogue)
        if row.kind and row.kind.blame == "license" and trail:
            return cause._replace(trail=trail)
        is_open = row.is_marked and (row.kind is None or row.kind.blame == "license")
        lines = [row.text, *([] if row.place else cause.details)]
        if is_open and (own := trail_of_an_error(lines)):
            return cause._replace(trail=own, kind=row.kind or self.catalogue.kinds["license"])
        return cause


@lru_cache(maxsize=4)
def reader_for(messages: Messages) -> FailureReader:
    """Raises `BwhyError`."""
    return FailureReader(FailureCatalogue(messages.tool_files), messages)


def _said(line: bytes) -> list[tuple[str, str]]:
    return [own_words(drawn)[:2] for drawn in drawn_lines(line.decode(errors="replace"))]


def _runners_up(rows: list[LogRow], candidates: Iterable[Candidate]) -> Iterator[RunnerUp]:
    """Give the next best lines that say something else."""
    seen: set[str] = set()
    for candidate, _ in zip(candidates, range(MAX_COMPARED), strict=False):
        row = rows[candidate.position]
        gist = (row.said and row.said.message_id) or re.sub(r"[\W\d]+", "", row.text)
        if seen and gist not in seen:
            yield RunnerUp(mask_secrets(row.shown).strip(), row.number)
        seen.add(gist)
        if len(seen) > MAX_RUNNERS_UP:
            return
