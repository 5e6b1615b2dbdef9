"""Which user is at the other end of a loopback connection. Linux tells, by sock_diag(7)."""

import socket
import struct
from functools import cache
from ipaddress import ip_address

Address = tuple[str, int]

NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST = 4, 20, 1
QUESTION = struct.Struct("=IHH8x BB2xi 36s 4xq")  # nlmsghdr, then inet_diag_req_v2
ENDS = struct.Struct("!HH16s16s")
ANSWER = struct.Struct("=4xH10x xB62xII")  # its type, then of inet_diag_msg: state, user and inode
ANY = -1  # state, and cookie
LISTENING = 10


@cache
def owners_are_known() -> bool:
    try:
        with socket.create_server(("127.0.0.1", 0)) as own:
            return _look_up(own.getsockname(), ("0.0.0.0", 0)) is not None
    except OSError, AttributeError:  # a sandbox forbids netlink, and macOS has none
        return False


def owner(client: Address, server: Address) -> int | None:
    """The user id of the client's socket, if a process of this machine still holds it."""
    state, user, inode = _look_up(client, server) or (0, 0, 0)
    # A socket that was closed reads as root's, and for one that is gone a listener may stand in.
    return user if inode and state != LISTENING else None


def _look_up(near: Address, far: Address) -> tuple[int, int, int] | None:
    source, destination = (ip_address(host.removeprefix("::ffff:")) for host, _ in (near, far))
    family = socket.AF_INET if source.version == 4 else socket.AF_INET6
    ends = ENDS.pack(near[1], far[1], source.packed, destination.packed)
    header = QUESTION.size, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_SOCK_DIAG) as kernel:
        kernel.send(QUESTION.pack(*header, family, socket.IPPROTO_TCP, ANY, ends, ANY))
        kind, state, user, inode = ANSWER.unpack_from(kernel.recv(4096).ljust(ANSWER.size))
    return (state, user, inode) if kind == SOCK_DIAG_BY_FAMILY else None
