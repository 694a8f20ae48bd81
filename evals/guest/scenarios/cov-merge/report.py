import fcntl, time
with open("coverage.db", "r+") as db:
    fcntl.lockf(db, fcntl.LOCK_EX)
    rows = db.readlines()
    time.sleep(3600)
