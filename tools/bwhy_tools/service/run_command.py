"""The whole of `run_command`: from a line to its result, its menu or its recorded refusal."""

from bwhy_tools.base.errors import Refused, UsageError
from bwhy_tools.base.wording import Wording, both_ends, say
from bwhy_tools.commands.changes import changes_a_job
from bwhy_tools.commands.proposals import Proposal
from bwhy_tools.commands.runner import CommandRunner, Ran
from bwhy_tools.results.actions import CommandResult
from bwhy_tools.service.asked_for import as_menu
from bwhy_tools.service.core import Service
from bwhy_tools.sources.read_rule import Secret


async def answer_command(service: Service, line: str) -> CommandResult:
    sources = service.sources()
    approvals = service.approvals(sources)
    try:
        answer = await CommandRunner(sources).handle(line)
    except (Refused, UsageError) as error:
        why = say("refusal.nothing_run", why=error.text)
        await approvals.note_refusal(why, line=line[:4000])
        if isinstance(error, Secret) or changes_a_job(line):
            raise Refused(why) from error
        raise Refused(say("hint.other_tools", why=why)) from error
    if isinstance(answer, Ran):
        return _output(answer, service.wording)
    return await _menu(line, answer, service)


def _output(ran: Ran, wording: Wording) -> CommandResult:
    result = ran.result
    return CommandResult(
        command=result.source,
        ran=True,
        exit=result.exit,
        stdout=both_ends(result.stdout, result.head, result.dropped_bytes),
        stderr=both_ends(result.stderr),
        notes=[wording(note) for note in ran.notes],
        menu=None,
        actions=[],
    )


async def _menu(line: str, proposal: Proposal, service: Service) -> CommandResult:
    menu = await as_menu(service, proposal)
    return CommandResult(
        command=line,
        ran=False,
        exit=None,
        stdout="",
        stderr="",
        notes=[service.wording.label("note.became_menu")],
        menu=menu.menu,
        actions=menu.actions,
    )
