"""Deciding what is news. What was told is kept in the history, so a restart repeats nothing."""

import json
import secrets
from collections import defaultdict
from collections.abc import Iterator
from sqlite3 import Connection
from typing import Any

from bwhy_tools.base.masking import mask_values
from bwhy_tools.base.wording import Wording, first_few, say
from bwhy_tools.checks.causes import CAUSES
from bwhy_tools.checks.license_expiry import expiring, expiry_line
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.history import stamp
from bwhy_tools.facts.snapshot import Snapshot
from bwhy_tools.service.sweep import as_group
from bwhy_tools.sweep.groups import Group
from bwhy_tools.sweep.ranking import Ranking

Event = dict[str, Any]

JOBS_LISTED = 20
USERS_NAMED = 5
LAST_DAYS = 3


def queue_news(
    db: Connection, found: Ranking, cluster: str | None, least_cost: float, wording: Wording
) -> None:
    snapshot = found.snapshot
    told = {key: (source, event) for key, source, _, event in db.execute("SELECT * FROM alerts")}
    events = []
    present: dict[str, list[str]] = defaultdict(list)
    for group, _ in found.groups:
        present[group.key] += (job.id for job in group.jobs)
    # Where a confirmed group and a suspected one are about one thing, the first speaks for both.
    for group, cost in sorted(found.groups, key=lambda pair: pair[0].is_suspected):
        if group.key in told or not _is_news(group) or sum(cost) < least_cost:
            continue
        described = as_group(group, cost, wording, JOBS_LISTED).model_dump()
        event = mask_values({"cluster": cluster, **described})
        told[group.key] = group.rests_on, json.dumps(event)
        row = group.key, group.rests_on, stamp(snapshot.at), json.dumps(event)
        db.execute("INSERT INTO alerts VALUES (?, ?, ?, ?)", row)
        events.append(event | {"event": "stuck"})

    seen = set(_sources_seen(snapshot))
    for key, (sources, text) in sorted(told.items()):
        event = json.loads(text)
        # Jobs come and go while a cause lasts, and the last of them tell when it is over.
        last_jobs = event.pop("last_jobs", event["jobs"])
        if key in present and present[key] != last_jobs:
            stored = json.dumps(event | {"last_jobs": present[key]})
            db.execute("UPDATE alerts SET event = ? WHERE key = ?", [stored, key])
        elif (
            key not in present
            and seen.issuperset(sources.split("\n"))
            and not _may_last(event, set(last_jobs), found)
        ):
            db.execute("DELETE FROM alerts WHERE key = ?", [key])
            events.append(event | {"event": "recovered"})

    for event in events:
        # The id lets a receiver drop the repeat that a crash in mid-delivery can cause.
        whole = event | {"id": secrets.token_hex(8), "at": snapshot.at.isoformat()}
        whole["text"] = _sentence(whole, wording)
        row_values = stamp(snapshot.at), json.dumps(whole)
        db.execute("INSERT INTO outbox (at, event) VALUES (?, ?)", row_values)


def queue_expiries(
    db: Connection, snapshot: Snapshot, cluster: str | None, ahead: int, wording: Wording
) -> None:
    """Tell of an expiry when it comes into view, in its last days, and when it has passed."""
    today = snapshot.at.date()
    for (day, server), names in expiring(snapshot.licenses.features, today, ahead).items():
        left = (day - today).days
        stage = "past" if left < 0 else "last" if left <= LAST_DAYS else "soon"
        insert = "INSERT OR IGNORE INTO told_expiries VALUES (?)"
        new = [x for x in names if db.execute(insert, [f"{stage} {day} {server} {x}"]).rowcount]
        # What expired long ago is a leftover in the license file.
        if new and left >= -LAST_DAYS:
            line = say("outlast.alert", cluster=cluster, line=expiry_line(day, server, new, today))
            event = {
                "event": "expiring",
                "id": secrets.token_hex(8),
                "at": snapshot.at.isoformat(),
                "cluster": cluster,
                "text": wording(line),
                "cause": "license-expiry",
                "subject": server,
                "features": new,
                "expires": day.isoformat(),
            }
            row = stamp(snapshot.at), json.dumps(event)
            db.execute("INSERT INTO outbox (at, event) VALUES (?, ?)", row)


def _is_news(group: Group) -> bool:
    """Those that only wait for other stuck jobs are no second incident."""
    return not group.is_secondary and (group.cause not in CAUSES or CAUSES[group.cause].is_news)


def _may_last(event: Event, job_ids: set[str], found: Ranking) -> bool:
    """A group can fade, or go by another name, while its jobs stay as stuck as they were."""
    features = event["subject"].split(", ")
    queues = [contest for contest, _ in found.contests if contest.feature.name in features]
    if any(job.id in job_ids for each in queues for claim in each.waiters for job in claim.jobs):
        return True
    if event["cause"] == Cause.LICENSE_WAIT and any(each.feature.waiters for each in queues):
        return True
    # Only a job that is now known to have another cause, or to move, has left this one behind.
    vague = {job.id for group, _ in found.groups if group.is_suspected for job in group.jobs}
    known = {job.id for group, _ in found.groups for job in group.jobs} - vague
    in_doubt = vague | found.idle_ids - known if event["suspected"] else set()
    return not job_ids.isdisjoint(in_doubt)


def _sources_seen(snapshot: Snapshot) -> Iterator[str]:
    """A group that is missing because its source did not answer has not recovered."""
    if not snapshot.has_details:
        return
    yield "jobs"
    if snapshot.has_all_hosts:
        yield "hosts"
    for server in snapshot.licenses.servers:
        if server.answered and not server.broke_off and not server.daemons_down:
            yield from (server.address, *(each.server or "" for each in server.features))


def _sentence(event: Event, wording: Wording) -> str:
    key = "alert.suspected" if event["suspected"] else "alert.stuck"
    key = "alert.recovered" if event["event"] == "recovered" else key
    hours = round(event["wasted_slot_hours"] + event["waiting_slot_hours"], 1)
    sentence = say(key, hours=f"{hours:g}", **event)
    # An alert that an older bwhy stored names no users.
    if users := event.get("users"):
        named = first_few(users, USERS_NAMED, event["user_count"])
        sentence = say("alert.with_users", alert=sentence, users=named)
    return wording(sentence)
