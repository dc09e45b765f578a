"""A full disk, for tests."""

import resource
from contextlib import contextmanager


@contextmanager
def full_disk(room):
    """No file can grow past `room` bytes. Python ignores the signal, so the write fails."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
