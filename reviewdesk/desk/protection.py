"""What every request to the review page passes through: the Host and Origin checks, and the security headers."""

from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = {"127.0.0.1", "localhost", "::1"}
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Protection:
    """ASGI middleware. `url` is the setting `desk.url`. No forwarded header is trusted, or needed."""

    def __init__(self, app: ASGIApp, url: str) -> None:
        self._app, address = app, urlsplit(url.lower())
        self._hosts = LOOPBACK | {address.hostname}
        self._is_tls = address.scheme == "https"
        self._origin = address.geturl().removesuffix(":443" if self._is_tls else ":80")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        app = self._refusal(scope["method"], Headers(scope=scope)) or self._app
        await app(scope, receive, send_with_headers)

    def _refusal(self, method: str, headers: Headers) -> ASGIApp | None:
        host = headers.get("host", "").lower()
        if _without_port(host) not in self._hosts:  # or a site could reach us by pointing its own name here
            return PlainTextResponse("This is not the desk's address. Its lead can set desk.url to allow it.", 421)
        origins = [self._origin] if self._is_tls else [self._origin, f"http://{host}"]
        if method not in ("GET", "HEAD") and headers.get("origin") not in origins:
            return PlainTextResponse("Only the desk's own page can send this. Open it at the address in desk.url.", 403)
        return None


def _without_port(host: str) -> str:
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
