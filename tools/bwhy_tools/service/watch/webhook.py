"""Posting an alert. Its text holds job names, which must mention nobody and link nowhere."""

import html

import httpx2
from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_exponential

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.settings import WebhookShape
from bwhy_tools.base.wording import say
from bwhy_tools.service.watch.alerts import Event

TIMEOUT_SECONDS = 10
ATTEMPTS = 3


class Declined(BwhyError):
    """The receiver answered, and did not take this alert."""


def payload(event: Event, shape: WebhookShape) -> Event:
    text: str = event["text"]
    if shape == "slack":
        plain = {"mrkdwn": False, "parse": "none", "unfurl_links": False, "unfurl_media": False}
        return {"text": html.escape(text, quote=False), **plain}
    if shape == "feishu":
        # Feishu reads <at> tags and [links](...) in plain text, and has no escape for them.
        inert = text.translate(str.maketrans("<>", "＜＞")).replace("](", "] (")
        return {"msg_type": "text", "content": {"text": inert}}
    return event


def _is_worth_repeating(error: BaseException) -> bool:
    """After a time-out the post may have arrived, so it is left for the next round."""
    if isinstance(error, httpx2.HTTPStatusError):
        return error.response.is_server_error or error.response.status_code == 429
    return isinstance(error, httpx2.ConnectError)


async def post(url: str, event: Event, shape: WebhookShape) -> None:
    """Raises `BwhyError`, which never quotes the URL, as that is a secret."""
    attempts = AsyncRetrying(
        retry=retry_if_exception(_is_worth_repeating),
        stop=stop_after_attempt(ATTEMPTS),
        wait=wait_exponential(0.5),
        reraise=True,
    )
    try:
        async with httpx2.AsyncClient(timeout=TIMEOUT_SECONDS) as client:
            async for attempt in attempts:
                with attempt:
                    response = await client.post(url, json=payload(event, shape))
                    response.raise_for_status()
        # Feishu refuses with the status 200.
        refusal = response.json().get("code") if shape == "feishu" else None
    except httpx2.HTTPStatusError as error:
        refusal = f"HTTP {error.response.status_code}"
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, AttributeError) as error:
        raise BwhyError(say("error.webhook_failed", why=type(error).__name__)) from None
    if refusal:
        raise Declined(say("error.webhook_failed", why=refusal))
