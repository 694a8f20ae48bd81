"""What the tools have said, which is all that an answer may rest on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from bwhy_agent.tool_result import ToolResult
from bwhy_tools.base.json_data import strings_in


def plain(text: str) -> str:
    """Neither Markdown's escapes nor the places of line breaks are a fact."""
    return " ".join(text.replace("\\", "").replace("**", "").split())


@dataclass
class Known:
    results: Sequence[ToolResult]
    questions: Sequence[str] = ()
    actions_done: Sequence[str] = ()  # what came of the options that the user picked
    # The prompt and the skill: a source of words, and of no facts.
    teaching: str = ""

    @cached_property
    def _texts(self) -> list[tuple[ToolResult, str]]:
        """An error echoes the model's own arguments, and a skill says nothing of this job."""
        found = [each for each in self.results if not each.failed and each.tool != "read_skill"]
        return [(each, plain(each.text)) for each in reversed(found)]

    @cached_property
    def text(self) -> str:
        return "\n".join([*(text for _, text in self._texts), *self.questions, *self.actions_done])

    def source_of(self, quote: str) -> ToolResult | None:
        """Find the newest result that has these very words."""
        words = plain(quote)
        for result, text in self._texts:
            # `ps -o pid=TEXT` prints whatever it is given.
            is_an_echo = result.tool == "run_command" and words in plain(result.data["command"])
            if words in text and not is_an_echo:
                return result
        return None

    def _values_under(self, *keys: str) -> list[str]:
        data = [each.data for each, _ in self._texts if each.tool != "run_command"]
        return [value for key, value in strings_in(data) if key in keys]

    @cached_property
    def own_code(self) -> str:
        """The command lines of the job's processes, and the code at which they stand."""
        return plain(" ".join(self._values_under("command", "source")))

    @cached_property
    def programs(self) -> set[str]:
        """Those in the job's wait tree."""
        return {each.partition(" ")[0] for each in self._values_under("who")}

    @cached_property
    def hosts(self) -> set[str]:
        return {name.partition(".")[0] for name in self._values_under("host", "hosts")}


def sentences(text: str) -> list[str]:
    """Joined again, they give the text."""
    return re.split(r"(?<=[.!?] )(?<!e\.g\. )(?<!i\.e\. )|(?<=[\n。！？])", text)
