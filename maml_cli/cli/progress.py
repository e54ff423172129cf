"""Progress on standard error: a bar on a terminal, and an occasional plain line anywhere else."""

import sys
import time

from tqdm import tqdm

_FIRST_LINE, _LONGEST_SILENCE = 5.0, 600.0  # seconds


class Display:
    """Shows the share done of one phase of a run after another."""

    def __init__(self) -> None:
        self._phase = ""
        self._bar: tqdm | None = None
        self._began = self._next_line = 0.0

    def __call__(self, phase: str, share: float) -> None:
        now = time.monotonic()
        if phase != self._phase:
            self.close()
            self._phase, self._began, self._next_line = phase, now, now + _FIRST_LINE
            if sys.stderr.isatty():
                shape = "{desc} {percentage:3.0f}%|{bar}| {elapsed} done, {remaining} left"
                self._bar = tqdm(total=1.0, desc=phase, bar_format=shape, leave=False, miniters=0, smoothing=0.05)
        share = min(share, 1.0)
        if self._bar is not None:
            self._bar.update(share - self._bar.n)
        elif now >= self._next_line:
            elapsed = now - self._began
            self._next_line = now + min(elapsed, _LONGEST_SILENCE)
            left = f", about {tqdm.format_interval(elapsed * (1 - share) / share)} left" if share else ""
            print(f"{phase}: {share:.0%} done in {tqdm.format_interval(elapsed)}{left}", file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar = None
