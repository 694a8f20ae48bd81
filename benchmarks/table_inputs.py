"""The inputs of the table. Each function fills a folder, and returns the environment for it."""

import getpass
import json
import os
import random
import time
from datetime import datetime

from license_logs import write_license_log
from regressions import uvm_log
from site_documents import write_pages
from stand_ins import serve, serve_lsf, serve_slurm

from farm import Farm
from support.incident import LSID, TABLE_HEADING
from support.slurm import SlurmCluster

ME = getpass.getuser()
REASONS = (
    "Job slot limit reached: 40 hosts",
    "Job requirements for reserving resource (mem) not satisfied: 12 hosts",
    "User has reached the per-user job slot limit of the queue",
    "New job is waiting for scheduling",
)
QUEUE = "QUEUE: normal\nPRIO NICE STATUS MAX JL/U\n30 0 Open:Active - -\nHOSTS:  all\n"


def _farm():
    farm = Farm(datetime.now().astimezone()).host("cmp0")
    farm.more_outputs = {"bqueues -l normal": QUEUE, "bpeek *": "<< output from stdout >>\n"}
    return farm


def nothing(folder, _):
    return {"PATH": str(folder), "HOME": str(folder)}


def lsf(folder, jobs):
    """A third of the jobs wait, and a tenth are mine. Job 1 waits for a license, and 2 is done."""
    farm, rng, places = _farm(), random.Random(2), []
    (folder / "run").mkdir()
    (folder / "run" / "sim.log").write_text("Waiting for license Solver\n")
    farm.running(1, ME, "cmp0", command="./solve", cwd=str(folder / "run"))
    farm.running(2, ME, "cmp0", state="DONE")
    farm.feature("Solver", 1, 1, [farm.holder("bo ws1")], [f"{ME} cmp0"])
    for job in range(3, jobs + 1):
        user = ME if job % 10 == 0 else f"eng{rng.randrange(300)}"
        asked = f", Requested Resources <rusage[mem={1000 * rng.randrange(1, 30)}]>"
        if rng.random() < 1 / 3:
            farm.pending(job, user, rng.choice(REASONS), rng.uniform(0, 9), asked)
            continue
        host, busy = f"cmp{job // 40}", rng.choice([0, 0.2, *[0.9] * 12, 3.8])
        command, cwd = f"simv +seed={rng.getrandbits(30)}", f"/proj/p{job % 9}/{user}/t{job}"
        farm.running(job, user, host, rng.uniform(0, 70), busy, 4, command, f"t{job}", cwd)
        places.append(f"{user} {host}")
    for number in range(jobs // 50):
        holders = [farm.holder(place, 0.5) for place in rng.sample(places, 25)]
        queued = rng.sample(places, 5 * (number % 8 == 0))
        farm.feature(f"tool{number}", 25 if queued else 40, 25, holders, queued)
    mine = [job for job, row in farm.rows.items() if f" {ME} " in row and job != "2"]
    on_host = [row for row in farm.rows.values() if " cmp0 " in row]
    farm.more_outputs |= {
        f"bjobs -w -u {ME}": TABLE_HEADING + "".join(farm.rows[job] for job in mine),
        f"bjobs -UF -u {ME}": "".join(farm.records[job] for job in mine),
        "bjobs -w -u all -m cmp0": TABLE_HEADING + "".join(on_host),
    }
    return serve_lsf(folder, farm)


def lsf_array(folder, elements):
    farm = _farm().pending(9, ME, REASONS[0], submit=", Requested Resources <rusage[mem=4000]>")
    record = farm.records["9"].replace("<9>, Job Name <run>", "<9[{0}]>, Job Name <run[{0}]>")
    counts = f"9 run[1-{elements}] {ME} {elements} {elements} 0 0 0 0 0 0\n"
    records = "".join(map(record.format, range(1, elements + 1)))
    answers = {"bjobs -UF 9": records, "bjobs -A -w 9": counts, "lsid": LSID["volclava"]}
    return serve(folder, answers | farm.outputs())


def slurm(folder, jobs):
    cluster, rng = SlurmCluster(), random.Random(3)
    cluster.nodes = {f"n{number}": ("mixed", 4) for number in range(jobs // 32 + 1)}
    for job in range(1, jobs + 1):
        memory = 500 * rng.randrange(1, 20)
        own = {"UserName": f"eng{job % 300}", "Name": f"t{job}", "WorkDir": f"/proj/t{job}"}
        own |= {"MinMemory": f"{memory}M", "tres-alloc": f"cpu=4,mem={memory}M,node=1,billing=4"}
        if job % 3:
            cluster.job(str(job), NodeList=f"n{job // 32}", **own)
        else:
            cluster.pending(rng.choice(["Priority", "Resources"]), str(job), **own)
        if job % 3 and job < 3000:
            cluster.step(f"{job}.batch", cpu="00:00:10" if job % 10 == 0 else "00:57:00")
    return serve_slurm(folder, cluster)


def slurm_array(folder, elements):
    cluster = SlurmCluster()
    for index in range(elements):
        cluster.pending("Priority", f"9_{index}", UserName=ME)
    return serve_slurm(folder, cluster)


def slurm_array_under_way(folder, elements):
    """A few have run at a time. Half have ended, and a few of those have failed."""
    cluster, own = SlurmCluster(), {"UserName": ME, "WorkDir": str(folder / "run")}
    (folder / "run").mkdir()
    for index in range(elements // 2):
        state, code = ("FAILED", "1:0") if index % 50 == 0 else ("COMPLETED", "0:0")
        cluster.ended(state, code, f"9_{index}", JobID=str(10 + index), **own)
        end = int(time.time()) - elements + index
        cluster.jobs[-1] |= {"StartTime": str(end - 4), "EndTime": str(end)}
        log = folder / "run" / f"slurm-9_{index}.out"
        log.write_text("Segmentation fault\n" if state == "FAILED" else "all done\n")
        os.utime(log, (end, end))
    for index in range(elements // 2, elements):
        cluster.pending("JobArrayTaskLimit", f"9_{index}", **own)
    return serve_slurm(folder, cluster)


def long_log(folder, megabytes):
    block = "".join(f"[{n} ns] placed cell u{n % 977}, slack 0.{n % 89}\n" for n in range(25_000))
    with (folder / "run.log").open("w") as log:
        log.writelines([*[block] * megabytes, "Fatal: no route for net clk\n"])
    return nothing(folder, 0)


def regression(folder, logs):
    rng = random.Random(4)
    (folder / "logs").mkdir()
    for number in range(logs):
        (folder / "logs" / f"test_{number}.log").write_text(uvm_log(rng, number % 20 < 3))
    return nothing(folder, 0)


def license_log(folder, lines):
    write_license_log(folder / "lmgrd.log", lines)
    return nothing(folder, 0)


def pages(folder, count):
    write_pages(folder / "docs", count)
    return nothing(folder, 0) | {"BWHY_DOCS_DIRS": str(folder / "docs")}


def manual(folder, kilobytes):
    """One Markdown file, with headings, prose, lists and tables."""
    rng, parts, size = random.Random(5), [], 0
    words = ["job", "queue", "memory", "limit", *(f"word{number}" for number in range(5000))]
    while size < kilobytes * 1000:
        a, b, c = (" ".join(rng.choices(words, k=count)) for count in (2, 4, 14))
        parts.append(rng.choice([f"## {a}\n", f"{c}.\n{b}.\n", f"- {b}\n- {a}\n", f"|{a}|{b}|\n"]))
        size += len(parts[-1]) + 1
    (folder / "docs").mkdir()
    (folder / "docs" / "manual.md").write_text("\n".join(parts))
    return nothing(folder, 0) | {"BWHY_DOCS_DIRS": str(folder / "docs")}


def audit_log(folder, entries):
    entry = {"at": datetime.now().astimezone().isoformat(), "event": "result", "user": ME}
    lines = (entry | {"job": str(job), "commands": [["bkill", str(job)]]} for job in range(entries))
    (folder / "state").mkdir(0o700)
    (folder / "state" / "audit.jsonl").write_text("".join(f"{json.dumps(e)}\n" for e in lines))
    return nothing(folder, 0) | {"BWHY_STATE_DIR": str(folder / "state")}


def processes(folder, count):
    """The table starts this job, and puts its id in the place of PID."""
    (folder / "job.sh").write_text("/bin/sleep 900 &\n" * count + "wait\n")
    return long_log(folder, count)
