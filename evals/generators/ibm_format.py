"""Builds a recording in the formats of IBM LSF 10.1, for write_ibm_cases.py."""

import json
from collections.abc import Sequence
from datetime import datetime, timedelta, timezone
from typing import Any, Self

# Released cases never change, so they keep the fields that bwhy asked for when they were written.
JSON_FIELDS = (
    "jobid jobindex user stat queue exec_host job_name submit_time start_time "
    "run_time cpu_used mem max_mem"
)
NOW = datetime(2026, 12, 14, 15, 30, tzinfo=timezone(timedelta(hours=-5)))
RAN = 6 * 3600
CWD = "/proj/vega/route"
HEADER = "Job <4711>, Job Name <top_route>, User <ines>, Project <vega>, {}Command <./flow.sh>"
PLEASE_WAIT = "LSF is processing your request. Please wait ...\n"


def _ago(seconds: int) -> str:
    return f"{NOW - timedelta(seconds=seconds):%a %b %e %H:%M:%S}"


def _wrapped(line: str) -> str:
    rest = [" " * 21 + line[start : start + 58] for start in range(79, len(line), 58)]
    return "\n".join([line[:79], *rest])


def feature(
    name: str,
    issued: int,
    holders: list[str],
    each: int = 1,
    queued: int = 0,
    expiry: str = "31-dec-2028",
) -> str:
    seats = f", {each} licenses" if each > 1 else ""
    lines = [
        f"Users of {name}:  (Total of {issued} licenses issued;  "
        f"Total of {each * len(holders)} licenses in use)\n",
        f'  "{name}" v9.0, vendor: acmed, expiry: {expiry}\n  floating license\n',
        *(
            f"    {who} /dev/tty (v9.0) (lic01/1717 301), start Mon 12/14 8:12{seats}"
            for who in holders
        ),
    ]
    if queued:
        lines.append(
            f"    ines node01 /dev/tty (v9.0) (lic01/1717 402) queued for {queued} licenses"
        )
    return "\n".join(lines) + "\n\n"


