"""One call to an OpenAI-compatible endpoint: streamed, retried, and failing with one sentence."""

import os
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import anyio
import openai
from openai.types.chat import ChatCompletionChunk
from openai.types.chat.chat_completion_chunk import ChoiceDeltaToolCall
from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception,
    stop_after_attempt,
    wait_random_exponential,
)

from bwhy_agent.chat.transcript import Message, ToolCall, estimated_tokens, parse_arguments
from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.masking import mask_secrets
from bwhy_tools.base.progress import Progress
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import Text, say

ATTEMPTS = 4
MAX_RETRY_AFTER_SECONDS = 60
# A model that thinks spends most of these before its answer.
MAX_REPLY_TOKENS = 16_384
# For a server that ignores the token limit, under a model that never stops.
MAX_REPLY_CHARS = 100_000
MAX_ANSWER_CHARS = 20_000
MAX_REPLY_SECONDS = 3600
# While llama.cpp reads a prompt, it reports only every 2,048 tokens: minutes apart on a CPU.
READING_PATIENCE = 10
# Servers differ in what they accept, and say so only by refusing a request.
_OPTIONAL = {
    "stream_options": "stream_options",
    "max_tokens": "max_(?:completion_)?tokens|context length",
    "tools": r"\btool",
    "response_format": "response_format|json_schema|grammar",
    "extra_body": "return_progress",
}
# llama.cpp refuses tools with 500 if it was started without --jinja.
_REFUSALS = (400, 422, 500, 501)
# vLLM has renamed the first, and takes back only the one that it sends.
_THOUGHT_FIELDS = ("reasoning_content", "reasoning")


class ModelUnavailable(BwhyError):
    pass


class _BrokenStream(Exception):
    pass


class Reply(NamedTuple):
    text: str
    calls: list[ToolCall]
    was_cut: bool
    prompt_tokens: int
    completion_tokens: int
    is_estimate: bool
    thoughts: dict[str, str]


@dataclass
class _Assembly:
    """A reply as its chunks arrive."""

    text: str = ""
    thoughts: dict[str, str] = field(default_factory=dict)
    calls: list[ToolCall] = field(default_factory=list)
    places: dict[int | None, int] = field(default_factory=dict)  # in `calls`, by the stream's index
    finish_reason: str | None = None
    usage: tuple[int, int] | None = None

    @property
    def length(self) -> int:
        thought = max(map(len, self.thoughts.values()), default=0)
        return len(self.text) + thought + sum(len(call.arguments) + 1 for call in self.calls)

    def add(self, chunk: ChatCompletionChunk) -> None:
        if chunk.usage:
            self.usage = chunk.usage.prompt_tokens or 0, chunk.usage.completion_tokens or 0
        for choice in (chunk.choices or [])[:1]:
            self.finish_reason = choice.finish_reason or self.finish_reason
            if choice.delta is None:
                continue
            self.text += choice.delta.content or ""
            for name in _THOUGHT_FIELDS:
                if thought := getattr(choice.delta, name, None):
                    self.thoughts[name] = self.thoughts.get(name, "") + thought
            for part in choice.delta.tool_calls or []:
                self._add_to_call(part)

    def _add_to_call(self, part: ChoiceDeltaToolCall) -> None:
        name = (part.function and part.function.name) or ""
        arguments = (part.function and part.function.arguments) or ""
        place = self.places.get(part.index)
        # Some servers give every call the index 0, and each starts with its name.
        if place is None or (name and _is_whole(self.calls[place])):
            place = self.places[part.index] = len(self.calls)
            is_own_id = part.id and part.id not in [call.id for call in self.calls]
            self.calls.append(ToolCall(str(part.id) if is_own_id else f"call_{place}", "", ""))
        call = self.calls[place]
        self.calls[place] = ToolCall(call.id, name or call.name, call.arguments + arguments)


def _is_whole(call: ToolCall) -> bool:
    return bool(call.arguments) and parse_arguments(call.arguments) is not None


