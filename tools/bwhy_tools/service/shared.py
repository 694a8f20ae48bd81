"""The service of a shared server, in which each request runs as the caller that its token names."""

import os
from collections.abc import Callable

from bwhy_tools.base.concurrency import Recent
from bwhy_tools.facts.caller import Caller
from bwhy_tools.schedulers.registry import public_files
from bwhy_tools.service.core import Service
from bwhy_tools.site import Site
from bwhy_tools.site.caller import CallerSite
from bwhy_tools.site.replay import ReplaySite
from bwhy_tools.sources.cache import Sources


class SharedService(Service):
    is_shared = True

    def __init__(self, plain: Service, caller: Callable[[], Caller]):
        super().__init__(plain.settings, plain.wording, plain.recording)
        self._caller = caller
        self._recent = Recent(plain.settings.cache_seconds)

    def sources(self) -> Sources:
        return self._sources_as(self._caller(), self._recent)

    def fresh_sources(self, user: str | None = None) -> Sources:
        caller = self._caller()
        return self._sources_as(caller._replace(name=user or caller.name), None)

    def _sources_as(self, caller: Caller, recent: Recent | None) -> Sources:
        if self.recording is None:
            public = public_files(os.environ)
            site: Site = CallerSite(caller.name, self.settings.log_encoding, public)
            return Sources(site, self.settings, self.history_path, caller, recent)
        site = ReplaySite(self.recording.model_copy(update={"user": caller.name}))
        return Sources(site, self.recording.settings_over(self.settings), caller=caller)
