"""Fuzz the JPEG DC decoder, with bounds checks on every array access.

    python -m tools.fuzz_jpeg --minutes 30

The decoder must decode each valid file, and must not raise or hang on a corrupt one. Any file that
it decodes must give the same pixels in libjpeg-turbo. A failing file is saved as fuzz-SEED.jpg.
"""

import argparse
import faulthandler
import itertools
import os
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from tests.support.jpeg_fuzzing import Outcome, compare_with_libjpeg, generate_cases

# Lazy, because numba reads its environment variables on import.
lazy from colorcat.imaging.decoders.jpeg.entropy import _unstuff_scan

TIMEOUT_SECONDS = 300  # for one file and its corrupt copies, including compilation


def run_fuzzer(first_seed, duration_seconds):
    outcome_counts, start_time = Counter(), time.monotonic()
    for seed in itertools.count(first_seed):
        faulthandler.dump_traceback_later(TIMEOUT_SECONDS, exit=True)
        for is_valid, jpeg_bytes in generate_cases(seed):
            try:
                outcome = compare_with_libjpeg(jpeg_bytes)
                assert outcome is Outcome.DECODED or not is_valid, "a valid file was not decoded"
            except Exception:
                Path(f"fuzz-{seed}.jpg").write_bytes(jpeg_bytes)
                raise
            outcome_counts[f"{'valid' if is_valid else 'corrupt'}, {outcome.value}"] += 1
        if time.monotonic() - start_time > duration_seconds:
            break
    minutes, cpu_minutes = (time.monotonic() - start_time) / 60, time.process_time() / 60
    print(f"{outcome_counts.total():,} cases in {minutes:.1f} minutes ({cpu_minutes:.1f} of CPU)")
    for description, case_count in outcome_counts.most_common():
        print(f"{case_count:>12,}  {description}")


def has_bounds_checks():
    """Return True if a kernel raises IndexError on an 8-byte store to a 7-byte array."""
    try:
        _unstuff_scan(np.frombuffer(b"\xff\xd9", "u1"), np.zeros(7, "u1"), np.zeros(1, "i8"))
    except IndexError:
        return True
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=0, help="the first file's random seed")
    options = parser.parse_args()
    faulthandler.enable()
    with tempfile.TemporaryDirectory() as cache_directory:  # The default cache has no checks.
        os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=cache_directory)
        if not has_bounds_checks():
            raise SystemExit(
                "NUMBA_BOUNDSCHECK had no effect: an out-of-bounds write did not raise"
            )
        run_fuzzer(options.seed, 60 * options.minutes)


if __name__ == "__main__":
    main()
