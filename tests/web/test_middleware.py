import socket

import pytest

from tests.support.server import NETWORK_POLICY, TOKEN, serve_catalog

PATHS = ["/", "/js/main.js", "/api/status", "/api/images/1/thumbnail"]


def get_statuses(client, headers):
    return {client.get(path, headers=headers).status_code for path in PATHS}


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:9", "127.0.0.1:8642", "[::1]:8642"])
def test_middleware_accepts_loopback_hosts(client, host):
    assert get_statuses(client, {"Host": host}) == {200}


@pytest.mark.parametrize(
    "host",
    [
        "other.test",
        "localhost.other.test",
        "127.0.0.1.other.test",
        "other.test@localhost",
        "localhost/other.test",
        "localhost:other.test",
        "192.0.2.1",
        "[::1",
        "",
    ],
)
def test_middleware_rejects_other_hosts(client, host):
    assert get_statuses(client, {"Host": host}) == {403}


@pytest.mark.parametrize(
    "headers",
    [
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "http://other.test"},
        {"Origin": "null"},
        {"Origin": "http://localhost:81"},
        {"Referer": "http://localhost:8.other.test/"},
        {"Referer": "http://other.test/http://localhost:8/"},
    ],
)
def test_middleware_rejects_cross_origin_requests(client, headers):
    headers = {"Host": "localhost:8", **headers}
    assert get_statuses(client, headers) == {403}
    assert client.post("/api/palettes", content=b"x", headers=headers).status_code == 403


def test_middleware_accepts_same_origin_requests(client):
    origin = str(client.base_url)
    headers = {
        "Sec-Fetch-Site": "same-origin",
        "Origin": origin,
        "Referer": f"{origin}/?view=groups",
    }
    assert get_statuses(client, headers) == {200}


@pytest.mark.parametrize("path", [*PATHS, "/nothing", "/api/images/0"])
@pytest.mark.parametrize("host", ["localhost", "other.test"])
def test_middleware_adds_security_headers_to_every_response(client, path, host):
    headers = client.get(path, headers={"Host": host}).headers
    assert "default-src 'none'" in headers["content-security-policy"]
    assert "unsafe" not in headers["content-security-policy"]
    assert headers["cross-origin-resource-policy"] == "same-origin"
    assert headers["x-content-type-options"] == "nosniff"
    assert "access-control-allow-origin" not in headers


@pytest.mark.parametrize("path", ["/docs", "/redoc", "/%2e%2e/app.py", "/js/..%2f..%2fapp.py"])
def test_static_route_serves_only_static_files(client, path):
    assert client.get(path).status_code == 404


def test_routes_never_read_files_by_path(client, catalog, tmp_path, monkeypatch):
    path = catalog.list()[0].path
    assert client.get(path).status_code == 404
    assert client.get(f"/api/images/{path}/thumbnail").status_code == 404
    monkeypatch.chdir(tmp_path)
    for name in ["brand.txt", "navy"]:
        (tmp_path / name).write_text("#ff0000")
    assert client.get("/api/palettes/brand.txt").status_code == 400
    assert client.get("/api/palettes/navy").json()["colors"][0]["hex"] == "#01153e"
    for text in ["brand.txt", str(tmp_path / "brand.txt"), path]:
        assert client.post("/api/palettes", content=text, params={"name": text}).is_client_error


@pytest.fixture(scope="module", params=[None, NETWORK_POLICY], ids=["loopback", "network"])
def anonymous_client(catalog, request):
    with serve_catalog(catalog, request.param, headers=None) as client:
        yield client


def get_api_statuses(client, headers=None, **params):
    paths = ["/api/status", "/api/images", "/api/images/1/thumbnail"]
    return {client.get(path, headers=headers, params=params).status_code for path in paths}


def start_session(client, token=TOKEN):
    """Exchange `token` for a session through `client`. Return the Cookie header and the key."""
    response = client.get("/", params={"token": token})
    client.cookies.clear()
    cookie = response.headers["set-cookie"].partition(";")[0]
    return {"Cookie": cookie}, response.headers["location"].removeprefix("/#key=")


def test_api_requires_credentials(anonymous_client):
    cookie_name = f"colorcat-{anonymous_client.base_url.port}"
    assert get_api_statuses(anonymous_client) == {401}
    assert get_api_statuses(anonymous_client, {"Authorization": f"Bearer {TOKEN[:-1]}"}) == {401}
    assert get_api_statuses(anonymous_client, {"Cookie": f"{cookie_name}={TOKEN}"}) == {401}
    assert get_api_statuses(anonymous_client, token="wröng", key="wröng") == {401}
    assert anonymous_client.post("/api/palettes", content=b"x").status_code == 401


def test_api_is_not_reachable_by_other_path_spellings(anonymous_client):
    for path in ["/%61pi/status", "/api//status", "/js/%2e%2e/api/status", "/API/status"]:
        assert anonymous_client.get(path).status_code in (401, 404)


def test_session_requires_both_cookie_and_key(anonymous_client):
    headers, key = start_session(anonymous_client)
    cookie = headers["Cookie"].partition("=")[2]
    assert get_api_statuses(anonymous_client, headers, key=key) == {200}
    assert get_api_statuses(anonymous_client, key=key) == {401}
    assert get_api_statuses(anonymous_client, headers) == {401}
    assert get_api_statuses(anonymous_client, headers, key=cookie) == {401}
    assert get_api_statuses(anonymous_client, headers, token=cookie) == {401}
    assert get_api_statuses(anonymous_client, {"Authorization": f"Bearer {cookie}"}) == {401}


def test_token_exchange_keeps_the_view_and_deletes_cookies_with_the_token(anonymous_client):
    params, headers = {"token": TOKEN, "view": "groups"}, {"Cookie": f"colorcat-1={TOKEN}"}
    response = anonymous_client.get("/", params=params, headers=headers)
    anonymous_client.cookies.clear()
    assert response.headers["location"].startswith("/?view=groups#key=")
    deleted_cookie, created_cookie = response.headers.get_list("set-cookie")
    assert deleted_cookie.startswith('colorcat-1="";')
    assert "HttpOnly" in created_cookie
    assert "SameSite=strict" in created_cookie
    assert TOKEN not in str(response.headers)


def test_rejected_navigation_gets_plain_text(anonymous_client):
    response = anonymous_client.get("/api/images/1/file", headers={"Accept": "text/html"})
    assert response.text.startswith("A token is needed")


def test_network_policy_checks_host_and_origin_despite_token(catalog):
    with serve_catalog(catalog, NETWORK_POLICY) as client:
        assert get_statuses(client, {"Host": "192.0.2.1:8642"}) == {200}
        assert get_statuses(client, {"Host": socket.gethostname()}) == {200}
        assert get_statuses(client, {"Host": "other.test"}) == {403}
        assert get_statuses(client, {"Origin": "http://other.test"}) == {403}
