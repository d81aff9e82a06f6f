"""Add metadata, signatures, saved groupings, sidecar capture times, moods and two generations.

The `images` view now prefers a sidecar's capture time. Existing analyses have NULL moods, which
`colorcat.storage.migrate` replaces in the same transaction.
"""

from alembic import op

revision = "0003"
down_revision = "0002"

_STATEMENTS = (
    "ALTER TABLE files ADD COLUMN sidecar_fingerprint INTEGER",
    "ALTER TABLE files ADD COLUMN sidecar_capture_time DATETIME",
    "CREATE INDEX files_with_sidecar ON files (folder_id) WHERE sidecar_fingerprint IS NOT NULL",
    "ALTER TABLE analyses ADD COLUMN moods INTEGER",
    "ALTER TABLE catalog ADD COLUMN image_generation INTEGER NOT NULL DEFAULT 0",
    "UPDATE catalog SET image_generation = generation",
    "ALTER TABLE catalog ADD COLUMN metadata_generation INTEGER NOT NULL DEFAULT 0",
    """CREATE TABLE signatures (
        analysis_id INTEGER NOT NULL PRIMARY KEY, signature BLOB NOT NULL,
        FOREIGN KEY (analysis_id) REFERENCES analyses (id) ON DELETE CASCADE
    )""",
    "CREATE TABLE groupings (key TEXT NOT NULL PRIMARY KEY, data TEXT NOT NULL)",
    """CREATE TABLE metadata_keys (
        id INTEGER NOT NULL PRIMARY KEY, name TEXT NOT NULL, generation INTEGER NOT NULL
    )""",
    "CREATE UNIQUE INDEX metadata_keys_by_name ON metadata_keys (name)",
    """CREATE TABLE metadata_values (
        key_id INTEGER NOT NULL REFERENCES metadata_keys (id), image_id INTEGER NOT NULL,
        value TEXT NOT NULL, is_predicted BOOLEAN NOT NULL, PRIMARY KEY (key_id, image_id)
    ) WITHOUT ROWID""",
    """CREATE VIEW metadata (image_id, key, value) AS
    SELECT image_id, metadata_keys.name, value
    FROM metadata_keys CROSS JOIN metadata_values ON key_id = metadata_keys.id
        JOIN files ON files.id = image_id
    WHERE state = 0""",
    "DROP VIEW images",
    """CREATE VIEW images (id, path, width, height, main_color, tone, taken) AS
    SELECT files.id,
        coalesce(folders.readable, CAST(prefix AS TEXT))
            || coalesce(files.readable, CAST(name AS TEXT)),
        width, height,
        nullif(substr(color_names, 1, instr(color_names || ' ', ' ') - 1), ''),
        CASE WHEN length(palette) > 0 THEN
            CASE tone WHEN 0 THEN 'color' WHEN 1 THEN 'grayscale' ELSE 'toned' END
        END,
        CAST(coalesce(sidecar_capture_time, taken) AS TEXT)
    FROM files JOIN folders ON folders.id = folder_id JOIN analyses ON analyses.id = analysis_id
    WHERE state = 0""",
)


def upgrade() -> None:
    for statement in _STATEMENTS:
        op.get_bind().exec_driver_sql(statement)
