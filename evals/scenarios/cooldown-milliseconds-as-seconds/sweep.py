import json
import sys
import time

cfg = json.load(open(sys.argv[1]))
timing = cfg["timing"]


def trial(lr):
    w, deadline = 5.0, time.time() + timing["trial_budget"] / 1000
    while time.time() < deadline and abs(w) > 1e-6:
        w -= lr * 2 * w
    return w * w


for lr in cfg["learning_rates"]:
    print(f"lr={lr} loss={trial(lr):.3e}")
    time.sleep(timing["cooldown"])
