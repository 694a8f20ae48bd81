"""Menus and the audit log as plain text."""

from bwhy_tools.base.wording import Wording, command_line, one_line, say
from bwhy_tools.report.listings import columns
from bwhy_tools.report.outline import list_line, prompt_of, shown_commands
from bwhy_tools.results.actions import AuditEntry
from bwhy_tools.results.menu import Menu


def subject(menu: Menu, wording: Wording) -> str:
    if menu.members or (menu.job is None and menu.cause):
        return wording(say("sets.subject", user=menu.user, cluster=menu.cluster))
    if menu.job is None:
        return wording(say("report.menu_new_job", cluster=menu.cluster))
    job = menu.job
    name = one_line(job.name, 40)
    return wording(
        say(
            "report.menu_job",
            job=job.id,
            user=job.user,
            name=name,
            state=job.state,
            cluster=menu.cluster,
        )
    )


def question(menu: Menu, hint: int, wording: Wording) -> str:
    """Show the whole menu. The model's number is mentioned, and chooses nothing."""
    lines = [subject(menu, wording), menu.summary, ""]
    for action in menu.actions:
        lines.append(f"{action.number}. {action.title} ({action.cost})")
        lines += [f"   {prompt_of(argv)}{command_line(argv)}" for argv in shown_commands(action)]
        lines += [f"   {listed}" for listed in [list_line(action, wording)] if listed]
    return "\n".join([*lines, "", wording(say("report.question", hint=hint))])


def table(pending: list[Menu], wording: Wording) -> str:
    rows = [(each.menu, each.user, f"{subject(each, wording)}: {each.summary}") for each in pending]
    return columns(rows) if rows else wording.label("report.no_menus")


def audit_table(entries: list[AuditEntry], wording: Wording) -> str:
    if not entries:
        return wording.label("listing.no_audit")
    answered = {(each.menu, str(each.commands)) for each in entries if each.event == "result"}
    rows: list[list[object]] = [list(wording.label("listing.audit_columns").split())]
    for entry in entries:
        parts = ["; ".join(map(command_line, entry.commands[:20])) or entry.line]
        if entry.event == "approved":
            parts.append(wording(say("listing.picked", number=entry.number, via=entry.via)))
        elif entry.event == "intent" and (entry.menu, str(entry.commands)) not in answered:
            parts.append(wording.label("listing.no_result"))
        elif entry.event != "proposed" or not entry.commands:
            parts.append(entry.detail)
        when = f"{entry.at:%m-%d %H:%M:%S}" if entry.at else None
        rows.append([when, entry.event, entry.menu, entry.job, " -> ".join(filter(None, parts))])
    return columns(rows)
