"""Ending a child when its parent ends, even by `kill -9`."""

import fcntl
import os
import select


def tie_to_parent(readable: int, owner: int, number: int) -> None:
    """`readable` is a pipe whose other end only the parent holds, and never writes to.

    When that end closes, the kernel sends the signal to `owner`: a process ID or, if negative, a
    process group. Only Linux can choose the signal; elsewhere this does nothing.
    """
    if hasattr(fcntl, "F_SETSIG"):
        fcntl.fcntl(readable, fcntl.F_SETOWN, owner)
        fcntl.fcntl(readable, fcntl.F_SETSIG, number)
        fcntl.fcntl(readable, fcntl.F_SETFL, os.O_ASYNC)
        if select.select([readable], [], [], 0)[0]:  # the parent has ended already
            os.kill(owner, number)
