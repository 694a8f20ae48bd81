"""What a tool returned: the model loop collects these, and the guards check an answer by them."""

from typing import Any, NamedTuple


class ToolResult(NamedTuple):
    tool: str
    text: str
    data: dict[str, Any]  # empty after an error

    @property
    def failed(self) -> bool:
        return not self.data
