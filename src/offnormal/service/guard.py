"""Who may ask: the holder of the token or, where there is none, this machine; and never another site's page."""

from hmac import compare_digest
from urllib.parse import urlsplit

from pydantic import SecretStr
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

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


class Guard:
    def __init__(self, app: ASGIApp, token: SecretStr | None) -> None:
        self._app = app
        self._token = token.get_secret_value().encode() if token else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *HEADERS]
            await send(message)

        refusal = self._refusal(scope["path"], Headers(scope=scope)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send_guarded)

    def _refusal(self, path: str, headers: Headers) -> JSONResponse | None:
        host = headers.get("host", "")
        # A site can point its own name at 127.0.0.1, and the browser then takes us for that site.
        if self._token is None and not _names_this_machine(host):
            return JSONResponse({"detail": "without a token, only localhost and loopback addresses are served"}, 403)
        if path in ("/", "/healthz", "/openapi.json") or path.startswith("/static/"):
            return None  # they hold nothing of the plant
        if "sec-fetch-site" in headers:
            foreign = headers["sec-fetch-site"] not in ("same-origin", "none")
        else:
            foreign = headers.get("origin", f"://{host}").partition("://")[2] != host
        if foreign:
            return JSONResponse({"detail": "requests from another site's page are refused"}, 403)
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if self._token and not (scheme.lower() == "bearer" and compare_digest(token.encode(), self._token)):
            detail = "send the service's token in the header Authorization: Bearer TOKEN"
            return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        return None


def _names_this_machine(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False
