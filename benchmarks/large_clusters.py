"""The benchmarks on large synthetic clusters. Large libraries are imported where they are used."""

import json
import random
import re
import sqlite3
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

import anyio
from timing import median_seconds

from bwhy_tools.base.concurrency import gather
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.state import StateFolder
from bwhy_tools.facts.history import stamp
from bwhy_tools.history import database, queries
from bwhy_tools.server.tokens import Tokens
from farm import Farm
from support.cases import all_cases
from support.cluster import BWHY, StandInCluster

# Runs a command from a small process, since a child's peak memory counts its parent's.
MEASURE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024, file=sys.stderr)"
)


def busy_farm(jobs):
    """Each job holds two seats, every tenth feature has a queue, and a tenth of the jobs idle."""
    farm, rng = Farm(datetime.now().astimezone()), random.Random(0)
    places = [f"user{rng.randrange(500)} cmp{job // 32}" for job in range(jobs)]
    for job, place in enumerate(places, start=1):
        idle = 0.01 if job % 10 == 0 else 0.95
        farm.running(job, *place.split(), rng.uniform(1, 24), idle, name=f"sim_{job}")
    for number in range(jobs // 10):
        holders = [farm.holder(place, 0.9) for place in rng.sample(places, 20)]
        queued = rng.sample(places, 4 * (number % 10 == 0))
        farm.feature(f"feat{number}", 20 if queued else 30, 20, holders, queued)
    return farm


def run_measured(command, env):
    """Return bwhy's finished process, and its peak memory in MB."""
    argv = [BWHY[0], "-c", MEASURE, *BWHY, *command]
    done = subprocess.run(argv, env=env, capture_output=True, text=True, check=True)
    return done, done.stderr.split()[-1]


def many_clients():
    from support.http_server import connected, serving

    async def ask(url, user, job):
        token, _ = await tokens.issue(user, "user")
        async with connected(url, token) as client:
            found = (await client.call_tool("diagnose_job")).structured_content or {}
        return (found.get("job"), found.get("cause")) == (str(job), "license-wait")

    async def ask_all(url):
        return await gather(ask(url, f"user{job}", job) for job in range(1, 51))

    with tempfile.TemporaryDirectory() as name:
        cluster = StandInCluster(Path(name))
        cluster.farm = farm = Farm(datetime.now().astimezone())
        for job in range(1, 51):
            farm.running(job, f"user{job}", "cmp1")
        farm.feature(
            "Solver", 1, 1, [farm.holder("bo ws1")], [f"user{n} cmp1" for n in range(1, 51)]
        )
        tokens = Tokens(StateFolder(Settings(state_dir=cluster.home / ".local/state/bwhy")))
        with serving(cluster.install()) as url:
            start = time.perf_counter()
            right = sum(anyio.run(ask_all, url))
            seconds, lmstats = time.perf_counter() - start, len(cluster.calls("lmstat"))
        print(
            f"50 clients at once: {right} got their own answer, {seconds:.1f} s, {lmstats} lmstat"
        )


def large_history():
    now, minutes = datetime.now().astimezone(), 30 * 24 * 60
    with tempfile.TemporaryDirectory() as name:
        path = Path(name) / "history.db"
        with database.writing(path) as db:
            db.executemany("INSERT INTO hosts VALUES (?, ?)", [(n, f"cmp{n}") for n in range(1000)])
            times = [[stamp(now) - 60 * number] for number in range(minutes)][::-1]
            db.executemany("INSERT INTO samples VALUES (?, 0, 0, 0, 0.5)", times)
        # In the order in which `watch` writes, so that pages are as full and as scattered.
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("PRAGMA cache_size = -200000")
            db.execute(
                "INSERT INTO host_samples SELECT id, at, abs(random()) % 640, abs(random()) % 100, "
                "abs(random()) % 250000 FROM samples CROSS JOIN hosts"
            )

        def month_of_one_host():
            with database.reading(path) as db:
                trend = queries.load_trend(db, "cmp500", now - timedelta(days=30))
            assert trend.samples == minutes

        per_day = path.stat().st_size / 30 / 2**20
        seconds = median_seconds(month_of_one_host, 5)
        print(f"30 days of 1,000 hosts: {seconds:.3f} s for one host, {per_day:.0f} MB a day")


def large_kubernetes():
    from bwhy_tools.schedulers.kubernetes.client import NODES, PODS
    from support.kube_server import NAMESPACES, KubeServer

    case = all_cases()["kubernetes/k8s-006"]
    node = next(each for each in case["objects"] if each["kind"] == "Node")
    pod = next(each for each in case["objects"] if each["kind"] == "Pod")

    def add_node(number):
        server.create(NODES, node | {"metadata": {"name": f"n{number}"}})

    def add_pod(number):
        # Twenty of these leave no node with room for the job.
        [container] = pod["spec"]["containers"]
        small = container | {"resources": {"requests": {"cpu": "300m", "memory": "1Gi"}}}
        spec = pod["spec"] | {"nodeName": f"n{number // 20}", "containers": [small]}
        server.create(
            PODS, {"metadata": {"name": f"p{number}", "namespace": "other"}, "spec": spec}
        )

    def requests_served():
        counts = re.findall(
            r'(?m)^apiserver_request_total.*"(?:pods|nodes|events|jobs|podgroups|queues)"'
            r'.*verb="(?:GET|LIST)".* (\d+)$',
            server.http.get("/metrics").text,
        )
        return sum(map(int, counts))

    def diagnose_live():
        done = subprocess.run([*BWHY, case["job"], "--json"], env=env, capture_output=True)
        assert json.loads(done.stdout)["cause"] == "gang-unschedulable"

    with tempfile.TemporaryDirectory() as folder, KubeServer(Path(folder)) as server:
        env = {"KUBECONFIG": server.kubeconfig("admin"), "HOME": folder}
        server.load(case)
        server.create(NAMESPACES, {"metadata": {"name": "other"}})
        for first, last in ((0, 5), (5, 500)):
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(add_node, range(first, last)))
                list(pool.map(add_pod, range(20 * first, 20 * last)))
            before = requests_served()
            seconds = median_seconds(diagnose_live, 5)
            requests = (requests_served() - before) / 5
            print(f"{last} nodes and {20 * last:,} pods: {seconds:.1f} s, {requests:g} requests")
