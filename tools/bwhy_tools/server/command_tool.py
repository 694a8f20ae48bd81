"""The tool `run_command`."""

from typing import Annotated

from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult

from bwhy_tools.base.wording import Wording, say
from bwhy_tools.report import markdown
from bwhy_tools.results.actions import CommandResult
from bwhy_tools.server.arguments import LongText
from bwhy_tools.server.replies import PROBES, READS, reply
from bwhy_tools.service.core import Service
from bwhy_tools.service.run_command import answer_command


def add_command_tool(server: MCPServer, service: Service) -> None:
    @server.tool(title="Run a command", annotations=PROBES if service.settings.may_probe else READS)
    async def run_command(command: LongText) -> Annotated[CallToolResult, CommandResult]:
        """Run one read-only query (bjobs, bhist, squeue, sacct, lmstat, df...), with pipes but no
        shell. A command that changes a job is not run: it returns a menu."""
        result = await answer_command(service, command)
        return reply(_as_text(result, service.wording), result)


def _as_text(result: CommandResult, wording: Wording) -> str:
    parts = [markdown.escape(note) for note in result.notes]
    if not result.ran:
        return "\n\n".join([*parts, markdown.menu(result.menu, result.actions, wording)])
    output = "\n".join(filter(None, [result.stdout.rstrip(), result.stderr.rstrip()]))
    if output:
        parts.insert(0, markdown.code_block(output))
    if result.exit or not parts:
        parts.append(wording(say("note.exit_status", status=result.exit)))
    return "\n\n".join(parts)
