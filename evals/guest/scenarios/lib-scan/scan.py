import os, sys
for corner in range(20000):
    cells = 0
    with open(sys.argv[1], "rb", buffering=0) as f:
        os.posix_fadvise(f.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        while block := f.read(65536):
            cells += block.count(b"\n")
    print(f"corner {corner}: {cells} cells", flush=True)
