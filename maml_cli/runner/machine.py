"""The cores and the memory that this process may use."""

import math
import os
from pathlib import Path


def _cgroup(name: str) -> list[int]:
    """Return the numbers of a container's limit, or none if there is no limit."""
    try:
        return [int(word) for word in Path("/sys/fs/cgroup", name).read_text().split()]
    except (OSError, ValueError):
        return []


def cores() -> int:
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    # Slurm doesn't pin a job to its cores on every cluster.
    given = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    if given.isdecimal():
        limits.append(int(given))
    if quota := _cgroup("cpu.max"):
        limits.append(math.ceil(quota[0] / quota[1]))
    return max(1, min(limits))


def memory() -> int:
    """Return the bytes of memory."""
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *_cgroup("memory.max")])
