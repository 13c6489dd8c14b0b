"""Tokens, and what each role may do."""

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request
from pydantic import SecretStr

from offnormal.core.errors import InputError
from offnormal.core.files import replacing
from offnormal.service.samples import Refusal
from offnormal.service.settings import ADMIN, TOKEN_VARIABLE, HttpSettings, environment_token, is_loopback
from offnormal.store.private import make_private

RIGHTS = {
    "source": {"send"},
    "viewer": {"view"},
    "operator": {"view", "operate"},
    "engineer": {"send", "view", "operate", "engineer"},
}


@dataclass(frozen=True)
class User:
    name: str | None  # None where the service has no token
    role: str

    def require(self, right: str) -> None:
        if right not in RIGHTS[self.role]:
            roles = " or ".join(role for role, rights in RIGHTS.items() if right in rights)
            raise Refusal(f"this token's role is {self.role}, and that needs {roles}", status=403)


ANYONE = User(None, "engineer")


def _holder_of(right: str) -> Callable[[Request], Awaitable[User]]:
    async def user(request: Request) -> User:
        request.user.require(right)
        return request.user

    return user


# A route's parameter of one of these types gives the user, and refuses a lesser role.
Viewer = Annotated[User, Depends(_holder_of("view"))]
Operator = Annotated[User, Depends(_holder_of("operate"))]
Engineer = Annotated[User, Depends(_holder_of("engineer"))]


class Tokens:
    """The admin's token and the named ones. Each that the settings do not give is made once, in the state folder."""

    def __init__(self, settings: HttpSettings, folder: Path) -> None:
        given = settings.token or environment_token()
        admin = given or _kept(folder, ADMIN)
        self.link = "" if given else f"/#token={admin.get_secret_value()}"  # a browser sends no fragment
        self._users = {_digest(admin.get_secret_value()): User(ADMIN, "engineer")}
        for name, own in settings.tokens.items():
            digest = _digest((own.token or _kept(folder, name)).get_secret_value())
            if other := self._users.get(digest):
                raise InputError(f"{name!r} has the same token as {other.name!r}. Give each its own.")
            self._users[digest] = User(name, own.role)

    def user(self, token: str) -> User | None:
        return self._users.get(_digest(token))


def _digest(token: str) -> bytes:
    """Looked up in its place, so that the time of a look-up says nothing of a token."""
    return sha256(token.encode()).digest()


def _kept(folder: Path, name: str) -> SecretStr:
    path = folder / f"{name}.token"
    if not (path.exists() and path.read_text(encoding="utf-8").strip()):
        path.touch(0o600)
        with replacing(path) as scratch:
            make_private(scratch)
            scratch.write_text(secrets.token_hex(24), encoding="utf-8")
    return SecretStr(path.read_text(encoding="utf-8").strip())


def check_open(settings: HttpSettings, host: str) -> None:
    """Refuse --no-token where it would open more than this machine, or overrule a token."""
    if not is_loopback(host):
        raise InputError(f"Other machines can reach {host!r}, so it needs a token. Leave out --no-token.")
    if settings.token or settings.tokens or environment_token():
        raise InputError(f"--no-token was given, but so was a token, in the settings or in {TOKEN_VARIABLE}. Drop one.")
