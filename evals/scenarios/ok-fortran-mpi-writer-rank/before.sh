mkfifo -m 666 station.feed
for n in $(seq 1 500); do echo "$((270 + RANDOM % 20)).5"; sleep 3; done > station.feed
