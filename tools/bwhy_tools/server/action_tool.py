"""The tool `apply_action`. The model can only put a menu before a person, who answers it."""

from typing import Annotated

from mcp.server.elicitation import AcceptedElicitation, ElicitationResult
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.resolve import Elicit, Resolve
from mcp.types import CallToolResult
from pydantic import BaseModel, Field

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.facts.caller import Pick
from bwhy_tools.report import markdown, menus
from bwhy_tools.results.diagnosis import PickOutcome
from bwhy_tools.server.arguments import Name, Number
from bwhy_tools.server.replies import ACTS, reply, reporting_to
from bwhy_tools.service.core import Service
from bwhy_tools.service.picks import approvals_for_a_pick


class PickedOption(BaseModel):
    number: int = Field(title="Option number / 选项编号")


class NotAsked(BaseModel):
    """The SDK delivers this as an accepted answer too, so only the type tells them apart."""


def _can_ask(ctx: Context) -> bool:
    elicitation = ctx.client_capabilities.elicitation if ctx.client_capabilities else None
    return elicitation is not None and (elicitation.form is not None or elicitation.url is None)


def add_action_tool(server: MCPServer, service: Service) -> None:
    wording = service.wording

    # This runs again in every round of a call, so it changes nothing and always reads the same.
    async def ask_the_person(
        menu: str, number: int, ctx: Context
    ) -> Elicit[PickedOption] | NotAsked:
        try:
            pending = await service.approvals().peek(menu, number)
        except BwhyError:
            return NotAsked()
        return (
            Elicit(menus.question(pending, number, wording), PickedOption)
            if _can_ask(ctx)
            else NotAsked()
        )

    @server.tool(title="Put a menu to the user", annotations=ACTS)
    async def apply_action(
        menu: Name,
        number: Annotated[Number, Field(description="The option that the user mentioned")],
        ctx: Context,
        answer: Annotated[ElicitationResult[PickedOption], Resolve(ask_the_person)],
    ) -> Annotated[CallToolResult, PickOutcome]:
        """Show a menu to the user, and run only the option that they then pick themselves.
        Call it when the user asks for an option. Report the result as it is."""
        approvals = approvals_for_a_pick(service)
        pending = await approvals.open(menu, number)
        if not isinstance(answer, AcceptedElicitation):
            outcome = await approvals.leave(pending, "declined")
        elif not isinstance(answer.data, PickedOption):
            outcome = await approvals.leave(pending, "needs-approval")
        else:
            pick = Pick(answer.data.number, "elicitation")
            outcome = await approvals.apply(menu, pick, reporting_to(ctx, wording))
        sentence, _, shown = outcome.summary.partition("\n")
        parts = [markdown.escape(sentence), *([markdown.code_block(shown)] if shown else [])]
        steps = [] if outcome.results else outcome.steps
        parts += [markdown.code_block(step.output) for step in steps if step.output.strip()]
        if isinstance(outcome, PickOutcome) and outcome.diagnosis:
            parts.append(markdown.report(outcome.diagnosis, wording))
        return reply("\n\n".join(parts), outcome)
