import pytest

from colorcat.web.auth import AccessPolicy
from colorcat.web.routes.catalog import MAX_EDIT_BYTES
from tests.support.browser import add_image
from tests.support.server import NETWORK_POLICY, TOKEN, serve_catalog

EDIT = {"ids": [1], "values": {"sku": "007"}}


@pytest.fixture(autouse=True)
def _index_one_image(empty_catalog, image_directory):
    add_image(empty_catalog, image_directory, "red")


def send_edits(client, headers=None):
    """Request each editing route through `client` with `headers`, and return the status codes."""
    return (
        client.patch("/api/metadata", json=EDIT, headers=headers).status_code,
        client.post("/api/groups", headers=headers).status_code,
    )


def test_edits_need_token_and_same_origin(empty_client, empty_catalog):
    assert send_edits(empty_client, {"Authorization": ""}) == (401, 401)
    for headers in [{"Origin": "http://other.test"}, {"Sec-Fetch-Site": "same-site"}]:
        assert send_edits(empty_client, headers) == (403, 403)
    assert empty_catalog.image(1).metadata == {}
    assert send_edits(empty_client) == (200, 204)
    assert empty_client.get("/api/images/1").json()["metadata"] == {"sku": "007"}


def test_edits_off_loopback_need_editable_option(empty_catalog):
    with serve_catalog(empty_catalog, NETWORK_POLICY) as client:
        assert send_edits(client) == (403, 403)
    assert empty_catalog.image(1).metadata == {}
    policy = AccessPolicy.from_listener(TOKEN, "0.0.0.0", "0.0.0.0", editable=True)
    with serve_catalog(empty_catalog, policy) as client:
        assert send_edits(client) == (200, 204)


def test_invalid_edit_changes_nothing(empty_client, empty_catalog):
    for changes, expected_status in [
        ({"ids": [1, 99]}, 400),
        ({"ids": [1, 2**70]}, 400),
        ({"ids": ["/etc"]}, 400),
        ({"values": {"sku": "007", "": "x"}}, 400),
        ({"values": {"sku": "x" * MAX_EDIT_BYTES}}, 413),
    ]:
        response = empty_client.patch("/api/metadata", json=EDIT | changes)
        assert response.status_code == expected_status
    assert empty_catalog.image(1).metadata == {}
