"""The CPU quota of a Linux container, which CPU affinity does not show."""

import os
import re
from collections.abc import Iterator

_OCTAL = re.compile(r"\\([0-7]{3})")


def cpu_quota(process: str = "/proc/self") -> int:
    """The tightest quota of the process's control group and those above it, in CPUs, rounded up.

    It is 0 if there is none, or if the files cannot be read.
    """
    try:
        return min(filter(None, map(_quota_in, _group_folders(process))), default=0)
    except (OSError, ValueError):
        return 0


def _group_folders(process: str) -> Iterator[str]:
    """The folders of the groups that govern the process's CPU time. See cgroups(7) and proc(5)."""
    groups = {}
    for line in _read(process, "cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers:
            groups["cgroup2"] = group
        elif "cpu" in controllers.split(","):
            groups["cgroup"] = group

    for line in _read(process, "mountinfo").split("\n"):
        mount, _, system = line.partition(" - ")
        kind, options = system.partition(" ")[0], system.rpartition(" ")[2].split(",")
        if kind not in groups or (kind == "cgroup" and "cpu" not in options):
            continue
        # A container's mount often shows only its own branch, which starts at `top`.
        top, folder = (_OCTAL.sub(lambda m: chr(int(m[1], 8)), f) for f in mount.split(" ")[3:5])
        group, top = groups[kind] + "/", top.rstrip("/") + "/"
        names = group.removeprefix(top).split("/")
        if group.startswith(top) and ".." not in names:
            yield folder
            for name in filter(None, names):
                yield (folder := os.path.join(folder, name))


def _quota_in(folder: str) -> int:
    """Version 2 has one file and writes "max" for no quota. Version 1 has two and writes -1."""
    for files in ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]:
        try:
            time, period = map(int, " ".join(_read(folder, name) for name in files).split())
        except (OSError, ValueError):
            continue
        if time > 0 and period > 0:
            return -(-time // period)
    return 0


def _read(folder: str, name: str) -> str:
    with open(os.path.join(folder, name), "rb") as file:
        return os.fsdecode(file.read())
