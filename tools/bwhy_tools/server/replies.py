"""How a tool answers: short text for the model, and the whole result as structured content."""

from itertools import count

from mcp.server.mcpserver import Context
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import BaseModel

from bwhy_tools.base.progress import Progress
from bwhy_tools.base.wording import Text, Wording
from bwhy_tools.server.exit import masked

READS = ToolAnnotations(
    read_only_hint=True, destructive_hint=False, idempotent_hint=True, open_world_hint=False
)
# A probe changes no job of the user's, but it is itself a short job.
PROBES = ToolAnnotations(
    read_only_hint=False, destructive_hint=False, idempotent_hint=True, open_world_hint=False
)
ACTS = ToolAnnotations(
    read_only_hint=False, destructive_hint=True, idempotent_hint=False, open_world_hint=False
)


def reply(text: str, result: BaseModel) -> CallToolResult:
    return CallToolResult(
        content=[TextContent(type="text", text=text)],
        structured_content=result.model_dump(mode="json", exclude_unset=True),
    )


def reporting_to(ctx: Context, wording: Wording) -> Progress:
    steps = count(1)

    async def progress(text: Text) -> None:
        await ctx.report_progress(next(steps), message=masked(wording(text)))

    return progress
