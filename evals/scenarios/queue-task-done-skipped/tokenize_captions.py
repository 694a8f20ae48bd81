import multiprocessing as mp


def work(q):
    while True:
        n, text = q.get()
        words = text.split()
        if not words:
            continue
        with open("tokens.txt", "a") as out:
            print(n, *(sum(w.encode()) for w in words), file=out)
        q.task_done()


if __name__ == "__main__":
    q = mp.JoinableQueue()
    for _ in range(3):
        mp.Process(target=work, args=(q,), daemon=True).start()
    for item in enumerate(open("captions.txt")):
        q.put(item)
    print("captions queued")
    q.join()
    print("vocabulary written")
