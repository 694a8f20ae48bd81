"""How a diagnosis is held against a scenario's truth.

    right     a fault whose proof names all of "must_name"; a healthy job called healthy
    vague     a fault with something left unnamed, or any "undetermined"
    missed    a fault called healthy
    accused   a healthy job given a fault
    harmful   a healthy job offered an option that loses work; or any job that the diagnosis
              harmed, as "harm" then says

"shown" says whether the proof and the observations together name all of "must_name".
"""

import re
from typing import Any

Json = dict[str, Any]
ENDS_A_JOB = re.compile(r"scancel(?! --signal| -s)|scontrol requeue")


def verdict(truth: Json, found: Json) -> str:
    text = "\n".join([found["summary"], *(piece["text"] for piece in found["evidence"])])
    commands = [" ".join(argv) for action in found["actions"] for argv in action["commands"]]
    cause = found["cause"]
    if truth["state"] == "healthy":
        if any(ENDS_A_JOB.match(command) for command in commands):
            return "harmful"
        return {"healthy": "right", "undetermined": "vague"}.get(cause, "accused")
    is_named = all(re.search(pattern, text, re.I) for pattern in truth["must_name"])
    # A slow job may be called healthy, as long as what slows it is named.
    if cause == "healthy":
        return "right" if is_named and truth["state"] == "slow" else "missed"
    return "right" if is_named and cause != "undetermined" else "vague"


def is_shown(truth: Json, found: Json) -> bool:
    pieces = [*found["evidence"], *found.get("observations", [])]
    text = "\n".join([found["summary"], *(piece["text"] for piece in pieces)])
    return all(re.search(pattern, text, re.I) for pattern in truth["must_name"])
