"""SQL statements that read and write user metadata: text key-value pairs for each image.

An empty string represents a missing value, and is never stored.
"""

import json
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, exists, func, or_, select, update
from sqlalchemy.dialects.sqlite import insert

from colorcat.errors import InvalidValueError
from colorcat.storage.driver import PreparedStatement
from colorcat.storage.schema import REQUESTED_IDS, files, metadata_keys, metadata_values
from colorcat.storage.status import advance_generation, read_status

MAX_KEY_COUNT = 500  # in a catalog; each key is a column of every CSV export
MAX_KEY_LENGTH = 200
MAX_VALUE_LENGTH = 32_000  # A cell in Excel holds 32,767 characters.

HAS_KEY_ID = metadata_values.c.key_id == bindparam("key_id")
_HAS_IMAGE_ID = metadata_values.c.image_id == bindparam("image_id")
_IS_REPLACEABLE = or_(metadata_values.c.is_predicted, bindparam("replace_manual") == 1)
# Listing the keys lets SQLite find an image's values by the primary key.
_HAS_ANY_KEY = metadata_values.c.key_id.in_(select(metadata_keys.c.id))

_SELECT_KEYS = PreparedStatement(select(metadata_keys).order_by(metadata_keys.c.id))
_INSERTED_ROW = insert(metadata_values).excluded
_UPSERT_VALUE = PreparedStatement(
    insert(metadata_values).on_conflict_do_update(
        index_elements=metadata_values.primary_key,
        set_={"value": _INSERTED_ROW.value, "is_predicted": _INSERTED_ROW.is_predicted},
        where=_IS_REPLACEABLE,
    )
)
_DELETE_VALUE = PreparedStatement(
    delete(metadata_values).where(HAS_KEY_ID, _HAS_IMAGE_ID, _IS_REPLACEABLE)
)
_SELECT_IMAGE_KEY_IDS = PreparedStatement(
    select(metadata_values.c.key_id).where(_HAS_ANY_KEY, _HAS_IMAGE_ID)
)
_DELETE_IMAGE_VALUES = PreparedStatement(delete(metadata_values).where(_HAS_ANY_KEY, _HAS_IMAGE_ID))
_COPY_IMAGE_VALUES = PreparedStatement(
    insert(metadata_values)
    .prefix_with("OR IGNORE")
    .from_select(
        ["image_id", "key_id", "value", "is_predicted"],
        select(bindparam("target_id"), *metadata_values.c["key_id", "value", "is_predicted"]).where(
            _HAS_ANY_KEY, _HAS_IMAGE_ID
        ),
    )
)
_SELECT_EXISTING_IDS = PreparedStatement(
    select(func.json_group_array(files.c.id)).where(files.c.id.in_(select(REQUESTED_IDS.c.value)))
)


class StoredKey(NamedTuple):
    """A row of `metadata_keys`."""

    id: int
    name: str
    generation: int


class MetadataUpdate(NamedTuple):
    """New values for one key."""

    key: str
    values: Mapping[int, str]  # by image id; an empty string removes the image's value
    is_predicted: bool = False  # The values come from `classify`.
    replace_manual: bool = True  # If False, only absent and predicted values change.


class UpdateCounts(NamedTuple):
    """The numbers of values that an update wrote and removed."""

    written: int
    removed: int


def validate_key(key: str) -> None:
    """Raise InvalidValueError unless `key` is a valid metadata key."""
    if not isinstance(key, str) or not key or key != key.strip():
        raise InvalidValueError(
            f"a metadata key must be non-empty text without surrounding spaces, got {key!r}"
        )
    validate_text(f"the key {key[:40]!r}", key, MAX_KEY_LENGTH)


def validate_key_count(key_count: int) -> None:
    """Raise InvalidValueError if `key_count` exceeds the limit on keys per catalog."""
    if key_count > MAX_KEY_COUNT:
        raise InvalidValueError(
            f"the catalog would have {key_count:,} metadata keys; the limit is {MAX_KEY_COUNT}"
        )


