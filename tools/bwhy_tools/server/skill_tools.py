"""Skills for clients without the Skills extension: as prompts, and through a tool."""

from collections.abc import Callable
from typing import Annotated

from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult
from pydantic import Field

from bwhy_tools.results.site import SkillText
from bwhy_tools.server.arguments import MAX_TEXT_CHARS, LongText, Name
from bwhy_tools.server.replies import READS, reply
from bwhy_tools.service.skills import RULES_FILE, SkillPack

# A prompt has no schema, so its limit is stated in words.
_Question = Annotated[LongText, Field(description=f"At most {MAX_TEXT_CHARS} characters")]


def add_skills(server: MCPServer, pack: SkillPack) -> None:
    names = ", ".join(skill.name for skill in pack.skills())
    description = f"Read a method: {names}. For a file that one links to: NAME/references/FILE."

    @server.tool(title="Read a skill", description=description, annotations=READS)
    async def read_skill(name: Name) -> Annotated[CallToolResult, SkillText]:
        skill = pack.read(name)
        return reply(skill.text, skill)

    for skill in pack.skills():
        server.prompt(skill.name, description=skill.description)(_prompt(pack, skill.name))


def _prompt(pack: SkillPack, name: str) -> Callable[[str], str]:
    def prompt(question: _Question = "") -> str:
        # A prompt cannot link to a file, so the rules come with it.
        rules = pack.catalog.files.get(f"{name}/{RULES_FILE}", "")
        return f"{pack.read(name).text}\n\n{rules!s}\n{question}".strip()

    return prompt
