import json
import os
import queue
import shutil
import sys
import threading
import time
from contextlib import ExitStack, closing
from unittest.mock import Mock

import pytest
from watchdog.events import EventsLostEvent
from watchdog.observers.api import EventEmitter

from colorcat.errors import InvalidValueError
from colorcat.indexing import watcher
from colorcat.sources import events, exclusions
from colorcat.sources.exclusions import MANIFEST_FILENAME
from colorcat.storage.writer import open_writer
from tests.support.indexing import (
    BLUE,
    GOLD,
    assert_catalog_consistent,
    encode_noise_png,
    get_nonzero_counts,
    list_active_images,
    wait_until,
    write_sidecar,
    write_test_file,
)

DEBOUNCE_SECONDS = 0.2


@pytest.fixture
def start_watch(harness, monkeypatch):
    """Yield a function that starts a watch and returns a `wait_for_report` function."""
    monkeypatch.setattr(events, "DEBOUNCE_SECONDS", DEBOUNCE_SECONDS)
    monkeypatch.setattr(watcher, "EVENT_POLL_SECONDS", 0.02)
    monkeypatch.setattr(watcher, "ROOT_POLL_SECONDS", 0.05)
    report_queue, stop_event = queue.Queue(), threading.Event()

    def start_thread(*paths, **options):
        options |= {"stop": stop_event, "on_report": report_queue.put}
        thread = threading.Thread(
            target=watcher.watch_sources, args=(harness.repository, paths), kwargs=options
        )
        thread.start()
        stack.callback(thread.join)
        stack.callback(stop_event.set)
        wait_for_report()
        return wait_for_report

    def wait_for_report():
        return get_nonzero_counts(report_queue.get(timeout=60))

    with ExitStack() as stack:
        yield start_thread


def test_watch_indexes_only_changed_paths(harness, root_directory, start_watch):
    wait_for_report = start_watch(root_directory)

    write_test_file(root_directory / "trip/new.bmp", GOLD)
    assert wait_for_report() == {"added": 1}
    write_test_file(root_directory / "red.bmp", BLUE)
    assert wait_for_report() == {"updated": 1}
    (root_directory / "trip").rename(root_directory / "tour")
    assert wait_for_report() == {"moved": 3}
    (root_directory / "tour/green.bmp").unlink()
    assert wait_for_report() == {"missing": 1}
    assert harness.get_colors() == {
        "album/red.bmp": BLUE,
        "album/tour/blue.bmp": BLUE,
        "album/tour/new.bmp": GOLD,
    }


def test_watch_set_reads_export_directory_once_per_batch(harness, root_directory, monkeypatch):
    harness.index(root_directory)
    paths = [root_directory / f"links/{index % 3}/{index}.bmp" for index in range(30)]
    for path in paths:
        write_test_file(path, GOLD)
    manifest = {"shared": False, "entries": [{"place": path.name} for path in paths]}
    (root_directory / "links" / MANIFEST_FILENAME).write_text(json.dumps(manifest))
    list_files = Mock(wraps=exclusions._list_visible_files)
    monkeypatch.setattr(exclusions, "_list_visible_files", list_files)
    monkeypatch.setattr(events.ChangeMonitor, "collect_changes", lambda _: (map(str, paths), []))

    with closing(watcher._WatchSet(harness.repository, [root_directory])) as watch_set:
        for batch_count in 1, 2:
            assert watch_set.collect_changes() == ([], [])
            assert list_files.call_count == 4 * batch_count  # `links` and its 3 subdirectories


