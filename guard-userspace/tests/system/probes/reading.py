"""Reads for the tests of the two engines."""

import os
import sys
import threading
import time


def opens(path):
    try:
        os.close(os.open(path, os.O_RDONLY))
    except PermissionError:
        return False
    return True


def each_line():
    """Says of each path on standard input whether it opens."""
    for path in sys.stdin.read().splitlines():
        print("yes" if opens(path) else "no")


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
        leaks += opens(f"/proc/self/fd/{held}")
        failures += not opens("open/note")
    print(leaks, failures)
