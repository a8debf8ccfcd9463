"""Runs a script under a peer that is a Python package: `peers.py nono|sandlock SCRIPT`.

Python's own start is no cost of the peer's, so the time is taken here and goes to standard error.
"""

import os
import subprocess
import sys
import time

READABLE = ["/usr", "/lib", "/lib64", "/bin", "/etc", "/proc"]
WRITABLE = [os.getcwd(), "/tmp", "/dev"]


def under_nono(command: list[str]) -> tuple[float, bytes]:
    from nono_py import AccessMode, CapabilitySet, apply

    began = time.perf_counter()
    allowed = CapabilitySet()
    for paths, mode in [(READABLE, AccessMode.READ), (WRITABLE, AccessMode.READ_WRITE)]:
        for path in paths:
            allowed.allow_path(path, mode)
    allowed.block_network()
    apply(allowed)
    return began, subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout


def under_sandlock(command: list[str]) -> tuple[float, bytes]:
    from sandlock import Sandbox

    began = time.perf_counter()
    result = Sandbox(fs_readable=READABLE, fs_writable=WRITABLE).run(command)
    if not result.success:
        sys.exit(result.stderr)
    return began, result.stdout


peer = {"nono": under_nono, "sandlock": under_sandlock}[sys.argv[1]]
began, printed = peer(["/bin/sh", "-c", sys.argv[2]])
print(f"took {(time.perf_counter() - began) * 1e3}", file=sys.stderr, end="")
sys.stdout.buffer.write(printed)
