from pathlib import Path

import pytest

from tests.support.library import write_test_image


@pytest.fixture
def import_result(run_cli, monkeypatch, tmp_path):
    monkeypatch.setenv("COLORCAT_DB", str(tmp_path / "new.db"))
    write_test_image(Path("a.png"), (200, 30, 30))
    Path("objects.csv").write_text("sku,file\n007,a.png\n008,typo.png\n")
    return run_cli("index", "--from", "objects.csv", "-j", 1, "--json").json


def test_export_never_replaces_catalog(run_cli, import_result):
    assert "is a database" in run_cli("list", "--html", "new.db", "--force").stderr
    assert run_cli("label", "a.png", "--json").json[0]["metadata"] == {"sku": "007"}


def test_commands_import_edit_filter_and_keep_metadata(run_cli, import_result):
    assert import_result["metadata"] == {
        "images": 1,
        "keys": ["sku"],
        "removed": 0,
        "skipped_rows": [{"path": "typo.png", "reason": "line 3 matches no image"}],
    }

    (image,) = run_cli("label", "a.png", "--set", "note=x=1", "--unset", "sku", "--json").json

    assert image["metadata"] == {"note": "x=1"}
    assert len(run_cli("list", "--where", "note=x=1", "--json").json) == 1
    assert run_cli("list", "--where", "note!=x=1", "--json").json == []
    assert "KEY=VALUE" in run_cli("label", "a.png", "--set", "note").stderr

    Path("a.png").unlink()

    assert "Kept 1 missing image" in run_cli("prune", "a.png").stderr
    assert "1 missing or unreadable image" in run_cli("label", "a.png").stderr
    assert run_cli("prune", "--forget-metadata", "--json").json["files"] == [image["path"]]
