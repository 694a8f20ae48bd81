"""Reading a Slurm command that someone asks for, when it is not a plain query."""

import getopt
from collections.abc import Sequence

from bwhy_tools.base.errors import Refused
from bwhy_tools.base.wording import say
from bwhy_tools.facts.change import Values
from bwhy_tools.schedulers import JobChange, Request, SetChange, Submission
from bwhy_tools.schedulers.job_control import controls_jobs
from bwhy_tools.schedulers.slurm import values
from bwhy_tools.schedulers.slurm.job_ids import parse_job_id

_VERBS = {
    "hold": "hold",
    "uhold": "hold",
    "release": "resume",
    "suspend": "stop",
    "resume": "resume",
    "requeue": "requeue",
    "requeuehold": "requeue-hold",
}
_FIELD_NAMES = (
    "Partition", "TimeLimit", "Dependency", "StartTime", "ReqNodeList", "ExcNodeList",
    "MinMemoryNode", "MinMemoryCPU", "NumCPUs", "Features", "Licenses", "QOS", "Account", "Nice",
)  # fmt: skip
_FIELDS = {name.lower(): name for name in _FIELD_NAMES}
_CONTINUE = ["--signal=CONT", "--full"]
# Short and long options, as getopt spells them.
_SBATCH = (
    "p:w:x:n:N:c:t:J:o:e:D:d:A:q:L:C:H",
    "partition= nodelist= exclude= ntasks= nodes= cpus-per-task= time= job-name= output= error= "
    "chdir= dependency= account= qos= licenses= constraint= mem= mem-per-cpu= gres= begin= "
    "gpus= wrap= hold",
)
# Whichever of these is given, a probe runs with our own values.
_SRUN = (
    "w:n:N:c:t:J:Q",
    "jobid= nodelist= overlap ntasks= nodes= cpus-per-task= time= job-name= mem= gres= mpi= "
    "chdir= export= quiet",
)


def read_request(argv: Sequence[str]) -> Request | None:
    match list(argv):
        case ["scancel", *options, job] if options == _CONTINUE and _are_operands([job]):
            return _of_each("continue", argv[:-1], [job])
        case ["scancel", *jobs] if _are_operands(jobs):
            return _of_each("kill", ["scancel"], jobs)
        case ["scontrol", verb, *jobs] if verb in _VERBS and _are_operands(jobs):
            return _of_each(_VERBS[verb], ["scontrol", verb], jobs)
        case ["scontrol", "update", *fields]:
            return _update(fields)
        case ["scancel", *_]:
            raise Refused(say("refusal.one_slurm_job", example="scancel 4711"))
        case ["scontrol", verb, *_] if verb in _VERBS:
            raise Refused(say("refusal.one_slurm_job", example=f"scontrol {verb} 4711"))
        case ["sbatch", *words]:
            return _submission(words)
        case ["srun", *words]:
            return _step(words)
        case _:
            return None


def _are_operands(words: list[str]) -> bool:
    return bool(words) and not any(word.startswith("-") for word in words)


def _of_each(kind: str, start: Sequence[str], words: list[str]) -> JobChange | SetChange:
    job_ids = dict.fromkeys(parse_job_id(typed) for word in words for typed in word.split(","))
    changes = [JobChange(kind, job_id, [*start, job_id]) for job_id in job_ids]
    return SetChange(changes) if changes[1:] else changes[0]


def _throttle(array: str, fields: list[str]) -> JobChange:
    limit = fields[0].partition("=")[2]
    if fields[1:] or not values.count(limit):
        example = "scontrol update JobId=4711 ArrayTaskThrottle=20"
        raise Refused(say("refusal.throttle_form", example=example))
    argv = ["scontrol", "update", f"JobId={array}", f"ArrayTaskThrottle={limit}"]
    return JobChange("throttle", array, argv, {"throttle": [int(limit)]})


def _update(fields: list[str]) -> JobChange:
    pairs = [field.partition("=") for field in fields]
    if len(pairs) < 2 or pairs[0][0].lower() not in ("jobid", "job") or not pairs[0][2]:
        example = "scontrol update JobId=4711 Partition=long"
        raise Refused(say("refusal.one_slurm_job", example=example))
    job_id, changes = parse_job_id(pairs[0][2]), []
    if any(name.lower() == "arraytaskthrottle" for name, _, _ in pairs):
        return _throttle(job_id, fields[1:])
    shown: Values = {}
    for name, has_value, value in pairs[1:]:
        if name.lower() not in _FIELDS or not has_value:
            raise _unknown("scontrol update", name, list(_FIELD_NAMES))
        changes.append(f"{_FIELDS[name.lower()]}={value}")
        shown |= _shown(_FIELDS[name.lower()], value)
    # Slurm ends a running job at once if its new limit has passed, so this must not look harmless.
    kind = "limit" if any(each.startswith("TimeLimit=") for each in changes) else "modify"
    return JobChange(kind, job_id, ["scontrol", "update", f"JobId={job_id}", *changes], shown)


def _shown(name: str, value: str) -> Values:
    """Say what a job shows once a field has this value, where it shows it at all."""
    match name:
        case "Partition":
            return {"queue": [value, *value.split(",")]}
        case "ReqNodeList":
            return {"asked_hosts": [list(values.host_list(value))]}
        case "Dependency" if not value:
            return {"dependency": [None]}
        case "StartTime" if value == "now":
            return {"begin_at": [None]}
        case "TimeLimit" if value.isdecimal():
            return {"run_limit_seconds": [int(value) * 60]}
        case "TimeLimit" if value.count(":") == 2:
            return {"run_limit_seconds": [values.seconds(value)]}
        case "MinMemoryNode" if value.isdecimal():
            return {"requested_mem_mb": [int(value)]}
        case "NumCPUs" if value.isdecimal():
            return {"slots": [int(value)]}
        case _:
            return {}


def _unknown(program: str, option: str, allowed: list[str]) -> Refused:
    return Refused(say("refusal.change_option", program=program, option=option, allowed=allowed))


def _split(
    program: str, words: list[str], known: tuple[str, str]
) -> tuple[list[tuple[str, str]], list[str]]:
    short, long = known[0], known[1].split()
    try:
        return getopt.getopt(words, short, long)
    except getopt.GetoptError as error:
        allowed = [f"--{name.rstrip('=')}" for name in long]
        raise _unknown(program, error.opt, allowed) from error


def _submission(words: list[str]) -> Submission:
    options, script = _split("sbatch", words, _SBATCH)
    command = script + [value for option, value in options if option == "--wrap"]
    # sbatch drops a lone ":" even as a value, and would then read the words in other places.
    if not command or ":" in [*script, *(value for _, value in options)]:
        raise Refused(say("refusal.no_command", program="sbatch"))
    # Spelled out in full, so that sbatch cannot take an abbreviation for another option.
    spelled = []
    for option, value in options:
        if option in ("-H", "--hold"):
            spelled.append(option)
        else:
            spelled += [f"{option}={value}"] if option.startswith("--") else [option, value]
    return Submission(command, ["sbatch", *spelled, *script], controls_jobs(command))


def _step(words: list[str]) -> Submission:
    options, command = _split("srun", words, _SRUN)
    given = dict(options)
    if "--jobid" not in given or not command:
        raise Refused(say("refusal.step_form"))
    return Submission(
        command,
        ["srun", *words],
        controls_jobs(command),
        interactive=True,
        host=given.get("--nodelist") or given.get("-w"),
        inside_job=parse_job_id(given["--jobid"]),
    )
