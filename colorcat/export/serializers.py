"""The JSON objects that several commands and routes share.

The keys and their order are a public format. Keys are string literals, so that renaming a field
cannot change the output.
"""

from typing import Any

lazy from colorcat.palette import Palette
lazy from colorcat.storage.records import Failure

type JsonObject = dict[str, Any]


def serialize_palette(palette: Palette) -> list[JsonObject]:
    """Return a JSON object for each swatch of `palette`, by descending weight."""
    return [{"hex": swatch.hex, "weight": swatch.weight, "name": swatch.name} for swatch in palette]


def serialize_failure(failure: Failure) -> JsonObject:
    """Serialize `failure` as an item of a report's `failed` array."""
    return {"path": failure.path, "reason": failure.reason}
