"""Detecting and masking passwords, keys and signatures in URLs."""

import re
from itertools import pairwise
from urllib.parse import unquote

from colorcat.imaging.formats import has_image_extension

CREDENTIALS_MESSAGE = (
    "a catalog never stores credentials; remove them from the URL "
    "and put them in the usual configuration, such as ~/.netrc or ~/.aws"
)

# A password may contain a slash, as AWS keys do. In HTTP, a user without a password is a token.
_USERINFO_PATTERN = re.compile(
    r"(?<=://)[^/@:\[]*:(?!\d+/)[^@]*@|(?:(?<=http://)|(?<=https://))[^/?#]*@", re.IGNORECASE
)
_PARAMETER_PATTERN = re.compile(r"(?<=[?&;#])([^?&;#=/]+)=([^&;#]+)")
_WORD_PATTERN = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")

# The name patterns match a parameter name's words, in lower case and separated by spaces.
_SECRET_NAME_PATTERN = re.compile(
    r"""
    token | secret | pass\ ?(?:w|phrase|code) | credential | signature | authori[sz] | authentic
    | hmac | jwt | bearer | ps?wd | auth[nz]?$ | sess(?:ion)?\ ?id | sig$
    | \b(?: [xo]?auth | pass | pw | psk | otp | sid | session | cookie | ticket | sas | creds? )\b
    | \b(?: access | auth | api )\ ?code
    | (?: api | access | account | admin | app | auth | client | consumer | dev | developer
        | download | licen[sc]e | master | pass | priv(?:ate)? | resource | rl | security | service
        | session | shared? | subscription | user )key
    """,
    re.VERBOSE,
)
# Cache keys, sort keys and object keys are not credentials.
_KEY_NAME_PATTERN = re.compile(
    r"(?<!cache )(?<!sort )(?<!object )(?<!image )(?<!file )(?<!photo )\bkey\b"
)
# These names are also used for a product's number or a size, which are short.
_SECRET_IF_LONG_PATTERN = re.compile(r"code|k|sign|tok|access|hm|mac|app ?id|client id")
_MIN_SECRET_LENGTH = 20

# These formats are secret under any name: a JSON Web Token, then tokens with a vendor's prefix.
_TOKEN_FORMAT_PATTERN = re.compile(
    r"""
    eyJ[\w-]{8,}\.[\w-]{8,}\.
    | ^xox[a-z][-.][\w.-]{8,}
    | ^(?: gh[opsur]_ | github_pat_ | glpat- | [rs]k_(?:live|test)_ | AIza | ya29\. )[\w-]{16,}
    | ^A[KS]IA[A-Z0-9]{16}$
    """,
    re.VERBOSE,
)
# Under these names, a random value identifies the image or its version, and grants no access.
_IDENTIFIER_NAME_PATTERN = re.compile(
    r"""
    ^[hqv]?$ | id$ | hash | checksum | digest | cache | version | revision | fingerprint
    | \b(?: sha | md | crc | etag | ver | rev | build | commit | cb | bust | ref | utm | asset
        | blob | content | file(?:name)? | image | img | media | name | object | path | photo
        | src | url )\b
    """,
    re.VERBOSE,
)
# 48 digits exclude MD5 and SHA-1, the usual content hashes, and include HMAC-SHA-256.
_LONG_HEX_PATTERN = re.compile(r"[0-9a-f]{48,}", re.IGNORECASE)
_BASE64_PATTERN = re.compile(r"(?=.*[a-z])(?=.*[A-Z])[\w+/=.~-]{22,}")  # 128 bits or more
# In random Base64, 62% of adjacent characters differ in class (upper case, lower case, digit).
# In CamelCase words of six letters, the rate is 33%.
_MIN_CLASS_CHANGE_RATE = 0.42


def redact_url(url: str) -> str:
    """Remove the user and password from `url`, and mask the values of secret parameters.

    >>> redact_url("https://me:pw@example.org/a.jpg?w=9&apiKey=abc")
    'https://example.org/a.jpg?w=9&apiKey=***'
    """
    url = _USERINFO_PATTERN.sub("", url)
    # In other schemes, everything before a question mark is an object name.
    search_start = 0 if url.lower().startswith("http") else len(url.partition("?")[0])
    return url[:search_start] + _PARAMETER_PATTERN.sub(_redact_parameter, url[search_start:])


def _redact_parameter(parameter_match: re.Match[str]) -> str:
    name, value = parameter_match.groups()
    decoded_value = unquote(value)  # For an image proxy, the value is itself a URL.
    name_value_pairs = [(unquote(name), decoded_value), *_PARAMETER_PATTERN.findall(decoded_value)]
    is_secret = _USERINFO_PATTERN.search(decoded_value) or any(
        _is_secret(*pair) for pair in name_value_pairs
    )
    return f"{name}=***" if is_secret else parameter_match[0]


def _is_secret(name: str, value: str) -> bool:
    normalized_name = " ".join(_WORD_PATTERN.findall(name)).lower()
    return bool(
        _SECRET_NAME_PATTERN.search(normalized_name)
        or (_KEY_NAME_PATTERN.search(normalized_name) and not has_image_extension(value))
        or (_SECRET_IF_LONG_PATTERN.fullmatch(normalized_name) and len(value) >= _MIN_SECRET_LENGTH)
        or _TOKEN_FORMAT_PATTERN.search(value)
        or (_is_random(value) and not _IDENTIFIER_NAME_PATTERN.search(normalized_name))
    )


def _is_random(value: str) -> bool:
    """Return True if `value` matches the format of a randomly generated key or signature."""
    if not _BASE64_PATTERN.fullmatch(value) or has_image_extension(value):
        return _LONG_HEX_PATTERN.fullmatch(value) is not None
    character_classes = [(char.isupper(), char.isdigit()) for char in value if char.isalnum()]
    change_count = sum(previous != current for previous, current in pairwise(character_classes))
    return change_count >= _MIN_CLASS_CHANGE_RATE * len(character_classes)
