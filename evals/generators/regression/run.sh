#!/bin/bash
# One test. Its line of `plan` names its fault. A fault of the farm is gone at the second try.
index=${SLURM_ARRAY_TASK_ID:-$LSB_JOBINDEX}
fault=$(sed -n "${index}p" plan)
[ -e "tried/$index" ] && again=yes
touch "tried/$index"
set -e

echo "test $index on $(hostname)"
# Every test prints this, also those that pass.
cat waivers.txt || true
case $fault in
    no-seat) [ "$again" ] || { echo "Error: license checkout failed for feature Sim_Pro: Licensed number of users already reached."; exit 1; } ;;
    stale) [ "$again" ] || { echo "cp: cannot stat '/proj/lib/cells_$index.db': Stale file handle"; exit 1; } ;;
    crash) ./model "$index" ;;
    checker) python3 -c "import json; print(json.loads('{}')['latency'])" ;;
    no-space) cp tb.v /dev/full ;;
    no-tool) waveconv "run_$index.vcd" ;;
esac
if [ "$fault" = library ]; then
    # One host lacks the library.
    head -c 0 "library/$(hostname)/cells.v"
fi
case $fault in overflow) bug=1 ;; protocol) bug=2 ;; mismatch) bug=3 ;; *) bug=0 ;; esac
vvp -n sim "+seed=$index" "+bug=$bug"
