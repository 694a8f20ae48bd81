"""A stand-in for any scheduler or license command. It prints what answers.json holds for it."""

import json
import os
import sys
import time

folder = os.path.dirname(sys.argv[0])  # noqa: PTH120 (pathlib would double the start-up time)
argv = [sys.argv[0].rpartition("/")[2], *sys.argv[1:]]

with open(f"{folder}/calls.jsonl", "a+") as log:  # noqa: PTH123
    log.seek(0)
    earlier = [json.loads(line)["argv"] for line in log if line.endswith("\n")]
    variables = {name: value for name, value in os.environ.items() if name.startswith("LS")}
    log.write(json.dumps({"argv": argv, "pid": os.getpid(), "env": variables}) + "\n")
with open(f"{folder}/answers.json") as file:  # noqa: PTH123
    script = json.load(file)

time.sleep(script["delay"])


def is_asked(known):
    """The inspector's line holds this machine's paths, so only the words that are known count."""
    if "inspector" in known:
        return set(known) - {"inspector"} <= set(argv)
    return known == argv


samples = [answer for answer in script["commands"] if is_asked(answer["argv"])]
# An answer with "after" takes over once that other command has been run.
overriding = [answer for answer in samples if answer.get("after") in earlier]
samples = overriding[-1:] or [answer for answer in samples if "after" not in answer]
if not samples:
    sys.exit(f"{argv[0]}: the stand-in has no answer for {argv[1:]}")
answer = samples[min(earlier.count(argv), len(samples) - 1)]
sys.stdout.buffer.write(answer["stdout"].encode())
sys.stderr.buffer.write(answer["stderr"].encode())
sys.stdout.flush()
sys.stderr.flush()
if answer["exit"] is None:
    os.close(os.open(f"{folder}/hanging", os.O_CREAT))
    time.sleep(120)
sys.exit(answer["exit"])
