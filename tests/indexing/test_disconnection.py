import pytest
from PIL import Image

from colorcat import Catalog
from colorcat.indexing.processor import JobProcessor


@pytest.fixture
def drive(tmp_path, harness):
    """Return a directory of six images. `harness` makes `index` use the shared worker pool."""
    (tmp_path / "drive").mkdir()
    for index in range(6):
        Image.new("RGB", (8, 8), (40 * index, 0, 0)).save(tmp_path / "drive" / f"{index}.png")
    return tmp_path / "drive"


def index_with_action_after_scan(catalog, directory, action):
    process_jobs = JobProcessor.process_jobs

    def act_and_process_jobs(*args, **kwargs):
        action()
        process_jobs(*args, **kwargs)

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(JobProcessor, "process_jobs", act_and_process_jobs)
        return catalog.index(directory, jobs=1)


@pytest.mark.parametrize("leaves_mount_point", [False, True])
def test_index_reports_disconnected_drive_once(tmp_path, drive, leaves_mount_point):
    def disconnect_drive():
        drive.rename(tmp_path / "disconnected")
        if leaves_mount_point:
            drive.mkdir()

    with Catalog.open(tmp_path / "drive.db") as catalog:
        report = index_with_action_after_scan(catalog, drive, disconnect_drive)
        assert (report.failed, report.offline) == ([], [str(drive)])
        assert catalog.list_failures() == []

        (tmp_path / "disconnected").replace(drive)
        assert catalog.index(jobs=1).added == 6


def test_index_reports_file_deleted_during_run_as_failure(tmp_path, drive):
    with Catalog.open(tmp_path / "drive.db") as catalog:
        report = index_with_action_after_scan(catalog, drive, (drive / "0.png").unlink)
    assert [failure.path for failure in report.failed] == [str(drive / "0.png")]
    assert (report.added, report.offline) == (5, [])
