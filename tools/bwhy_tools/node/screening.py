"""What of an inspector's result may be shown and recorded."""

import json
from collections.abc import Callable
from typing import Any

from bwhy_tools.base.masking import PRIVATE_KEY, mask_secrets
from bwhy_tools.node import scripts
from bwhy_tools.node.inspection import parse_inspection
from bwhy_tools.node.inspector import MARKER
from bwhy_tools.node.inspector.clients import about_licenses

MayRead = Callable[[str], bool]


def screened(output: str, may_read: MayRead, may_read_if_used: MayRead = lambda path: False) -> str:
    """Mask the secrets in a result, and drop the text of files that may not be read."""
    chatter = mask_secrets(output.partition(MARKER)[0])
    inspection = parse_inspection(output)
    if inspection is None:
        return chatter
    result = inspection.model_dump(exclude_defaults=True)
    tails = result.get("tails", [])
    own = (file for each in inspection.processes if each.in_job for file in each.files)
    written = {file.target for file in own if file.writes and may_read_if_used(file.target)}
    # Of a log outside the job's folders, only a word on licenses is kept.
    others = [*result.get("license_tails", ()), *(x for x in tails if not may_read(x["path"]))]
    result["tails"] = _masked([tail for tail in tails if may_read(tail["path"])])
    result["license_tails"] = _masked(about_licenses([x for x in others if x["path"] in written]))
    for process in result.get("processes", ()):
        _screen_process(process, may_read)
    return f"{chatter}{MARKER} {json.dumps(result, separators=(',', ':'))}\n"


def _masked(tails: list[dict[str, Any]]) -> list[dict[str, Any]]:
    open_ones = (tail for tail in tails if PRIVATE_KEY not in tail.get("text", ""))
    return [tail | {"text": mask_secrets(tail.get("text", ""))} for tail in open_ones]


def _screen_process(process: dict[str, Any], may_read: MayRead) -> None:
    if "script_file" in process and not may_read(process["script_file"]):
        process["script"] = scripts.outline(process.get("script", ""))
        process["is_script_withheld"] = True
    _mask(process, "command", "script")
    if variables := process.get("safe_variables"):
        _mask(variables, *variables)
    for stack in process.get("stacks", ()):
        for frame in stack.get("frames", ()):
            if ("text" in frame or "before" in frame) and not may_read(frame["file"]):
                frame |= {"text": "", "before": ""}
            _mask(frame, "text", "before")


def _mask(part: dict[str, Any], *keys: str) -> None:
    part |= {key: mask_secrets(part[key]) for key in keys if key in part}
