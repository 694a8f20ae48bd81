import time
class Run:
    def __init__(self, n):
        for _ in range(3600):
            try:
                self.log = open(f"runs/seed_{n}.log", "w")
                return
            except OSError:
                time.sleep(1)
        raise SystemExit(1)
    def record(self, text):
        print(text, file=self.log, flush=True)
runs = []
for n in range(800):
    run = Run(n)
    run.record(f"seed {n} signature {pow(n + 3, 65537, 1000003)}")
    runs.append(run)
    if n % 20 == 0:
        print(f"{n} of 800 seeds collected", flush=True)
