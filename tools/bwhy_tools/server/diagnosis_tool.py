"""The tool `diagnose_job`."""

from typing import Annotated, Any

from mcp.server.mcpserver import Context, MCPServer
from mcp.types import CallToolResult
from pydantic import Field, create_model

from bwhy_tools.report.markdown import report_for_model
from bwhy_tools.results.diagnosis import Diagnoses, Diagnosis
from bwhy_tools.server.arguments import Count, JobId
from bwhy_tools.server.replies import PROBES, READS, reply, reporting_to
from bwhy_tools.service.core import Service
from bwhy_tools.service.diagnose import diagnose_jobs


class Several(Diagnoses):
    causes: dict[str, str] = Field(description="By job, also of those cut from the list")


# One job has the keys of a diagnosis at top level, and several have a list, so all are optional.
_EITHER: dict[str, Any] = {
    name: (field.annotation, Field(default=None, description=field.description))
    for name, field in (Diagnosis.model_fields | Several.model_fields).items()
}
DiagnoseResult = create_model("DiagnoseResult", **_EITHER)


def add_diagnosis_tool(server: MCPServer, service: Service) -> None:
    @server.tool(
        title="Diagnose a job", annotations=PROBES if service.settings.may_probe else READS
    )
    async def diagnose_job(
        ctx: Context,
        job: JobId | None = None,
        limit: Annotated[Count | None, Field(description="Diagnoses to return in full")] = None,
    ) -> Annotated[CallToolResult, DiagnoseResult]:
        """Say why a job is stuck, slow, pending or failed, with proof and numbered options. Start
        here. Takes a job's name too. With no job, covers the user's unfinished jobs.
        Changes no job."""
        progress = reporting_to(ctx, service.wording)
        result = await diagnose_jobs(service, [] if job in (None, "") else [str(job)], progress)
        only_one = len(result.diagnoses) == result.total == 1
        text = report_for_model(result, service.wording)
        if only_one:
            return reply(text, result.diagnoses[0])
        causes = {each.job: each.cause for each in result.diagnoses}
        result.diagnoses = result.diagnoses[:limit]
        return reply(text, Several(**dict(result), causes=causes))
