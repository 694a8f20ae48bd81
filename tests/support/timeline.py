"""A service that samples one incident after another into a real history file."""

import anyio

from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import Wording
from bwhy_tools.service.core import Service
from bwhy_tools.service.diagnose import diagnose_jobs
from bwhy_tools.service.watch.watcher import Watcher
from bwhy_tools.site.recording import Recording
from bwhy_tools.site.replay import ReplaySite
from bwhy_tools.sources.cache import Sources
from support.incident import Incident


class SiteWithHistory(ReplaySite):
    async def recall(self, question, form, read):
        return await read()


class Timeline(Service):
    """Replays whatever incident is current, with a real history file."""

    def __init__(self, path, **settings):
        super().__init__(Settings(history_file=path, **settings), Wording())
        self.incident = self.site = None

    def sources(self):
        self.site = SiteWithHistory(Recording.model_validate(self.incident.document()))
        return Sources(self.site, self.settings, self.history_path)

    def sample(self, farm):
        self.incident = Incident(now=farm.now).on(farm)
        anyio.run(Watcher(self).sample)

    def diagnosis(self):
        return anyio.run(lambda: diagnose_jobs(self, ["7"], with_menus=False)).diagnoses[0]
