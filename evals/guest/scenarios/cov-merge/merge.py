import fcntl, random, time
for test in range(1500):
    hits = sum(random.random() < 0.3 for _ in range(2000))
    print(f"test {test}: {hits} bins", flush=True)
    with open("coverage.db", "a") as db:
        fcntl.lockf(db, fcntl.LOCK_EX)
        db.write(f"{test} {hits}\n")
        db.flush()
    time.sleep(1)
