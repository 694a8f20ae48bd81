"""The server's tools as a model sees them, reached through an MCP client."""

from collections.abc import Collection
from typing import Any

from mcp import Client, MCPError
from mcp.types import TextContent

from bwhy_agent.chat.transcript import ToolCall, parse_arguments
from bwhy_agent.tool_result import ToolResult
from bwhy_tools.base.progress import Progress
from bwhy_tools.base.wording import say
from bwhy_tools.commands.changes import loses_work
from bwhy_tools.server.arguments import MAX_NUMBER

# The user's number goes straight to the approval path, so the model has no use for this one.
NOT_FOR_MODELS = "apply_action"


class Toolbox:
    def __init__(self, client: Client, progress: Progress, may_offer_a_loss: bool):
        self._client = client
        self._may_offer_a_loss = may_offer_a_loss
        self._progress = progress
        self.schemas: list[dict[str, Any]] = []

    @property
    def instructions(self) -> str:
        return self._client.instructions or ""

    async def load(self, only: Collection[str] | None) -> None:
        self.schemas = [
            {
                "type": "function",
                "function": {
                    "name": tool.name,
                    "description": " ".join((tool.description or "").split()),
                    "parameters": _trimmed(tool.input_schema),
                },
            }
            for tool in (await self._client.list_tools()).tools
            if tool.name != NOT_FOR_MODELS and (only is None or tool.name in only)
        ]

    async def call(self, tool: str, **arguments: object) -> ToolResult:
        return await self._call(tool, arguments)

    async def call_for_model(self, call: ToolCall) -> ToolResult:
        """A mistake goes back to the model as an error that it can mend."""
        names = [schema["function"]["name"] for schema in self.schemas]
        if call.name not in names:
            return ToolResult(call.name, f"Error: no such tool. Use one of {', '.join(names)}.", {})
        arguments = parse_arguments(call.arguments)
        if arguments is None:
            return ToolResult(call.name, "Error: the arguments must be one valid JSON object.", {})
        is_a_loss = call.name == "run_command" and loses_work(str(arguments.get("command")))
        if is_a_loss and not self._may_offer_a_loss:
            return ToolResult(
                call.name, "Error: only the user can ask for that. Say why it helps.", {}
            )
        return await self._call(call.name, arguments)

    async def _call(self, tool: str, arguments: dict[str, Any]) -> ToolResult:
        async def relay(progress: float, total: float | None, message: str | None) -> None:
            await self._progress(say("unit.list", items=message or tool))

        await self._progress(say("progress.tool", tool=tool))
        try:
            result = await self._client.call_tool(tool, arguments, progress_callback=relay)
        except MCPError as error:
            return ToolResult(tool, f"Error: {error}", {})
        text = "\n".join(part.text for part in result.content if isinstance(part, TextContent))
        data = {} if result.is_error else result.structured_content or {}
        return ToolResult(tool, text, data)


def _trimmed(schema: Any) -> Any:
    """Save tokens: titles repeat the names, code sets the language, and sizes are never reached."""
    if isinstance(schema, dict):
        # An argument that may be null may as well be left out.
        choices = [each for each in schema.get("anyOf", ()) if each != {"type": "null"}]
        if len(choices) == 1:
            rest = {key: schema[key] for key in schema.keys() - {"anyOf", "default"}}
            return _trimmed(choices[0] | rest)
        return {
            key: _trimmed(value)
            for key, value in schema.items()
            if key not in ("title", "lang", "maxLength", "maxItems") and value != MAX_NUMBER
        }
    return list(map(_trimmed, schema)) if isinstance(schema, list) else schema
