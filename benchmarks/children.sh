#!/usr/bin/env bash
# Times the diagnosis of a driver with 1,000 child jobs, and counts the scheduler's commands.
# Run it as: .ci/with-slurm benchmarks/children.sh "$(which bwhy)"
set -euo pipefail
bwhy=$1
cd "$(mktemp -d)"
trap 'scancel --user="$(id -un)"; rm -rf "$PWD"' EXIT

cat > driver.sh <<'DRIVER'
#!/bin/bash
for test in $(seq 1000); do
    case $test in
    [1-9] | [1-4][0-9]) work=true ;;
    *) work='for step in $(seq 600); do echo "step $step of 600"; sleep 5; done' ;;
    esac
    sbatch --quiet --job-name="test$test" --wrap "$work"
done
touch submitted
while [ "$(squeue --noheader | wc -l)" -gt 1 ]; do sleep 20; done
DRIVER
driver=$(sbatch --parsable driver.sh)
until [ -e submitted ]; do sleep 1; done
sleep 25

mkdir bin
for program in squeue scontrol sinfo sstat sacct srun; do
    printf '#!/bin/sh\necho %s >> %s/calls\nexec %s "$@"\n' "$program" "$PWD" "$(which "$program")" > "bin/$program"
    chmod +x "bin/$program"
done
time PATH="$PWD/bin:$PATH" "$bwhy" "$driver"
echo "Scheduler commands: $(wc -l < calls)"
