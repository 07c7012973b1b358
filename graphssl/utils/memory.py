"""How much more memory this process may use."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

MEMBERSHIP = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")
# By controller, which version 2 leaves blank: the limit, the usage, and the prefix of a group's statistics.
CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def free_memory() -> int:
    """In bytes: the least that the machine, a container or SLURM job, and `ulimit` leave."""
    return max(0, min([psutil.virtual_memory().available, *_left_by_cgroups(), *_left_by_ulimit()]))


def _left_by_cgroups() -> Iterator[int]:
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controller, path = line.split(":", 2)
        if controller not in CGROUP_FILES:
            continue
        limit, usage, prefix = CGROUP_FILES[controller]
        own_group = Path(path.lstrip("/"))
        for group in (own_group, *own_group.parents):
            folder = CGROUPS / controller / group
            with suppress(OSError, ValueError):  # A group may be hidden from a container, or have the limit "max".
                statistics = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                # Cached files count as used, but give way to whoever needs the room.
                cached = sum(int(statistics.get(f"{prefix}{state}_file", 0)) for state in ("active", "inactive"))
                yield int((folder / limit).read_text()) - int((folder / usage).read_text()) + cached


def _left_by_ulimit() -> Iterator[int]:
    if psutil.LINUX:
        process = psutil.Process()
        used = process.memory_info()
        for resource, size in [(psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)]:
            if (limit := process.rlimit(resource)[0]) != psutil.RLIM_INFINITY:
                yield limit - size
