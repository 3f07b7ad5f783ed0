"""Reports the progress of a long sweep on standard error."""

import sys
import time
from contextlib import ExitStack
from functools import cached_property
from typing import Any

_INITIAL_DELAY_SECONDS = 1.0
_LOG_INTERVAL_SECONDS = 10.0


class SweepProgress(ExitStack):
    """A progress bar on a terminal, and otherwise periodic log lines. Both start after an initial delay."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._name, self._next_report_time = name, time.monotonic() + _INITIAL_DELAY_SECONDS

    @cached_property
    def _progress_bar(self) -> Any:
        import rich.console
        import rich.progress

        bar = self.enter_context(
            rich.progress.Progress(console=rich.console.Console(stderr=True), transient=True)
        )
        bar.add_task("", total=1)
        return bar

    def __call__(self, swept_count: int, total_count: int) -> None:
        if time.monotonic() < self._next_report_time:
            return
        inputs = f"2^{total_count.bit_length() - 1} inputs"
        if sys.stderr.isatty():
            self._progress_bar.update(
                0, completed=swept_count / total_count, description=f"sweeping {inputs}"
            )
        else:
            self._next_report_time = time.monotonic() + _LOG_INTERVAL_SECONDS
            print(
                f"{self._name}: swept {swept_count / total_count:.0%} of {inputs}",
                file=sys.stderr,
                flush=True,
            )
