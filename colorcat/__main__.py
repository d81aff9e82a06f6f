"""The entry point of the `colorcat` command. SIGINT exits silently, even during an import."""

import gc
import signal
import sys
from types import FrameType
from typing import NoReturn
lazy from threading import Timer

lazy from colorcat.cli.main import main as run_cli

_EXIT_INTERRUPTED = 130
_GC_THRESHOLD = 200_000  # Allocations. Imports create many objects and no garbage.
_RESIGNAL_DELAY_SECONDS = 0.01


def main() -> NoReturn:
    """Run the command-line interface, and exit with status 130 on SIGINT."""
    is_interrupted = False

    def handle_interrupt(_signal_number: int, frame: FrameType | None) -> None:
        nonlocal is_interrupted
        is_interrupted = True
        while frame and frame.f_code is not _handle_unraisable.__code__:
            frame = frame.f_back
        if frame is None:
            raise KeyboardInterrupt
        _resend_interrupt()  # Python would ignore an exception in the unraisable hook.

    try:
        if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
            signal.signal(signal.SIGINT, handle_interrupt)
        sys.unraisablehook = _handle_unraisable
        gc.set_threshold(_GC_THRESHOLD)
        run_cli()
    except (KeyboardInterrupt, Exception) as error:
        # An extension module that is interrupted while it loads raises another exception type.
        if not (is_interrupted or isinstance(error, KeyboardInterrupt)):
            raise
        sys.exit(_EXIT_INTERRUPTED)
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # A later SIGINT must print no traceback.


def _handle_unraisable(unraisable: sys.UnraisableHookArgs) -> None:
    """Resend SIGINT if `unraisable` is a KeyboardInterrupt. Otherwise, call the default hook."""
    if unraisable.exc_type is not KeyboardInterrupt:
        sys.__unraisablehook__(unraisable)
    elif not sys.is_finalizing():
        _resend_interrupt()


def _resend_interrupt() -> None:
    timer = Timer(_RESIGNAL_DELAY_SECONDS, signal.raise_signal, [signal.SIGINT])
    timer.daemon = True
    timer.start()


if __name__ == "__main__":
    main()
