"""The service of a shared server, in which each request runs as the caller that its token names."""

from mcp.server.auth.middleware.auth_context import get_access_token

from bwhy_tools.base.concurrency import Recent
from bwhy_tools.base.errors import Refused
from bwhy_tools.base.wording import say
from bwhy_tools.facts.caller import Caller
from bwhy_tools.service.core import Service
from bwhy_tools.site import Site
from bwhy_tools.site.caller import CallerSite
from bwhy_tools.site.replay import ReplaySite
from bwhy_tools.sources.cache import Sources


class SharedService(Service):
    is_shared = True

    def __init__(self, plain: Service):
        super().__init__(plain.settings, plain.wording, plain.recording)
        self._recent = Recent(plain.settings.cache_seconds)

    def sources(self) -> Sources:
        return self._sources_as(_caller(), self._recent)

    def fresh_sources(self, user: str | None = None) -> Sources:
        caller = _caller()
        return self._sources_as(caller._replace(name=user or caller.name), None)

    def _sources_as(self, caller: Caller, recent: Recent | None) -> Sources:
        if self.recording is None:
            site: Site = CallerSite(caller.name, self.settings.log_encoding)
            return Sources(site, self.settings, self.history, caller, recent)
        site = ReplaySite(self.recording.model_copy(update={"user": caller.name}))
        return Sources(site, self.recording.settings_over(self.settings), caller=caller)


def _caller() -> Caller:
    token = get_access_token()
    if token is None or token.subject is None:
        raise Refused(say("refusal.no_token"))
    return Caller(token.subject, "operator" if "operator" in token.scopes else "user")
