#!/bin/bash
cat > sim.sh <<'SIM'
#!/bin/bash
echo "test $SLURM_ARRAY_TASK_ID"
if [ "$SLURM_ARRAY_TASK_ID" = 7 ]; then flock db.lock flock db.lock true; fi
SIM
python3 -u - <<'PY'
import subprocess, time
job = subprocess.check_output("sbatch --parsable --array=1-12 -o sim_%A_%a.log sim.sh".split(), text=True).strip()
while left := subprocess.check_output(["squeue", "-hrj", job], text=True).count("\n"):
    print(time.strftime("%H:%M:%S"), f"running: {left}")
    time.sleep(4)
PY
