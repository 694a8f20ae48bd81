"""Job ids: `4711`, `4711_3` for an element of an array, `4711+1` for a heterogeneous job's part."""

import re
import unicodedata
from collections.abc import Mapping

from bwhy_tools.base.errors import UsageError
from bwhy_tools.base.wording import say

JOB_VARIABLES = ("SLURM_JOB_ID", "SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID")
_JOB_ID = re.compile(r"([0-9]{1,10})(?:([_+])([0-9]{1,10})|_?\[([0-9]{1,10})\])?")


def _cleaned(typed: str) -> str:
    return unicodedata.normalize("NFKC", typed).strip()


def is_slurms_alone(typed: str) -> bool:
    return bool(re.match(r"[0-9]+[_+]", _cleaned(typed)))


def parse_job_id(typed: str) -> str:
    """Return the id in its plain form. LSF's `4711[3]` is taken too. Raises `UsageError`."""
    match = _JOB_ID.fullmatch(_cleaned(typed))
    if match is None or int(match[1]) == 0:
        raise UsageError(say("error.bad_job_id", typed=typed))
    number, sign, index, bracketed = match.groups()
    if index is None and bracketed is None:
        return str(int(number))
    return f"{int(number)}{sign or '_'}{int(index or bracketed)}"


def job_with(variables: Mapping[str, str]) -> str | None:
    raw_id, array, index = map(variables.get, JOB_VARIABLES)
    return f"{array}_{index}" if array and index else raw_id
