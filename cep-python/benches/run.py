#!/usr/bin/env python3
"""run.py [ROWS] [BASELINE]: `Rules.run` on a polars frame of W2, beside `push_batch` in Rust on the same events.

It needs a release build of the package, and Linux for the memory. BASELINE is the built `push_batch.rs`; by default
cargo builds it.
"""

import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import portent

REPOSITORY = Path(__file__).resolve().parents[2]
ROUNDS = 9


def workload(rows: int) -> pl.DataFrame:
    """The stream of `benches/workload.py` with seed 1."""

    def draws(place: int, below: int) -> np.ndarray:
        z = np.uint64(1) + np.arange(place, 3 * rows + 1, 3, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        return ((z ^ z >> np.uint64(31)) % np.uint64(below)).astype(np.int64)

    times, types = np.arange(rows).astype("datetime64[ms]"), pl.Series(list("ABCD")).gather(draws(1, 4))
    return pl.DataFrame({"time": times, "type": types, "key": draws(2, 1000), "value": draws(3, 100)})


def memory(name: str) -> int:
    found = re.search(rf"{name}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert found
    return 1024 * int(found[1])


def main() -> None:
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000
    cargo = ["cargo", "bench", "--quiet", "--package=cep-python", "--bench=push_batch", "--"]
    lines = (REPOSITORY / "rules/workloads.cep").read_text().splitlines()
    rules, frame = portent.Rules(next(line for line in lines if line.startswith("pattern W2"))), workload(rows)

    # This sets the peak back to what is held now.
    Path("/proc/self/clear_refs").write_text("5")
    before = memory("VmRSS")
    count = len(pl.DataFrame(rules.run(frame)))
    added, size = memory("VmHWM") - before, frame.to_arrow(compat_level=pl.CompatLevel.newest()).nbytes

    rust, python, processor = [], [], []
    arguments = [*(sys.argv[2:] or cargo), str(rows)]
    with subprocess.Popen(
        arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=REPOSITORY
    ) as baseline:
        assert baseline.stdin and baseline.stdout
        for _ in range(ROUNDS):
            print(file=baseline.stdin, flush=True)
            matches, seconds = baseline.stdout.readline().split()
            assert int(matches) == count, f"Rust has {matches} matches, and Python {count}"
            rust.append(float(seconds))
            started, used = time.perf_counter(), time.process_time()
            pl.DataFrame(rules.run(frame))
            python.append(time.perf_counter() - started)
            processor.append(time.process_time() - used)

    print(f"{rows:,} rows, {count:,} matches; median and best of {ROUNDS} rounds")
    for name, seconds in [("push_batch in Rust", rust), ("Rules.run", python), ("  its CPU time", processor)]:
        figures = (f"{pick(seconds):.3f} s ({pick(seconds) / pick(rust):.2f}x)" for pick in (statistics.median, min))
        print(f"{name:20}", *figures)
    print(
        f"memory: the frame has {size / 1e6:.0f} MB, and the run adds {added / 1e6:.0f} MB ({1 + added / size:.2f}x in all)"
    )


if __name__ == "__main__":
    main()
