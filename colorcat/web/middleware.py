"""ASGI middleware that authenticates requests and rejects cross-site requests."""

from starlette.datastructures import URL, MutableHeaders
from starlette.requests import Request
from starlette.responses import (
    HTMLResponse,
    JSONResponse,
    PlainTextResponse,
    RedirectResponse,
    Response,
)
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from colorcat.web.auth import AccessPolicy, Session

API_PREFIX = "/api"
_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' blob: data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
_SECURITY_HEADERS = {
    "Cache-Control": "private, no-cache",
    "Content-Security-Policy": _CONTENT_SECURITY_POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    # Blocks a cross-site <img> even if the browser sends no Origin or Referer header.
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_COOKIE_MAX_AGE_SECONDS = 400 * 24 * 3600  # the maximum that browsers allow


class AuthMiddleware:
    """Rejects the requests that `policy` does not allow, and adds security headers."""

    def __init__(self, app: ASGIApp, policy: AccessPolicy) -> None:
        self._app = app
        self._policy = policy

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SECURITY_HEADERS)
            await send(message)

        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        handler = self._intercept_request(Request(scope)) or self._app
        return await handler(_remove_session_key(scope), receive, send_with_headers)

    def _intercept_request(self, request: Request) -> Response | None:
        """Return a rejection or a sign-in redirect, or None to pass `request` to the app."""
        if not self._policy.is_allowed_host(request.headers.get("host", "")):
            reason = "unknown host name; use the address that colorcat serve printed"
            return _build_rejection(request, 403, reason)
        token = request.query_params.get("token", "")
        if self._policy.is_valid_token(token) or self._policy.launch_tokens.redeem_token(token):
            return self._start_session(request)
        if _is_cross_site(request):
            reason = "another site may not open the gallery; type its address instead"
            return _build_rejection(request, 403, reason)
        # The static files are the same in every install, and the page explains a missing session.
        if not request.scope["path"].startswith(f"{API_PREFIX}/") or self._is_authorized(request):
            return None
        reason = "a token is needed; open the address that colorcat serve printed"
        return _build_rejection(request, 401, reason)

    def _is_authorized(self, request: Request) -> bool:
        bearer_token = request.headers.get("authorization", "").removeprefix("Bearer ")
        cookie = request.cookies.get(_get_cookie_name(request), "")
        session_key = request.query_params.get("key", "")
        return self._policy.is_valid_token(bearer_token) or self._get_session(request).matches(
            cookie, session_key
        )

    def _get_session(self, request: Request) -> Session:
        return Session.from_token(self._policy.token, request.scope["server"][1])

    def _start_session(self, request: Request) -> Response:
        """Set the session cookie, and redirect so that bookmarks do not contain the token."""
        session = self._get_session(request)
        query = request.url.remove_query_params("token").query
        redirect_url = str(URL(path="/", query=query, fragment=f"key={session.key}"))
        response: Response = RedirectResponse(redirect_url, status_code=303)
        if _is_cross_site(request):
            # After a link in web mail, for example, a redirect would still count as cross-site.
            response = HTMLResponse(headers={"Refresh": f"0; url={redirect_url}"})
        for name, value in request.cookies.items():
            if self._policy.is_valid_token(value):  # Earlier versions stored the token itself.
                response.delete_cookie(name)
        response.set_cookie(
            _get_cookie_name(request),
            session.cookie,
            _COOKIE_MAX_AGE_SECONDS,
            httponly=True,
            samesite="strict",
        )
        return response


def _get_cookie_name(request: Request) -> str:
    # All ports of a host share cookies.
    return f"colorcat-{request.scope['server'][1]}"


def _remove_session_key(scope: Scope) -> Scope:
    """Return `scope` without the query parameter `key`, which routes would reject as unknown."""
    query_pairs = scope["query_string"].split(b"&")
    query_pairs = [pair for pair in query_pairs if not pair.startswith(b"key=")]
    return {**scope, "query_string": b"&".join(query_pairs)}


def _is_cross_site(request: Request) -> bool:
    """Return True if `request` comes from another origin. A different port is another origin."""
    headers = request.headers
    if headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        return True
    # Browsers omit Sec-Fetch-Site over plain HTTP to another machine.
    allowed_origins = (f"http://{headers['host']}/", f"https://{headers['host']}/")
    source_urls = (f"{headers[name]}/" for name in ("origin", "referer") if name in headers)
    return not all(source_url.startswith(allowed_origins) for source_url in source_urls)


def _build_rejection(request: Request, status_code: int, reason: str) -> Response:
    if "text/html" in request.headers.get("accept", ""):
        return PlainTextResponse(f"{reason.capitalize()}.", status_code)
    return JSONResponse({"error": reason}, status_code)
