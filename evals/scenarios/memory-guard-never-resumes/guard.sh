pid=$1 max_mb=$2
while sleep 4; do
    used=$(ps -o rss= -p "$pid") || exit 0
    if [ $used -gt "$max_mb" ]; then kill -STOP "$pid"; else kill -CONT "$pid"; fi
done
