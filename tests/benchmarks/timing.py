"""Clocks and verdicts for the benchmarks."""

import os
import subprocess
import tempfile
import time


def best_of(repeats, *actions):
    """Return each action's least time. They take turns, so a slow spell of the machine hits them alike."""
    times = [[] for _ in actions]
    for _ in range(repeats):
        for action, seen in zip(actions, times, strict=True):
            began = time.perf_counter()
            action()
            seen.append(time.perf_counter() - began)
    return [min(seen) for seen in times]


def spawn(words, code=0, env=None, cwd=None):
    """Run a command, by default in a scratch folder, and return its peak memory in MB."""
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as log:
        process = subprocess.Popen(words, cwd=cwd or scratch, stdout=log, stderr=log, env=os.environ | (env or {}))
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        assert process.returncode == code, log.read().decode()
    return usage.ru_maxrss / 1024


def verdict(name, value, unit, least=None, most=None):
    met = value >= least if least else value <= most
    target = f"at least {least:g}" if least else f"at most {most:g}"
    print(f"{name}: {value:.3g}{unit} (target {target}: {'met' if met else 'MISSED'})", flush=True)
