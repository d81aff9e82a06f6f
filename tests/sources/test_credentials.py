import random
import string

import pytest

from colorcat.errors import InvalidValueError, UnavailableImageError
from colorcat.sources.locations import canonicalize_location, redact_credentials
from colorcat.sources.opening import open_location

SECRET = "hunter2hunter2hunter2"
SECRET_PARAMETER_NAMES = """
    api-key apikey APIKey api.key api%5Fkey access_key AWSAccessKeyId key KEY auth x-auth authKey
    authorization jwt pwd pw pass passwd passphrase token access_token[] X-Amz-Signature sig hmac
    passkey privkey adminkey downloadkey authz basicauth pswd
    client_secret sessionid PHPSESSID sid code rlkey Ocp-Apim-Subscription-Key Key-Pair-Id __token__
"""


@pytest.mark.parametrize(
    "url_suffix",
    [
        *(f"?w=1&{name}={SECRET}" for name in SECRET_PARAMETER_NAMES.split()),
        f";jsessionid={SECRET}",
        f"#access_token={SECRET}",
        f"?w=1&amp;key={SECRET}",
        f"?t=eyJhbGciOiJIUzI1NiJ9.{SECRET}.c2ln",
        f"?url=https%3A%2F%2Fexample.org%2Fa.jpg%3Ftoken%3D{SECRET}",
        f"?url=https://example.org/a.jpg?key={SECRET}",
    ],
)
def test_canonicalize_location_rejects_secret_parameter(url_suffix):
    url = f"https://example.org/a.jpg{url_suffix}"

    with pytest.raises(InvalidValueError, match="never stores credentials") as error_info:
        canonicalize_location(url)
    assert SECRET not in f"{error_info.value} {redact_credentials(url)}"


@pytest.mark.parametrize(
    "query",
    [
        *(f"{name}={SECRET}" for name in ("author", "keyword", "monkey", "design", "compass", "v")),
        *(f"{name}={SECRET}" for name in ("cache_key", "sortKey", "side", "passage", "id")),
        "key=photos/a.jpg",
        "code=SKU-12",
    ],
)
def test_canonicalize_location_keeps_ordinary_parameters(query):
    assert (
        canonicalize_location(f"https://example.org/a?{query}") == f"https://example.org/a?{query}"
    )


MD5, SHA1, SHA256 = (("9e107d9d372bb682" * 4)[:length] for length in (32, 40, 64))
BASE64 = "Zk3qT9vXb2LmP7wRc5HyN8dJ"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("t", "xoxe-1111-2222-3333-abcdef"),
        ("v", "ghp_" + "a" * 36),
        ("id", "AKIA" + "A" * 16),
        ("hm", MD5),
        ("hm", SHA256),
        ("x", SHA256),
        ("t", BASE64),
        ("oh", f"00_{BASE64}%3D"),
        ("url", f"https%3A%2F%2Fexample.org%2Fa.jpg%3Fx%3D{BASE64}"),
    ],
)
def test_redact_credentials_masks_token_shaped_value(name, value):
    url = f"https://example.org/a.jpg?ex=65f1a2b3&{name}={value}&w=9"

    assert redact_credentials(url) == f"https://example.org/a.jpg?ex=65f1a2b3&{name}=***&w=9"
    with pytest.raises(InvalidValueError, match="never stores credentials"):
        canonicalize_location(url)


@pytest.mark.parametrize(
    "query",
    [
        *(f"{name}={SHA256}" for name in ("v", "h", "hash", "sha256", "contentHash", "etag", "_")),
        *(f"{name}={BASE64}" for name in ("id", "ixid", "fbclid", "versionId", "rev", "file")),
        *(f"{name}={digest}" for name in ("t", "s", "x") for digest in (MD5, SHA1)),
        SHA256,
        "t=1712345678901&w=1920&h=1080&fit=crop&ixlib=rb-4.0.3",
        "t=2024-05-01T12%3A30%3A00.000Z",
        "u=123e4567-e89b-12d3-a456-426614174000",
        "title=SummerHolidayAtTheBeach2024_Final",
        "f=IMG_20240501_123000_HDR_Edit",
        f"f={BASE64}.jpg",
        "tr=w-300,h-200,fo-auto,bg-FFAA00",
    ],
)
def test_canonicalize_location_accepts_hashes_sizes_and_versions(query):
    assert (
        canonicalize_location(f"https://example.org/a?{query}") == f"https://example.org/a?{query}"
    )


def test_redact_credentials_masks_most_random_tokens():
    rng, alphabet = random.Random(0), string.ascii_letters + string.digits + "-_"
    tokens = ["".join(rng.choices(alphabet, k=32)) for _ in range(1000)]

    unredacted_tokens = [
        token for token in tokens if token in redact_credentials(f"https://example.org/a?x={token}")
    ]
    assert len(unredacted_tokens) < 30


def test_redact_credentials_ignores_paths_and_object_keys():
    for location in (
        "/saved/a.jpg?key=1",
        "s3://bucket/R&D;key=1/a.jpg",
        "s3://bucket/key=1/a.jpg",
    ):
        assert redact_credentials(location) == location


def test_open_location_does_not_send_or_display_credentials(http_server):
    requests = []
    http_server.get_body = requests.append

    with pytest.raises(UnavailableImageError, match=r"key=\*\*\*: .* credentials"):
        open_location(f"{http_server.url}/a.jpg?key={SECRET}")
    assert not requests


@pytest.mark.parametrize("url", ["file://[x", "http://[x", f"file://me:{SECRET}@[x", "file://"])
def test_canonicalize_location_rejects_malformed_url(url):
    with pytest.raises(InvalidValueError, match="not a") as error_info:
        canonicalize_location(url)
    assert SECRET not in str(error_info.value)
