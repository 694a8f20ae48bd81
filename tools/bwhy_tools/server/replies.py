"""How a tool answers: short text for the model, and the whole result as structured content."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import BaseModel

from bwhy_tools.base.errors import BwhyError, CouldNotLook, GapKind, JobNotFound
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


@contextmanager
def telling_the_model(wording: Wording) -> Iterator[None]:
    """Turn our failures into tool errors that say what to try next."""
    try:
        yield
    except JobNotFound as error:
        hint = wording.label("hint.job_not_found")
        raise ToolError(f"{wording(error.text)} {hint}") from error
    except CouldNotLook as error:
        is_a_replay = error.gap.kind is GapKind.NOT_RECORDED
        hint = wording.label("hint.not_recorded" if is_a_replay else "hint.could_not_look")
        raise ToolError(f"{wording(error.text)} {hint}") from error
    except BwhyError as error:
        raise ToolError(wording(error.text)) from error
