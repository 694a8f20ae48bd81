"""Job ids: `vcjob/NAMESPACE/NAME` and `gang/NAMESPACE/NAME`."""

import re
import unicodedata
from typing import NamedTuple

from bwhy_tools.base.errors import UsageError
from bwhy_tools.base.wording import say

_JOB_ID = r"(vcjob|gang)/([a-z0-9][a-z0-9-]{0,62})/([A-Za-z0-9][\w.-]{0,252})"


class Reference(NamedTuple):
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return "/".join(self)


def is_reference(typed: str) -> bool:
    return bool(re.match(r"\s*(?:vcjob|gang)[/／]", typed))


def parse_reference(typed: str) -> Reference:
    match = re.fullmatch(_JOB_ID, unicodedata.normalize("NFKC", typed).strip(), re.ASCII)
    if match is None:
        raise UsageError(say("error.bad_reference", typed=typed))
    return Reference(*match.groups())
