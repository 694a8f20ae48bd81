"""One round of `bwhy watch`: sample, store, and tell."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime
from pathlib import Path

import anyio.to_thread

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.state import StateFolder
from bwhy_tools.base.user_files import replacing
from bwhy_tools.base.wording import Text, first_few, say
from bwhy_tools.collect.snapshot import take_snapshot, with_clients
from bwhy_tools.facts.job import Job
from bwhy_tools.facts.snapshot import Snapshot
from bwhy_tools.history import queries, sampled_use, writer
from bwhy_tools.history.database import writing
from bwhy_tools.results.sweep import SampleInfo
from bwhy_tools.service.core import Service
from bwhy_tools.service.watch import alerts, license_use, mail, owners, webhook
from bwhy_tools.sources.cache import Sources
from bwhy_tools.sweep.ranking import Ranking, ranked

MAX_ENDED_READ = 5000
MAX_DECLINED = 10
UNSENT_KEPT_SECONDS = 24 * 3600


@contextmanager
def sole_watcher(path: Path) -> Iterator[None]:
    """Two watchers would post each alert twice. The lock goes when its process does."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = path.with_name(f"{path.name}.lock").open("a")
    except OSError as error:
        raise BwhyError(say("error.history_unusable", path=path, why=error.strerror)) from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            raise BwhyError(say("error.already_watching", path=path, why=error.strerror)) from error
        yield


class Watcher:
    def __init__(self, service: Service):
        self._service = service
        self._settings = service.settings
        self._path = service.history_path
        self._cluster: str | None = None
        # From the latest sample alone, so that a mail that is tried again is still true.
        self._due: dict[str, list[owners.Notice]] = {}

    async def prepare(self) -> None:
        """Raises `BwhyError` for what should be said once, and not every minute."""
        _ = self._service.sources().scheduler
        mail.check_settings(self._settings)
        if self._settings.history_file is None:
            await StateFolder(self._settings).use(Path.stat)

    def alone(self) -> AbstractContextManager[None]:
        return sole_watcher(self._path)

    async def sample(self) -> SampleInfo:
        sources, settings, wording = self._service.sources(), self._settings, self._service.wording
        # Dropping comes first and alone, since on a full disk it makes the room for the sample.
        with writing(self._path) as db:
            writer.drop_older(db, sources.site.now(), settings.history_days)
            license_use.drop_old_use(db, sources.site.now(), settings)
            were_running = queries.open_runs(db)
        try:
            snapshot = await with_clients(sources, await take_snapshot(sources), is_routine=True)
            found = await ranked(snapshot, sources)
        except BwhyError:
            await self._write_metrics(sources, None)
            raise
        problems = await self._write_metrics(sources, found)
        ended = await _ended(sources, snapshot, were_running)
        self._cluster = await sources.cluster_name()
        stuck = sum(len(group.jobs) for group, _ in found.groups)
        idle = license_use.idle_seats(snapshot)
        with writing(self._path) as db:
            writer.add_sample(db, snapshot, ended)
            sampled_use.add_use(db, snapshot.at, snapshot.licenses, idle)
            if settings.webhook_url:
                alerts.queue_news(db, found, self._cluster, settings.alert_slot_hours, wording)
                alerts.queue_expiries(db, snapshot, self._cluster, settings.expiry_days, wording)
            if settings.mail_to:
                self._due = owners.due_notices(db, found, settings)
        if settings.license_logs:
            gaps = await license_use.read_new_lines(self._path, settings, snapshot)
            problems += [gap.text for gap in gaps]
        return SampleInfo(
            at=snapshot.at,
            jobs=len(snapshot.jobs),
            hosts=len(snapshot.hosts),
            features=len(snapshot.licenses.features),
            stuck=stuck,
            gaps=[wording(text) for text in (*(gap.text for gap in found.gaps), *problems)],
        )

    async def _write_metrics(self, sources: Sources, found: Ranking | None) -> list[Text]:
        """Say what went wrong, since a file that cannot be written must not stop the alerts."""
        if self._settings.metrics_file is None:
            return []
        # Imported only now, since `watch --once` starts anew every minute.
        from bwhy_tools.service.metrics import metrics_text

        try:
            text = await metrics_text(sources, found)
            with replacing(self._settings.metrics_file) as file:
                os.fchmod(file.fileno(), 0o644)  # node_exporter has an account of its own
                file.write(text)
        except BwhyError as error:
            return [error.text]
        return []

    async def deliver(self) -> None:
        """Post and mail what is due. A failure of one does not hold back the other."""
        problems: list[Text] = []
        for send in (self._post_alerts, self._mail_owners):
            try:
                await send()
            except BwhyError as error:
                problems.append(error.text)
        if problems:
            raise BwhyError(say("unit.list", items=problems))

    async def _mail_owners(self) -> None:
        settings, wording = self._settings, self._service.wording
        due, self._due = self._due, {}
        problems: list[Text] = []
        for user, notices in due.items():
            try:
                # The mark is committed after the mail has gone, and dropped if it has not.
                with writing(self._path) as db:
                    owners.mark_mailed(db, notices)
                    if to := mail.address_of(user, settings):
                        message = mail.compose(to, notices, self._cluster, settings, wording)
                        await anyio.to_thread.run_sync(mail.send, message, settings)
                    else:
                        problems.append(say("mail.no_address", user=user))
            except mail.Declined as error:
                problems.append(error.text)
                with writing(self._path) as db:
                    owners.postpone(db, notices)
            except BwhyError as error:
                problems.insert(0, error.text)
                break
        if problems:
            raise BwhyError(say("unit.list", items=first_few(problems, 3)))

    async def _post_alerts(self) -> None:
        """Post what is queued, in order. What fails stays for the next round."""
        url, shape = self._settings.webhook_url, self._settings.webhook_shape
        if url is None:
            return
        with writing(self._path) as db:
            too_old = writer.expiry(db, datetime.now().astimezone(), UNSENT_KEPT_SECONDS)
            db.execute("DELETE FROM outbox WHERE at < ?", [too_old])
            queued = db.execute("SELECT id, event FROM outbox ORDER BY id").fetchall()
        # A declined alert holds back only the later news of its own group.
        declined: dict[tuple[str, str], BwhyError] = {}
        posts_left = webhook.POSTS_PER_ROUND.get(shape, len(queued))
        for number, text in queued:
            event = json.loads(text)
            group = event["cause"], event["subject"]
            if group in declined or len(declined) >= MAX_DECLINED or not posts_left:
                continue
            posts_left -= 1
            try:
                # The removal is committed after the post, so a full disk posts nothing twice.
                with writing(self._path) as db:
                    db.execute("DELETE FROM outbox WHERE id = ?", [number])
                    await webhook.post(url, event, shape, self._settings.webhook_secret)
            except webhook.Declined as error:
                declined[group] = error
        if declined:
            raise next(iter(declined.values()))


async def _ended(sources: Sources, snapshot: Snapshot, were_running: list[str]) -> list[Job]:
    """Read how the jobs ended that have gone since the last sample, with one query."""
    unfinished = {job.id for job in snapshot.jobs}
    gone = [job_id for job_id in were_running if job_id not in unfinished][:MAX_ENDED_READ]
    with suppress(BwhyError):
        return await sources.scheduler.read_jobs(gone) if gone else []
    return []
