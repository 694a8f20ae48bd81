"""Serving the cluster to bwhy, in this process and on a clock of its own."""

from datetime import timedelta

import anyio

from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import Wording
from bwhy_tools.service.core import Service
from bwhy_tools.service.diagnose import diagnose_jobs
from bwhy_tools.site import Output
from bwhy_tools.site.recording import Recording
from bwhy_tools.site.replay import ReplaySite
from bwhy_tools.sources.cache import Sources
from support.ibm.answers import QUERIES, SERVER
from support.ibm.changes import CHANGES, Refused


class Served(Service):
    """`before` is called with each command line, and may change the cluster."""

    def __init__(self, cluster, language="en", **settings):
        super().__init__(Settings(probe=False, **settings), Wording(language))
        self.cluster, self.calls, self.times = cluster, [], []
        self.before = lambda argv: None

    def sources(self):
        history = self.settings.history_file
        return Sources(_Site(self), self.settings, history)

    def diagnose(self, job="7", with_menus=False):
        work = diagnose_jobs(self, [job], with_menus=with_menus)
        return anyio.run(lambda: work).diagnoses[0]

    def scheduler_calls(self):
        return [argv for argv in self.calls if argv[0] not in ("lmstat", "blstat", "blusers")]

    def changes(self):
        return [" ".join(argv) for argv in self.calls if argv[0] in CHANGES]


class _Site(ReplaySite):
    def __init__(self, served):
        cluster = served.cluster
        files = dict(cluster.files)
        if cluster.conf is not None:
            files["/lsf/lsf.conf"] = "".join(f"{k}={v}\n" for k, v in cluster.conf.items())
        entries = [
            {
                "t": 0,
                "path": path,
                "size": len(text),
                "mtime": cluster.now - timedelta(seconds=40),
                "tail": text,
            }
            for path, text in files.items()
        ]
        env = {"LSF_ENVDIR": "/lsf", "HOME": "/home/ada", "LM_LICENSE_FILE": SERVER}
        facts = {"user": "ada", "job": "7", "env": env, "files": entries}
        super().__init__(Recording(format=1, recorded_at=cluster.now, **facts))
        self._served = served

    def now(self):
        return self._served.cluster.now

    async def sleep(self, seconds):
        self._served.cluster.now += timedelta(seconds=seconds)

    async def recall(self, question, form, read):
        return await read()

    def has_program(self, name):
        if name in ("blstat", "blusers"):
            return self._served.cluster.has_license_scheduler
        return name in QUERIES or name in CHANGES

    async def run(self, command):
        served, (program, *words) = self._served, command.argv
        served.before(list(command.argv))
        served.calls.append(list(command.argv))
        served.times.append(self.now())
        await anyio.lowlevel.checkpoint()
        if program in served.cluster.broken:
            return Output(command, self.now(), 255, "", f"{program}: permission denied")
        try:
            text = (QUERIES | CHANGES)[program](served.cluster, words)
        except Refused as error:
            return Output(command, self.now(), 255, "", str(error))
        except LookupError as error:
            if type(error) is not LookupError:
                raise
            return Output(command, self.now(), 255, "", str(error))
        return Output(command, self.now(), 0, text or "", "")
