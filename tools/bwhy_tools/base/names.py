"""Names of users, hosts and queues as someone typed them."""

import re

from bwhy_tools.base.errors import UsageError
from bwhy_tools.base.wording import say


def checked_name(name: str) -> str:
    """Let through only what cannot be taken for an option."""
    if not re.fullmatch(r"\w[\w.@\\$-]{0,254}", name.strip()):
        raise UsageError(say("error.bad_name", typed=name))
    return name.strip()