class Endpoint:
    def __init__(self, settings: Settings, attempts: int = ATTEMPTS):
        self._attempts = attempts
        self.model = settings.model
        self._timeout = settings.model_timeout
        self._refused: set[str] = set()

    @property
    def missing(self) -> Text | None:
        if not (os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_KEY")):
            return say("model.no_endpoint")
        return None if self.model else say("model.no_name")

    async def complete(
        self,
        messages: list[Message],
        tools: list[dict[str, Any]],
        progress: Progress,
        schema: dict[str, Any] | None = None,
    ) -> Reply:
        """With a `schema`, the reply is asked to be JSON of it. Raises `ModelUnavailable`."""
        if self.missing:
            raise ModelUnavailable(self.missing)

        async def sleep(seconds: float) -> None:
            await progress(say("progress.retry", seconds=round(seconds)))
            await anyio.sleep(seconds)

        retrying = AsyncRetrying(
            retry=retry_if_exception(_is_passing),
            stop=stop_after_attempt(self._attempts),
            wait=_pause,
            sleep=sleep,
            reraise=True,
        )
        # A local llama.cpp may read the prompt for minutes, and says so only if it is asked to.
        is_local = os.environ.get("OPENAI_BASE_URL", "").startswith("http://")
        optional = {
            "stream_options": {"include_usage": True},
            "max_tokens": MAX_REPLY_TOKENS,
            "tools": tools,
            "response_format": schema
            and {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}},
            "extra_body": is_local and {"return_progress": True},
        }
        try:
            reply: Reply = await retrying(self._adapting, messages, optional, progress)
        except (openai.OpenAIError, _BrokenStream, TimeoutError, ValueError) as error:
            raise ModelUnavailable(self._explain(error)) from error
        return reply

    async def _adapting(
        self, messages: list[Message], optional: dict[str, Any], progress: Progress
    ) -> Reply:
        while True:
            sent = {
                name: value
                for name, value in optional.items()
                if value and name not in self._refused
            }
            try:
                return await self._stream(messages, sent, progress)
            except openai.APIStatusError as error:
                blamed = [name for name in sent if re.search(_OPTIONAL[name], error.message)]
                if not blamed or error.status_code not in _REFUSALS:
                    raise
                self._refused.add(blamed[0])

    async def _stream(
        self, messages: list[Message], options: dict[str, Any], progress: Progress
    ) -> Reply:
        reply = _Assembly()
        # A local server needs no key, but the client insists on one.
        key = os.environ.get("OPENAI_API_KEY") or "none"
        await progress(say("progress.model", model=self.model, chars=0))
        with anyio.fail_after(self._timeout) as silence:
            async with openai.AsyncOpenAI(api_key=key, max_retries=0, timeout=None) as client:
                create: Callable[..., Awaitable[Any]] = client.chat.completions.create
                stream = await create(model=self.model, messages=messages, stream=True, **options)
                async with stream:
                    await self._receive(stream, reply, progress, silence)
        if reply.finish_reason is None:
            raise _BrokenStream
        usage = reply.usage or (
            estimated_tokens([messages, options.get("tools")]),
            reply.length // 4,
        )
        text = re.sub(r"(?s)\A(?:\s*<think>)?.*?</think>", "", reply.text).strip()
        was_cut = reply.finish_reason not in ("stop", "tool_calls", "function_call", "eos")
        longest = max([len(text), *(len(call.arguments) for call in reply.calls)])
        was_cut = was_cut or longest > MAX_ANSWER_CHARS
        return Reply(text, reply.calls, was_cut, *usage, reply.usage is None, reply.thoughts)

    async def _receive(
        self, stream: Any, reply: _Assembly, progress: Progress, silence: anyio.CancelScope
    ) -> None:
        """A slow model may take as long as it needs, so long as it keeps sending."""
        latest = anyio.current_time() + MAX_REPLY_SECONDS
        try:
            async for chunk in stream:
                patience = READING_PATIENCE if getattr(chunk, "prompt_progress", None) else 1
                silence.deadline = min(latest, anyio.current_time() + patience * self._timeout)
                reply.add(chunk)
                await progress(say("progress.model", model=self.model, chars=reply.length))
                if reply.length > MAX_REPLY_CHARS:
                    reply.finish_reason = "length"
                    return
        except (ValueError, AttributeError, TypeError) as error:
            # The SDK hands on whatever the server sent, in any shape.
            raise _BrokenStream from error

    def _explain(self, error: Exception) -> Text:
        match error:
            case openai.AuthenticationError() | openai.PermissionDeniedError():
                return say("model.bad_key")
            case openai.NotFoundError():
                return say("model.not_found", model=self.model)
            case openai.RateLimitError():
                return say("model.rate_limited")
            case openai.APIStatusError():
                said = mask_secrets(error.message)
                return say("model.refused", status=error.status_code, said=said)
            case TimeoutError() | openai.APITimeoutError():
                return say("model.timeout", seconds=f"{self._timeout:g}")
            case _BrokenStream():
                return say("model.broken")
            case _:
                return say("model.unreachable")


def _retry_after(error: BaseException | None) -> float | None:
    if not isinstance(error, openai.APIStatusError):
        return None
    header = error.response.headers.get("retry-after", "")
    if re.fullmatch(r"\d+(\.\d+)?", header):
        return float(header)
    try:
        return max(0.0, (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds())
    except (ValueError, TypeError):
        return None


def _is_passing(error: BaseException) -> bool:
    if isinstance(error, openai.APIStatusError):
        is_worth_the_wait = (_retry_after(error) or 0) <= MAX_RETRY_AFTER_SECONDS
        return (error.status_code in (408, 429) or error.status_code >= 500) and is_worth_the_wait
    return isinstance(error, openai.APIError | _BrokenStream)


def _pause(state: RetryCallState) -> float:
    asked = _retry_after(state.outcome.exception() if state.outcome else None)
    return wait_random_exponential(multiplier=0.5)(state) if asked is None else asked
