sleep 12
freeze-job
