"""Who may ask: the holder of a token, within its role, and never another site's page."""

import re
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from offnormal.service.routes.access import ANYONE, Tokens
from offnormal.service.routes.connections import ListeningSocket
from offnormal.service.samples import Refusal
from offnormal.service.settings import is_loopback

# Plotly styles its charts inline and saves pictures through data and blob addresses.
POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    b"connect-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
)
HEADERS = [
    (b"content-security-policy", POLICY),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]
SAMPLES = re.compile("/v1/assets/[^/]*/samples")


class Guard:
    """It gives each request its `user`, before the body is read. Whatever a route asks for itself, reading needs a
    viewer and any other change than samples an operator. Without `tokens`, all of this machine may do everything."""

    def __init__(self, app: ASGIApp, tokens: Tokens | None, listener: ListeningSocket) -> None:
        self._app, self._tokens, self._listener = app, tokens, listener

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *HEADERS]
            await send(message)

        app = self._app
        try:
            if scope["type"] == "http":
                self._admit(scope)
        except Refusal as refusal:
            challenge = {"WWW-Authenticate": "Bearer"} if refusal.status == 401 else None
            app = JSONResponse({"detail": refusal.cause}, refusal.status, challenge)
        await app(scope, receive, send_guarded)

    def _admit(self, scope: Scope) -> None:
        path, headers = scope["path"], Headers(scope=scope)
        host, reads = headers.get("host", ""), scope["method"] in ("GET", "HEAD")
        # A site can point its own name at 127.0.0.1, and the browser then takes us for that site.
        if self._tokens is None and not _names_this_machine(host):
            raise Refusal("without a token, only localhost and loopback addresses are served", status=403)
        if path in ("/", "/healthz", "/openapi.json") or path.startswith("/static/"):
            return  # they hold nothing of the plant
        if "sec-fetch-site" in headers:
            foreign = headers["sec-fetch-site"] not in ("same-origin", "none")
        else:
            foreign = headers.get("origin", f"://{host}").partition("://")[2] != host
        if foreign:
            raise Refusal("requests from another site's page are refused", status=403)
        scheme, _, token = headers.get("authorization", "").partition(" ")
        user = self._tokens.user(token if scheme.lower() == "bearer" else "") if self._tokens else ANYONE
        if user is None:
            raise Refusal("send a token of the service in the header Authorization: Bearer TOKEN", status=401)
        user.require("view" if reads else "send" if SAMPLES.fullmatch(path) else "operate")
        scope["user"] = user
        self._listener.used(scope["client"])


def _names_this_machine(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False
