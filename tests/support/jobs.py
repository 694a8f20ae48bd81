"""Small jobs as the inspector would see them, each with one fact that can be varied."""

from support.inspections import OUTPUT, host, process, stack

WAIT = {"name": "wait"}
FUTEX = {"name": "futex"}
POLL = {"name": "poll", "timed": True}
ACCEPT = {"name": "accept", "fds": [3]}
TRACEBACK = 'Traceback (most recent call last):\n  File "/proj/a.py", line 3\nKeyError: 1\n'
GROWS = {"log_age": 0.1, "grown": 40}
LISTENING = {"inode": 3, "state": "listening", "local": "0.0.0.0:80"}


def end(fd, target, mode, **fields):
    return {"fd": fd, "target": target, "reads": "r" in mode, "writes": "w" in mode} | fields


def reads(fd):
    return {"name": "read", "fds": [fd]}


def sleeps(seconds):
    return {"name": "sleep", "timed": True, "seconds": seconds}


def thread(tid, call=None, **fields):
    state = "S" if call else "R"
    return {"tid": tid, "state": state, "first_state": state, "wakeups": 0, "call": call} | fields


def threaded(*threads, name="solver", **fields):
    cpu = sum(each.get("cpu", 0) for each in threads)
    return process(1, name, FUTEX, threads=threads, thread_count=len(threads), cpu=cpu, **fields)


def lines(pattern, count=50):
    return "".join(pattern.format(number) + "\n" for number in range(1, count + 1))


def logging(text, call=None, **fields):
    return host(process(1, call=call, files=[OUTPUT]), log=text, **fields)


def shell(script, pid=1, **fields):
    return process(pid, "bash", WAIT, script=f"{script}\n", **fields)


def nap(seconds, pid=2, parent=1, **fields):
    return process(
        pid, "sleep", sleeps(seconds), parent=parent, command=f"sleep {seconds}", **fields
    )


def outsider(call, **fields):
    return process(90, "other", call, in_job=False, **fields)


def python(*frames, tid=1, **fields):
    return stack(*frames, language="python", tid=tid, **fields)


def stopped(first_state):
    return host(threaded(thread(1, POLL, state="T", first_state=first_state)))


def in_storage(wakeups):
    return host(threaded(thread(1, reads(3), state="D", first_state="D", wakeups=wakeups)))


def dumping(free):
    dump = end(3, "/scratch/a.vcd", "w", inode=3)
    writer = process(1, files=[dump], io={"writes": 900, "written": 10})
    file = {"path": "/scratch/a.vcd", "mount": "/scratch", "grown": 0}
    return host(writer, files=[file], disks=[{"mount": "/scratch", "size": 1 << 30, "free": free}])


def writing_deleted(mode):
    return host(process(1, files=[end(3, "/proj/out.csv (deleted)", mode, inode=4)]))


def fed_by_its_parent(parents_call, **fields):
    parent = process(1, "driver", parents_call, files=[end(4, "pipe:[6]", "w")])
    child = process(2, "sim", reads(0), parent=1, files=[end(0, "pipe:[6]", "r"), OUTPUT])
    return host(parent, child, **fields)


def fed_from_outside(feeders_call):
    reader = process(1, call=reads(0), files=[end(0, "pipe:[6]", "r")])
    return host(reader, outsider(feeders_call, files=[end(1, "pipe:[6]", "w")]))


def at_a_terminal(call, log):
    files = [end(0, "/dev/pts/3", "rw"), OUTPUT]
    return host(process(1, call=call, files=files), log=log), {"interactive": True}


def with_a_window(call):
    socket = {"inode": 4, "kind": "unix", "peer": "/tmp/.X11-unix/X7"}
    return host(process(1, call=call, files=[end(3, "socket:[4]", "rw")]), sockets=[socket])


def client(peer="10.0.0.9:5432", silence=5000, **fields):
    socket = {"inode": 4, "local": "10.0.0.1:4000", "peer": peer, "since_received": silence}
    reader = process(1, call=reads(3), files=[end(3, "socket:[4]", "rw")])
    return host(reader, sockets=[socket | fields])


def trying(call, target, error, **fields):
    attempt = {"call": call, "target": target, "error": error, "count": 3}
    return process(1, call=sleeps(0.5), attempts=[attempt], **fields)


def resolving(**fields):
    resolver = process(1, call=POLL, stacks=[stack("getaddrinfo", tid=1)], files=[OUTPUT])
    return host(resolver, log=lines("row {}"), **fields)


def mutexes(second_owner):
    first = thread(1, {"name": "mutex", "target": 2})
    second = thread(2, {"name": "mutex", "target": 1}) if second_owner else thread(2, cpu=3.0)
    return host(threaded(first, second))


def locked_by(holder, *others):
    file = end(3, "/proj/a.lock", "r", inode=5)
    waiter = process(2, "flock", {"name": "flock", "fds": [3]}, parent=1, files=[file])
    locks = [{"number": 1, "pid": holder, "inode": 5}]
    locks.append({"number": 1, "pid": 2, "inode": 5, "waiting": True})
    return host(waiter, *others, locks=locks)


def filling_a_pipe(reader):
    writer = process(
        2, call={"name": "write", "fds": [1]}, parent=1, files=[end(1, "pipe:[6]", "w")]
    )
    return host(reader | {"files": [end(3, "pipe:[6]", "r")]}, writer)


