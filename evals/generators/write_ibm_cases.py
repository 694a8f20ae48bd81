"""Writes the synthetic cases in cases/ibm. Their labels are model-labelled.

No IBM LSF printed this text: it follows the formats of LSF 10.1's manuals and published output.

    uv run python evals/generators/write_ibm_cases.py
"""

import json
from collections.abc import Iterator
from pathlib import Path

from ibm_format import Scene, feature

STEPS = "".join(f"Placed partition {number} of 40\n" for number in range(12))
FULL = feature("Router_XL", 2, ["nadia ws-14", "omar ws-31"])
SLOTS_TAKEN = "Job slot limit reached: 2 hosts"
OTHER_HOSTS = "Not specified in job submission: 140 hosts"


def running() -> Iterator[Scene]:
    yield (
        Scene("license-wait", "queued for 10 tokens with 25 free", "Tokens_FE", ["nadia"])
        .peek('"standard" license request queued for the License Server on lic01.\n')
        .lmstat(feature("Tokens_FE", 78, ["nadia ws-14"], each=53, queued=10))
    )
    yield (
        Scene("license-wait", "the feature has expired", "Router_Old")
        .peek("Feature has expired.\nFeature:       Router_Old\nRetrying the license in 60 s\n" * 3)
        .lmstat(feature("Router_Old", 4, [], expiry="30-nov-2026"))
    )
    yield (
        Scene(
            "license-wait", "an RLM server, named only in the job's environment", "mesher", ["omar"]
        )
        .peek("All mesher licenses are in use (-22). Waiting in the queue.\n")
        .rlm("mesher", 8, "omar@ws-31")
    )
    yield (
        Scene(
            "license-wait", "a job on two hosts that worked first", "Router_XL", ["nadia", "omar"]
        )
        .job(cpu=4000, hosts="<4*node01> <4*node02>")
        .log("route.log", STEPS + "Waiting for a Router_XL license\n")
        .lmstat(FULL)
    )
    yield (
        Scene("license-server-down", "the vendor daemon died")
        .peek(STEPS + "Lost connection to the license daemon acmed, retrying\n" * 4)
        .lmstat(daemon="The desired vendor daemon is down. (-97,121)")
    )
    yield (
        Scene("memory-pressure", "the host has no free memory and pages")
        .job(cpu=900, mem="118 Gbytes")
        .load(free="310M", paging=2400)
        .process("D", "folio_wait_bit_common", 900, 901)
    )
    yield Scene("host-unreachable", "contact with the host is lost").job("UNKWN").load(down=True)
    yield (
        Scene("io-hang", "an NFS server is down").peek(STEPS).process("D", "rpc_wait_bit_killable")
    )
    yield Scene("disk-full", "a quota is used up").peek(STEPS + "write: Disk quota exceeded\n" * 3)
    yield (
        Scene("deadlock", "six hours of work, then a lock; an unrelated feature is full")
        .job(cpu=21000)
        .peek(STEPS)
        .lmstat(FULL)
        .process("Sl", "futex_wait_queue_me", 21000, 21000)
    )
    yield (
        Scene("input-wait", "asks a question")
        .peek("Overwrite top.db? [y/N] ")
        .process("S", "pipe_wait")
    )
    yield (
        Scene("host-overload", "another job runs 300 threads")
        .job(cpu=2100)
        .load(load=310, cpu=100)
        .process("R", "-", 2100, 2103)
    )
    yield (
        Scene("healthy", "an old wait, then a checkout; it holds a seat of a full feature")
        .job(cpu=21300)
        .peek("Waiting for a Router_XL license\nChecked out Router_XL license\n" + STEPS)
        .lmstat(feature("Router_XL", 2, ["nadia ws-14", "ines node01"]))
        .process("R", "-", 21300, 21331)
    )
    yield Scene("suspended-system", "preempted").job(
        "SSUSP", reasons=["Job was suspended due to preemption by job <5120>"]
    )
    yield Scene("undetermined", "silent, idle and asleep").process("S", "hrtimer_nanosleep")
    yield Scene("undetermined", "half its life computing; no output, and no probe").job(cpu=10000)


def pending() -> Iterator[Scene]:
    yield Scene("pend-new", "submitted seconds ago").pend(
        "New job is waiting for scheduling", age=8
    )
    yield Scene("pend-priority", "slots are kept for a larger job").pend(
        "Job slots are reserved for a higher priority job: 2 hosts"
    )
    yield Scene("pend-slots", "both chosen hosts are full").pend(OTHER_HOSTS, SLOTS_TAKEN)
    yield Scene("pend-user-limit", "the user's own limit").pend(
        "Resource (slots) limit defined on user or user group has been reached (Limit Name: u64)"
    )
    yield Scene("pend-quota", "the project's limit").pend(
        "Resource (slots) limit defined on project has been reached (Limit Name: p_vega)"
    )
    yield Scene("pend-resources", "2 TB, where the largest host has 128 GB").pend(
        SLOTS_TAKEN,
        "Job requirements for reserving resource (mem) not satisfied: 1 host",
        request=", Requested Resources <rusage[mem=2TB]>",
    )
    yield Scene("pend-resources", "64 slots on one host of 32").pend(
        "Not enough processors to meet the job's spanning requirement: 2 hosts",
        request=", 64 Task(s), Requested Resources <span[hosts=1]>",
    )
    yield Scene("pend-license", "no scheduler tokens are free", "router_tok").pend(
        "Job's requirements for reserving resource (router_tok) not satisfied: 2 hosts",
        request=", Requested Resources <rusage[router_tok=4]>",
    )


def failed() -> Iterator[Scene]:
    yield Scene("exit-cpulimit", "eight threads used it up").exit(
        152, "TERM_CPULIMIT: job killed after reaching LSF CPU usage limit", "CPULIMIT", "60.0 min"
    )
    yield Scene("exit-memlimit", "the same exit code as Ctrl-C").exit(
        130, "TERM_MEMLIMIT: job killed after reaching LSF memory usage limit", "MEMLIMIT", "2 G"
    )
    run_limit = (
        140,
        "TERM_RUNLIMIT: job killed after reaching LSF run time limit",
        "RUNLIMIT",
        "360.0 min",
    )
    yield Scene("exit-runlimit", "too long ago for bjobs").exit(*run_limit, forgotten=True)
    yield (
        Scene("exit-license", "the wait ate the run limit", "Router_XL", ["nadia", "omar"])
        .exit(*run_limit, cpu=3)
        .log("out.4711", "Waiting for a Router_XL license\n" * 9 + "User defined signal 2\n")
        .lmstat(FULL)
    )
    yield Scene("exit-killed", "by an administrator").exit(130, "TERM_ADMIN: job killed by root")
    yield Scene("exit-command", "its directory is missing on the host").exit(
        2, "TERM_CWD_NOTEXIST: current working directory is not accessible or does not exist"
    )


def documents() -> dict[str, str]:
    scenes = [*running(), *pending(), *failed()]
    return {
        f"ibm-{number:03}.json": json.dumps(scene.document(), indent=1) + "\n"
        for number, scene in enumerate(scenes, start=1)
    }


if __name__ == "__main__":
    folder = Path(__file__).parents[1] / "cases" / "ibm"
    folder.mkdir(exist_ok=True)
    for name, text in documents().items():
        (folder / name).write_text(text, encoding="utf-8")