def test_watch_covers_moved_in_and_linked_directories(root_directory, start_watch, tmp_path):
    write_test_file(tmp_path / "card/deep/a.png", encode_noise_png(1))
    write_test_file(tmp_path / "far/a.png", encode_noise_png(2))
    wait_for_report = start_watch(root_directory)

    (tmp_path / "card").rename(root_directory / "card")
    assert wait_for_report() == {"added": 1}
    write_test_file(root_directory / "card/deep/b.png", encode_noise_png(3))
    assert wait_for_report() == {"added": 1}
    (root_directory / "far").symlink_to(tmp_path / "far")
    assert wait_for_report()["added"] == 1
    write_test_file(tmp_path / "far/b.png", encode_noise_png(4))
    assert wait_for_report()["added"] == 1


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux sends file close events")
def test_watch_skips_file_while_open_for_writing(harness, root_directory, start_watch):
    wait_for_report = start_watch(root_directory, rescan_every=DEBOUNCE_SECONDS)

    with open(root_directory / "slow.png", "wb", buffering=0) as file:
        file.write(encode_noise_png(1)[:100])
        time.sleep(4 * DEBOUNCE_SECONDS)
        # shutil.copy sets the mode after it closes the file.
        shutil.copy(write_test_file(root_directory.parent / "other.bmp", GOLD), root_directory)
        assert wait_for_report().items() & {("added", 1), ("failed", 1)} == {("added", 1)}
        assert "album/slow.png" not in harness.read_paths
        file.write(encode_noise_png(1)[100:])
    assert wait_for_report()["added"] == 1


def test_watch_ignores_same_files_as_index(harness, root_directory, start_watch):
    # The catalog is inside this root.
    wait_for_report = start_watch(root_directory.parent, exclude=["drafts"])
    shared_manifest = {"shared": True, "entries": [{"place": "1-red.bmp"}]}

    write_test_file(root_directory / MANIFEST_FILENAME, json.dumps(shared_manifest).encode())
    manifest = {"shared": False, "entries": [{"place": "a.bmp"}]}
    write_test_file(root_directory / "out" / MANIFEST_FILENAME, json.dumps(manifest).encode())
    for name in (
        "drafts/a.bmp",
        ".trash/a.bmp",
        "._a.bmp",
        ".pending-1-a.bmp",
        "1-red.bmp",
        "out/a.bmp",
        "a.bmp",
    ):
        write_test_file(root_directory / name, GOLD)
    assert wait_for_report()["added"] == 1
    assert [path for path, color in harness.get_colors().items() if color == GOLD] == [
        "album/a.bmp"
    ]


def test_watch_resumes_when_offline_root_returns(harness, root_directory, start_watch):
    wait_for_report = start_watch(root_directory)

    hidden_path = root_directory.rename(root_directory.with_name("unplugged"))
    write_test_file(root_directory / ".DS_Store", b"x")
    assert wait_for_report()["offline"] == 1
    assert len(harness.get_colors()) == 3
    write_test_file(hidden_path / "meanwhile.bmp", GOLD)
    shutil.rmtree(root_directory)
    hidden_path.rename(root_directory)
    assert wait_for_report()["added"] == 1
    write_test_file(root_directory / "later.png", encode_noise_png(1))
    assert wait_for_report() == {"added": 1}


@pytest.mark.parametrize("is_named", [True, False])
def test_watch_rescans_root_that_sends_no_events(
    harness, root_directory, start_watch, monkeypatch, is_named
):
    monkeypatch.setattr(events.ChangeMonitor, "add_watch", lambda self, directory: None)
    write_test_file(root_directory / "bad.png", b"not an image")
    harness.index(root_directory)
    wait_for_report = start_watch(*[root_directory][:is_named], rescan_every=0.05)

    time.sleep(0.3)  # These rescans find only the old failure, which is not reported.
    os.replace(write_test_file(root_directory.parent / "new.bmp", GOLD), root_directory / "new.bmp")
    assert wait_for_report() == {"added": 1, "unchanged": 3}


def test_watch_rescan_creates_no_root_for_new_directory(harness, root_directory, start_watch):
    wait_for_report = start_watch(root_directory, rescan_every=0.01)

    write_test_file(root_directory / "new/a.bmp", GOLD)
    assert wait_for_report()["added"] == 1
    assert list(harness.get_roots()) == ["album"]


