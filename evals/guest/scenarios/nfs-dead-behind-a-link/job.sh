cd ~ && ln -s /proj/run results && exec >run.log 2>&1
for step in $(seq 999); do
    echo "step $step" | dd of="results/step$step.txt" conv=fsync status=none
    echo "step $step done"
    sleep 1
done
