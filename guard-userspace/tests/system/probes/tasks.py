"""Work with processes and threads, to be compared with and without the guard."""

import os
import signal
import threading

from kit import argv, attempt, call, fork, reap


def _start(path, words):
    return reap(fork(lambda: print(attempt(call, "execve", path, words, 0))))


def _program(name, text, mode=0o755):
    fd = os.open(name, os.O_CREAT | os.O_WRONLY | os.O_TRUNC, mode)
    os.write(fd, text)
    os.close(fd)


def shebangs():
    for line in [
        b"#!/bin/echo",
        b"#! \t/bin/echo  two  words \t\n",
        b"#!/bin/echo carriage\r\n",
        b"#!/bin/echo\r\n",
        b"#!/bin/echo nul\0hidden\n",
        b"#!/bin/echo " + b"long" * 100 + b"\n",
        b"#!" + b"/" * 300 + b"bin/echo\n",
        b"#!/usr/bin/env -S echo split up\n",
        b"#!\n",
        b"#!/nowhere\n",
        b"#!/usr\n",
        b"#!script\n",
        b"echo no shebang\n",
        b"\x7fELF",
        b"",
    ]:
        _program("script", line)
        print(line[:24], _start("./script", argv("script", "last")))


def shebang_chains():
    interpreter = "/bin/echo"
    for depth in range(7):
        _program(f"level{depth}", f"#!{interpreter} at{depth}\n".encode())
        interpreter = f"./level{depth}"
        print(_start(interpreter, argv("first", "second")))


def failing_execs():
    _program("plain", b"#!/bin/sh\n", 0o644)
    os.mkfifo("fifo", 0o755)
    for path in ["plain", "fifo", ".", "none", "plain/x", "", 0]:
        print(repr(path), attempt(call, "execve", path, argv("x"), 0))
    print(attempt(call, "execve", "/bin/true", 1, 0))
    print(attempt(call, "execve", "/bin/true", argv("true", "x" * 140_000), 0))


def odd_argv():
    for words in [0, argv(), argv(""), argv("", "", "")]:
        print(_start("/usr/bin/dash", words))


def exec_from_a_thread():
    threading.Thread(target=os.execv, args=["/bin/echo", ["echo", "took over"]]).start()
    threading.Event().wait()


def thread_with_own_folder():
    def work():
        call("unshare", 0x200)  # CLONE_FS
        os.chdir("inner")
        os.umask(0o077)
        os.mkdir("theirs")

    os.mkdir("inner")
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    os.mkdir("ours")
    print(oct(os.stat("inner/theirs").st_mode), oct(os.stat("ours").st_mode))


def trace_own_child():
    pid = fork(signal.pause)
    try:
        print(call("ptrace", 0x4206, pid))
    finally:
        os.kill(pid, signal.SIGKILL)
    print(reap(pid))


def signal_own_children():
    for send in [
        lambda pid: os.killpg(pid, signal.SIGTERM),
        lambda pid: call("tgkill", pid, pid, signal.SIGUSR1),
        lambda pid: signal.pidfd_send_signal(os.pidfd_open(pid), signal.SIGUSR2),
    ]:
        pid = fork(signal.pause)
        os.setpgid(pid, pid)
        print(attempt(os.kill, pid, 0), attempt(os.kill, pid, 999))
        send(pid)
        print(reap(pid), attempt(os.kill, pid, 0))
