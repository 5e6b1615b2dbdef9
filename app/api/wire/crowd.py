"""One process's connections: how many there may be, and how long each may keep it waiting."""

import asyncio
import fcntl
import re
import resource
import sys
import termios
from contextlib import suppress
from time import monotonic
from typing import Protocol

from app.limits import MIB
from app.settings import Settings

HEALTH = re.compile(rb"/(v2/)?health\b")
SWEEP_SECONDS = 0.5
OTHER_FILES = 128  # that the process keeps open, for its workers and the store
SPARE = 8  # connections that only health checks may use
UNSENT_BYTES = 128 * MIB  # as replies that wait for readers pass this, patience shrinks


class Member(Protocol):
    transport: asyncio.Transport

    def look_in(self) -> None: ...

    def time_out(self) -> None: ...


class Crowd:
    """One timer watches all, so that a request costs two changes to a dictionary."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        # Beside its socket, a connection may have a body in a file.
        self._most = min(settings.max_connections, max(1, (files - OTHER_FILES) // 2))
        self._members: set[Member] = set()
        self._deadlines: dict[Member, float] = {}  # of those between requests, longest idle first
        self._unsent: dict[Member, tuple[int, float]] = {}  # how many bytes, and since when
        self._sweep: asyncio.TimerHandle | None = None

    def enter(self, member: Member) -> None:
        """A newcomer always finds room: if need be, that of whoever has been idle longest."""
        if len(self._members) >= self._most + SPARE and self._deadlines:
            idlest = next(iter(self._deadlines))
            self.leave(idlest)
            idlest.transport.abort()
        self._members.add(member)
        self._deadlines[member] = monotonic() + self._settings.body_timeout
        if self._sweep is None:
            self._sweep = asyncio.get_running_loop().call_later(SWEEP_SECONDS, self._look_around)

    def leave(self, member: Member) -> None:
        self._members.discard(member)
        self._deadlines.pop(member, None)

    def admit(self, member: Member, url: bytes) -> bool:
        """Whether a request may start. While it runs, its connection has no deadline."""
        if len(self._members) - len(self._deadlines) >= self._most and not HEALTH.match(url):
            return False
        self._deadlines.pop(member, None)
        return True

    def rest(self, member: Member) -> None:
        self._deadlines[member] = monotonic() + self._settings.keep_alive

    def hurry(self, member: Member) -> None:
        """Its next request has begun, and must not take long."""
        if deadline := self._deadlines.get(member):
            self._deadlines[member] = min(deadline, monotonic() + self._settings.body_timeout)

    def _look_around(self) -> None:
        loop, now = asyncio.get_running_loop(), monotonic()
        self._sweep = loop.call_later(SWEEP_SECONDS, self._look_around) if self._members else None
        for member in [each for each, deadline in self._deadlines.items() if deadline < now]:
            member.time_out()
        for member in self._members:
            member.look_in()
        self._drop_those_not_reading(now)

    def _drop_those_not_reading(self, now: float) -> None:
        before, self._unsent = self._unsent, {}
        for member in self._members:
            if size := member.transport.get_write_buffer_size():
                size += _in_the_kernel(member.transport)
                earlier, since = before.get(member, (0, now))
                self._unsent[member] = size, since if size == earlier else now
        total = sum(size for size, _ in self._unsent.values())
        patience = self._settings.reply_timeout / max(1, total / UNSENT_BYTES)
        for member, (_, since) in self._unsent.items():
            if now - since > patience:
                member.transport.abort()


def _in_the_kernel(transport: asyncio.Transport) -> int:
    """The unsent bytes there. For megabytes on end, a slow reader shows in these alone."""
    with suppress(OSError, ValueError):  # only Linux tells
        socket = transport.get_extra_info("socket").fileno()
        return int.from_bytes(fcntl.ioctl(socket, termios.TIOCOUTQ, bytes(4)), sys.byteorder)
    return 0
