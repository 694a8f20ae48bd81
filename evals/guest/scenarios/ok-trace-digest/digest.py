import hashlib, os, time
block = os.urandom(1 << 20)
end, n = time.time() + 1800, 0
while time.time() < end:
    digest = hashlib.sha256()
    with open(f"trace_{n % 30}.bin", "wb") as f:
        for _ in range(4):
            digest.update(hashlib.pbkdf2_hmac("sha1", b"%d" % n, block[:16], 2000))
            digest.update(block)
            f.write(block)
        f.flush()
        os.fsync(f.fileno())
    print(n, digest.hexdigest(), flush=True)
    n += 1
