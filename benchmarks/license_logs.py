"""The figures on licenses in docs/figures.md."""

import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

import anyio
from large_clusters import run_measured
from timing import median_seconds

from bwhy_tools.facts.license_use import DAY, Day, Figures, Request, Source, wall
from bwhy_tools.history import usage
from bwhy_tools.history.database import writing
from bwhy_tools.service.usage import Asked, license_usage
from farm import MORNING
from license_simulator import HOUR, Product, Server
from support.cluster import BWHY
from usage_demo import Watched

FEATURES = [f"feature_{number:03}" for number in range(500)]
KINDS_OF_DEMAND = [
    Product("queues", 10, 400, 30),
    Product("tokens", 24, 300, 30, sizes=(1, 2, 4, 8)),
    Product("retries", 10, 280, 30, retry=60),
    Product("retries for tokens", 24, 160, 30, retry=60, sizes=(1, 2, 4, 8)),
    Product("some give up", 10, 350, 30, retry=60, falls_back=0.2, fails=0.2),
    Product("few hosts", 10, 280, 30, retry=60, hosts=4),
]


def write_license_log(path, lines):
    """A year of 500 features, 300 users and 1,000 hosts. Every line but the dates is an event."""
    rng, out, start = random.Random(1), [], datetime(2026, 1, 1).astimezone()
    with path.open("w") as log:
        for number in range(lines):
            days, seconds = divmod(number * 365 * DAY // lines, DAY)
            clock = f"{seconds // HOUR:2}:{seconds // 60 % 60:02}:{seconds % 60:02}"
            if number % 5000 == 0:
                log.write(f"{clock} (lmgrd) TIMESTAMP {start + timedelta(days):%m/%d/%Y}\n")
            elif len(out) > 2000 and rng.random() < 0.6:
                log.write(f"{clock} (acmed) IN: {out.pop(rng.randrange(len(out)))}\n")
            else:
                name = FEATURES[int(500 * rng.random() ** 3)]
                who = f'"{name}" user{rng.randrange(300)}@cmp{rng.randrange(1000):04}  '
                if rng.random() < 0.05:
                    why = "(Licensed number of users already reached. (-4,342))"
                    log.write(f"{clock} (acmed) DENIED: {who}{why}\n")
                else:
                    log.write(f"{clock} (acmed) OUT: {who}\n")
                    out.append(who)


def huge_license_log(lines=10_000_000):
    with tempfile.TemporaryDirectory() as folder:
        write_license_log(path := Path(folder) / "lmgrd.log", lines)
        grep = ["grep", "-c", "OUT:", path]
        by_grep = median_seconds(lambda: subprocess.check_output(grep), 3)
        start = time.perf_counter()
        done, peak_mb = run_measured(["licenses", "--usage", "--log", path, "--json"], os.environ)
        seconds = time.perf_counter() - start
        counted = sum(json.loads(line)["checkouts"] for line in done.stdout.splitlines())
        assert counted == int(subprocess.check_output(grep))
        print(
            f"{lines:,} lines of a license log, {path.stat().st_size >> 20} MB: {peak_mb} MB, "
            f"{seconds:.1f} s, {seconds / by_grep:.0f} times grep ({by_grep:.2f} s)"
        )


def year_of_licenses():
    """Each feature is used on every day, by five users, and both sources have all of it."""
    now, rng = wall(datetime.now().astimezone()), random.Random(1)
    users = {f"user{number}": 9000 for number in range(5)}
    figures = Figures(90, 9, 4, 45_000, 5000, 3000, 700)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "history.db"
        with writing(path) as db:
            for source in Source:
                usage.add_span(db, source, (now - 365 * DAY, now))
                for name in FEATURES:
                    days = range(now // DAY - 365, now // DAY)
                    rows = [Day(name, day, 10, figures, [7] * 24, users) for day in days]
                    usage.add_days(db, source, rows)
                    times = range(now - 30 * DAY, now, 300 if name in FEATURES[:20] else DAY)
                    made = (Request(at, 0, rng.randrange(5000), 1, 0, 1) for at in times)
                    usage.add_requests(db, source, name, made)
        env = os.environ | {"BWHY_HISTORY_FILE": str(path)}
        command = [*BWHY, "licenses", "--usage", "--days", "365"]
        for more in ([], ["--html", Path(folder) / "page.html"]):
            line = [*command, *more]
            seconds = median_seconds(
                lambda line=line: subprocess.run(line, env=env, check=True, capture_output=True), 5
            )
            size, what = path.stat().st_size >> 20, "page" if more else "table"
            print(f"a year of 500 features ({size} MB), {what}: {seconds:.2f} s")


def replay_accuracy(seeds=range(10, 13)):
    """Compare with the simulation, run again with those seats, wherever that waits 10 h or more."""
    restarts = [(3 * DAY + 2 * HOUR, 600, False), (8 * DAY + 5 * HOUR, 9 * HOUR, True)]
    for product in KINDS_OF_DEMAND:
        kind, errors = product.name, []
        product = product._replace(name=kind.replace(" ", "_"))
        for seed in seeds:
            with tempfile.TemporaryDirectory() as folder:
                watched = Watched(
                    Server(MORNING, [product], 14, seed, restarts).run(), Path(folder)
                )
                watched.log.write_text(watched.server.log)
                found, _ = anyio.run(license_usage, watched, Asked(logs=[watched.log]))
            for outcome in found.usage[0].replay.outcomes:
                again = Server(MORNING, [product._replace(seats=outcome.seats)], 14, seed, restarts)
                if (hours := again.run().truth[product.name].wait_seconds / HOUR) >= 10:
                    errors.append(abs(outcome.wait_hours / hours - 1))
        print(
            f"replay, {kind}: {sum(each <= 0.1 for each in errors)} of {len(errors)} within 10%, "
            f"median error {statistics.median(errors):.1%}, largest {max(errors):.1%}"
        )
