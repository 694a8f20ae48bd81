"""Adds a release to these tests: `python tests/release/make.py COMMIT`.

It installs that commit in a scratch environment, and has `record.py` use it on its own stand-in
cluster. What it stored and answered goes to tests/release/COMMIT, which is never edited afterwards.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent


def install(commit, source, environment):
    source.mkdir()
    archive = subprocess.check_output(["git", "archive", commit], cwd=HERE.parents[1])
    subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
    venv.create(environment, with_pip=True)
    pip = [environment / "bin/pip", "install", "--quiet"]
    pins = ["--constraint", source / ".ci/constraints.txt"]
    subprocess.run([*pip, *pins, f"{source}[kubernetes]"], check=True)


def record(source, environment, target):
    # Of today's tests, the release may see this folder alone.
    shutil.copytree(HERE, source / "tests/release", dirs_exist_ok=True)
    folders = [str(source / name) for name in ("tests", "evals", "evals/generators")]
    env = {"PYTHONPATH": os.pathsep.join(folders), "LANG": "C.UTF-8"}
    command = [environment / "bin/python", "-m", "release.record", target]
    subprocess.run(command, cwd=source, env=env, check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    commit = parser.parse_args().commit
    if (HERE / commit).exists():
        parser.error(f"{commit} is recorded already")
    with tempfile.TemporaryDirectory() as name:
        source, environment, made = (Path(name, each) for each in ("source", "env", "made"))
        install(commit, source, environment)
        record(source, environment, made)
        shutil.copytree(made, HERE / commit)


if __name__ == "__main__":
    main()
