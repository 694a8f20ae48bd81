"""Building the MCP server."""

from importlib.metadata import version

from mcp.extensions.skills.server import Skills
from mcp.server.auth.provider import TokenVerifier
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import MCPServer

from bwhy_tools.base.templates import render
from bwhy_tools.base.wording import one_line
from bwhy_tools.server.action_tool import add_action_tool
from bwhy_tools.server.command_tool import add_command_tool
from bwhy_tools.server.diagnosis_tool import add_diagnosis_tool
from bwhy_tools.server.docs_tool import add_docs_tool
from bwhy_tools.server.exit import MaskingServer
from bwhy_tools.server.inside_tools import add_inside_tools
from bwhy_tools.server.lookup_tools import add_lookup_tools
from bwhy_tools.server.operator_tools import add_menu_list_tool, add_operator_tools
from bwhy_tools.server.skill_tools import add_skills
from bwhy_tools.server.triage_tool import add_triage_tool
from bwhy_tools.service.core import Service
from bwhy_tools.service.skills import SkillPack


def build_server(
    service: Service,
    verifier: TokenVerifier | None = None,
    auth: AuthSettings | None = None,
    is_for_own_agent: bool = False,
) -> MCPServer:
    """Our own agent sends a model only the text, and checks its answers against the whole."""
    pack = SkillPack(service.settings)
    instructions = render(
        "instructions.md.j2",
        user=None if service.is_shared else one_line(service.user),
        rules=render("rules.md"),
        shows_menus=service.makes_menus and not is_for_own_agent,
        conventions=pack.conventions,
    )
    server = MaskingServer(
        "bwhy",
        version=version("bwhy"),
        instructions=instructions,
        extensions=[Skills(pack.catalog)],
        log_level=None,
        token_verifier=verifier,
        auth=auth,
    )
    server.service, server.cuts_results = service, not is_for_own_agent
    add_diagnosis_tool(server, service)
    add_inside_tools(server, service)
    add_triage_tool(server, service)
    add_lookup_tools(server, service)
    add_docs_tool(server, service)
    add_command_tool(server, service)
    add_operator_tools(server, service)
    if service.makes_menus:
        add_action_tool(server, service)
    if service.makes_menus and service.is_shared:
        add_menu_list_tool(server, service)
    add_skills(server, pack)
    return server
