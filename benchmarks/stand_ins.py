"""Stand-in commands that only print files, so that nearly all the time measured is bwhy's."""

import shlex
from collections import defaultdict

from bwhy_tools.schedulers.slurm.job_rows import COLUMNS


def serve(folder, answers):
    """`answers` maps a command line, in which * is any text, to its output. The first wins."""
    cases = defaultdict(list)
    for number, (line, text) in enumerate(answers.items()):
        program, _, arguments = line.partition(" ")
        (folder / f"{number}.txt").write_text(text)
        pattern = "*".join(map(shlex.quote, arguments.split("*")))
        cases[program].append(f"{pattern}) exec /bin/cat {number}.txt;;")
    for program, lines in cases.items():
        # Each job that can be asked for by its id has a file.
        by_id = '"-UF "[0-9]*) shift; cd jobs; exec /bin/cat "$@";;'
        script = ["#!/bin/sh", f"cd {folder}", 'echo "$0" >> calls', 'case "$*" in', *lines]
        (folder / program).write_text("\n".join([*script, by_id, "esac", "exit 1\n"]))
        (folder / program).chmod(0o755)
    return {"PATH": str(folder), "HOME": str(folder), "LM_LICENSE_FILE": "27000@lic01"}


def serve_lsf(folder, farm):
    (folder / "jobs").mkdir()
    for job, text in farm.records.items():
        (folder / "jobs" / job).write_text(text)
    return serve(folder, farm.outputs())


def serve_slurm(folder, cluster):
    """A query for some jobs gets them all, and none has lately ended."""
    columns = ",".join(f"{name}:|3fa9c1|" for name in COLUMNS)
    asked = {
        "squeue *--format=*": "squeue --format=",
        "squeue *--states=all*": f"squeue --states=all --Format={columns}",
        "squeue *": f"squeue --Format={columns}",
        "sstat *": "sstat",
        "sinfo *": "sinfo",
        **{f"scontrol *{what}": f"scontrol {what}" for what in ("config", "partition", "lic")},
    }
    answers = {line: cluster.answer(query.split())[1] for line, query in asked.items()}
    return serve(folder, {"squeue *--states=COMPLETED*": "", **answers})
