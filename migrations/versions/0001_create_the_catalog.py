"""Create the catalog."""

from alembic import op
from sqlalchemy import Boolean, Column, ForeignKey, Integer, LargeBinary, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "catalog",
        Column("generation", Integer, nullable=False),
        Column("next_id", Integer, nullable=False),
        Column("layout", Text, nullable=False),
    )
    op.execute("INSERT INTO catalog VALUES (0, 1, '')")
    op.create_table(
        "roots",
        Column("location", LargeBinary, primary_key=True),
        Column("kind", Text, nullable=False),
        Column("k", Integer, nullable=False),
        Column("exclude", Text, nullable=False),
        Column("via", LargeBinary),
        Column("mark", Text, nullable=False),
        Column("offline", Boolean, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "folders",
        Column("id", Integer, primary_key=True),
        Column("prefix", LargeBinary, nullable=False),
    )
    op.create_index("folders_by_prefix", "folders", ["prefix"], unique=True)
    op.create_table(
        "palettes",
        Column("id", Integer, primary_key=True),
        Column("content", LargeBinary, nullable=False),
        Column("k", Integer, nullable=False),
        Column("method", Integer, nullable=False),
        Column("width", Integer, nullable=False),
        Column("height", Integer, nullable=False),
        Column("transparent", Boolean, nullable=False),
        Column("swatches", LargeBinary, nullable=False),
    )
    op.create_index("palettes_by_content", "palettes", ["content", "k", "method"], unique=True)
    op.create_table(
        "files",
        Column("id", Integer, primary_key=True),
        Column("folder_id", Integer, ForeignKey("folders.id"), nullable=False),
        Column("name", LargeBinary, nullable=False),
        Column("size", Integer, nullable=False),
        Column("modified", Integer, nullable=False),
        Column("changed", Integer, nullable=False),
        Column("inode", Integer, nullable=False),
        Column("state", Integer, nullable=False),
        Column("k", Integer),
        Column("method", Integer),
        Column("palette_id", Integer, ForeignKey("palettes.id")),
        Column("reason", LargeBinary),
    )
    op.create_index("files_by_path", "files", ["folder_id", "name"], unique=True)
    op.create_index("files_by_palette", "files", ["palette_id", "state"])
    op.create_index("files_by_inode", "files", ["inode"])
    op.create_table(
        "blocks",
        Column("name", Text, primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("generation", Integer, nullable=False),
        Column("data", LargeBinary, nullable=False),
    )
