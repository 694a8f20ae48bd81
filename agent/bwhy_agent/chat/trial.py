"""Trying whether the site's model answers, and whether it can call tools."""

from bwhy_agent.chat.endpoint import Endpoint, ModelUnavailable
from bwhy_agent.chat.transcript import parse_arguments
from bwhy_tools.base.progress import no_progress
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import Wording, say
from bwhy_tools.results.site import CheckItem

_QUESTION = "Is job 4711 stuck? Call the tool diagnose_job to find out. Say nothing else."
_TOOL = {
    "type": "function",
    "function": {
        "name": "diagnose_job",
        "description": "Say why a job is stuck.",
        "parameters": {"type": "object", "properties": {"job": {"type": "string"}}},
    },
}


async def try_model(settings: Settings, wording: Wording) -> CheckItem:
    """Some chat templates drop the tools in silence, so only a real call proves anything."""
    try:
        messages = [{"role": "user", "content": _QUESTION}]
        reply = await Endpoint(settings, attempts=1).complete(messages, [_TOOL], no_progress)
    except ModelUnavailable as error:
        return CheckItem(name="model", status="missing", detail=wording(error.text))
    calls = [(call.name, parse_arguments(call.arguments) or {}) for call in reply.calls]
    works = any(name == "diagnose_job" and "4711" in str(given) for name, given in calls)
    text = say("model.calls_tools" if works else "model.no_tools", model=settings.model)
    return CheckItem(name="model", status="ok" if works else "warning", detail=wording(text))
