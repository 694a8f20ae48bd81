"""Finding one user's denials in the ends of the servers' logs."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta, tzinfo
from pathlib import Path
from typing import NamedTuple

from bwhy_tools.base.errors import Gap
from bwhy_tools.base.wording import say
from bwhy_tools.facts.host import same_host
from bwhy_tools.facts.license_use import Denial, from_wall
from bwhy_tools.licenses.records.events import OUT, Said
from bwhy_tools.licenses.records.files import LogFiles, with_rotated
from bwhy_tools.licenses.records.ledger import FALLBACK_SECONDS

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
    user: str, logs: Sequence[Path], encoding: str, zone: tzinfo | None, now: datetime
) -> tuple[list[Answer], list[Gap]]:
    paths, gaps = with_rotated(logs)
    files, found = LogFiles(encoding, are_final=True), []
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


def runs_of_denials(answers: Iterable[Answer], hosts: Sequence[str]) -> Iterator[Denial]:
    """Yield the latest run for each feature and host, with the checkout that ended it."""
    runs: dict[tuple[str, str], Denial] = {}
    for at, feature, host, vendor, log, said in answers:
        if not any(same_host(host, each) for each in hosts):
            continue
        run = runs.get((feature, host))
        if said and run and not run.granted:
            runs[feature, host] = run._replace(
                reason=said.reason, line=said.line, log=log, last=at, times=run.times + 1
            )
        elif said:
            runs[feature, host] = Denial(
                feature, host, vendor, said.reason, said.line, log, at, at, 1
            )
        for key, run in runs.items() if said is None else ():
            # A tool that has retried for long has not fallen back. Another job took that seat.
            is_fallback = (at - run.first).total_seconds() <= FALLBACK_SECONDS
            if run.host == host and not run.granted and (run.feature == feature or is_fallback):
                runs[key] = run._replace(granted=at)
    yield from sorted(runs.values(), key=lambda run: (run.times > 1, run.last), reverse=True)
