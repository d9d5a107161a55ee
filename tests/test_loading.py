"""How many processes make a run's samples, and what they may hold."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from synth_backend import parallel
from synth_backend.training import loading

CPU, CUDA, MB, GB = torch.device("cpu"), torch.device("cuda"), 1 << 20, 1 << 30


@pytest.mark.parametrize(("name", "early"), [("mps", False), ("cuda", True)])
def test_only_pinned_batches_are_copied_without_waiting(monkeypatch, name, early):
    class Part:
        def to(self, device, non_blocking):
            return non_blocking

    monkeypatch.setattr(loading, "DataLoader", lambda *_, **__: [[Part()]])
    assert next(loading.batches(abs, 1, 0, torch.device(name))) == (early,)


@given(st.integers(1, 256), st.integers(1, 1024), st.integers(1, 8))
def test_a_machines_loaders_fit_in_half_of_its_free_memory(cores, gigabytes, ranks):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loading, "cores", lambda: cores)
        patch.setattr(loading, "free_memory", lambda: gigabytes * GB)
        patch.setattr(loading, "local_ranks", lambda: ranks)
        loaders = loading.loader_processes(CUDA)
        assert 0 <= loaders * ranks <= cores and loading.loader_processes(CPU) == 0
        assert loaders * ranks * (loading.cache_bytes(loaders) + 600 * MB) <= gigabytes * GB / 2
        assert loaders or cores < 2 * ranks or gigabytes < 2 * ranks


@pytest.mark.parametrize(("text", "limited"), [("1048576\n", True), ("max\n", False)])
def test_a_containers_limit_counts(monkeypatch, tmp_path, text, limited):
    (tmp_path / "memory.max").write_text(text)
    monkeypatch.setattr(parallel, "_CGROUP_LIMITS", [tmp_path / "memory.max", tmp_path / "none"])
    assert (parallel.free_memory() == MB) == limited
