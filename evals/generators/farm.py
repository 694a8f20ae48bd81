"""A synthetic cluster in LSF's and FlexNet's formats, for the sweep's demo, tests and benchmarks.

`python evals/generators/farm.py` writes evals/demos/sweep.json.
"""

import json
import random
from collections.abc import Sequence
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

SERVER = "27000@lic01"
SERVER_ADDRESS = "192.0.2.1"
MORNING = datetime(2027, 3, 10, 9, 0, tzinfo=timezone(timedelta(hours=8)))
DEMO_FILE = Path(__file__).parents[1] / "demos" / "sweep.json"
_TABLES = """
 MEMORY USAGE:
 MAX MEM: 900 Mbytes;  AVG MEM: 800 Mbytes

 SCHEDULING PARAMETERS:
           r15s   r1m  r15m   ut      pg    io   ls    it    tmp    swp    mem
 loadSched   -     -     -     -       -     -    -     -     -      -      -
 loadStop    -     -     -     -       -     -    -     -     -      -      -

 RESOURCE REQUIREMENT DETAILS:
 Combined: select[type == any] order[r15s:pg]
 Effective: select[type == any] order[r15s:pg]
"""


def _with_display(who: str) -> str:
    return who if "/dev/" in who else f"{who} /dev/tty"


