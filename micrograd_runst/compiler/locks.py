"""A lock that a forked child never finds held by a thread that it does not have."""

from __future__ import annotations

import os
import threading


def fork_safe_lock(*, reentrant: bool = False) -> threading.Lock | threading.RLock:
    """For short work that takes no other such lock. A fork waits until that work is done."""
    lock = threading.RLock() if reentrant else threading.Lock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
    return lock
