"""How soon `bwhy top` answers a key: from the write to its terminal until the answer is drawn."""

import os
import re
import select
import statistics
import subprocess
import tempfile
import termios
import time
from datetime import datetime
from getpass import getuser
from pathlib import Path

from stand_ins import serve

from farm import Farm
from support.cluster import BWHY

JOBS = 5000
DOWN, PAGE_DOWN = "\x1b[B", "\x1b[6~"


class Window:
    def __init__(self, env):
        self._ours, theirs = os.openpty()
        termios.tcsetwinsize(theirs, (50, 160))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        env = env | {"TERM": "xterm-256color", "LANG": "C.UTF-8"}
        self.process = subprocess.Popen([*BWHY, "top"], env=env, **streams)
        self.drawn = b""

    def read(self, seconds):
        if select.select([self._ours], [], [], seconds)[0]:
            self.drawn += os.read(self._ours, 2**20)
            return True
        return False

    def press(self, keys, answer):
        while self.read(0.05):
            pass
        seen, start = len(self.drawn), time.perf_counter()
        os.write(self._ours, keys.encode())
        while not re.search(answer.encode(), self.drawn[seen:]):
            assert self.read(120), f"no {answer} after {keys!r}"
        return time.perf_counter() - start

    def one_round(self, times):
        # The cursor's row is the only one that is drawn in reverse.
        moved = r"\x1b\[7[;\d]*m +\d+ "
        for key in (DOWN, PAGE_DOWN, "G", "g"):
            times.setdefault("move", []).append(self.press(key, moved))
        self.press("/", "found")
        for key in "sim_4":
            times.setdefault("search", []).append(self.press(key, f"{key}_ "))
        self.press("\x7f" * 5 + "\r", "[Rr]efresh")
        for heading in ("FEATURE", "MEM/ASKED"):
            times.setdefault("tab", []).append(self.press("\t", heading))


def own_farm(folder):
    """Each job has a log and a seat, and a tenth of them idle."""
    farm, user = Farm(datetime.now().astimezone()), getuser()
    for job in range(1, JOBS + 1):
        log = folder / f"{job}.log"
        log.write_text("".join(f"step {step} of 900\n" for step in range(300)))
        idle, submit = 0.95 * bool(job % 10), f", Output File <{log}>"
        farm.running(
            job, user, f"cmp{job // 8}", 2, idle, name=f"sim_{job}", cwd=str(folder), submit=submit
        )
    for number in range(JOBS // 8):
        farm.feature(f"feat{number}", 10, 8, [farm.holder(f"{user} cmp{number}")] * 8)
    return farm


def served(folder, farm):
    """The first answer, which is in 0.txt, is the one that lists the jobs in full."""
    answers = farm.outputs()
    own = {f"bjobs {form} -u *": answers[f"bjobs {form} -u all"] for form in ("-UF", "-w", "-d -w")}
    return serve(folder, own | answers)


def top_keys():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        env = served(folder, own_farm(folder))
        start, window = time.perf_counter(), Window(env)
        try:
            window.press("", "sim_")
            print(f"top, {JOBS:,} jobs: first table after {time.perf_counter() - start:.1f} s")
            window.press("\t", "FEATURE")
            window.press("\t", "MEM/ASKED")
            at_rest, refreshing = {}, {}
            for _ in range(10):
                window.one_round(at_rest)
            for number in range(3):
                # The refresh is over when a job that is new to it has been counted.
                listed = folder / "0.txt"
                farm = Farm(datetime.now().astimezone()).pending(
                    9000 + number, getuser(), "Job slot limit reached"
                )
                listed.write_text(listed.read_text() + "".join(farm.records.values()))
                time.sleep(5)
                window.press("r", "Refreshing")
                while f"{number + 1} waiting".encode() not in window.drawn:
                    window.one_round(refreshing)
        finally:
            window.process.terminate()
            while window.process.poll() is None:
                window.read(0.1)
    for when, times in (("at rest", at_rest), ("during a refresh", refreshing)):
        for kind, each in times.items():
            median, worst = 1000 * statistics.median(each), 1000 * max(each)
            print(f"{kind}, {when}: median {median:.0f} ms, worst {worst:.0f} ms of {len(each)}")