def validate_values(key: str, values: Collection[str]) -> None:
    """Raise InvalidValueError unless each of `values` can be stored under `key`."""
    if not "".join(values).isprintable() or max(map(len, values), default=0) > MAX_VALUE_LENGTH:
        for value in values:
            validate_text(f"the value {value[:40]!r} of {key!r}", value)


def validate_text(description: str, text: str, max_length: int = MAX_VALUE_LENGTH) -> None:
    """Raise InvalidValueError if `text` exceeds `max_length`, has a NUL or is not valid Unicode.

    `description` identifies `text` in the error message.
    """
    if len(text) > max_length:
        raise InvalidValueError(
            f"{description} has {len(text):,} characters; the limit is {max_length:,}"
        )
    if "\0" in text or text.encode(errors="replace").decode() != text:
        raise InvalidValueError(f"{description} is not UTF-8 text")


def read_keys(connection: Connection) -> dict[str, StoredKey]:
    """Return the keys that have a value, by name, in order of creation."""
    return {key.name: key for key in map(StoredKey._make, _SELECT_KEYS.execute(connection))}


def has_metadata(connection: Connection, image_id: int) -> bool:
    """Return True if the image `image_id` has at least one metadata value."""
    return _SELECT_IMAGE_KEY_IDS.execute(connection, image_id=image_id).fetchone() is not None


def apply_updates(connection: Connection, updates: Iterable[MetadataUpdate]) -> UpdateCounts:
    """Write `updates` in the caller's transaction. Ids that are not in the catalog are ignored.

    Raises:
        InvalidValueError: A key or a value is invalid, or there would be too many keys.
    """
    written_count = removed_count = 0
    key_ids = set()
    for key, values, is_predicted, replace_manual in updates:
        validate_key(key)
        validate_values(key, values.values())
        key_ids.add(key_id := _get_or_create_key_id(connection, key))
        cursor = _SELECT_EXISTING_IDS.execute(connection, ids=json.dumps(list(map(int, values))))
        ids = json.loads(cursor.fetchone()[0])
        shared_parameters = {
            "key_id": key_id,
            "is_predicted": is_predicted,
            "replace_manual": replace_manual,
        }
        written_count += _UPSERT_VALUE.execute_many(
            connection,
            ({"image_id": id, "value": values[id]} for id in ids if values[id]),
            shared_parameters,
        )
        removed_count += _DELETE_VALUE.execute_many(
            connection, ({"image_id": id} for id in ids if not values[id]), shared_parameters
        )
    _record_changes(connection, key_ids)
    validate_key_count(len(read_keys(connection)))
    return UpdateCounts(written_count, removed_count)


def copy_metadata(connection: Connection, source_id: int, target_id: int) -> None:
    """Copy the values of image `source_id` to `target_id`, for the keys that `target_id` lacks."""
    _COPY_IMAGE_VALUES.execute(connection, image_id=source_id, target_id=target_id)
    key_rows = _SELECT_IMAGE_KEY_IDS.execute(connection, image_id=source_id)
    _record_changes(connection, {key_id for (key_id,) in key_rows})


def delete_metadata(connection: Connection, image_id: int) -> None:
    """Delete the values of the image `image_id`. Call `delete_unused_keys` afterward."""
    _DELETE_IMAGE_VALUES.execute(connection, image_id=image_id)


def delete_unused_keys(connection: Connection) -> None:
    """Delete the keys that have no value."""
    is_used = exists().where(metadata_values.c.key_id == metadata_keys.c.id)
    connection.execute(delete(metadata_keys).where(~is_used))


def _get_or_create_key_id(connection: Connection, name: str) -> int:
    connection.execute(
        insert(metadata_keys).values(name=name, generation=0).prefix_with("OR IGNORE")
    )
    query = select(metadata_keys.c.id).where(metadata_keys.c.name == name)
    return int(connection.execute(query).scalar_one())


def _record_changes(connection: Connection, key_ids: Collection[int]) -> None:
    """Advance the generation of `key_ids`, which invalidates caches, and delete unused keys."""
    if key_ids:
        advance_generation(connection, "metadata_generation")
        statement = update(metadata_keys).where(metadata_keys.c.id.in_(key_ids))
        connection.execute(statement.values(generation=read_status(connection).generation))
        delete_unused_keys(connection)
