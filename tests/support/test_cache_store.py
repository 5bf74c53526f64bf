import os
import subprocess
import sys

import pytest

from conformance.support import cache


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CONFORMANCE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("CONFORMANCE_NO_CACHE", raising=False)
    return tmp_path / "cache"


def files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def test_an_entry_needs_both_its_key_and_its_context():
    cache.Store("clang", 20).put("graph", {"binary": b"\0"})
    assert cache.Store("clang", 20).get("graph") == {"binary": b"\0"}
    assert cache.Store("clang", 20).get("another graph") is None
    assert cache.Store("clang", 21).get("graph") is None
    assert cache.Store("clang2", 0).get("graph") is None


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-1],
        lambda data: data + b"\0",
        lambda data: data.replace(b"value", b"valve"),
        lambda data: bytes(len(data)),
    ],
    ids=["emptied", "cut short", "extended", "one byte changed", "zeroed"],
)
def test_a_damaged_entry_is_a_miss_and_is_replaced(folder, damage):
    store = cache.Store()
    store.put("key", "value")
    (path,) = files(folder)
    path.write_bytes(damage(path.read_bytes()))
    assert store.get("key") is None
    store.put("key", "value")
    assert store.get("key") == "value"


def test_one_entry_cannot_pass_for_another(folder):
    store = cache.Store()
    store.put("a", 1)
    store.put("b", 2)
    first, second = files(folder)
    second.write_bytes(first.read_bytes())
    assert (store.get("a"), store.get("b")) in ((1, None), (None, 2))


def test_a_cache_that_cannot_be_written_costs_only_misses(folder):
    folder.write_text("a file is in the way")
    store = cache.Store()
    store.put("key", "value")
    assert store.get("key") is None


def test_turned_off_it_neither_reads_nor_writes(folder, monkeypatch):
    cache.Store().put("old", 1)
    before = files(folder)
    monkeypatch.setenv("CONFORMANCE_NO_CACHE", "1")
    cache.Store().put("new", 2)
    assert cache.Store().get("old") is None
    assert files(folder) == before
    monkeypatch.setenv("CONFORMANCE_NO_CACHE", "0")
    assert cache.Store().get("old") == 1


def test_the_size_is_capped_and_what_is_in_use_stays(folder, monkeypatch):
    monkeypatch.setattr(cache, "SIZE_LIMIT", 100_000)
    store = cache.Store()
    store.put("in use", "kept")
    for number in range(60):
        for path in files(folder):  # a clock that ticks, however coarse the file system's is
            os.utime(path, (0, path.stat().st_mtime - 10))
        assert store.get("in use") == "kept"
        store.put(str(number), bytes(5_000))
        assert sum(path.stat().st_size for path in files(folder)) <= 100_000
    assert store.get("0") is None
    assert store.get("59") == bytes(5_000)


def test_small_entries_are_capped_too(folder, monkeypatch):
    """Each of these is too small to be sure of causing a check."""
    monkeypatch.setattr(cache, "SIZE_LIMIT", 64_000)
    store = cache.Store()
    for number in range(600):
        store.put(str(number), bytes(300))
    assert 32_000 < sum(path.stat().st_size for path in files(folder)) < 90_000


def test_trimming_spares_the_toolchain(folder, monkeypatch):
    clang = folder / "toolchain" / "llvm" / "clang"
    clang.parent.mkdir(parents=True)
    clang.write_bytes(bytes(50_000))
    monkeypatch.setattr(cache, "SIZE_LIMIT", 1_000)
    cache.Store().put("key", bytes(5_000))
    assert files(folder) == [clang]


CONTENDER = """
import sys
from conformance.support import cache

cache.SIZE_LIMIT = 400_000
store, hits = cache.Store(), 0
print(flush=True)
sys.stdin.readline()
for turn in range(300):
    number = turn % 10
    store.put(str(number), bytes([number]) * 50_000)
    for other in range(10):
        value = store.get(str(other))
        assert value in (None, bytes([other]) * 50_000)
        hits += value is not None
assert hits
"""


def test_runs_that_write_and_read_and_trim_at_once_see_whole_entries():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    processes = [subprocess.Popen([sys.executable, "-c", CONTENDER], **pipes) for _ in range(3)]
    for process in processes:
        process.stdout.readline()
        process.stdout.close()
    for process in processes:
        process.stdin.close()
    assert [process.wait(120) for process in processes] == [0, 0, 0]