def pool(second_works):
    def worker(pid, call, frame):
        return process(pid, "python3", call, parent=1, stacks=[python(frame, tid=pid)])

    idle = ("worker", "/usr/lib/python3/multiprocessing/pool.py", 114)
    second = worker(80, None, ("f", "/proj/a.py", 2)) if second_works else worker(80, FUTEX, idle)
    return host(process(1, "python3", FUTEX), worker(2, FUTEX, idle), second)


def ranks(*calls, size=2, changed=False):
    def rank(number, call):
        frames = [*filter(None, [call]), ("main", "/proj/a.c", 9)]
        variables = {"OMPI_COMM_WORLD_RANK": str(number), "OMPI_COMM_WORLD_SIZE": str(size)}
        stacks = [stack(*frames, states=range(1, 11), tid=number + 1)]
        return process(number + 1, stacks=stacks, variables=variables)

    segments = [{"path": "/dev/shm/segment", "changed": changed}]
    return host(*(rank(*each) for each in enumerate(calls)), segments=segments)


def polling(test, *others, files=()):
    loop = shell(f"while {test}; do sleep 5; done")
    return host(loop, nap(5), *others, files=files)


def on_a_semaphore(*others):
    return host(process(1, call={"name": "semaphore", "path": "/dev/shm/sem.a"}), *others)


def opening_a_fifo(*others):
    opener = process(1, call={"name": "open", "path": "/proj/p"}, channel="wait_for_partner")
    return host(opener, *others)


def second_step(first_steps_call):
    waiting = process(5, "srun", POLL, parent=1)
    return host(shell("srun b"), waiting, process(3, "first", first_steps_call))


def with_a_helper(call):
    return host(process(1, "python3", FUTEX), process(2, "helper", call, parent=1))


def after_its_work(call):
    server = process(2, "server", call, parent=1, in_background=True)
    server["files"] = [end(3, "socket:[3]", "rw")]
    return host(shell("server &\nwork\nwait"), server, sockets=[LISTENING])


def behind_a_pipe(writers_parent, call):
    tee = process(2, "tee", reads(0), parent=1, files=[end(0, "pipe:[6]", "r")])
    writer = process(3, "daemon", call, parent=writers_parent, files=[end(1, "pipe:[6]", "w")])
    return host(shell("flow | tee log"), tee, writer)


def after_main(second):
    stacks = [python(("_shutdown", "/usr/lib/python3/threading.py", 9))]
    stacks.append(python(("run", "/proj/a.py", 4), tid=2, thread="worker"))
    return host(threaded(thread(1, FUTEX), second, name="python3", stacks=stacks))


def looping(*states):
    stacks = [
        python(("solve", "/proj/a.py", line), states=each, plain_values=True)
        for line, each in enumerate(states, 4)
    ]
    return host(process(1, "python3", stacks=stacks))


def matching(**fields):
    stacks = [stack("regexec", "main", states=[0] * 10, tid=1)]
    return host(process(1, stacks=stacks, **fields))


def counting(count):
    text = "".join(f"[{n}00 ns] {count(n)} of 90000 done\n" for n in range(1, 40))
    return logging(text, **GROWS)


def java(collecting):
    threads = thread(1, FUTEX), thread(2, name="VM Thread", cpu=collecting), thread(3, cpu=0.2)
    return host(threaded(*threads, name="java"))


def simulating(steps):
    times = [sum(steps[:at]) for at in range(1, len(steps) + 1)]
    return logging("".join(f"[{time} ps] tick\n" for time in times), log_age=0.1, grown=100)


def syncing(share):
    spent = [{"call": "sync", "target": "/proj/a.db", "share": share}]
    writer = threaded(thread(1, {"name": "sync"}, wakeups=300), time_spent=spent, files=[OUTPUT])
    return host(writer, log=lines("row {}"), **GROWS)


def serving(log):
    server = process(1, call=ACCEPT, files=[end(3, "socket:[3]", "rw"), OUTPUT])
    return host(server, sockets=[LISTENING], log=log)


def on_nfs(hung=False, wakeups=0, **figures):
    """A reader that waits for /proj all the time."""
    waiting = thread(1, reads(3), state="D", first_state="D", wakeups=wakeups)
    reader = threaded(
        waiting, storage_share=1.0, mounts=["/proj"], files=[end(3, "/proj/lib.db", "r")]
    )
    mount = {"mount": "/proj", "source": "filer:/export", "seconds": 4, "answered": 0} | figures
    return host(reader, nfs=[mount], gaps=[{"source": "/proj", "reason": "hung"}] * hung)


def paging(major_faults=900, **figures):
    waiting = thread(1, state="D", first_state="D", wakeups=900)
    reader = threaded(waiting, major_faults=major_faults, storage_share=0.8, rss=90 << 20)
    return host(reader, memory_limit={"limit": 100 << 20, "hits": 7202} | figures)


def under_a_quota(queued, hits):
    limit = {"limit": 0.5, "periods": 30, "hits": hits}
    return host(process(1, cpu=1.5, queued=queued), cpu_limit=limit)


def with_files(count, call):
    return host(process(1, call=call, file_count=count, file_limit=128))


def on_gpus(*traffic, **fields):
    """One rank for each figure. Each keeps a core busy, as CUDA does while it waits."""
    ranks = [process(pid, variables={"RANK": str(pid)}) for pid in range(1, len(traffic) + 1)]
    gpus = [
        {"index": pid, "busy_percent": 100, "traffic_percent": percent, "nccl_pids": [pid]} | fields
        for pid, percent in enumerate(traffic, 1)
    ]
    return host(*ranks, gpus=gpus)
