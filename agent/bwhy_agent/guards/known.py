"""All that an answer may draw on."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from bwhy_agent.chat.toolbox import ToolResult
from bwhy_agent.guards.quantities import Quantity, quantities, with_digits
from bwhy_tools.base.patterns import any_of

# From here on a sentence gives an example or advice, whose figures and names are the writer's own.
_SUGGESTS = any_of(
    r"\b(?:for example|for instance|e\.g\.|such as|something like|say,|like -|try|consider|"
    r"(?:you|I)(?: would|'d| could| can| should| might| may)"
    r"(?! have| see| be)|recommend|suggest(?:ed)?\b)",
    r"(?:^\W*|, (?:so |then |or |and )?|\bso )"
    r"(?:ask for|request|use|set|raise|lower|add|give|resubmit|rerun|increase|run)\b",
    r"\bif you\b|如果|例如|比如|譬如|建议|可以|不妨|改为|改成|调[到高低]|试试",
)
# The lines of a report that speak of what is still to come.
_AHEAD = any_of(
    r"\b(?:another|leaves|left|from now|usually|expect)|\bin \d|\d more\b(?! in this)",
    "还需|还剩|通常|预计|[秒分时钟] ?后",
)


class Problem(NamedTuple):
    rule: str
    detail: str  # for the model, in English


@dataclass
class Known:
    results: Sequence[ToolResult]
    questions: Sequence[str] = ()
    teaching: str = ""  # the prompt and skill: a source of words, and of no facts
    diagnoses: Sequence[dict[str, Any]] = ()
    new_evidence: Sequence[ToolResult] = ()
    actions_done: Sequence[str] = ()

    @cached_property
    def observations(self) -> list[ToolResult]:
        return [result for result in self.results if result.tool != "read_skill"]

    @cached_property
    def fields(self) -> list[tuple[str, Any]]:
        """List every value of the structured results, with its key."""
        return [pair for result in self.observations for pair in _leaves("", result.data)]

    @cached_property
    def features(self) -> list[dict[str, Any]]:
        found = [each.get("license") for each in self.diagnoses]
        for result in self.observations:
            found += [*result.data.get("features", []), result.data.get("license")]
        return [feature for feature in found if feature]

    @cached_property
    def tool_text(self) -> str:
        # An error echoes the model's own arguments, which would launder an invented name.
        texts = [result.text for result in self.observations if not result.failed]
        texts += [value for key, value in self.fields if isinstance(value, str) and key != "menu"]
        text = "\n".join([*texts, *self.actions_done])
        # Neither Markdown's escapes nor a time's zone is a fact.
        return re.sub(r"\\(?=\W|_)|(?<=:\d\d:\d\d)[+-]\d\d:\d\d", "", text)

    def is_on_record(self, command: str) -> bool:
        """A site's document may hold any command, and is no reason to run it."""
        passages = [
            each for result in self.observations for each in result.data.get("passages", ())
        ]
        passages += filter(None, (each.get("document") for each in self.diagnoses))
        return command in self.tool_text and not any(command in each["text"] for each in passages)

    @cached_property
    def raw_text(self) -> str:
        """The output of commands and logs, in which no structure tells a figure's meaning."""
        return "\n".join(value for key, value in self.fields if key in ("stdout", "tail"))

    @cached_property
    def question_text(self) -> str:
        return "\n".join(self.questions)

    @cached_property
    def quantities(self) -> list[Quantity]:
        return quantities(f"{self.tool_text}\n{with_digits(self.question_text)}")

    @cached_property
    def forecast_seconds(self) -> list[float]:
        lines = [line for line in self.tool_text.splitlines() if _AHEAD.search(line)]
        lines = [line for line in lines if not re.search("CPU|grew", line)]
        estimates = filter(None, (each["start_estimate"] for each in self.diagnoses))
        lines += [note["text"] for estimate in estimates for note in estimate["notes"]]
        lines += [each["summary"] for each in self.diagnoses if each["outlook"] == "in-time"]
        times = [
            each for each in quantities(with_digits("\n".join(lines))) if each.dimension == "time"
        ]
        return [each.value for each in times] + self.values("seconds_left", "usual_wait_seconds")

    def values(self, *keys: str) -> list[Any]:
        return [value for key, value in self.fields if key in keys and value is not None]


def _leaves(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, item in value.items():
            # What the model typed into a command is not something that a tool found.
            if not (name == "command" and "ran" in value):
                yield from _leaves(name, item)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(key, item)
    else:
        yield key, value


def sentences(text: str) -> list[str]:
    """Joined again, they give the text."""
    return re.split(r"(?<=[.!?] )(?<!e\.g\. )(?<!i\.e\. )(?![a-z] )|(?<=[\n。！？])", text)


def stated_part(sentence: str) -> str:
    start = _SUGGESTS.search(sentence)
    return sentence[: start.start()] if start else sentence


def clauses(text: str) -> list[str]:
    return re.split(
        r"(?<=[.!?;])\s+|[\n。！？；]|,? \b(?:but|because|so)\b|，(?=但|而是|因为|所以)", text
    )
