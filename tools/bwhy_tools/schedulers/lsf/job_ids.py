"""Job ids: `4711`, or `4711[3]` for an element of an array."""

import re
import unicodedata
from collections.abc import Mapping

from bwhy_tools.base.errors import UsageError
from bwhy_tools.base.wording import say

JOB_VARIABLES = ("LSB_JOBID", "LSB_JOBINDEX")
_JOB_ID = re.compile(r"([0-9]{1,18})(?:\[([0-9]{1,10})\])?")


def parse_job_id(typed: str) -> str:
    """Return the id in its plain form. Raises `UsageError`."""
    # Chinese input methods give full-width digits, and ids are often pasted as "<4711>".
    cleaned = unicodedata.normalize("NFKC", typed).strip().removeprefix("<").removesuffix(">")
    match = _JOB_ID.fullmatch(cleaned)
    if match is None:
        raise UsageError(say("error.bad_job_id", typed=typed))
    number, index = match.groups()
    if int(number) == 0 or (index and int(index) == 0):
        raise UsageError(say("error.job_zero"))
    return f"{int(number)}[{int(index)}]" if index else str(int(number))


def split_job_id(job_id: str) -> tuple[str, str | None]:
    number, _, index = job_id.removesuffix("]").partition("[")
    return number, index or None


def job_with(variables: Mapping[str, str]) -> str | None:
    number, index = map(variables.get, JOB_VARIABLES)
    return f"{number}[{index}]" if number and index not in (None, "0") else number
