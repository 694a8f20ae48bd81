import mmap, random, sys
graph = bytearray(b"\1") * (76 << 20)
with open(sys.argv[1], "rb") as f:
    caps = mmap.mmap(f.fileno(), 0, prot=mmap.PROT_READ)
caps.madvise(mmap.MADV_RANDOM)
for sweep in range(100000):
    total = 0
    for _ in range(20000):
        net = random.randrange(len(caps))
        total += caps[net] + graph[net]
    print(f"sweep {sweep}: load {total}", flush=True)
