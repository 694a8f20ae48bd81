#!/bin/bash
cat > sweep.py <<'PY'
import fcntl, submitit


def train(rate):
    with open("results.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)


with open("results.lock", "w") as lock:
    fcntl.flock(lock, fcntl.LOCK_EX)
    executor = submitit.AutoExecutor(folder="logs")
    executor.update_parameters(timeout_min=30, slurm_use_srun=False, slurm_additional_parameters={"nodelist": "node1"})
    print(executor.submit(train, 0.1).result())
PY
python3 sweep.py
