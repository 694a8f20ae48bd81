"""What the job's own GPUs do, by nvidia-smi."""

import time

from . import procfs, programs
from .procfs import Json
from .programs import ToolFailed

PAUSE_SECONDS = 0.7
_FIGURES = {
    "index": "index",
    "utilization.gpu": "busy_percent",
    "memory.used": "memory_mb",
    "utilization.memory": "traffic_percent",
}


def read_gpus(pids: set[int], end: float) -> list[Json]:
    """Return the GPUs that `pids` compute on, each as it was at its busiest. Raises ToolFailed."""
    # GPU-5f1c, 4711
    users = _query("--query-compute-apps=gpu_uuid,pid", end)
    users = [row for row in users if row[-1].isdecimal()]
    gpus: dict[str, Json] = {row[0]: {"nccl_pids": []} for row in users if int(row[-1]) in pids}
    if not gpus and _has_unknown_users([row[-1] for row in users], end):
        raise ToolFailed("nvidia-smi", "foreign_ids")
    for name, pid in ((row[0], int(row[-1])) for row in users if row[0] in gpus):
        if pid not in pids:
            gpus[name]["is_shared"] = True
        elif _has_nccl(pid):
            gpus[name]["nccl_pids"].append(pid)
    # A figure covers a second at most, and a training step has quiet parts.
    while gpus:
        start = time.monotonic()
        for name, *cells in _query(f"--query-gpu=uuid,{','.join(_FIGURES)}", end):
            # One that a GPU does not have reads `[N/A]`.
            for key, cell in zip(_FIGURES.values(), cells, strict=False):
                if name in gpus and cell.isdecimal():
                    gpus[name][key] = max(int(cell), gpus[name].get(key, 0))
        if time.monotonic() + PAUSE_SECONDS + (time.monotonic() - start) > end:
            break
        time.sleep(PAUSE_SECONDS)
    return [gpu for gpu in gpus.values() if "index" in gpu]


def _has_unknown_users(listed: list[str], end: float) -> bool:
    """In a container, the driver may list nobody, or give the ids of the host outside it."""
    if listed:
        return any(not procfs.file_status(f"/proc/{pid}") for pid in listed)
    return any(row != ["0"] for row in _query("--query-gpu=utilization.gpu", end))


def _has_nccl(pid: int) -> bool:
    """Some builds of PyTorch have it inside their own library."""
    paths = (mapping.path for mapping in procfs.mappings(pid))
    return any("/libnccl" in path or "/libtorch_cuda" in path for path in paths)


def _query(question: str, end: float) -> list[list[str]]:
    words = [programs.find("nvidia-smi"), question, "--format=csv,noheader,nounits"]
    status, output = programs.run(words, end + 1 - time.monotonic())
    if status:
        raise programs.failure("nvidia-smi", status, output)
    return [[cell.strip() for cell in line.split(",")] for line in output.splitlines()]
