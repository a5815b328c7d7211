"""A lock that a forked child never finds held by a thread that it does not have."""

from __future__ import annotations

import os
import threading


def fork_safe_lock() -> threading.RLock:
    """For short work that takes no other such lock. A fork waits until that work is done.

    It is reentrant, because the garbage collector may run a finalizer at any point.
    """
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
    return lock
