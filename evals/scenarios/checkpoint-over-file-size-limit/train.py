import os
import pickle
import time

step, weights = pickle.load(open("last.ckpt", "rb")) if os.path.exists("last.ckpt") else (0, [0.5] * 40000)
while step < 100:
    step += 1
    weights = [w * 0.97 for w in weights]
    print(f"step {step} loss {weights[0]:.4f}")
    time.sleep(1.5)
    if step % 10 == 0:
        with open("last.tmp", "wb") as f:
            pickle.dump((step, weights), f)
        os.replace("last.tmp", "last.ckpt")
