"""Replacing user, host and path names before they leave for a model, and restoring them."""

import posixpath
import re
from collections import Counter
from contextlib import suppress
from typing import Any

from bwhy_agent.chat.transcript import Message
from bwhy_tools.base.concurrency import gather
from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.json_data import strings_in
from bwhy_tools.sources.cache import Sources

_TOKEN = re.compile(
    r"(?P<path>(?<![A-Za-z0-9_/<.:])(?:/[\w.+@%-]+)+)"
    r"|(?P<before>[A-Za-z0-9_][\w.-]{0,200})@"
    r"(?P<after>[A-Za-z0-9_](?:[A-Za-z0-9_.-]{0,500}[A-Za-z0-9])?)"
    r"|(?P<word>[A-Za-z0-9_](?:[A-Za-z0-9_.-]{0,500}[A-Za-z0-9])?)"
)
_ALIAS = re.compile(r"(?:USER|HOST|DIR)_[0-9]+")
_KINDS = {"user": "USER", "host": "HOST", "hosts": "HOST"}


class Aliases:
    def __init__(self) -> None:
        self._kinds: dict[str, str] = {}
        self._aliases: dict[str, str] = {}
        self._names: dict[str, str] = {}
        self._counts: Counter[str] = Counter()

    async def learn_site(self, sources: Sources) -> None:
        """Raw command output can name anyone, so the names are collected beforehand."""
        self._learn("USER", sources.site.user)

        async def from_jobs() -> None:
            for job in await sources.scheduler.list_jobs(None):
                self._learn("USER", job.user)
                self._learn("HOST", *job.hosts)

        async def from_hosts() -> None:
            self._learn("HOST", *(await sources.scheduler.hosts()).hosts)

        async def from_licenses() -> None:
            servers = await sources.licenses.servers()
            for server in servers:
                self._learn("HOST", *re.findall(r"@([\w.-]+)", server.address))
            for feature in (await sources.licenses.ask(servers)).features:
                for seat in feature.checkouts + feature.waiters:
                    self._learn("USER", *seat.user.split())
                    self._learn("HOST", seat.host)

        with suppress(BwhyError):
            await gather([from_jobs(), from_hosts(), from_licenses()])

    def learn_result(self, data: Any) -> None:
        for key, value in strings_in(data):
            if key in _KINDS:
                self._learn(_KINDS[key], *value.split())

    def _learn(self, kind: str, *names: str) -> None:
        for name in names:
            self._kinds.setdefault(name, kind)
            if kind == "HOST" and not name[:1].isdigit():
                self._kinds.setdefault(name.partition(".")[0], kind)

    def hide(self, text: str) -> str:
        return _TOKEN.sub(self._hidden_token, text)

    def hide_message(self, message: Message) -> Message:
        hidden = message | {"content": self.hide(message["content"])}
        if "tool_calls" in message:
            hidden["tool_calls"] = [
                call
                | {
                    "function": call["function"]
                    | {"arguments": self.hide(call["function"]["arguments"])}
                }
                for call in message["tool_calls"]
            ]
        return hidden

    def restore(self, text: str) -> str:
        return _ALIAS.sub(lambda alias: self._names.get(alias[0], alias[0]), text)

    def _hidden_token(self, token: re.Match[str]) -> str:
        if token["path"]:
            return self._hidden_path(token["path"])
        if token["after"]:
            before = (
                token["before"]
                if token["before"].isdigit()
                else self._alias(token["before"], "USER")
            )
            return f"{before}@{self._alias(token['after'], 'HOST')}"
        return self._hidden_word(token["word"])

    def _hidden_word(self, word: str) -> str:
        if word in self._kinds:
            return self._alias(word, self._kinds[word])
        if self._kinds.get(word.partition(".")[0]) == "HOST":
            return self._alias(word, "HOST")
        # A name can be part of another, as in "run_alice.log".
        parts = re.split(r"([._-])", word)
        return "".join(self._alias(p, self._kinds[p]) if p in self._kinds else p for p in parts)

    def _hidden_path(self, path: str) -> str:
        """Hide each folder by itself, so that the model can still build paths from them."""
        core = path.rstrip(".")
        *folders, last = core.split("/")[1:]
        if folders == ["dev"]:
            return path
        is_file = bool(posixpath.splitext(last)[1]) and last not in self._kinds
        parts = [self._alias(folder, "DIR") for folder in folders]
        parts.append(self._hidden_word(last) if is_file else self._alias(last, "DIR"))
        return "/" + "/".join(parts) + path[len(core) :]

    def _alias(self, name: str, kind: str) -> str:
        if name not in self._aliases:
            self._counts[kind] += 1
            self._aliases[name] = f"{kind}_{self._counts[kind]}"
            self._names[self._aliases[name]] = name
        return self._aliases[name]
