"""A random cluster in which job 7 is waiting, has met a limit, or is slowed by its host."""

from dataclasses import replace
from random import Random

from support.ibm.model import Cluster, Host, Job, Limit, Queue, Tokens

MAY_BREAK = (
    "bmgroup",
    "bparams",
    "lsinfo",
    "blimits",
    "busers",
    "lshosts",
    "lsload",
    "bhosts",
    "bqueues",
)


class _Dice(Random):
    def seldom(self, chance, *choices, otherwise=None):
        return self.choice(choices) if self.random() < chance else otherwise


def _hosts(dice):
    return [
        Host(
            f"cmp{number}",
            slots=dice.choice([2, 4, 8]),
            memory=dice.choice([16000, 64000, 256000]),
            features=dice.choice([(), ("rhel7",), ("rhel9",), ("rhel7", "rhel9")]),
            status=dice.seldom(0.12, "closed_Adm", "unavail", otherwise="ok"),
        )
        for number in range(1, dice.randint(2, 5) + 1)
    ]


def _queue(dice, name):
    is_own = name == "normal"
    return Queue(
        name,
        hosts=dice.choice([("all",), ("all",), ("low/",), ("high/",), ("all", "~low/"), ("cmp1",)]),
        users=("all",)
        if is_own
        else dice.choice([("all",), ("all",), ("bo",), ("dv/",), ("pd/",)]),
        policies=() if is_own else dice.seldom(0.2, ("ONLY_INTERACTIVE",), otherwise=()),
        is_active=dice.random() > 0.1,
        closed_window=dice.seldom(0.1, "1:00-5:00", "5:19:00-6:8:00"),
        max_slots=dice.seldom(0.1, 4, 12),
        per_user=dice.seldom(0.1, 2, 8),
        per_host=dice.seldom(0.08, 2, 4),
        most_tasks=None if is_own else dice.seldom(0.2, 2, 4),
        run_limit=None if is_own else dice.seldom(0.3, 30, 600),
        feature=dice.seldom(0.1, "rhel7", "rhel9"),
        memory=dice.seldom(0.12, 8192, 102400),
    )


def _job(dice, cluster, job_id, user):
    queue = cluster.queue("normal")
    span = dice.choice([{}, {}, {"one_host": True}, {"tile": dice.choice([2, 4])}])
    memory = dice.seldom(0.5, 4096, 15360, 30720, 63488, 122880, 307200)
    named = [
        (name,)
        for name in ("cmp1", "cmp2", "low")
        if cluster.expand([name]) <= cluster.expand(queue.hosts)
    ]
    return Job(
        job_id,
        user,
        slots=dice.choice([1, 1, 2, 3, 4, 6, 8, 16]),
        feature=dice.seldom(0.25, "rhel7", "rhel9"),
        memory=memory and min(memory, queue.memory or memory),
        suffix=dice.seldom(0.4, "/task", "/host", otherwise="") if memory else "",
        tokens=dice.seldom(0.4, 1, 2, 6, otherwise=0) if cluster.tokens else 0,
        asked_hosts=dice.seldom(0.15 * bool(named), *named, otherwise=()),
        run_limit=dice.seldom(0.5, 20, 120),
        **span,
    )


def _cluster(dice):
    hosts = _hosts(dice)
    names = [host.name for host in hosts]
    switches = {"RESOURCE_RESERVE_PER_TASK": 0.3, "CONDENSE_PENDING_REASONS": 0.12}
    limits = [
        Limit("u_max", dice.choice([2, 4, 12])),
        Limit("h_max", 2, hosts=tuple(names[: dice.randint(1, 3)])),
    ]
    return Cluster(
        hosts=hosts,
        queues=[_queue(dice, name) for name in ("normal", "short", "long")],
        groups={"low": names[:1] if len(names) < 4 else names[:2], "high": ["all", "~low"]},
        user_groups={"dv": ["ada"], "pd": ["bo"]},
        limits=[limit for limit in limits if dice.random() < 0.12],
        user_slots=dice.seldom(0.1, 4, 12),
        tokens=dice.seldom(0.3, Tokens("vcs", 4), Tokens("vcs", 4, True, dice.randint(0, 4))),
        params={name: "Y" for name, chance in switches.items() if dice.random() < chance},
        conf=dice.choice([{}, {"LSF_UNIT_FOR_LIMITS": "MB"}, {"LSF_UNIT_FOR_LIMITS": "GB"}]),
        condenses_hosts=dice.random() < 0.3,
        sorts_reasons=dice.random() < 0.3,
        broken=dice.seldom(0.2, *((name,) for name in MAY_BREAK), otherwise=()),
    )


def _fill(dice, cluster):
    for number in range(100, 100 + dice.choice([0, 4, 12, 25])):
        job = _job(dice, cluster, str(number), dice.choice(["ada", "bo", "bo"]))
        if placed := cluster.placement(job):
            cluster.jobs.append(replace(job, state="RUN", placed=placed))


def with_a_waiting_job(seed):
    dice = _Dice(seed)
    while True:
        cluster = _cluster(dice)
        _fill(dice, cluster)
        job = _job(dice, cluster, "7", "ada")
        job.state = dice.seldom(0.04, "PSUSP", otherwise="PEND")
        job.begins_later = dice.random() < 0.05
        job.after = dice.seldom(0.06 * bool(cluster.jobs), *(each.id for each in cluster.jobs))
        # Most random jobs are too large, which would leave few that do start.
        if cluster.outlook(job) == "never" and dice.random() < 0.6:
            continue
        if cluster.gate(job) or cluster.placement(job) is None:
            cluster.jobs.append(job)
            return cluster


def with_a_troubled_job(seed):
    dice = _Dice(seed)
    while True:
        cluster = _cluster(dice)
        job = _job(dice, cluster, "7", "ada")
        if cluster.gate(job) or not (placed := cluster.placement(job)):
            continue
        job.placed, job.state = placed, "EXIT"
        match dice.choice(["memory", "time", "load"]):
            case "memory":
                job.ending = "TERM_MEMLIMIT: job killed after reaching LSF memory usage limit"
                job.memory_limit = job.used_memory = (
                    cluster.memory_on_a_host(job, job.slots) or 4096
                )
            case "time":
                job.ending = "TERM_RUNLIMIT: job killed after reaching LSF run time limit"
                job.run_limit = 60
            case "load":
                job.state, job.cpu = "RUN", 700
                next(host for host in cluster.hosts if host.name in placed).load = 40
        cluster.jobs.append(job)
        return cluster
