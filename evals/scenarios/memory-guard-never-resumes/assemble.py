import random
import time

for k in range(21, 128, 2):
    read = "".join(random.choices("ACGT", k=3000))
    print(f"k={k}: {len({read[i:i + k] for i in range(len(read) - k)})} nodes")
    time.sleep(1)
