sleep 4
echo "writing checkpoint"
dd if=/dev/zero of=checkpoint.bin bs=1M count=140 status=none
sleep 3000