class Farm:
    def __init__(self, now: datetime = MORNING):
        self.now = now
        self.records: dict[str, str] = {}
        self.rows: dict[str, str] = {}
        self.ended: list[str] = []
        self.silent_jobs: list[str] = []
        self.loads: dict[str, str] = {}
        self.features: dict[str, str] = {}
        self.daemon = "UP v11.18"
        self.more_outputs: dict[str, str] = {}

    def _date(self, hours_ago: float) -> str:
        return f"{self.now - timedelta(hours=hours_ago):%a %b %e %H:%M:%S}"

    def _add(
        self, job: int, user: str, state: str, host: str, name: str, rest: str, origin: str
    ) -> None:
        self.records[str(job)] = (
            f"\nJob <{job}>, Job Name <{name}>, User <{user}>, Project <p>, Status <{state}>, "
            f"Queue <normal>, {rest}{_TABLES}"
        )
        self.rows[str(job)] = f"{job} {user} {state} normal {origin} {host} {name} Mar 10 01:00\n"

    def running(
        self,
        job: int,
        user: str,
        host: str,
        hours: float = 2,
        idle: float = 0,
        slots: int = 1,
        command: str = "./flow",
        name: str = "run",
        cwd: str | None = None,
        state: str = "RUN",
        submit: str = "",
        origin: str = "login",
        interactive: bool = False,
    ) -> "Farm":
        """`idle` is the idle factor. The job's one process has its id as its pid."""
        cwd = cwd or f"/home/{user}/run"
        ending = f"{self._date(0)}: Done successfully.\n" if state == "DONE" else ""
        rest = (
            f"{'Interactive pseudo-terminal shell mode, ' * interactive}Command <{command}>\n"
            f"{self._date(hours)}: Submitted from host <{origin}>, CWD <{cwd}>{submit};\n"
            f"{self._date(hours)}: Started {slots} Task(s) on Host(s) <{slots}*{host}>, "
            f"Execution Home </home/{user}>, Execution CWD <{cwd}>;\n"
            f"{self._date(0)}: Resource usage collected. The CPU time used is "
            f"{round(idle * hours * 3600)} seconds. MEM: 900 Mbytes; PGID: {job}; PIDs: {job};\n"
        )
        self._add(job, user, state, host, name, rest + ending, origin)
        return self if host in self.loads else self.host(host)

    def pending(
        self,
        job: int,
        user: str,
        reason: str,
        hours: float = 1,
        submit: str = "",
        origin: str = "login",
    ) -> "Farm":
        rest = (
            f"Command <./flow>\n{self._date(hours)}: Submitted from host <{origin}>, "
            f"CWD </home/{user}>{submit};\n PENDING REASONS:\n {reason};\n"
        )
        self._add(job, user, "PEND", "-", "run", rest, origin)
        return self

    def over(self, job: int, user: str, host: str, state: str, name: str = "run") -> "Farm":
        self.ended.append(f"{job} {user} {state} normal login {host} {name} Mar 10 01:00\n")
        return self

    def host(self, name: str, load: float = 6, paging: int = 0, free: str = "20G") -> "Farm":
        """Every host has 16 cores and 64 GB. A negative load means that it is down."""
        figures = f"ok 1 {load} 1 {min(100, round(load * 6))}% {paging} 0 1 50G 1G {free}"
        self.loads[name] = figures if load >= 0 else "unavail"
        return self

    def holder(self, who: str, hours: float = 1, seats: int = 1, pid: int | None = None) -> str:
        """`who` is "user host", and may end in a display."""
        start = self.now - timedelta(hours=hours)
        details = f", {seats} licenses" * (seats > 1) + f", PID: {pid}" * bool(pid)
        when = f"{start:%a} {start.month}/{start.day} {start.hour}:{start:%M}"
        return f"    {_with_display(who)} (v1.0) (lic01/27000 11), start {when}{details}\n"

    def feature(
        self, name: str, issued: int, used: int, holders: Sequence[str], queued: Sequence[str] = ()
    ) -> "Farm":
        waiters = (
            f"    {_with_display(who)} (v1.0) (lic01/27000 12) queued for 1 license\n"
            for who in queued
        )
        self.features[name] = (
            f"Users of {name}:  (Total of {issued} licenses issued;  Total of {used} licenses in "
            f'use)\n\n  "{name}" v1.0, vendor: acmed, expiry: permanent\n\n'
            f"{''.join([*holders, *waiters])}\n"
        )
        return self

    def outputs(self) -> dict[str, str]:
        """Say what each cluster-wide command prints."""
        status = {name: load.split()[0] for name, load in self.loads.items()}
        unfinished = [job for job, row in self.rows.items() if " DONE " not in row]
        return {
            "lsid": "volclava project 2.2, Nov 11 2025\n\nMy cluster name is farm\n",
            "bjobs -UF -u all": "".join(self.records[job] for job in unfinished),
            "bjobs -w -u all": "".join(self.rows[job] for job in unfinished),
            "bjobs -d -w -u all": "".join(self.ended) or "No finished job found\n",
            "lsload -w": "HOST_NAME status r15s r1m r15m ut pg ls it tmp swp mem\n"
            + "".join(f"{name} {load}\n" for name, load in self.loads.items()),
            "lshosts -w": "HOST_NAME type model cpuf ncpus maxmem maxswp server RESOURCES\n"
            + "".join(f"{name} x x 1 16 64G 2G Yes ()\n" for name in status),
            "bhosts -w": "HOST_NAME STATUS JL/U MAX NJOBS\n"
            + "".join(f"{name} {word} - 32 8\n" for name, word in status.items()),
            f"lmstat -a -c {SERVER}": f"License server status: {SERVER}\n"
            "  lic01: license server UP (MASTER) v11.18\n\nVendor daemon status (on lic01):\n\n"
            f"  acmed: {self.daemon}\n\n{''.join(self.features.values())}",
            **self.more_outputs,
            **{f"bjobs -UF {job}": self.records[job] for job in self.silent_jobs},
            **{f"bpeek {job}": "<< output from stdout >>\n" for job in self.silent_jobs},
        }

    def processes(self, who: str, *processes: dict[str, Any]) -> "Farm":
        """Answer a probe for the processes of "user host", among which a seat's is sought."""
        user, host = who.split()
        servers = [{"host": "lic01", "addresses": [SERVER_ADDRESS]}]
        found = {"version": 1, "host": host, "seconds": 0.5, "servers": servers}
        answer = json.dumps(found | {"clients": processes, "has_clients": True})
        self.more_outputs[f"lsrun -m {host} inspector host={host} seats-of={user}"] = (
            f"BWHY-INSPECTION {answer}\n"
        )
        return self

    def silent(self, *jobs: int) -> "Farm":
        """Show that these have printed nothing. Without that, no option may end them."""
        self.silent_jobs += map(str, jobs)
        return self

    def document(self, user: str = "ops", job: str = "1") -> dict[str, Any]:
        return {
            "format": 1,
            "recorded_at": self.now.isoformat(),
            "user": user,
            "job": job,
            "source": "a made-up cluster",
            "synthetic": ["everything"],
            "env": {"LM_LICENSE_FILE": SERVER},
            "commands": [
                {"t": 0, "argv": line.split(), "exit": 0, "stdout": text, "stderr": ""}
                for line, text in self.outputs().items()
            ],
        }


