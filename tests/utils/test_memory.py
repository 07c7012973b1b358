import psutil
import pytest

from graphssl.utils import memory


@pytest.mark.parametrize(
    ("controller", "limit", "usage", "unlimited", "statistics"),
    [
        ("", "memory.max", "memory.current", "max", "anon 300\nactive_file 40\ninactive_file 60\n"),
        ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", 2**63, "total_inactive_file 100\n"),
    ],
)
def test_the_limit_of_an_enclosing_cgroup_counts(
    tmp_path, monkeypatch, controller, limit, usage, unlimited, statistics
):
    (tmp_path / controller / "job/step").mkdir(parents=True)
    for group, allowed in [("job", 1000), ("job/step", unlimited)]:
        for name, content in {limit: allowed, usage: 400, "memory.stat": statistics}.items():
            (tmp_path / controller / group / name).write_text(str(content))
    (tmp_path / "membership").write_text(f"1:cpu:/\n0:{controller}:/job/step\n")
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    assert memory.free_memory() == 700


@pytest.mark.skipif(not psutil.LINUX, reason="psutil reads a process's limits on Linux")
def test_the_limit_of_the_process_counts(monkeypatch):
    limit = psutil.Process().memory_info().vms + 2**24
    monkeypatch.setattr(psutil.Process, "rlimit", lambda self, resource: (limit, limit))
    assert 0 < memory.free_memory() < 2**25
