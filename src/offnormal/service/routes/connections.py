"""The listening socket, which never lets connections take every descriptor."""

import contextlib
import socket
import sys
from typing import Any

from offnormal.core.errors import InputError

RESERVE = 100  # descriptors for the store, model files, brokers, servers and receivers
WINDOWS_MOST = 400  # Python watches at most 512 sockets there

Client = tuple[str, int]


class ListeningSocket(socket.socket):
    """When it is full, a new connection takes the place of the oldest that has never shown a token, or else of the one
    that has been idle longest. So idle connections, with TLS or without, shut nobody out."""

    def __init__(self, host: str, port: int, most: int) -> None:
        try:
            bound = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            raise InputError(f"Cannot listen on {host} port {port}: {error.strerror}. Try another --port.") from None
        super().__init__(fileno=bound.detach())
        self.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or an answer's body waits 40 ms behind its header
        self._most = min(most, descriptors(most + RESERVE) - RESERVE)
        self._strangers: dict[Client, socket.socket] = {}
        self._known: dict[Client, socket.socket] = {}

    def accept(self) -> tuple[socket.socket, Any]:
        if len(self._strangers) + len(self._known) >= self._most:
            for held in (self._strangers, self._known):
                for client in [client for client, connection in held.items() if connection.fileno() < 0]:
                    del held[client]
        if len(self._strangers) + len(self._known) >= self._most:
            crowd = self._strangers if len(self._strangers) > self._most // 10 else self._known  # newcomers get time
            with contextlib.suppress(OSError):
                crowd.pop(next(iter(crowd))).shutdown(socket.SHUT_RDWR)
            raise BlockingIOError  # the event loop closes that one, and then calls again
        connection, address = super().accept()
        self._strangers[address[:2]] = connection
        return connection, address

    def used(self, client: Client) -> None:
        """A request with a token came on this connection."""
        if connection := self._strangers.pop(client, self._known.pop(client, None)):
            self._known[client] = connection


def descriptors(wanted: int) -> int:
    """How many the process may open, once its limit is raised as far as it needs and may."""
    if sys.platform == "win32":
        return WINDOWS_MOST + RESERVE
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < wanted:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(wanted, hard) if hard > 0 else wanted, hard))
    soft = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return soft if soft > 0 else wanted
