"""How much more memory this process may use."""

import os
import resource
from collections.abc import Iterator
from pathlib import Path


def usable_memory(root: Path = Path("/")) -> int:
    """In bytes: the least that the machine, the process's limits and its control groups leave.

    Linux shows its state in files under `root`. Where they are absent, nothing counts as used.
    """
    page = os.sysconf("SC_PAGE_SIZE")
    pages = _words(root / "proc/self/statm") or ["0"] * 6
    mapped, resident, shared, _, _, data = (int(count) * page for count in pages[:6])
    # Pages of files, such as those of a memory map, can be dropped, so they do not count.
    limits = [os.sysconf("SC_PHYS_PAGES") * page, *_control_group_limits(root)]
    left = [min(limits) - (resident - shared)]
    for kind, used in (resource.RLIMIT_AS, mapped), (resource.RLIMIT_DATA, data):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            left.append(limit - used)
    return max(min(left), 0)


def _control_group_limits(root: Path) -> Iterator[int]:
    """Those of the process's own group and of each one above it, in versions 2 and 1."""
    for line in _words(root / "proc/self/cgroup"):
        group = Path(line.partition(":/")[2])
        for folder in (group, *group.parents):
            for file in (folder / "memory.max", "memory" / folder / "memory.limit_in_bytes"):
                yield from map(int, filter(str.isdigit, _words(root / "sys/fs/cgroup" / file)))


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []
