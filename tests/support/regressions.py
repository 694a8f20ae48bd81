"""Made-up regressions."""

import random

from bwhy_tools.facts.job import Job, Phase
from support.incident import NOON


def ended(number, host, name="sim"):
    return Job(str(number), "ada", "DONE", Phase.DONE, "normal", "", NOON, name=name, hosts=(host,))


def simulated(seed, failing=0):
    """Return jobs, and the sorts of their failures. `host0` also fails that share of its jobs.

    Each suite has a failure rate and favourite hosts of its own, which a plain count would take
    for a fault of those hosts.
    """
    rng = random.Random(seed)
    hosts = [f"host{number}" for number in range(rng.choice([2, 4, 10, 30, 100]))]
    suites = [
        (name, rng.choice([0.01, 0.05, 0.15, 0.4]), [rng.uniform(0.2, 1) ** 3 for _ in hosts])
        for name in ["usb", "ddr", "pcie", "cpu"][: rng.randint(1, 4)]
    ]
    jobs, failures = [], {}
    for number in range(len(hosts) * rng.choice([6, 12, 20])):
        name, rate, weights = rng.choice(suites)
        [host] = rng.choices(hosts, weights)
        jobs.append(ended(number, host, name))
        if host == "host0" and rng.random() < failing:
            failures[str(number)] = "mount"
        elif rng.random() < rate:
            failures[str(number)] = rng.choice(["crash", "timeout", "script"])
    return jobs, failures
