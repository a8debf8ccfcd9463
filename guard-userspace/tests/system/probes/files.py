"""Work on files whose every result is printed, to be compared with and without the guard."""

import fcntl
import os
import resource
import signal
import struct
import threading
import time

from kit import CWD, attempt, call, fork, hold, look, openat2, reap, state, until

PATHS = [
    *["", ".", "..", "file", "file/", "file/.", "file/x", "none", "none/", "none/x"],
    *["empty", "empty/", "empty/.", "full", "full/..", "shut/x", "mute", "x" * 256],
    *[
        "to-file",
        "to-file/",
        "to-empty",
        "to-empty/",
        "to-none",
        "to-none/",
        "loop",
        "loop/x",
    ],
    *["x/" * 2100, ".//file", 0, 1],
]
LINKS = {"to-file": "file", "to-empty": "empty", "to-none": "none", "loop": "loop"}


def furnish(folder):
    os.makedirs(f"{folder}/room")
    os.chdir(f"{folder}/room")
    for name, mode in [("empty", 0o755), ("full", 0o755), ("shut", 0)]:
        os.mkdir(name, mode)
    for name, mode in [
        ("file", 0o644),
        ("full/file", 0o644),
        ("other", 0o644),
        ("mute", 0),
    ]:
        os.mknod(name, mode)
    for name, target in LINKS.items():
        os.symlink(target, name)


def each_path(name, *arguments):
    """Makes a call with each awkward path in place of `...`, renewing the scene if it changes."""
    top = os.getcwd()
    furnish("first")
    names = sorted(os.listdir())
    for index, path in enumerate(PATHS):
        result = attempt(call, name, *(path if a is ... else a for a in arguments))
        print(repr(path)[:20], result)
        if result == "ok" and name != "open" or sorted(os.listdir()) != names:
            print("  leaves", sorted(set(names) ^ set(os.listdir())))
            furnish(f"{top}/{index}")


def bad_descriptors():
    furnish("scene")
    for label, fd in [("closed", 77), ("file", look("file")), ("held", hold("file"))]:
        print(
            label,
            attempt(call, "openat", fd, "x", 0),
            attempt(call, "mkdirat", fd, "x", 0),
        )
        print(
            attempt(call, "openat", fd, "/dev/null", 0),
            attempt(call, "unlinkat", fd, "", 0),
        )
        print(attempt(os.fchmod, fd, 0o600), attempt(os.fchown, fd, -1, -1))
        print(
            attempt(call, "utimensat", fd, 0, 0, 0), attempt(call, "connect", fd, 0, 0)
        )


def bad_flags():
    furnish("scene")
    for row in [
        ("unlinkat", CWD, "file", 1),
        ("linkat", CWD, "file", CWD, "new", 1),
        ("renameat2", CWD, "file", CWD, "other", 1),
        ("renameat2", CWD, "file", CWD, "none", 2),
        ("renameat2", CWD, "file", CWD, "other", 3),
        ("rename", "full", "full/inner"),
        ("fchownat", CWD, "file", -1, -1, 1),
        ("chown", "file", 0, 0),
        ("truncate", "file", -1),
        ("utimensat", CWD, "file", struct.pack("4q", 0, 10**9, 0, 0), 0),
        ("utimes", "file", struct.pack("4q", 0, 10**6, 0, 0)),
        ("mknod", "node", 0o20600, 0x103),
        ("mknod", "node", 0o40600, 0),
        ("mknod", "node", 0o170600, 0),
        ("symlink", "", "new"),
        ("open", ".", os.O_TMPFILE, 0o600),
        ("openat2", CWD, "file", bytes(24), 8),
        ("openat2", CWD, "file", bytes(24) + b"\1" * 8, 32),
        ("openat2", CWD, "file", struct.pack("3Q", 0, 0o600, 0), 24),
    ]:
        print(row, attempt(call, *row))


def resolve_flags():
    furnish("scene")
    os.symlink("/file", "rooted")
    magic = f"/proc/self/fd/{look('file')}"
    for resolve in [1, 2, 4, 8, 16, 24, 1 << 20]:
        paths = [
            "file",
            "to-file",
            "../room/file",
            "/file",
            "rooted",
            "full/../file",
            magic,
        ]
        print(
            resolve,
            *(attempt(openat2, look("."), path, 0, 0, resolve) for path in paths),
        )


def descriptor_flags():
    os.mknod("file")
    for flags in [
        0,
        os.O_WRONLY | os.O_APPEND,
        os.O_RDWR | os.O_NONBLOCK,
        os.O_CLOEXEC,
        os.O_SYNC,
    ]:
        fd = call("open", "file", flags)
        print(fd, fcntl.fcntl(fd, fcntl.F_GETFL), fcntl.fcntl(fd, fcntl.F_GETFD))
    os.close(4)
    print(look("file"))


def out_of_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (6, 6))
    print(*(attempt(look, "/dev/null") for _ in range(5)))


def _reader_of_fifo(prepare):
    """A child that is blocked opening a FIFO."""
    os.mkfifo("fifo")
    began, announce = os.pipe()

    def read():
        prepare()
        os.write(announce, b".")
        print("open gives", attempt(call, "open", "fifo", 0))

    pid = fork(read)
    os.read(began, 1)
    until(lambda: state(pid) == "S")
    return pid


def interrupted_open():
    pid = _reader_of_fifo(lambda: signal.signal(signal.SIGUSR1, lambda *_: None))
    until(lambda: os.kill(pid, signal.SIGUSR1) or state(pid) == "Z")
    print(reap(pid))


def restarted_open():
    handled, wake = os.pipe2(os.O_NONBLOCK)

    def prepare():
        signal.signal(signal.SIGUSR1, lambda *_: None)
        signal.siginterrupt(signal.SIGUSR1, False)
        signal.set_wakeup_fd(wake)

    pid = _reader_of_fifo(prepare)
    for _ in range(3):
        os.kill(pid, signal.SIGUSR1)
        until(lambda: attempt(os.read, handled, 1) == "ok")
    writer = os.open("fifo", os.O_RDWR)
    print(reap(pid), os.close(writer))


def killed_open():
    pid = _reader_of_fifo(lambda: None)
    os.kill(pid, signal.SIGKILL)
    print(reap(pid))
    until(lambda: attempt(os.open, "fifo", os.O_WRONLY | os.O_NONBLOCK) == "ENXIO")
    print("no reader is left")


def many_blocked_opens():
    names = [f"fifo{n}" for n in range(40)]
    threads = [threading.Thread(target=look, args=[name]) for name in names]
    for name, thread in zip(names, threads):
        os.mkfifo(name)
        thread.start()
    for name, thread in reversed(list(zip(names, threads))):
        os.open(name, os.O_WRONLY)
        thread.join()
    print(len(threads), "met")


def exclusive_creation():
    won = []

    def compete():
        flags = os.O_CREAT | os.O_EXCL
        won.extend(
            [n for n in range(50) if attempt(os.open, f"lock{n}", flags) == "ok"]
        )

    threads = [threading.Thread(target=compete) for _ in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    print(sorted(won))


def locks_end_with_close():
    # Long enough for the supervisor to start its helpers meanwhile.
    end = time.monotonic() + 0.5
    while time.monotonic() < end:
        fd = os.open("lock", os.O_CREAT | os.O_RDWR)
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        os.close(fd)
        fd = os.open("lock", os.O_RDWR)
        fcntl.fcntl(fd, fcntl.F_OFD_SETLK, bytes([fcntl.F_WRLCK]) + bytes(31))
        os.close(fd)
    print("never contended")
