"""The commands that change a job, and when IBM's documents say that they are refused."""

import re
from dataclasses import replace


class Refused(Exception):
    pass


def _require(holds, why):
    if not holds:
        raise Refused(why)


def _own_job(cluster, words):
    job = cluster.job(words[-1])
    _require(job.user == "ada", "User permission denied")
    return job


def _check_queue(cluster, job):
    """lsf_config_ref/lsb.queues.5.html"""
    queue = cluster.queue(job.queue)
    _require(cluster.admits(queue, job.user), "User cannot use the queue")
    _require("ONLY_INTERACTIVE" not in queue.policies, "Queue only accepts interactive jobs")
    _require(
        (job.run_limit or 0) <= (queue.run_limit or 1e9), "Cannot exceed queue's hard limit(s)"
    )
    _require(job.slots <= (queue.most_tasks or 1e9), "Too many tasks requested")
    _require((job.memory or 0) <= (queue.memory or 1e9), "Rusage value exceeds the queue's")
    outside = cluster.expand(job.asked_hosts) - cluster.expand(queue.hosts)
    _require(not outside, "Host or host group is not used by the queue")


def _megabytes(cluster, text, unset_unit):
    """lsf_command_ref/bsub.__m.1.html"""
    amount, unit = re.fullmatch(r"([\d.]+)(\w*)", text).groups()
    _require(not unit or cluster.version.startswith("10.1.0."), "Bad argument")
    unit = unit or (cluster.conf or {}).get("LSF_UNIT_FOR_LIMITS", unset_unit)
    return round(float(amount) * {"KB": 1 / 1024, "MB": 1, "GB": 1024}[unit])


def _requirement(cluster, text):
    memory = re.search(r"mem=([\w.]+)(/\w+)?", text)
    feature, tile = re.search(r"rhel\d", text), re.search(r"ptile=(\d+)", text)
    tokens = cluster.tokens and re.search(rf"{cluster.tokens.name}=(\d+)", text)
    return {
        "typed": text,
        "memory": memory and _megabytes(cluster, memory[1], "MB"),
        "suffix": (memory and memory[2]) or "",
        "feature": feature and feature[0],
        "avoided": tuple(re.findall(r"hname!='?([\w.-]+)", text)),
        "one_host": "hosts=1" in text,
        "tile": tile and int(tile[1]),
        "tokens": int(tokens[1]) if tokens else 0,
    }


def bmod(cluster, words):
    """lsf_command_ref/bmod.1.html"""
    if words[0] == "-J":
        cluster.throttle = int(words[1].removeprefix("%"))
        return
    job, options = _own_job(cluster, words), iter(words[:-1])
    readers = {
        "-mn": lambda: {"asked_hosts": ()},
        "-bn": lambda: {"begins_later": False},
        "-wn": lambda: {"after": None},
        "-m": lambda: {"asked_hosts": (next(options),)},
        "-q": lambda: {"queue": next(options)},
        "-W": lambda: {"run_limit": int(next(options))},
        "-c": lambda: {"cpu_limit": int(next(options))},
        "-M": lambda: {"memory_limit": _megabytes(cluster, next(options), "KB")},
        "-R": lambda: _requirement(cluster, next(options)),
    }
    changes = {}
    for option in options:
        changes |= readers[option]()
        if job.state not in ("PEND", "PSUSP"):
            conf = cluster.conf or {}
            is_allowed = conf.get("LSB_MOD_ALL_JOBS") == "Y" and option in ("-W", "-M", "-R", "-c")
            _require(is_allowed and job.state == "RUN", "Job has already started")
            _require(option != "-M" or conf.get("LSB_JOB_MEMLIMIT") == "Y", "Cannot modify")
            _require(option != "-c" or conf.get("LSB_JOB_CPULIMIT") == "Y", "Cannot modify")
    _check_queue(cluster, replace(job, **changes))
    vars(job).update(changes)


def bswitch(cluster, words):
    """lsf_command_ref/bswitch.1.html"""
    job = _own_job(cluster, words)
    _check_queue(cluster, replace(job, queue=words[0]))
    job.queue = words[0]


def brequeue(cluster, words):
    """lsf_command_ref/brequeue.1.html"""
    job = _own_job(cluster, words)
    _require((job.state == "EXIT") == ("-e" in words), "Job is not in that state")
    job.state, job.placed, job.ending = "PSUSP" if "-H" in words else "PEND", {}, None
    job.restarts += 1


def bresume(cluster, words):
    """lsf_command_ref/bresume.1.html"""
    job = _own_job(cluster, words)
    is_admins = "admin" in (job.stopped_by or "")
    _require(not is_admins or cluster.is_on("ENABLE_USER_RESUME"), "User permission denied")
    job.state = "RUN" if job.placed else "PEND"


def bkill(cluster, words):
    job = _own_job(cluster, words)
    job.state, job.ending = "EXIT", "TERM_OWNER: job killed by owner"


CHANGES = {each.__name__: each for each in (bmod, bswitch, brequeue, bresume, bkill)}
