import os
from datetime import date, datetime
from pathlib import Path

import pytest
from PIL import ExifTags, Image

from colorcat import Catalog, InvalidValueError

SIZES_AND_CAPTURE_TIMES = {
    "landscape": ((60, 40), "2023:12:31 23:59:59"),
    "portrait": ((40, 60), "2024:01:01 00:00:00"),
    "square": ((41, 40), "2024:02:29 23:59:59"),
    "panorama": ((80, 40), None),
}


@pytest.fixture(scope="module")
def list_names(tmp_path_factory):
    """Yield a function that lists the file stems of the images that match the given `filters`."""
    directory = tmp_path_factory.mktemp("shapes")
    for name, (size, capture_time) in SIZES_AND_CAPTURE_TIMES.items():
        exif = Image.Exif()
        if capture_time:
            exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = capture_time
        Image.new("RGB", size, "navy" if capture_time else "pink").save(
            directory / f"{name}.jpg", exif=exif
        )
        os.utime(directory / f"{name}.jpg", (0, datetime(2024, 12, 31, 23, 30).timestamp()))
    with Catalog.open(directory / "my.db") as catalog:
        catalog.index(directory, jobs=1)
        yield lambda **filters: [
            Path(image.path).stem for image in catalog.list("taken", **filters)
        ]


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        *(({"shape": shape}, shape) for shape in SIZES_AND_CAPTURE_TIMES),
        ({"shape": "Portrait, square"}, "portrait square"),
        ({"min_size": "60x40"}, "landscape panorama"),
        ({"min_size": " 41 × 40 px"}, "landscape square panorama"),
        ({"min_size": (1, 41)}, "portrait"),
        ({"since": 2024}, "portrait square panorama"),
        ({"until": "2023"}, "landscape"),
        ({"until": "2024"}, "landscape portrait square panorama"),
        ({"since": "2024-02", "until": "2024/2"}, "square"),
        ({"since": date(2024, 1, 1), "until": "2024-01-01"}, "portrait"),
        ({"since": datetime(2024, 1, 1, 0, 0, 1)}, "square panorama"),
        ({"since": "2024-12-31"}, "panorama"),
        ({"has": ["pink", "green"]}, "panorama"),
        ({"mood": "dark", "shape": ["square", "panorama"]}, "square"),
        ({"has": [], "since": None}, "landscape portrait square panorama"),
    ],
)
def test_filters_select_expected_images(list_names, filters, expected):
    assert list_names(**filters) == expected.split()


@pytest.mark.parametrize(
    ("filters", "expected_message"),
    [
        ({"since": "01/02/2024"}, "2024-06-30"),
        ({"until": "2023-02-29"}, "2024-06-30"),
        ({"since": "2024-00"}, "2024-06-30"),
        ({"min_size": "1920"}, "1920x1080"),
        ({"mood": "happy"}, "pastel"),
    ],
)
def test_invalid_filter_value_error_shows_expected_format(list_names, filters, expected_message):
    with pytest.raises(InvalidValueError, match=expected_message):
        list_names(**filters)
