"""Seeded farms in a license drought, and how well a sweep matches their seats to their jobs.

`python evals/generators/drought.py [FARMS]` prints the figures.
"""

import random
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import count, product
from typing import Any

import anyio

from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import Wording
from bwhy_tools.results.sweep import Sweep
from bwhy_tools.service.core import Service
from bwhy_tools.service.sweep import sweep
from bwhy_tools.site.recording import Recording
from farm import SERVER_ADDRESS, Farm

USERS, HOSTS = ("al", "bo", "cy", "di"), ("cmp1", "cmp2", "cmp3")
FEATURES = ("VCSRuntime_Net", "Design-Compiler", "PrimeTime")
# What a sweep can see of the processes: nothing, what any user can, or what their owner can.
VIEWS = ("lists", "operator", "root")
# By role: how often it occurs, its idle factor, the seats that it holds and those that it awaits.
ROLES = {
    "worker": (3, 0.97, 0, 0),
    "working holder": (3, 0.95, 1, 0),
    "idle holder": (1, 0.0, 1, 0),
    "session": (2, 0.01, 1, 0),
    "waiter": (6, 0.0, 0, 1),
    "waiter that has computed": (1, 0.9, 0, 1),
    "waiter with a seat": (1, 0.02, 1, 1),
    "flow that queues twice": (1, 0.0, 0, 2),
    "sleeper": (1, 0.0, 0, 0),
    "driver": (1, 0.0, 0, 0),
    "login outside any job": (0.5, 0.0, 1, 0),
}


@dataclass
class Drought:
    farm: Farm = field(default_factory=Farm)
    # By feature, the job behind each seat and request. None stands for no job.
    holders: dict[str, list[str | None]] = field(default_factory=lambda: defaultdict(list))
    waiters: dict[str, list[str | None]] = field(default_factory=lambda: defaultdict(list))


def drought(seed: int, view: str) -> Drought:
    rng, made, ids = random.Random(seed), Drought(), count(100, 10)
    held, queued, shows_pids = defaultdict(list), defaultdict(list), rng.random() < 0.3
    for user, host in product(USERS, HOSTS):
        processes, weights = [], [role[0] for role in ROLES.values()]
        for number, role in enumerate(rng.choices([*ROLES], weights, k=rng.randint(1, 8))):
            _, idle, seats, requests = ROLES[role]
            job, hours = next(ids), rng.uniform(0.05, 9)
            terminal = f"/dev/pts/{number}" if role in ("session", "login outside any job") else ""
            who, job_id = (
                f"{user} {host} {terminal}".strip(),
                None if "outside" in role else str(job),
            )
            folder = f"/proj/orion/{rng.choice(['dv', 'pd', f'run{job}'])}"
            if job_id:
                made.farm.running(
                    job, user, host, hours, idle, cwd=folder, interactive=bool(terminal)
                )
            if role == "driver":
                made.farm.pending(
                    job + 5, user, "Job slot limit reached: 3 hosts", 0.01, origin=host
                )
            own = rng.sample(FEATURES, seats + min(requests, 1))
            for feature in own[:seats]:
                # The server's clock is up to two minutes off.
                since = max(0, hours * rng.uniform(0.3, 1) + rng.uniform(-0.03, 0.03))
                held[feature].append(
                    made.farm.holder(who, since, pid=job + 1 if shows_pids else None)
                )
                made.holders[feature].append(job_id)
            for feature in own[seats:] * requests:
                queued[feature].append(who)
                made.waiters[feature].append(job_id)
            tool = {"name": "tool", "age": hours * 3600, "terminal": terminal, "ancestors": [job]}
            tool["cpu"] = 0.5 * (role in ("worker", "working holder"))
            if view == "root":
                tool |= {
                    "peers": [f"{SERVER_ADDRESS}:40000"],
                    "labels": {"LSB_JOBID": job_id or ""},
                }
            if view == "operator" or seats or requests:
                processes += [tool | {"pid": job + 1 + n} for n in range(max(1, requests))]
        if view != "lists":
            made.farm.processes(f"{user} {host}", *processes)
    for name in FEATURES:
        rng.shuffle(queued[name])
        made.farm.feature(name, len(held[name]), len(held[name]), held[name], queued[name])
    if seed % 2:
        made.farm.more_outputs["df -Pk /proj/orion"] = (
            "Filesystem\nnas:/o 9000000 9 900000 9% /proj\n"
        )
    return made


def swept(document: dict[str, Any]) -> Sweep:
    service = Service(Settings(), Wording(), Recording.model_validate(document))
    return anyio.run(sweep, service, None, False)[0]


def score(seed: int, view: str) -> Counter[str]:
    """Count seats and requests as exact or as sets, and everything that is said wrongly."""
    made, counts = drought(seed, view), Counter[str]()
    result = swept(made.farm.document())
    for contest in result.blocking:
        sides = {
            "seats": (made.holders, [(x.jobs, x.ambiguous, x.count) for x in contest.holders]),
            "requests": (made.waiters, [(x.jobs, x.ambiguous, 1) for x in contest.waiters]),
        }
        for side, (truth, said) in sides.items():
            left = Counter(truth[contest.feature])
            for jobs, is_a_set, number in said:
                counts[f"{side} {'in a set' if is_a_set else 'exact'}"] += number
                left[jobs[0] if jobs else None] -= 0 if is_a_set else number
            in_sets = {None, *(job for jobs, is_a_set, _ in said if is_a_set for job in jobs)}
            counts["on the wrong job"] += -sum(n for n in left.values() if n < 0)
            counts["missing from its set"] += sum(
                n > 0 and job not in in_sets for job, n in left.items()
            )
    for group in result.groups:
        if group.cause == "license-wait" and not group.suspected:
            counts["on the wrong job"] += len(set(group.jobs) - set(made.waiters[group.subject]))
        counts["false outages"] += group.cause in ("io-hang", "license-server-down", "disk-full")
    truly_held = {job for jobs in made.holders.values() for job in jobs}
    counts["on the wrong job"] += sum(each.job not in truly_held for each in result.suggestions)
    return counts


if __name__ == "__main__":
    for view in VIEWS:
        total = Counter[str]()
        for seed in range(int(sys.argv[1]) if sys.argv[1:] else 200):
            total.update(score(seed, view))
        print(view, dict(sorted(total.items())))
