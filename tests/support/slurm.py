"""A made-up Slurm cluster, for what one real node cannot show."""

import re
from datetime import timedelta

import anyio

from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import Wording
from bwhy_tools.service.core import Service
from bwhy_tools.service.diagnose import diagnose_jobs
from bwhy_tools.site import Output
from bwhy_tools.site.recording import Recording
from bwhy_tools.site.replay import ReplaySite
from bwhy_tools.sources.cache import Sources
from support.incident import NOON


def ago(seconds):
    return str(int(NOON.timestamp()) - seconds)


RUNNING = {
    "UserName": "ada",
    "State": "RUNNING",
    "Reason": "None",
    "Partition": "normal",
    "PriorityLong": "900",
    "SubmitTime": ago(3700),
    "StartTime": ago(3600),
    "TimeUsed": "1:00:00",
    "TimeLimit": "1-00:00:00",
    "RestartCnt": "0",
    "exit_code": "0:0",
    "BatchFlag": "1",
    "Requeue": "1",
    "NodeList": "n1",
    "NumNodes": "1",
    "NumCPUs": "4",
    "MinMemory": "4000M",
    "tres-alloc": "cpu=4,mem=4000M,node=1,billing=4",
    "WorkDir": "/proj/run",
    "Name": "sim",
}
PENDING = {"State": "PENDING", "NodeList": "", "StartTime": "N/A", "TimeUsed": "0:00"}


class SlurmCluster:
    def __init__(self):
        self.jobs, self.files, self.calls, self.env = [], [], [], {}
        self.steps, self.records, self.step_names = [], None, {}
        self.nodes = {"n1": ("mixed", 4), "n2": ("mixed", 4)}
        self.partitions = "PartitionName=normal MaxTime=2-00:00:00 Nodes=n[1-2] State=UP\n"
        self.licenses = "No licenses configured in Slurm."
        self.history = {}
        self.config = "ClusterName             = lab\nSLURM_VERSION           = 25.05.1\n"
        self.programs = {"squeue", "scontrol", "sinfo", "sstat", "sacct", "srun", "scancel"}

    def job(self, job_id="7", **columns):
        array, _, index = job_id.partition("_")
        ids = {"JobArrayID": job_id, "JobID": array, "ArrayJobId": array, "ArrayTaskId": index}
        self.jobs.append(RUNNING | ids | columns)
        return self

    def pending(self, reason, job_id="7", **columns):
        return self.job(job_id, **(PENDING | {"Reason": reason} | columns))

    def ended(self, state, code, job_id="7", **columns):
        return self.job(job_id, State=state, exit_code=code, EndTime=ago(10), **columns)

    def step(self, step_id, cpu="00:00:00", name="flow"):
        self.steps.append(f"{step_id}|n1|cpu={cpu},mem=104857600|104857600|41")
        self.step_names[step_id] = name
        return self

    def file(self, name, text, age=20):
        mtime = NOON - timedelta(seconds=age)
        path = f"/proj/run/{name}"
        self.files.append({"t": 0, "path": path, "size": len(text), "mtime": mtime, "tail": text})
        return self

    def answer(self, argv):
        """Return the exit status, and what is printed."""
        options = dict(word.partition("=")[::2] for word in argv[1:])
        match argv:
            case ["squeue", *_] if "--steps" in options:
                rows = [{"StepId": key, "StepName": name} for key, name in self.step_names.items()]
                return 0, _table(rows, options["--Format"])
            case ["squeue", *_] if "--format" in options:
                return 0, "".join(f"{job['JobArrayID']}|\n" for job in self._listed(options))
            case ["squeue", *_]:
                return 0, _table(self._listed(options), options["--Format"])
            case ["sstat", *_]:
                return 0, "\n".join(self.steps)
            case ["sacct", "--helpformat"]:
                return 0, "  ".join({name for row in self.records or () for name in row})
            case ["sacct", *_] if self.records is not None:
                columns = [f"{n}:{options['--delimiter']}" for n in options["--format"].split(",")]
                return 0, _table(self._recorded(options), ",".join(columns))
            case ["sinfo", *_]:
                return 0, "\n".join(
                    f"{name}|{state}|1.00|30000|64000|{used}/{8 - used}/0/8"
                    for name, (state, used) in self.nodes.items()
                )
            case ["scontrol", *_, "partition"]:
                return 0, self.partitions
            case ["scontrol", *_, "lic"]:
                return 0, self.licenses
            case ["scontrol", *_, "config"]:
                return 0, self.config
        return 1, f"{argv[0]} is disabled"

    def _listed(self, options):
        wanted = options.get("--jobs", "").split(",")
        return [
            job
            for job in self.jobs
            if wanted == [""] or {job["JobArrayID"], job["ArrayJobId"]} & set(wanted)
            if "--states" in options or "EndTime" not in job
        ]

    def _recorded(self, options):
        wanted = options.get("--jobs", "").split(",")
        return [
            row
            for row in self.records
            if wanted == [""]
            or {
                *re.split("[_.]", row["JobID"])[:1],
                row["JobID"].partition(".")[0],
                row["JobIDRaw"].partition(".")[0],
            }
            & set(wanted)
        ]

    def service(self, caller=None, **settings):
        service = Service(Settings(**settings), Wording(), _recording(self))
        service.sources = lambda: Sources(_Site(self), service.settings, caller=caller)
        return service

    def diagnose(self, job="7", **options):
        return anyio.run(diagnose_jobs, self.service(**options), [job]).diagnoses[0]


def commands_of(diagnosis):
    return [" ".join(argv) for action in diagnosis.actions for argv in action.commands]


def _table(rows, column_list):
    columns = re.findall(r"([\w-]+):([^,]+)", column_list)
    return "".join(
        "".join(row.get(name, "") + mark for name, mark in columns) + "\n" for row in rows
    )


def _recording(cluster):
    facts = {"user": "ada", "job": "7", "env": cluster.env, "files": cluster.files}
    facts["history"] = cluster.history
    return Recording(format=1, recorded_at=NOON, **facts)


class _Site(ReplaySite):
    def __init__(self, cluster):
        super().__init__(_recording(cluster))
        self._cluster = cluster

    def has_program(self, name):
        return name in self._cluster.programs

    async def run(self, command):
        self._cluster.calls.append(list(command.argv))
        status, text = self._cluster.answer(list(command.argv))
        return Output(command, self.now(), status, "" if status else text, text if status else "")
