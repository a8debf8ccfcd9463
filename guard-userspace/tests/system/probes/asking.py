"""Plays the terminal, and the person at it, for a command whose run asks."""

import os
import pty
import re
import select
import sys
import time


def converse(keys):
    pid, terminal = pty.fork()
    if pid == 0:
        os.execvp(sys.argv[2], sys.argv[2:])
    screen = b""

    def wait_for(pattern):
        nonlocal screen
        while not (found := re.search(pattern, screen)):
            screen += os.read(terminal, 4096)
        screen = screen[found.end() :]
        return found

    # Typed ahead, and then as the replies that the run might have provoked.
    os.write(terminal, b"y\r")
    place = wait_for(rb"\x1b\[(\d+;\d+)H\x1b\[6n")[1]
    os.write(terminal, b"a\r\x1b[" + place + b"R")
    wait_for(rb"allow this\?")
    wait_for(rb"then Enter: ")
    os.write(terminal, b"\x1b]l\ry\r\x1b\\")
    wait_for(rb"\r\x1b\[K\r\x1b\[Ky = once")
    time.sleep(0.1)
    assert not select.select([terminal], [], [], 0)[0] and not os.path.exists("made")
    os.write(terminal, keys)
    print(wait_for(rb"status (\d+)")[1].decode())
    os.waitpid(pid, 0)
