"""Work on terminals that the test itself makes."""

import fcntl
import os
import re
import signal
import struct
import sys
import termios

from kit import SECRET, attempt, fork, reap


def _adopt(terminal):
    os.setsid()
    fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)


def type_into_own():
    _master, terminal = os.openpty()

    def type_and_read():
        _adopt(terminal)
        for letter in f"{SECRET}\n":
            fcntl.ioctl(terminal, termios.TIOCSTI, letter.encode())
        print(os.read(terminal, 99))

    sys.exit(reap(fork(type_and_read)))


def own_terminal():
    master, terminal = os.openpty()
    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", 31, 97, 0, 0))
    print(attempt(os.open, "/dev/tty", os.O_RDWR))

    def speak():
        _adopt(terminal)
        print(os.get_terminal_size(os.open("/dev/tty", os.O_RDWR)))
        os.write(os.open(os.ttyname(terminal), os.O_WRONLY), b"!")

    print(reap(fork(speak)), os.read(master, 1))


def foreground_job():
    """Answers each line typed, and reports what the terminal sends it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    print("job", "began")
    for line in sys.stdin:
        print("job read", line.strip()[::-1])


def job_control():
    """Types at an interactive shell. The job is started behind the words in $PREFIX."""
    pid, master = os.forkpty()
    if pid == 0:
        os.execvpe("bash", ["bash", "--norc", "-i"], {**os.environ, "PS1": "prompt> "})
    screen = ""

    def expect(pattern):
        nonlocal screen
        while not (found := re.search(pattern, screen)):
            screen += os.read(master, 4096).decode()
        screen = screen[found.end() :]
        print(found[0].strip())

    for keys, patterns in [
        ("", ["prompt> "]),
        ("$PREFIX py 'import ttys; ttys.foreground_job()'\n", ["job began"]),
        ("one\n", ["job read eno"]),
        ("\x1a", ["Stopped", "prompt> "]),
        ("echo status=$?\n", [r"status=\d+\s", "prompt> "]),
        ("fg\n", ["foreground_job"]),
        ("two\n", ["job read owt"]),
        ("\x03", ["prompt> "]),
        ("echo status=$?; exit\n", [r"status=\d+\s"]),
    ]:
        os.write(master, keys.encode())
        for pattern in patterns:
            expect(pattern)
    print(reap(pid))
