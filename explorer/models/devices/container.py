"""The memory and cores that this process may use. In a container or a Slurm job, those aren't the machine's."""

import math
from contextlib import suppress
from pathlib import Path

import psutil

MEMBERSHIPS, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")

# The limit, the usage, and the prefix of the statistics, in cgroups version 2 and 1.
_MEMORY_FILES = (("memory.max", "memory.current", ""), ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"))
_CPU_FILES = (("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us"))


def free_memory() -> int:
    rooms = [psutil.virtual_memory().available]
    for group in _groups("memory"):
        for limit, usage, prefix in _MEMORY_FILES:
            with suppress(OSError, ValueError):  # the other version's files, or no limit
                room = int((group / limit).read_text()) - int((group / usage).read_text())
                statistics = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
                # The usage includes cached files, which give way.
                cached = sum(int(statistics.get(f"{prefix}{state}_file", 0)) for state in ("active", "inactive"))
                rooms.append(max(room + cached, 0))
    return min(rooms)


def core_limit() -> int | None:
    limits = []
    for group in _groups("cpu"):
        for files in _CPU_FILES:
            with suppress(OSError, ValueError):
                quota, period = (int(word) for name in files for word in (group / name).read_text().split())
                if quota > 0:
                    limits.append(math.ceil(quota / period))
    return min(limits, default=None)


def _groups(controller: str) -> list[Path]:
    """Ours and those above it, since any of them can set the limit."""
    groups = []
    for line in MEMBERSHIPS.read_text().splitlines() if MEMBERSHIPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            groups += [GROUPS / controllers / folder for folder in (own, *own.parents)]
    return groups
