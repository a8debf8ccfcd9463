"""Sets up the network namespace of the tests."""

import fcntl
import struct

from kit import inet, udp

SET_FLAGS, SET_ADDRESS, SET_MASK = 0x8914, 0x8916, 0x891C
UP = 1


def configure():
    """Brings loopback up, and gives it an address that is not `localhost`."""
    for request, device, value in [
        (SET_FLAGS, b"lo", struct.pack("H", UP)),
        (SET_ADDRESS, b"lo:far", inet([192, 0, 2, 10], 0)),
        (SET_MASK, b"lo:far", inet([255] * 4, 0)),
    ]:
        fcntl.ioctl(udp(), request, struct.pack("16s24s", device, value))
