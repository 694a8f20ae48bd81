"""The tool `triage_jobs`."""

from typing import Annotated

from mcp.server.mcpserver import Context, MCPServer
from mcp.types import CallToolResult
from pydantic import Field

from bwhy_tools.base.errors import UsageError
from bwhy_tools.base.wording import say
from bwhy_tools.report import markdown
from bwhy_tools.report import triage as report
from bwhy_tools.results.triage import Triage
from bwhy_tools.server.arguments import Count, JobsOrPaths, Name, Number
from bwhy_tools.server.replies import READS, reply, reporting_to
from bwhy_tools.service.core import Service
from bwhy_tools.service.triage import TriageQuestion, triage

PAGE_CHARS = 5000
_WHAT = "Ids, an array, 5[1-10], 100-120, or folders of logs. Default: the user's last day"
_LOGS = "Path of each job's log, with {job} {index} {test} {seed} or *"


def _words(typed: JobsOrPaths | None) -> list[str]:
    return list(map(str, typed if isinstance(typed, list) else [typed] * (typed not in (None, ""))))


def add_triage_tool(server: MCPServer, service: Service) -> None:
    wording = service.wording

    @server.tool(title="Triage many jobs", annotations=READS)
    async def triage_jobs(
        ctx: Context,
        what: Annotated[JobsOrPaths | None, Field(description=_WHAT)] = None,
        name: Annotated[Name | None, Field(description="A glob of job names")] = None,
        since: Annotated[Name | None, Field(description="12h, 2d, yesterday, a date")] = None,
        logs: Annotated[Name | None, Field(description=_LOGS)] = None,
        against: Annotated[JobsOrPaths | None, Field(description="An earlier run")] = None,
        group: Annotated[Count | None, Field(description="Only this group, in full")] = None,
        offset: Annotated[Number, Field(description="Groups, or its jobs, to skip")] = 0,
    ) -> Annotated[CallToolResult, Triage]:
        """For an array or a regression: failures grouped by first cause and fault, new ones first,
        bad hosts, what to ask for next time, and why it was slower. An option reruns the farm's."""
        asked = TriageQuestion(_words(what), name, since, True, logs, _words(against))
        progress = reporting_to(ctx, wording)
        result = (await triage(service, asked, progress, not (group or offset))).result
        first = group or offset + 1
        if (group or offset) and first > result.group_count:
            raise UsageError(say("triage.no_such_group", last=result.group_count))
        if group:
            return _one_group(result, group, offset)
        result.groups = result.groups[offset:]
        text = report.as_markdown(result, wording, report.Detail(report.GROUPS_SHOWN, 80))
        return reply(markdown.cut(text, 3 * markdown.MAX_TOOL_TEXT // 2), result)

    def _one_group(result: Triage, number: int, offset: int) -> CallToolResult:
        chosen = result.groups[number - 1]
        if offset >= chosen.count:
            raise UsageError(say("triage.no_such_page", count=chosen.count))
        longest = max(map(len, chosen.jobs)) + 4
        longest += max((len(each.model_dump_json()) + 8 for each in chosen.tests), default=0)
        chosen.jobs = chosen.jobs[offset:][: max(1, PAGE_CHARS // longest)]
        chosen.tests = [each for each in chosen.tests if each.job in chosen.jobs]
        others = ("unfinished_groups", "unread_groups", "noise", "notes", "actions", "fixed")
        alone = result.model_copy(update={"groups": [chosen]} | {key: [] for key in others})
        return reply(report.one_group(chosen, offset, wording), alone)
