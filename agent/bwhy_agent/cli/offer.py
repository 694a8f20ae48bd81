"""After a report: the prompt for its menu, or a line on how to approve later."""

from bwhy_agent.cli.common import Style
from bwhy_agent.cli.output import warn
from bwhy_tools.base.wording import say
from bwhy_tools.service.core import Service


def offer_or_mention(service: Service, menus: list[str], style: Style, is_one: bool = True) -> None:
    """`is_one`: the report on screen is about that menu alone."""
    if style.may_ask and is_one:
        from bwhy_agent.cli.approve import offer

        offer(service, menus[0])
    elif not style.json:
        menu = menus[0] if len(menus) == 1 else ""
        warn(service.wording(say("report.how_to_approve", menu=menu)).rstrip())
