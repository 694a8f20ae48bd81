"""The tools for the whole cluster and its past."""

from typing import Annotated

from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult
from pydantic import Field

from bwhy_tools.report import listings, markdown, menus
from bwhy_tools.report import sweep as sweep_report
from bwhy_tools.results.lookups import RunList
from bwhy_tools.results.menu import MenuList
from bwhy_tools.results.sweep import Sweep
from bwhy_tools.server.arguments import JobId, Name
from bwhy_tools.server.replies import READS, reply
from bwhy_tools.service.core import Service
from bwhy_tools.service.history import RunQuestion, job_history
from bwhy_tools.service.sweep import sweep

MAX_MENUS = 50


def add_operator_tools(server: MCPServer, service: Service) -> None:
    wording = service.wording

    @server.tool(title="Sweep the cluster", annotations=READS)
    async def sweep_cluster(
        limit: Annotated[int, Field(ge=1, le=50)] = 8,
        user: Annotated[Name | None, Field(description="Only this user's jobs")] = None,
        queue: Annotated[Name | None, Field(description="Only this queue's jobs")] = None,
    ) -> Annotated[CallToolResult, Sweep]:
        """What is stuck in the whole cluster, by shared cause and cost, and who blocks whom."""
        result, _ = await sweep(service, limit, user=user, queue=queue)
        return reply(sweep_report.for_model(result, wording), result)

    @server.tool(title="Query past jobs", annotations=READS)
    async def query_job_history(
        user: Annotated[Name | None, Field(description="Default: the current user. Or all")] = None,
        job: JobId | None = None,
        name: Annotated[Name | None, Field(description="Part of a job name")] = None,
        state: Name | None = None,
        host: Name | None = None,
        days: Annotated[float, Field(gt=0, le=3650)] = 7,
        limit: Annotated[int, Field(ge=1, le=500)] = 20,
    ) -> Annotated[CallToolResult, RunList]:
        """Past runs, the latest first, and how long they usually take."""
        job_id = str(job) if job else None
        asked = RunQuestion(user=user, job=job_id, name=name, state=state, host=host, days=days)
        found = await job_history(service, asked, limit)
        return reply(markdown.code_block(listings.runs(found, wording)), found)


def add_menu_list_tool(server: MCPServer, service: Service) -> None:
    @server.tool(title="List pending menus", annotations=READS)
    async def list_menus(
        limit: Annotated[int, Field(ge=1, le=500)] = MAX_MENUS,
    ) -> Annotated[CallToolResult, MenuList]:
        """The menus that apply_action can take: the user's own, or everyone's for an operator."""
        pending = await service.approvals().pending()
        listing = MenuList(menus=pending[-limit:], total=len(pending))
        return reply(markdown.code_block(menus.table(listing.menus, service.wording)), listing)
