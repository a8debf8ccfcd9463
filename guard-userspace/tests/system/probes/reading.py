"""Reads for the tests of the two engines."""

import os
import sys
import threading
import time


def attempt(path, folder=None):
    try:
        fd = os.open(path, os.O_RDONLY, dir_fd=folder)
    except PermissionError:
        return None
    return fd


def each_line():
    """Says of each path on standard input whether it opens."""
    for path in sys.stdin.read().splitlines():
        fd = attempt(path)
        print("no" if fd is None else "yes")
        if fd is not None:
            os.close(fd)


def while_it_moves():
    """Reads a file that moves between two refused places, half of each of which is allowed."""
    held = os.open("vault/plain", os.O_PATH)
    end = time.monotonic() + 3

    def move():
        while time.monotonic() < end:
            os.rename("vault/plain", "open/a.pem")
            os.rename("open/a.pem", "vault/plain")

    mover = threading.Thread(target=move)
    mover.start()
    leaks = failures = 0
    while mover.is_alive():
        leaks += attempt(f"/proc/self/fd/{held}") is not None
        fd = attempt("open/note")
        failures += fd is None
        if fd is not None:
            os.close(fd)
    print(leaks, failures)
