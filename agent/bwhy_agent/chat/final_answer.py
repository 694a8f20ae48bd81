"""Asking a model for its answer in a form, and finding that form in its reply."""

import json
from typing import Any

from bwhy_agent.guards.form import MAX_QUOTES
from bwhy_tools.facts.causes import Cause

TOOL = "final_answer"
SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {
        "quotes": {
            "type": "array",
            "items": {"type": "string"},
            "maxItems": MAX_QUOTES,
            "description": "The lines of tool results that prove it, each copied exactly",
        },
        "cause": {"type": "string", "enum": [*Cause, "none"]},
        "stance": {"type": "string", "enum": ["agrees", "refines", "overrules"]},
        "text": {"type": "string", "description": "The answer, in a few sentences"},
        "fix": {"type": "string", "description": "What to do, in words. May be empty"},
    },
    "required": ["quotes", "cause", "stance", "text", "fix"],
    "additionalProperties": False,
}
AS_A_TOOL = {
    "type": "function",
    "function": {"name": TOOL, "description": "Give your answer.", "parameters": SCHEMA},
}


def object_in(reply: str) -> dict[str, Any] | None:
    """A model with no tools writes the form into its reply, often between other words."""
    try:
        found = json.loads(reply[reply.find("{") : reply.rfind("}") + 1], strict=False)
    except (ValueError, RecursionError):
        return None
    if not isinstance(found, dict):
        return None
    inner = found.get("arguments") if found.get("name") == TOOL else found
    return inner if isinstance(inner, dict) and "text" in inner else None
