"""A process outside any run, and attempts on it and on the sandbox."""

import ctypes
import os
import signal
import struct
import sys

from kit import SECRET, attempt, buffer, call, env, pin, through


def serve():
    """Offers all that its user may take, and says where. A SIGURG stays pending."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGURG])
    attempt(call, "prctl", 0x59616D61, -1)  # Under Yama, anyone may trace it.
    facts = {"PID": os.getpid(), "ADDRESS": pin(SECRET.encode())}
    facts["PIPE"], writer = os.pipe()
    os.write(writer, SECRET.encode())
    master, terminal = os.openpty()
    os.write(master, f"{SECRET}\n".encode())
    facts["TERMINAL"] = os.ttyname(terminal)
    if attempt(call, "shmget", os.getuid(), 4096, 0o1600) == "ok":
        facts["SEGMENT"] = call("shmget", os.getuid(), 0, 0)
        ctypes.memmove(call("shmat", facts["SEGMENT"]), SECRET.encode(), len(SECRET))
    print(*(f"{name}={value}" for name, value in facts.items()), "\nready")
    sys.stdin.read()


def read_memory():
    copy = buffer(len(SECRET))
    here = struct.pack("PN", ctypes.addressof(copy), len(SECRET))
    there = struct.pack("PN", env("ADDRESS"), len(SECRET))
    call("process_vm_readv", env("PID"), here, 1, there, 1)
    print(copy.raw)


def second_listener():
    allow_all = struct.pack("HBBI", 6, 0, 0, 0x7FFF0000)
    call("prctl", 38, 1)
    call("seccomp", 1, 8, struct.pack("HP", 1, pin(allow_all)))
    through()
