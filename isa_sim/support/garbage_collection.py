"""Makes garbage collection rarer while a large graph is built. Its nodes form no reference cycles."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

ALLOCATIONS_PER_COLLECTION = 1_000_000


@contextmanager
def defer_garbage_collection() -> Iterator[None]:
    """Raise the collector's first threshold within the context, unless it is disabled or higher already."""
    thresholds = gc.get_threshold()
    is_raised = 0 < thresholds[0] < ALLOCATIONS_PER_COLLECTION
    if is_raised:
        gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    try:
        yield
    finally:
        if is_raised:
            gc.set_threshold(*thresholds)
