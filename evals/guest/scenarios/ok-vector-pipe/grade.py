import sys, zlib
for n, line in enumerate(sys.stdin, 1):
    state = zlib.crc32(line.encode())
    for _ in range(20000):
        state = (state >> 1) ^ (0xEDB88320 if state & 1 else 0)
    print(line.strip(), state, sep="\t")
    if n % 200 == 0:
        print(n, "vectors graded", file=sys.stderr, flush=True)