class Scene:
    """By default job 4711 has run for six hours on node01, with no CPU and no output."""

    def __init__(
        self, cause: str, note: str, feature: str | None = None, holders: Sequence[str] = ()
    ):
        self._truth = {"cause": cause, "feature": feature, "holders": list(holders), "note": note}
        self._commands: dict[tuple[str, ...], list[dict[str, Any]]] = {}
        self._files: list[dict[str, Any]] = []
        banner = "IBM Spectrum LSF Standard 10.1.0.13, Apr 15 2022\n\nMy cluster name is eda1\n"
        self._answer(["lsid"], banner)
        self._answer(["bjobs", "-env", "4711"], "LM_LICENSE_FILE=1717@lic01\n")
        self._answer(
            ["bqueues", "-l", "normal"],
            "QUEUE: normal\n\nPARAMETERS/STATISTICS\n"
            "PRIO NICE STATUS       MAX JL/U JL/P JL/H NJOBS  PEND   RUN SSUSP USUSP  RSV PJOBS\n"
            " 30    0  Open:Active    -    -    -    -   190   130    60     0     0    0    41\n"
            "\nUSERS: all\nHOSTS:  all \n",
        )
        self.job().peek("").lmstat().load()

    def _answer(self, argv: list[str], *samples: str, status: int = 0, stderr: str = "") -> Self:
        self._commands[tuple(argv)] = [
            {"t": 31 * position, "argv": argv, "exit": status, "stdout": text, "stderr": stderr}
            for position, text in enumerate(samples)
        ]
        return self

    def _describe(self, state: str, events: list[str], tables: str, hosts: str = "") -> Self:
        header = (
            HEADER.format(f"Status <{state}>, Queue <normal>, ") + ", Share group charged </ines>"
        )
        self._answer(["bjobs", "-UF", "4711"], "\n".join(["", header, *events, tables]))
        record = {
            "JOBID": "4711",
            "JOBINDEX": "0",
            "USER": "ines",
            "STAT": state,
            "QUEUE": "normal",
        }
        record |= {"EXEC_HOST": hosts, "RUN_TIME": f"{RAN if hosts else 0} second(s)"}
        listing = PLEASE_WAIT + json.dumps(
            {"COMMAND": "bjobs", "JOBS": 1, "RECORDS": [record]}, indent=2
        )
        for arguments in (["4711"], ["-u", "ines"]):
            self._answer(["bjobs", "-o", JSON_FIELDS, "-json", *arguments], listing)
        return self

    def _submitted(self, age: int, request: str = "") -> str:
        places = f"CWD <{CWD}>, Output File <out.%J>"
        return f"{_ago(age)}: Submitted from host <login3>, {places}{request};"

    def _started(self, hosts: str, ago: int = RAN) -> list[str]:
        return [
            self._submitted(ago + 40),
            f"{_ago(ago)}: Started 1 Task(s) on Host(s) {hosts}, Allocated 1 Slot(s) on Host(s) "
            f"{hosts}, Execution Home </home/ines>, Execution CWD <{CWD}>;",
        ]

    def job(
        self,
        state: str = "RUN",
        cpu: int = 0,
        mem: str = "1.2 Gbytes",
        hosts: str = "<node01>",
        reasons: Sequence[str] = (),
    ) -> Self:
        used = f" The CPU time used is {cpu} seconds." if cpu else ""
        usage = (
            f"{_ago(900)}: Resource usage collected.{used} MEM: {mem}; SWAP: 0 Mbytes; "
            "NTHREAD: 5; PGID: 8100; PIDs: 8100 8101 8105;"
        )
        suspension = "".join(f" SUSPENDING REASONS:\n {reason};\n" for reason in reasons)
        tables = f"{suspension}\n MEMORY USAGE:\n MAX MEM: {mem};  AVG MEM: {mem}\n"
        return self._describe(state, [*self._started(hosts), usage], tables, "node01")

    def pend(self, *reasons: str, age: int = 5400, request: str = "") -> Self:
        listed = "".join(f" {reason};\n" for reason in reasons)
        tables = f" PENDING REASONS:\n{listed}\n PENDING TIME DETAILS:\n"
        self._answer(["bpeek", "4711"], "", status=255, stderr="Job <4711> : Not yet started.\n")
        self._answer(
            ["bhosts", "-s"], "RESOURCE  TOTAL  RESERVED  LOCATION\nrouter_tok  0.0  16.0  ALL\n"
        )
        return self._describe("PEND", [self._submitted(age, request)], tables)

    def exit(
        self,
        code: int,
        reason: str,
        limit: str = "",
        value: str = "",
        cpu: int = 21000,
        forgotten: bool = False,
    ) -> Self:
        events = [
            *self._started("<node01>", RAN + 30),
            f"{_ago(30)}: Exited with exit code {code}. The CPU time used is {cpu}.0 seconds.",
            f"{_ago(30)}: Completed <exit>; {reason}.",
        ]
        limits = f"\n {limit}\n {value}\n" if limit else ""
        tables = f"{limits}\n MEMORY USAGE:\n MAX MEM: 2 Gbytes;  AVG MEM: 1.1 Gbytes\n"
        history = "\n".join(map(_wrapped, [HEADER.format(""), *events])).replace(
            "Started", "Dispatched"
        )
        self._describe("EXIT", events, tables, "node01")
        self._answer(["bhist", "-l", "4711"], f"{history}\n{tables}")
        if forgotten:
            self._answer(["bjobs", "-UF", "4711"], "", stderr="Job <4711> is not found\n")
        return self

    def peek(self, text: str) -> Self:
        return self._answer(["bpeek", "4711"], f"<< output from stdout >>\n{text}")

    def log(self, name: str, text: str) -> Self:
        written = (NOW - timedelta(seconds=40)).isoformat()
        self._files.append(
            {"t": 0, "path": f"{CWD}/{name}", "size": len(text), "mtime": written, "tail": text}
        )
        return self

    def lmstat(self, *features: str, daemon: str = "UP v11.19.1") -> Self:
        head = (
            "License server status: 1717@lic01\n\n"
            "     lic01: license server UP (MASTER) v11.19.1\n\n"
            f"Vendor daemon status (on lic01):\n\n     acmed: {daemon}\nFeature usage info:\n\n"
        )
        return self._answer(["lmstat", "-a", "-c", "1717@lic01"], head + "".join(features))

    def rlm(self, product: str, seats: int, holder: str) -> Self:
        self._answer(["bjobs", "-env", "4711"], "acme_LICENSE=5053@lic02\n")
        return self._answer(
            ["rlmutil", "rlmstat", "-a", "-c", "5053@lic02"],
            f"    acme license pool status on lic02 (port 6001)\n\n    {product} v2.0\n"
            f"        count: {seats}, # reservations: 0, inuse: {seats}, exp: permanent\n\n"
            f"    {product} v2.0: {holder} {seats}/0 at 12/14 08:12  (handle: 4c)\n",
        )

    def load(
        self,
        load: float = 12,
        cpu: int = 40,
        paging: float = 0,
        free: str = "71.3G",
        down: bool = False,
    ) -> Self:
        figures = f"ok {load} {load} {load} {cpu}% {paging} 0 2310 412G 7.9G {free}"
        self._answer(
            ["lsload", "-w"],
            "HOST_NAME status r15s r1m r15m ut pg ls it tmp swp mem\n"
            f"node01 {'unavail' if down else figures}\n"
            "node02 ok 9 9 9 28% 0.0 0 2310 412G 7.9G 90G\n",
        )
        self._answer(
            ["lshosts", "-w"],
            "HOST_NAME type model cpuf ncpus maxmem maxswp server RESOURCES\n"
            + "".join(f"node0{n} X86_64 Intel_EM64T 60.0 32 127.5G 7.9G Yes ()\n" for n in (1, 2)),
        )
        return self._answer(
            ["bhosts", "-w"],
            "HOST_NAME STATUS JL/U MAX NJOBS RUN SSUSP USUSP RSV\n"
            f"node01 {'unavail' if down else 'ok'} - 32 30 30 0 0 0\nnode02 ok - 32 30 30 0 0 0\n",
        )

    def process(self, state: str, channel: str, cpu_first: int = 0, cpu_later: int = 0) -> Self:
        def listing(cpu: int) -> str:
            used = f"0{timedelta(seconds=cpu)}"
            script = "/home/ines/.lsbatch/1797258560.4711"
            return (
                "Job <5200> is submitted to queue <normal>.\n"
                " PID PPID PGID STAT %CPU %MEM ELAPSED TIME WCHAN COMMAND\n"
                f"8100 900 8100 S 0.0 0.0 06:00:00 00:00:00 do_select /lsf/etc/res {script}\n"
                f"8101 8100 8100 S 0.0 0.0 06:00:00 00:00:00 do_wait /bin/sh {script}\n"
                f"8105 8101 8100 {state} 0.0 0.9 06:00:00 {used} {channel} router\n"
            )

        columns = "pid,ppid,pgid,stat,pcpu,pmem,etime,time,wchan:32,args"
        probe = ["bsub", "-q", "normal", "-m", "node01", "-I", f"ps -u ines -ww -o {columns}"]
        return self._answer(probe, listing(cpu_first), listing(cpu_later))

    def document(self) -> dict[str, Any]:
        return {
            "format": 1,
            "recorded_at": NOW.isoformat(),
            "user": "ines",
            "job": "4711",
            "source": "written in the formats of IBM LSF 10.1; model-labelled",
            "synthetic": ["all"],
            "env": {"LM_LICENSE_FILE": "1717@lic01"},
            "commands": [sample for samples in self._commands.values() for sample in samples],
            "files": self._files,
            "truth": self._truth,
        }
