"""Finding one user's denials in the ends of the servers' logs."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta, tzinfo
from functools import cache
from pathlib import Path
from typing import NamedTuple

from bwhy_tools.base.errors import Gap
from bwhy_tools.base.wording import say
from bwhy_tools.facts.host import same_host
from bwhy_tools.facts.license_use import Denial, from_wall
from bwhy_tools.licenses.records.events import OUT, Said
from bwhy_tools.licenses.records.files import LogFiles, with_rotated
from bwhy_tools.licenses.records.ledger import FALLBACK_SECONDS, RETRY_SECONDS

# Some 200,000 lines.
TAIL_BYTES = 16 * 2**20
MAX_LOGS = 16
CLOCK_SLACK = timedelta(minutes=5)


class Answer(NamedTuple):
    at: datetime
    feature: str
    host: str
    vendor: str
    log: str
    denial: Said | None  # None: a checkout


def answers_to(
    user: str,
    logs: Sequence[Path],
    encoding: str,
    zone: tzinfo | None,
    since: datetime,
    now: datetime,
) -> tuple[list[Answer], list[Gap]]:
    paths, gaps = with_rotated(logs, (since - CLOCK_SLACK).timestamp())
    files, found = LogFiles(encoding, now, are_final=True, zone=zone), []
    # Most users were never denied, which is quicker to see than the dates of the lines.
    denies_user = re.compile(rf"(?:DENIED:|DENY|UNSUPPORTED:) [^\n]{{0,200}} {re.escape(user)}[@ ]")
    for path in paths[:MAX_LOGS]:
        own = [
            Answer(from_wall(at, zone), feature, who.rpartition("@")[2], daemon, str(path), said)
            for at, kind, feature, who, _, _, daemon, said in files.read(
                path, TAIL_BYTES, denies_user
            )
            if who.rpartition("@")[0] == user
            if kind == OUT or (said and said.is_final is not False)
        ]
        # Old denials would pass for new ones.
        if own and own[-1].at > now + CLOCK_SLACK:
            gaps.append(Gap(str(path), say("refused.clock_ahead", at=own[-1].at)))
        else:
            found += own
    return sorted(found, key=lambda each: each.at), gaps + files.gaps


def on_hosts(answers: Iterable[Answer], hosts: Sequence[str]) -> list[Answer]:
    is_among = cache(lambda host: any(same_host(host, each) for each in hosts))
    return [each for each in answers if is_among(each.host)]


def runs_of_denials(answers: Iterable[Answer]) -> list[Denial]:
    """List the latest run for each feature and host, with the checkout that ended it."""
    by_host: dict[str, dict[str, Denial]] = {}
    for answer in answers:
        runs = by_host.setdefault(answer.host, {})
        if answer.denial:
            runs[answer.feature] = _with_denial(runs.get(answer.feature), answer, answer.denial)
            continue
        for feature, run in runs.items():
            if feature == answer.feature and (run.is_a_fallback or not run.granted):
                runs[feature] = run._replace(granted=answer.at, is_a_fallback=False)
            # A tool that has retried for long has not fallen back. Another job took that seat.
            elif not run.granted and (answer.at - run.first).total_seconds() <= FALLBACK_SECONDS:
                runs[feature] = run._replace(granted=answer.at, is_a_fallback=True)
    found = (run for runs in by_host.values() for run in runs.values())
    return sorted(found, key=lambda run: run.last, reverse=True)


def _with_denial(run: Denial | None, answer: Answer, said: Said) -> Denial:
    at, feature, host, vendor, log, _ = answer
    new = Denial(feature, host, vendor, said.reason, said.line, log, at, at, 1)
    if run is None or run.granted or (seconds := (at - run.last).total_seconds()) > RETRY_SECONDS:
        return new
    # One attempt may try several servers and pools. It can wait for any that only lacks a seat.
    if seconds <= FALLBACK_SECONDS and run.reason.is_a_shortage and not said.reason.is_a_shortage:
        return run
    is_next_server = (
        seconds <= FALLBACK_SECONDS and said.reason.is_a_shortage > run.reason.is_a_shortage
    )
    return new._replace(first=run.first, times=run.times + bool(seconds and not is_next_server))


def is_outlived(run: Denial, later: Sequence[Answer]) -> bool:
    """Attempts that keep their rhythm after a job's end were never that job's."""
    due = run.last + 1.5 * run.pause
    return any((x.feature, x.host) == (run.feature, run.host) and x.at <= due for x in later)
