"""Two weeks of a simulated license server, watched: `python evals/generators/usage_demo.py`.

It writes evals/demos/usage.json, which keeps what bwhy made of the log and the samples.
"""

import json
import tempfile
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

import anyio

from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import Wording
from bwhy_tools.service.core import Service
from bwhy_tools.service.usage import Asked, license_usage
from bwhy_tools.service.watch.watcher import Watcher
from bwhy_tools.site.recorder import RecorderSite
from bwhy_tools.site.recording import Recording
from bwhy_tools.site.replay import ReplaySite
from bwhy_tools.sources.cache import Sources
from farm import MORNING, Farm
from license_simulator import DAY, HOUR, Product, Server

DEMO_FILE = Path(__file__).parents[1] / "demos" / "usage.json"
PRODUCTS = [
    Product("VCSRuntime_Net", 12, 110, 50, idles=0.07),
    Product("PrimeTime", 4, 26, 60, retry=60, falls_back=0.2),
    Product("Innovus", 20, 14, 200),
    Product("Formality", 2, 0, 0),
]


def farm_of(server: Server) -> Farm:
    """Show the server's present state, with a job behind each seat."""
    farm = Farm(server.clock).running(1, "ops", "cmp000", 1, idle=1)
    for name, product in server.products.items():
        holders = []
        for job in server.holders[name]:
            held = server.now - (job.since or 0)
            hours, busy = max(1, held) / HOUR, min(1, job.work / max(1, held))
            farm.running(job.number, job.user, job.host, hours, idle=busy)
            holders.append(farm.holder(f"{job.user} {job.host}", hours, job.seats))
        queued = [f"{job.user} {job.host}" for job in server.queues[name]]
        farm.feature(name, product.seats, server.in_use(name), holders, queued)
    return farm


class _SiteWithFiles(ReplaySite):
    async def recall(self, question: str, form: Any, read: Any) -> Any:
        return await read()


class Watched(Service):
    """bwhy on a simulated server, with a real history and, if asked, a real log."""

    def __init__(self, server: Server, folder: Path, has_log: bool = True):
        self.server, self.log = server, folder / "lmgrd.log"
        logs = (self.log,) if has_log else ()
        super().__init__(Settings(history_file=folder / "h.db", license_logs=logs), Wording())

    def document(self) -> dict[str, Any]:
        return farm_of(self.server).document()

    def sources(self) -> Sources:
        self.recorder = RecorderSite(_SiteWithFiles(Recording.model_validate(self.document())))
        return Sources(self.recorder, self.settings, self.history_path)

    def watch(self, times: Sequence[int]) -> None:
        for at in times:
            self.log.write_text(self.server.run(at).log, encoding="utf-8")
            anyio.run(Watcher(self).sample)


def demo_document() -> dict[str, Any]:
    start, days = MORNING - timedelta(days=14), 14
    server = Server(start, PRODUCTS, days, seed=3, restarts=[(10 * DAY + HOUR, 3 * HOUR, False)])
    with tempfile.TemporaryDirectory() as folder:
        watched = Watched(server, Path(folder))
        watched.watch(range(0, server.end + 1, 600))
        anyio.run(license_usage, watched, Asked())
    document = watched.document()
    commands = [each for each in document["commands"] if each["argv"][0] == "lmstat"]
    commands[0]["stdout"] = commands[0]["stdout"].replace("permanent", "19-mar-2027", 1)
    source = "a simulated license server"
    return document | {"source": source, "commands": commands, "history": watched.recorder.history}


if __name__ == "__main__":
    DEMO_FILE.write_text(json.dumps(demo_document()) + "\n", encoding="utf-8")
