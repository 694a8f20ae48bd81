"""Samples a job's processes on one host, and prints one line of JSON.

It runs as `python FOLDER WORDS...`, so it uses the standard library and relative imports
only. `node/inspection_request.py` builds the words, and `node/inspection.py` describes the result.
"""

MARKER = "BWHY-INSPECTION"
VERSION = 1
# Of one process. Past these, the report says what was left out.
MAX_THREADS = 20_000
MAX_FILES_READ = 96
RANK_VARIABLES = ("RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK")
# How the names of a JVM's own threads begin. The kernel keeps 15 characters of each.
JVM_COLLECTORS = ("GC Thread", "VM Thread", "G1 ", "GC task", "ZWorker", "Shenandoah")
JVM_THREADS = (
    *JVM_COLLECTORS,
    *("Reference Handl", "Finalizer", "Signal Dispatch", "Service Thread", "Monitor Deflati"),
    *("C1 Compiler", "C2 Compiler", "Sweeper thread", "Notification Th", "VM Periodic"),
    *("Common-Cleaner", "Attach Listener", "process reaper", "Cleaner-"),
)


def is_on_disk(target: str) -> bool:
    """`target` is where a descriptor leads."""
    is_device = target.startswith("/dev/") and not target.startswith("/dev/shm/")
    is_virtual = target.startswith(("/proc/", "/sys/", "/memfd:"))
    return target.startswith("/") and not is_device and not is_virtual