def demo_farm(now: datetime = MORNING) -> Farm:
    farm, rng = Farm(now), random.Random(1)
    for number in range(1, 13):
        farm.host(f"cmp{number:02}", load=round(rng.uniform(5, 15), 1))
    for job in range(1100, 1140):
        host, hours = f"cmp{job % 10 + 1:02}", rng.randint(1, 9)
        farm.running(job, f"pd{job % 7}", host, hours, idle=0.97, name=f"route_{job}")

    farm.running(991, "dv1", "cmp03", 31.5, idle=0.01, command="simv -gui", name="debug_usb3")
    farm.running(1002, "dv2", "cmp04", 3, idle=0.98, command="simv", name="regress_long")
    waiters = [(f"dv{3 + number % 4}", f"cmp{1 + number % 7:02}") for number in range(14)]
    for job, (user, host) in enumerate(waiters, start=1200):
        farm.running(job, user, host, rng.randint(3, 8), command="simv", name=f"regress_{job}")
    holders = [farm.holder("dv1 cmp03", 31, 2), farm.holder("dv2 cmp04", 2.9)]
    holders.append(farm.holder("dv9 ws17", 5))
    farm.feature("VCSRuntime_Net", 4, 4, holders, [" ".join(each) for each in waiters])

    farm.running(1301, "sta1", "cmp05", 6, idle=0.3, slots=4, name="eco_top")
    farm.running(1302, "sta2", "cmp06", 5, idle=0.04, slots=4, name="eco_ddr")
    farm.feature("PrimeTime", 1, 1, [farm.holder("sta1 cmp05", 5.9)], ["sta2 cmp06"])
    farm.feature("StarRC", 1, 1, [farm.holder("sta2 cmp06", 4.9)], ["sta1 cmp05"])
    farm.feature("Innovus", 12, 7, [farm.holder(f"pd{n} cmp01") for n in range(7)])

    farm.host("cmp11", load=58)
    for job in range(1400, 1405):
        farm.running(job, "ams1", "cmp11", 4, idle=0.25, name=f"corner_{job}")
    for job in range(1500, 1504):
        farm.running(job, f"ip{job % 2}", f"cmp{job % 4 + 7:02}", 2.5, cwd="/proj/lyra/char")
    farm.pending(1600, "pd1", "Dependency condition invalid or never satisfied", 20)
    for job in range(1601, 1613):
        farm.pending(job, "pd2", "Job slot limit reached: 12 hosts", 0.3)
    for job in range(700, 760):
        host = f"cmp{job % 6 + 7:02}"
        farm.over(job, "dv5", host, "EXIT" if host == "cmp12" or job == 730 else "DONE", "smoke")
    return farm.silent(991, 1302)


def demo_text() -> str:
    return json.dumps(demo_farm().document(job="1200"), indent=1) + "\n"


if __name__ == "__main__":
    DEMO_FILE.write_text(demo_text(), encoding="utf-8")
