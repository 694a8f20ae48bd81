dd if=/dev/zero of=parasitics.bin bs=1M count=64 oflag=direct status=none
python3 annotate.py parasitics.bin
