"""The one exit of the server. Whatever a tool returns or raises is masked and fitted here."""

import logging
import re
from collections.abc import Callable
from functools import wraps
from typing import Any

from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent, Tool

from bwhy_tools.base.concurrency import off_the_loop
from bwhy_tools.base.errors import BwhyError, CouldNotLook, GapKind, JobNotFound
from bwhy_tools.base.masking import mask_values
from bwhy_tools.base.settings_files import load_wording
from bwhy_tools.base.wording import Wording, one_line, speaking
from bwhy_tools.server.arguments import MAX_NAME_CHARS
from bwhy_tools.server.fitting import fit
from bwhy_tools.service.core import Service

log = logging.getLogger(__name__)
# A file name that is not UTF-8 holds these, and they cannot be written as JSON.
_SURROGATES = re.compile(r"[\ud800-\udfff]")
_LANG: dict[str, Any] = {"type": "string", "enum": ["en", "zh"], "description": "Of the result"}


class MaskingServer(MCPServer):
    service: Service
    cuts_results: bool

    def add_tool(self, fn: Callable[..., Any], *more: Any, **options: Any) -> None:
        @wraps(fn)
        async def explaining_failures(*arguments: Any, **named: Any) -> Any:
            try:
                return await fn(*arguments, **named)
            except BwhyError as error:
                raise ToolError(_with_a_hint(error, self.service.wording)) from error

        super().add_tool(explaining_failures, *more, **options)

    async def list_tools(self) -> list[Tool]:
        tools = await super().list_tools()
        for tool in tools:
            properties = tool.input_schema.get("properties", {}) | {"lang": _LANG}
            tool.input_schema = tool.input_schema | {"properties": properties}
        return tools

    async def call_tool(
        self, name: str, arguments: dict[str, Any], *more: Any, **options: Any
    ) -> Any:
        """Every tool takes `lang`, so it is read here and no tool has to."""
        if len(name) > MAX_NAME_CHARS:
            raise ToolError("Unknown tool.")
        language = arguments.get("lang")
        if language not in (None, *_LANG["enum"]):
            raise ToolError('lang must be "en" or "zh".')
        rest = {key: value for key, value in arguments.items() if key != "lang"}
        settings = self.service.settings.model_copy(update={"lang": language})
        with speaking(load_wording(settings) if language else None):
            return await self._call_masked(name, rest, *more, **options)

    async def _call_masked(
        self, name: str, arguments: dict[str, Any], *more: Any, **options: Any
    ) -> Any:
        token = get_access_token()
        log.info("%s calls %s", token.subject if token else "The client", one_line(name))
        try:
            result = await super().call_tool(name, arguments, *more, **options)
        except ToolError as error:
            error.args = (await off_the_loop(masked, str(error)),)
            raise
        if isinstance(result, CallToolResult):
            await off_the_loop(_mask_result, result)
            # Whoever gives a limit has asked for that much. A skill is read whole.
            if self.cuts_results and not arguments.get("limit") and name != "read_skill":
                await off_the_loop(fit, result, self.service.wording)
        return result


def _with_a_hint(error: BwhyError, wording: Wording) -> str:
    """Say what to try next."""
    if isinstance(error, JobNotFound):
        hint = "hint.job_not_found"
    elif isinstance(error, CouldNotLook):
        is_a_replay = error.gap.kind is GapKind.NOT_RECORDED
        hint = "hint.not_recorded" if is_a_replay else "hint.could_not_look"
    else:
        return wording(error.text)
    return f"{wording(error.text)} {wording.label(hint)}"


def _mask_result(result: CallToolResult) -> None:
    for part in result.content:
        if isinstance(part, TextContent):
            part.text = masked(part.text)
    result.structured_content = masked(result.structured_content)


def masked(value: Any) -> Any:
    return mask_values(_encodable(value))


def _encodable(value: Any) -> Any:
    match value:
        case str():
            return _SURROGATES.sub("\N{REPLACEMENT CHARACTER}", value)
        case dict():
            return {key: _encodable(each) for key, each in value.items()}
        case list():
            return [_encodable(each) for each in value]
        case _:
            return value
