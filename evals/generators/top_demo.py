"""One engineer's morning on the made-up cluster of farm.py. It writes evals/demos/top.json."""

import json
from datetime import timedelta
from pathlib import Path
from typing import Any

from farm import Farm

DEMO_FILE = Path(__file__).parents[1] / "demos" / "top.json"
USER = "ada"
QUEUED = "Queuing for license feature VCSRuntime_Net: all 2 seats are in use"


def counting(form: str, done: int) -> str:
    return "".join(form.format(number) + "\n" for number in range(done - 3, done + 1))


class Morning:
    def __init__(self, farm: Farm):
        self.farm = farm
        self.files: list[dict[str, Any]] = []

    def job(
        self,
        job: Any,
        name: str,
        host: str,
        hours: float,
        idle: float,
        gigabytes: tuple[float, int],
        log: str,
        **more: Any,
    ) -> None:
        """`gigabytes` are those in use, and those asked for."""
        used, asked = (round(1024 * each) for each in gigabytes)
        number = str(job).replace("[", ".").rstrip("]")
        cwd = more.pop("cwd", f"/proj/lyra/{name.partition('[')[0]}")
        path = f"{cwd}/{number}.log"
        submit = f", Output File <{path}>, Requested Resources <rusage[mem={asked}]>"
        self.farm.running(job, USER, host, hours, idle, name=name, cwd=cwd, submit=submit, **more)
        record = self.farm.records[str(job)].replace("900 M", f"{used} M")
        record = record.replace("order[r15s:pg]", f"order[r15s:pg] rusage[mem={asked}]")
        limit = f"\n RUNLIMIT\n 720.0 min of {host}\n\n MEMORY USAGE"
        self.farm.records[str(job)] = record.replace("\n MEMORY USAGE", limit)
        written = self.farm.now - timedelta(seconds=20 if idle > 0.3 else 3000 * hours)
        file = {"path": path, "size": len(log), "mtime": written.isoformat(), "tail": log}
        self.files.append({"t": 0, **file})
        self.farm.more_outputs[f"bpeek {job}"] = f"<< output from stdout >>\n{log}"

    def document(self, job: str) -> dict[str, Any]:
        farm = self.farm
        own = [each for each, row in farm.rows.items() if f" {USER} " in row]
        farm.more_outputs |= {
            f"bjobs -UF -u {USER}": "".join(farm.records[each] for each in own),
            f"bjobs -w -u {USER}": "".join(farm.rows[each] for each in own),
            f"bjobs -d -w -u {USER}": "".join(farm.ended) or "No finished job found\n",
            **{f"bjobs -UF {each}": record for each, record in farm.records.items()},
        }
        return farm.document(USER, job) | {"files": self.files}


def demo_morning() -> Morning:
    morning = Morning(Farm())
    farm, job = morning.farm, morning.job
    started = "Chronologic VCS simulator\nLoading design usb3_tb\n"
    job(4711, "usb3_sim", "cmp01", 2.2, 0.002, (0.4, 8), f"{started}{QUEUED}\n", command="simv")
    route = counting("detail route: iteration {} of 40", 11)
    job(4690, "route_top", "cmp02", 5.5, 3.8, (21, 32), route, slots=4, command="innovus")
    job(4702, "sta_signoff", "cmp03", 1.4, 0.98, (11, 16), counting("corner {}/24 done", 17))
    job(4705, "char_lib", "cmp04", 3.1, 0.001, (1.2, 4), "Overwrite lib.db? [y/n] ")
    for index in range(1, 7):
        log = counting("test {} of 200 passed", 20 * index + 17)
        job(f"4720[{index}]", f"regress[{index}]", "cmp05", 0.8, 0.97, (1.5, 4), log)
    job(4730, "tapeout_flow", "cmp06", 1.5, 0.003, (0.1, 1), "Waiting for 2 jobs\n")
    for child, name, done in ((4731, "drc", 310), (4732, "lvs", 120)):
        log, cwd = counting("rule {} of 900", done), f"/proj/lyra/tapeout_flow/{name}"
        job(child, name, "cmp07", 1.2, 0.99, (6, 12), log, origin="cmp06", cwd=cwd)
    farm.pending(4650, USER, "Dependency condition invalid or never satisfied", 20)
    farm.pending(4740, USER, "Job slot limit reached: 7 hosts", 0.1)
    for number, name in ((4650, "merge_cov"), (4740, "gate_sim")):
        for table in (farm.records, farm.rows):
            table[str(number)] = table[str(number)].replace("run", name, 1)

    farm.running(991, "bo", "cmp03", 31.5, idle=0.01, command="simv -gui", name="debug_usb3")
    farm.running(1002, "cy", "cmp04", 3, idle=0.98, command="simv", name="regress_long")
    farm.more_outputs["bjobs -UF 991 1002"] = farm.records["991"] + farm.records["1002"]
    holders = [farm.holder("bo cmp03", 31), farm.holder("cy cmp04", 2.9)]
    farm.feature("VCSRuntime_Net", 2, 2, holders, [f"{USER} cmp01"])
    farm.feature("Innovus", 12, 1, [farm.holder(f"{USER} cmp02", 5.4)])
    farm.feature("PrimeTime", 8, 1, [farm.holder(f"{USER} cmp03", 1.3)])
    farm.feature("StarRC", 4, 0, [])
    return morning


def demo_text() -> str:
    return json.dumps(demo_morning().document("4711"), indent=1) + "\n"


if __name__ == "__main__":
    DEMO_FILE.write_text(demo_text(), encoding="utf-8")
