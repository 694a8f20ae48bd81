import os
import queue
import threading
import zlib

cpus = int(os.environ.get("SLURM_CPUS_PER_TASK", 1))
todo = queue.Queue(maxsize=32)


def encode():
    while True:
        n = todo.get()
        with open(f"tiles/{n}.z", "wb") as f:
            f.write(zlib.compress(bytes([n % 256]) * 65536))
        todo.task_done()


os.makedirs("tiles", exist_ok=True)
for _ in range(cpus - 1):
    threading.Thread(target=encode, daemon=True).start()
print("tiling 400 regions")
for n in range(400):
    todo.put(n)
todo.join()
print("done")
