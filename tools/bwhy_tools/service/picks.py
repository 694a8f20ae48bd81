"""Running what a person has picked, which may be another diagnosis."""

from functools import partial
from typing import TYPE_CHECKING

from bwhy_tools.service.core import Service
from bwhy_tools.service.diagnose import look_deeper

if TYPE_CHECKING:
    from bwhy_tools.remediation.approvals import Approvals


def approvals_for_a_pick(service: Service) -> "Approvals":
    return service.approvals(look_deeper=partial(look_deeper, service))
