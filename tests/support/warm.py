"""Running `bwhy` in a fork of a process that has done its imports, which take most of a run."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bwhy_agent.cli import COMMANDS, load_command_line

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        "pytest",
        "bwhy_evals.cli",
        "bwhy_evals.harness",
        "bwhy_tools.site.live",
        "bwhy_tools.schedulers.lsf.scheduler",
        *(f"bwhy_agent.cli.{module}" for module in COMMANDS.values()),
    ]
)


def start_warm(arguments, env, stdin, stdout, stderr):
    """The three streams are paths."""
    process = _FORKS.Process(target=_main, args=(arguments, dict(env), (stdin, stdout, stderr)))
    process.start()
    return process


def run_warm(arguments, env):
    with tempfile.TemporaryDirectory() as folder:
        outputs = Path(folder, "out"), Path(folder, "err")
        process = start_warm(arguments, env, os.devnull, *outputs)
        process.join(90)
        status = process.exitcode
        process.kill()
        texts = [path.read_text(encoding="utf-8") for path in outputs]
    assert status is not None, f"stuck after: {texts}"
    return subprocess.CompletedProcess(arguments, status, *texts)


def _main(arguments, env, paths):
    for descriptor, path in enumerate(paths):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOCTTY), descriptor)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    sys.argv, sys.stdin = ["bwhy", *arguments], os.fdopen(0, closefd=False)
    load_command_line()()
