"""Containers' CPU quotas, on files that imitate the kernel's."""

import pytest

from fast_ols._cgroups import cpu_quota

pytestmark = pytest.mark.linux

V1 = "cgroup cgroup rw,cpu,cpuacct"
V2 = "cgroup2 cgroup2 rw,nsdelegate"


def machine(folder, groups, mounts, quotas):
    """`mounts` holds (first group shown, mount point, file system), and `quotas` folders' texts."""
    lines = ["22 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw"]
    for top, point, system in mounts:
        escaped = str(folder / point).replace(" ", r"\040")
        lines.append(f"30 22 0:26 {top} {escaped} ro,nosuid master:9 - {system}")
    (folder / "mountinfo").write_text("\n".join(lines) + "\n")
    (folder / "cgroup").write_text(groups + "\n")
    for group, quota in quotas.items():
        (folder / group).mkdir(parents=True, exist_ok=True)
        if isinstance(quota, str):
            (folder / group / "cpu.max").write_text(quota + "\n")
        else:
            (folder / group / "cpu.cfs_quota_us").write_text(f"{quota}\n")
            (folder / group / "cpu.cfs_period_us").write_text("100000\n")
    return str(folder)


@pytest.mark.parametrize(
    ("text", "cpus"),
    [
        ("200000 100000", 2),
        ("250000 100000", 3),
        ("1000 100000", 1),
        ("200000 50000", 4),
        ("max 100000", 0),
        ("200000 0", 0),
        ("", 0),
    ],
)
def test_version_2_in_a_namespace(tmp_path, text, cpus):
    assert cpu_quota(machine(tmp_path, "0::/", [("/", "fs", V2)], {"fs": text})) == cpus


@pytest.mark.parametrize(("quota", "cpus"), [(200_000, 2), (50_000, 1), (-1, 0)])
def test_version_1_where_the_mount_shows_one_branch(tmp_path, quota, cpus):
    groups = "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n0::/"
    mounts = [
        ("/docker/abc", "sets", "cgroup cgroup rw,cpuset"),
        ("/docker/abc", "c p u", V1),
        ("/", "unified", V2),
    ]
    assert cpu_quota(machine(tmp_path, groups, mounts, {"c p u": quota, "sets": 700_000})) == cpus


@pytest.mark.parametrize("limits", [(2, 8, None), (8, None, 2), (None, 2, 3)])
@pytest.mark.parametrize("version", [1, 2])
def test_the_tightest_of_nested_groups_counts(tmp_path, limits, version):
    def quota(cpus):
        time = cpus and cpus * 100_000
        return (time or -1) if version == 1 else f"{time or 'max'} 100000"

    quotas = dict(zip(["fs/a", "fs/a/b:c", "fs/a/b:c/d"], map(quota, limits), strict=True))
    quotas |= {"fs/sibling": quota(1), "fs/a/b:c/d/child": quota(1)}
    groups, system = ("3:cpu,cpuacct:/a/b:c/d", V1) if version == 1 else ("0::/a/b:c/d", V2)
    assert cpu_quota(machine(tmp_path, groups, [("/", "fs", system)], quotas)) == 2


@pytest.mark.parametrize(("group", "top"), [("/ab", "/a"), ("/../outside", "/")])
def test_a_mount_of_other_groups_is_ignored(tmp_path, group, top):
    assert cpu_quota(machine(tmp_path, f"0::{group}", [(top, "fs", V2)], {"fs": "1 1"})) == 0


def test_missing_or_strange_files_mean_no_quota(tmp_path):
    assert cpu_quota(str(tmp_path)) == 0
    assert cpu_quota(machine(tmp_path, "nonsense", [("/", "fs", V2)], {"fs": "1 1"})) == 0


def test_the_quota_bounds_the_default_from_import_on(run_python, tmp_path):
    process = machine(tmp_path, "0::/", [("/", "fs", V2)], {"fs": "50000 100000"})
    code = f"""
        import builtins, numpy
        real = open
        builtins.open = lambda path, *rest: real(path.replace("/proc/self", {process!r}), *rest)
        import fast_ols
        print(fast_ols.info()["threads"])
    """
    assert run_python(code, OMP_NUM_THREADS="8") == "1"
