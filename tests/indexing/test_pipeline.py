import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import colorcat
from colorcat.errors import InvalidValueError
from tests.support.indexing import (
    GOLD,
    RED,
    encode_noise_png,
    encode_solid_bmp,
    list_active_images,
    run_sql,
    write_test_file,
)


def test_index_stores_same_palette_as_extract_palette(harness, sample_directory):
    harness.index(sample_directory)

    images = list_active_images(harness.repository)
    assert [image.path for image in images] == sorted(map(str, sample_directory.glob("*.jpg")))
    for image in images:
        assert image.palette == colorcat.extract_palette(image.path, k=16)


def test_first_index_hashes_only_files_of_equal_size(harness, root_directory):
    write_test_file(root_directory / "larger.bmp", encode_solid_bmp(GOLD, (20, 20)))
    harness.index(root_directory)

    assert len(harness.pool.hashed_locations) == 3
    assert len(harness.pool.decoded_locations) == 4


def test_index_decodes_copies_once(harness, tmp_path):
    for number in range(300):
        write_test_file(tmp_path / f"p/{number}.bmp", RED)
    assert harness.index(tmp_path / "p") == {"added": 300}
    assert len(harness.decoded_paths) == 1

    write_test_file(tmp_path / "p/late.bmp", RED)
    assert harness.index() == {"added": 1, "unchanged": 300}
    assert not harness.decoded_paths


def test_index_reuses_stored_analysis_when_download_decodes_differently(harness, tmp_path):
    harness.index(write_test_file(tmp_path / "www/red.bmp", RED))
    # Simulate an analysis from another version of the decoder.
    run_sql(harness.repository, "UPDATE analyses SET width = 9, layout = NULL; DELETE FROM blocks")

    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "www")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            assert harness.index(f"http://127.0.0.1:{server.server_port}/red.bmp") == {"added": 1}
        finally:
            server.shutdown()
    assert harness.repository.read_columns("width")["width"][1:].tolist() == [9, 9]


def test_index_does_not_reread_failed_or_skipped_files(harness, root_directory):
    write_test_file(root_directory / "empty.jpg", b"")
    write_test_file(root_directory / "half.bmp", encode_solid_bmp(GOLD)[:100])
    write_test_file(root_directory / "film.mp4", b"\0\0\0\x18ftypmp42" + bytes(5000))
    write_test_file(root_directory / "no-extension", GOLD)

    assert harness.index(root_directory) == {"added": 4, "failed": 2, "skipped": 1}
    assert "album/film.mp4" not in harness.decoded_paths
    assert harness.index(k=5) == {"updated": 4, "failed": 2, "skipped": 1}
    assert harness.read_paths == set(harness.get_colors())
    assert harness.get_failure_reasons() == {
        "album/empty.jpg": "empty file",
        "album/half.bmp": "cut short",
    }
    assert harness.repository.list_failures() == harness.report.failed


def test_index_clears_failure_of_repaired_or_deleted_file(harness, root_directory):
    harness.index(root_directory)
    write_test_file(root_directory / "red.bmp", b"junk")
    write_test_file(root_directory / "bad.png", b"junk")
    assert harness.index() == {"unchanged": 2, "failed": 2}
    assert "album/red.bmp" not in harness.get_colors()

    write_test_file(root_directory / "red.bmp", GOLD)
    (root_directory / "bad.png").unlink()
    assert harness.index() == {"added": 1, "unchanged": 2}
    assert harness.repository.list_failures() == []


def test_index_keeps_palette_and_retries_after_transient_error(
    harness, root_directory, monkeypatch
):
    harness.index(root_directory)
    submit = harness.pool.submit

    def submit_while_unplugged(batch):
        root_directory.rename(root_directory.with_name("unplugged"))
        future = submit(batch)
        future.result()
        root_directory.with_name("unplugged").rename(root_directory)
        return future

    with monkeypatch.context() as patch:
        patch.setattr(harness.pool, "submit", submit_while_unplugged)
        assert harness.index(k=4) == {"failed": 3}
    assert len(harness.get_colors()) == 3
    assert harness.index() == {"updated": 3}
    assert harness.repository.list_failures() == []


def test_index_rejects_file_over_size_limit(harness, tmp_path):
    os.truncate(write_test_file(tmp_path / "p/vast.bmp", RED), 2**40)

    harness.index(tmp_path / "p")
    assert "too large" in harness.get_failure_reasons()["p/vast.bmp"]


def test_index_preserves_unusual_file_names(harness, tmp_path):
    names = ["a b.bmp", "é写真.bmp", "new\nline.bmp", "100%_[1]?.bmp", os.fsdecode(b"\xff\xfe.bmp")]
    paths = {str(write_test_file(tmp_path / "p" / name[:-4] / name, RED)) for name in names}
    write_test_file(tmp_path / "p" / os.fsdecode(b"\xfd.png"), b"")

    assert harness.index(tmp_path / "p") == {"added": 5, "failed": 1}
    assert harness.index() == {"unchanged": 5, "failed": 1}
    assert {image.path for image in list_active_images(harness.repository)} == paths


def test_index_rejects_nonexistent_path_before_writing(harness, root_directory):
    with pytest.raises(InvalidValueError, match="albun: no such file or directory"):
        harness.index(root_directory, root_directory.with_name("albun"))
    with pytest.raises(InvalidValueError, match="has no roots"):
        harness.index()


def test_index_reports_monotonic_progress(harness, root_directory):
    calls = []
    harness.index(root_directory, progress=lambda *call: calls.append(call))

    assert calls == sorted(calls)
    assert calls[-1] == (3, 3)


def test_index_resumes_interrupted_change_of_k(harness, tmp_path):
    def interrupt(finished_count, total_count):
        if finished_count:
            raise KeyboardInterrupt

    for seed in range(100):
        write_test_file(tmp_path / f"p/{seed}.png", encode_noise_png(seed))
    harness.index(tmp_path / "p")
    with pytest.raises(KeyboardInterrupt):
        harness.index(tmp_path / "p", k=4, progress=interrupt)
    finished_count = sum(len(palette) == 4 for palette in harness.get_palettes().values())

    assert 0 < finished_count < 100
    assert harness.index() == {"unchanged": finished_count, "updated": 100 - finished_count}
    assert {len(palette) for palette in harness.get_palettes().values()} == {4}