def test_watch_follows_directories_renamed_while_being_filled(harness, root_directory, start_watch):
    start_watch(root_directory)

    for number in range(20):
        write_test_file(root_directory / f"import-{number}/day/raw/a.bmp", GOLD)
        (root_directory / f"import-{number}").rename(root_directory / f"shoot-{number}")
        time.sleep(0.005)
    wait_until(lambda: len(harness.get_colors()) == 23)
    time.sleep(2 * DEBOUNCE_SECONDS)
    for number in range(20):
        write_test_file(root_directory / f"shoot-{number}/day/raw/b.bmp", BLUE)
    wait_until(lambda: len(harness.get_colors()) == 43, timeout_seconds=20)


def test_watch_rescans_root_after_lost_events(root_directory, start_watch, monkeypatch):
    queue_event = EventEmitter.queue_event

    def report_overflow(emitter, _event):
        queue_event(emitter, EventsLostEvent(str(root_directory), is_directory=True))

    wait_for_report = start_watch(root_directory)
    monkeypatch.setattr(EventEmitter, "queue_event", report_overflow)

    os.replace(write_test_file(root_directory.parent / "new.bmp", GOLD), root_directory / "new.bmp")
    assert wait_for_report() == {"added": 1, "unchanged": 3}


def test_watch_marks_empty_root_online_when_files_are_added(harness, root_directory, start_watch):
    wait_for_report = start_watch(root_directory / "trip")

    for path in list((root_directory / "trip").iterdir()):
        path.unlink()
    assert wait_for_report() == {"offline": 1}
    write_test_file(root_directory / "trip/new.bmp", GOLD)
    assert wait_for_report() == {"added": 1, "missing": 2}
    assert not harness.get_roots()["album/trip"].offline


def test_watch_tracks_added_edited_renamed_and_deleted_sidecar(
    harness, root_directory, start_watch
):
    def wait_for_years(expected_years):
        def get_years():
            images = list_active_images(harness.repository)
            return {
                os.path.basename(image.path): image.taken.year for image in images if image.taken
            }

        wait_until(lambda: get_years() == expected_years)

    start_watch(root_directory)

    sidecar_path = write_sidecar(root_directory / "red.bmp.xmp", "1987-05-04T23:30:00")
    wait_for_years({"red.bmp": 1987})
    write_sidecar(sidecar_path, "1988-05-04T23:30:00")
    wait_for_years({"red.bmp": 1988})
    sidecar_path = sidecar_path.rename(root_directory / "trip/blue.xmp")
    wait_for_years({"blue.bmp": 1988})
    sidecar_path.unlink()
    wait_for_years({})
    assert_catalog_consistent(harness.repository)


def test_watch_releases_and_waits_for_writer_lock(harness, root_directory, start_watch):
    wait_for_report = start_watch(root_directory)

    with open_writer(harness.repository):
        write_test_file(root_directory / "new.bmp", GOLD)
        time.sleep(2.5)  # longer than the lock timeout
    assert wait_for_report() == {"added": 1}


def test_watch_stops_during_run_and_keeps_commits(harness, tmp_path):
    for seed in range(600):
        write_test_file(tmp_path / f"many/{seed}.png", encode_noise_png(seed))
    stop_event = threading.Event()

    watcher.watch_sources(
        harness.repository,
        [tmp_path / "many"],
        stop=stop_event,
        progress=lambda finished_count, _: finished_count and stop_event.set(),
    )
    assert 0 < len(harness.get_colors()) < 600


def test_watch_rejects_invalid_arguments(harness, tmp_path):
    with pytest.raises(InvalidValueError, match="no such"):
        watcher.watch_sources(harness.repository, [tmp_path / "typo"])
    with pytest.raises(InvalidValueError, match="between rescans"):
        watcher.watch_sources(harness.repository, [tmp_path], rescan_every=0)
