"""`list` exports of a large catalog, against pandas writing the same rows.

colorcat's time includes start-up, sorting by path, reading SQLite and formatting.
pandas only writes a frame that is already in memory. Its time is scaled up from PANDAS_ROW_COUNT
rows, and its CSV has the same cells as colorcat's.
"""

import io
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

lazy import pandas as pd

from benchmarks.harness import limit_cores, print_heading, print_result, time_best_runs
from benchmarks.synthetic import build_synthetic_catalog
from tools.datasets import parse_data_directory
lazy from colorcat import Catalog

IMAGE_COUNT = 1_000_000
PANDAS_ROW_COUNT = 50_000
COMMAND = sys.executable, "-m", "colorcat"


class Usage(NamedTuple):
    """The resources that one process used."""

    elapsed_seconds: float
    cpu_seconds: float
    peak_megabytes: float  # an upper bound: Linux starts the count at the size of the parent


def measure_command(*arguments: object) -> Usage:
    """Run colorcat with `arguments`, discarding its output, and return its resource usage."""
    start_time = time.perf_counter()
    argv = [*COMMAND, *map(str, arguments)]
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, exit_status, usage = os.wait4(process.pid, 0)
    assert not exit_status
    elapsed_seconds = time.perf_counter() - start_time
    return Usage(elapsed_seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def time_pandas_exports(db: Path) -> dict[str, float]:
    """Return the seconds that pandas takes for IMAGE_COUNT rows of `db`, by format."""
    with Catalog.open(db) as catalog:
        frame = catalog.list(limit=PANDAS_ROW_COUNT).to_arrow().to_pandas()
    csv_command = [*COMMAND, "list", "--db", db, "--csv", "-n", str(PANDAS_ROW_COUNT)]
    csv_frame = pd.read_csv(io.BytesIO(subprocess.check_output(csv_command)), parse_dates=["taken"])
    writers = {
        "json": lambda: frame.to_json(os.devnull, orient="records", date_format="iso"),
        "csv": lambda: csv_frame.to_csv(os.devnull, index=False),
        "parquet": lambda: frame.to_parquet(os.devnull),
    }
    durations = time_best_runs(*writers.values(), rounds=2)
    return {
        format: seconds * IMAGE_COUNT / len(frame)
        for format, seconds in zip(writers, durations, strict=True)
    }


def main() -> None:
    db = build_synthetic_catalog(parse_data_directory(__doc__), IMAGE_COUNT)
    with tempfile.TemporaryDirectory() as temporary_directory, limit_cores(2):
        os.environ["XDG_STATE_HOME"] = temporary_directory
        measure_command("list", "--db", db, "-n", 1)  # Any migration is not part of an export.
        usage_by_format = {
            "json": measure_command("list", "--db", db, "--json"),
            "csv": min(measure_command("list", "--db", db, "--csv") for _ in range(2)),
            "parquet": measure_command("list", "--db", db, "--parquet", f"{temporary_directory}/a"),
        }
    pandas_seconds = time_pandas_exports(db)
    print_heading("Exports")
    for format, usage in usage_by_format.items():
        print_result(
            f"`list --{format}` of {IMAGE_COUNT:,} on two cores, speed against pandas from memory",
            pandas_seconds[format] / usage.elapsed_seconds,
            minimum=1 if format == "csv" else None,
            detail=f"{usage.elapsed_seconds:.2f} s ({usage.cpu_seconds:.2f} s of CPU), "
            f"{usage.peak_megabytes:.0f} MB; pandas {pandas_seconds[format]:.2f} s",
        )


if __name__ == "__main__":
    main()
