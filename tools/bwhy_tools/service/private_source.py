"""Taking out of a recording the job's files and variables, and what older releases kept."""

import json
import re
from typing import Any

from bwhy_tools.node import scripts
from bwhy_tools.node.inspector import MARKER
from bwhy_tools.site.recording import Recording

_RESULT = re.compile(rf"{MARKER} (.*)")


def without_private_source(recording: Recording) -> Recording:
    commands = [
        each.model_copy(update={"stdout": _RESULT.sub(_screened, each.stdout)})
        for each in recording.commands
    ]
    return recording.model_copy(update={"commands": commands, "job_files": []})


def _screened(found: re.Match[str]) -> str:
    try:
        result = json.loads(found[1], object_hook=_screened_part)
    except (ValueError, RecursionError):
        # A result that was cut short tells a replay nothing, and may hold anything.
        return f"{MARKER} "
    return f"{MARKER} {json.dumps(result, separators=(',', ':'))}"


def _screened_part(part: dict[str, Any]) -> dict[str, Any]:
    # They are full of names, and no diagnosis reads them.
    part = {key: part[key] for key in part if key not in ("safe_variables", "variable_names")}
    if part.get("may_be_quoted") is False:
        return part | {"text": "", "before": ""}
    # Nobody asked whether a script may be read unless its file is named.
    if isinstance(part.get("script"), str) and "script_file" not in part:
        return part | {"script": scripts.outline(part["script"]), "is_script_withheld": True}
    return part
