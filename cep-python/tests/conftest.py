"""What the tests share."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import portent
import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
OVERHEATS = (
    "param limit = 80.0\npattern Hot { match event(heat <= limit) then event(heat > limit)  by machine  select strict }"
)


def command(*arguments: object) -> list[dict[str, Any]]:
    """The lines of JSON that the wheel's own command prints."""
    program = Path(sys.executable).with_name("portent")
    done = subprocess.run([program, *map(str, arguments)], capture_output=True, text=True, check=False)
    assert done.returncode in (0, 3), done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.fixture(scope="session")
def machines() -> pl.DataFrame:
    """Readings that climb and fall back, a minute apart, of one machine after the other. So they are not in time order."""
    random, steps = np.random.default_rng(0), np.arange(400)
    frames = [
        pl.DataFrame(
            {
                "time": np.datetime64("2026-03-02", "ms") + (steps * 60 + number) * np.timedelta64(1, "s"),
                "machine": f"m{number}",
                "heat": 60 + (steps + 7 * number) % (22 + number) + random.normal(0, 0.3, len(steps)),
            }
        )
        for number in range(4)
    ]
    return pl.concat(frames)


@pytest.fixture(scope="session")
def forecaster(machines: pl.DataFrame) -> portent.Forecaster:
    return portent.Forecaster(OVERHEATS, horizon=3, method="boosted").fit(machines)
