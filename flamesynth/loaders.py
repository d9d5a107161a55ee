"""What torch's `DataLoader` has made of this process, found out without importing torch."""

import sys
from typing import Any

from synth_backend.errors import named, require_range


def loader_worker() -> Any:
    """torch's `WorkerInfo`, or None outside a loader's worker."""
    data = sys.modules.get("torch.utils.data")
    return data and data.get_worker_info()


def cache_budget(cache_gb: float) -> int:
    require_range(named("cache_gb"), cache_gb, 0, 1e6)
    return round(cache_gb * 1e9)


def own_share(budget: int) -> float:
    """This process's part of a budget that all of a loader's workers share."""
    worker = loader_worker()
    return budget / (worker.num_workers if worker else 1)
