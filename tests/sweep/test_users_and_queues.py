"""Whose jobs a group holds, and a sweep for one user or queue."""

import anyio
from rich.console import Console

from bwhy_tools.report.page import sweep_page
from bwhy_tools.report.sweep import for_model, for_terminal
from bwhy_tools.service.sweep import sweep
from farm import Farm
from support.incident import replaying


def reports(farm):
    """Return the result, and its text for a terminal, a model and a browser."""
    service = replaying(farm.document())
    result, snapshot = anyio.run(sweep, service, None)
    console = Console(width=400)
    with console.capture() as terminal:
        console.print(for_terminal(result, service.wording))
    page = anyio.run(sweep_page, service, result, snapshot)
    return result, [terminal.get(), for_model(result, service.wording), page]


def test_a_group_names_its_users_with_the_most_jobs_first():
    farm = Farm()
    for job, user in enumerate([*(f"u{n:02}" for n in range(25)), "zoe", "zoe", "u07"], start=1):
        farm.running(job, user, "cmp1", state="USUSP")
    result, texts = reports(farm)
    [group] = result.groups
    assert (group.user_count, len(group.users)) == (26, 20)
    for text in texts:
        assert "Users: u07, zoe, u00, u01, u02, 21 more." in text
