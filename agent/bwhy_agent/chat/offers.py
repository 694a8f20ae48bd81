"""The one menu that a turn ends with. What a model says never adds an option that loses work."""

from typing import Any, NamedTuple

from bwhy_agent.chat.head_start import diagnoses_in
from bwhy_agent.tool_result import ToolResult
from bwhy_tools.results.actions import Action
from bwhy_tools.service.asked_for import offer_on_request
from bwhy_tools.service.core import Service


class ShownMenu(NamedTuple):
    id: str
    subject: str
    actions: list[Action]
    was_asked_for: bool  # and does not come from a diagnosis


def menu_among(results: list[ToolResult]) -> ShownMenu | None:
    """Pick the one menu that a typed number will mean."""
    others = [
        each.data for each in results if each.tool != "diagnose_job" and each.data.get("menu")
    ]
    diagnoses = diagnoses_in(results)
    offers = others[-1:] or (diagnoses if len(diagnoses) == 1 else [])
    if not offers or not offers[0]["menu"]:
        return None
    actions = [Action.model_validate(action) for action in offers[0]["actions"]]
    return ShownMenu(offers[0]["menu"], offers[0].get("job", ""), actions, "ran" in offers[0])


async def withdraw_losses(service: Service, diagnosis: dict[str, Any]) -> None:
    """While one view says that the job works, no option may throw its work away."""
    if diagnosis["menu"]:
        menu = await service.approvals().without_losses(diagnosis["menu"])
        diagnosis["menu"] = menu.menu if menu else None
        diagnosis["actions"] = (
            [each.model_dump(mode="json") for each in menu.actions] if menu else []
        )


async def with_option(
    service: Service, menu: ShownMenu | None, job_id: str, kind: str
) -> ShownMenu:
    """For a person who has asked for it in so many words. Raises `BwhyError`."""
    # A diagnosis may offer the same for another job: the one that holds this one up.
    if menu and any(x.kind == kind and job_id in x.commands[0] for x in menu.actions):
        return menu
    offered = await offer_on_request(service, job_id, kind)
    return ShownMenu(offered.menu, job_id, offered.actions, was_asked_for=True)
