"""Work that really crashes and hangs, for worker processes to import."""

import ctypes
import os
import re
import resource
import signal
from pathlib import Path


def suffer(mishap):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if mishap == "segfault":
        ctypes.string_at(0)
    if mishap == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    if mishap == "hang":
        re.match(r"(a+)+b", "a" * 99)
    if mishap == "greedy":
        bytearray(2**60)
    if mishap == "chatter":
        os.write(1, b"a library's remark")
    if isinstance(mishap, Path) and not mishap.exists():  # only the first time
        mishap.touch()
        os.abort()
    return os.getpid()


def start():
    return suffer


def kept_after_holes(count):
    """MB that stay resident when every other one of `count` blocks of 9 MB is freed, beyond those in use."""
    import psutil

    bytearray(20_000_000)  # once this is freed, glibc would put smaller blocks in its heap
    before = psutil.Process().memory_info().rss
    blocks = [b"x" * 9_000_000 for _ in range(count)]
    del blocks[::2]
    return (psutil.Process().memory_info().rss - before) / 1e6 - 9 * len(blocks)


def start_holes():
    return kept_after_holes


def is_running(pid):
    import psutil

    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def accident_prone_reader(*_, **__):
    """A reader that suffers the mishap for which a film is named."""
    from read_phantoms import PhantomReader

    class Reader(PhantomReader):
        def read(self, path, **known):
            suffer(path.stem)
            return super().read(path)

    return Reader()
