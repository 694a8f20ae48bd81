"""The messages of a conversation, kept within a model's context."""

import json
import re
from typing import Any, NamedTuple

Message = dict[str, Any]

TRIMMED = "[An older result was removed here. Call the tool again if you need it.]"
_TOOL_OUTPUT = re.compile(r"(?s)(<tool_output [^<>]*>\n).*?(\n</tool_output>|\Z)")


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: str  # JSON, if the model got it right


def estimated_tokens(value: object) -> int:
    """Count on the high side: a Chinese character is three bytes, and about one token."""
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace")) // 3


def as_data(tool: str, text: str) -> str:
    """Mark tool output as data, in tags that it cannot close."""
    name = re.sub(r"\W", "", tool)[:40]
    inert = re.sub(r"(?i)<(?=\s*+/?\s*+tool_output)", "&lt;", text)
    return f'<tool_output tool="{name}">\n{inert}\n</tool_output>'


def assistant_message(text: str, calls: list[ToolCall], thoughts: dict[str, str]) -> Message:
    message: Message = {"role": "assistant", "content": text}
    # A model that thinks between its calls refuses to go on without those thoughts.
    if calls:
        message |= thoughts
        message["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": _valid_json(call.arguments)},
            }
            for call in calls
        ]
    return message


def tool_message(call: ToolCall, content: str) -> Message:
    return {"role": "tool", "tool_call_id": call.id, "content": content}


def parse_arguments(arguments: str) -> dict[str, Any] | None:
    try:
        parsed = json.loads(arguments or "{}")
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) else None


def _valid_json(arguments: str) -> str:
    # Some servers refuse a history that holds their own model's malformed call.
    return json.dumps(parse_arguments(arguments) or {}, ensure_ascii=False)


def fitted(earlier_turns: list[list[Message]], turn: list[Message], room: int) -> list[Message]:
    """Drop old tool results, then old turns, then this turn's results but the first and last."""
    turns = [list(each) for each in earlier_turns]
    current = list(turn)

    def fits() -> bool:
        return estimated_tokens([turns, current]) <= room

    for old in turns:
        if not fits():
            old[:] = map(_without_results, old)
    while turns and not fits():
        del turns[0]
    for position in range(1, len(current) - 1):
        if not fits():
            current[position] = _without_results(current[position])
    return [message for old in turns for message in old] + current


def _without_results(message: Message) -> Message:
    return message | {"content": _TOOL_OUTPUT.sub(rf"\1{TRIMMED}\2", message["content"])}
