"""Errors, warnings, options, threads and Ctrl-C."""

import pickle
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import portent
import pyarrow as pa
import pytest
from portent import _options

RULES = portent.Rules("pattern P { match A(v > 1) }")
FRAME = pl.DataFrame({"time": [1, 2], "type": "A", "v": 2})


def test_a_mistake_is_underlined() -> None:
    with pytest.raises(portent.RulesError) as caught:
        portent.Rules("\npattern P { match A  select stict }")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.line, error.column) == (2, 29)
    assert "^^^^^" in str(error) and "did you mean `strict`?" in str(error)


@pytest.mark.parametrize(
    ("data", "options", "kind", "message"),
    [
        (FRAME, {"time": "when"}, portent.InputError, "no column `when` for `time`"),
        (FRAME, {"max_delay": "soon"}, portent.OptionError, "'soon' for `max_delay`"),
        (FRAME, {"max_dealy": "1s"}, TypeError, "did you mean 'max_delay'"),
        (FRAME.reverse(), {"max_delay": "0s"}, portent.InputError, "max_delay='1s'"),
        (FRAME.with_columns(v=pl.Series(["2", "--time x"])), {}, portent.InputError, 'row 2, column `v`: "--time x"'),
        (pd.DataFrame({"time": [1, 2], "type": "A", "v": [1, "x"]}), {}, portent.InputError, "row 2, column `v`"),
        (pa.table([[1], [2], [3]], ["time", "v", "v"]), {}, portent.InputError, "two columns are called `v`"),
        (FRAME["v"], {}, TypeError, "not Series"),
        ("no such file.csv", {}, portent.InputError, "no such file.csv"),
        ([{"time": 1}], {}, TypeError, "not list"),
    ],
)
def test_bad_input_says_where_and_why(data: Any, options: Any, kind: type[Exception], message: str) -> None:
    with pytest.raises(kind) as caught:
        RULES.run(data, **options)
    assert message in str(caught.value)


def test_a_warning_points_at_the_caller() -> None:
    with pytest.warns(portent.PortentWarning, match="no event has the type `A`") as caught:
        matches = RULES.run(FRAME.with_columns(type=pl.lit("a")))
    assert caught[0].filename == __file__
    assert any("`Rules.why`" in note for note in matches.notes)


def test_a_column_that_is_lacking_is_told_of() -> None:
    with pytest.warns(portent.PortentWarning, match="no event has the field `v`"):
        RULES.run(FRAME.drop("v"))


def test_row_numbers_as_times_are_told_of() -> None:
    with pytest.warns(portent.PortentWarning, match="found no time column"):
        RULES.run(FRAME.drop("time"))
    assert len(RULES.run(FRAME.drop("time"), time="none", events=np.True_, max_delay=np.timedelta64(5, "s"))) == 2


def test_a_limit_is_never_silent() -> None:
    rules = portent.Rules("pattern P { match A then B  by v  within 1h }")
    frame = pl.DataFrame({"time": range(50), "type": ["A"] * 49 + ["B"], "v": 1})
    with pytest.warns(portent.PortentWarning) as caught:
        assert not rules.run(frame, max_partial_matches=5).is_complete
    assert "raise `max_partial_matches`" in str(caught[0].message)


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("run", _options.Run),
        ("train", _options.Training),
        ("forecast", _options.Forecast),
        ("backtest", _options.Backtest),
        ("why", _options.Why),
        ("verify", _options.Verify),
        ("discover", _options.Discover),
    ],
)
def test_every_option_is_a_flag(command: str, options: Any) -> None:
    words = subprocess.check_output([sys.executable, "-m", "portent", command, "--help"], text=True).split()
    assert [name for name in options.__optional_keys__ if f"--{name.replace('_', '-')}" not in words] == []


def test_the_command_keeps_its_exit_status() -> None:
    program = Path(sys.executable).with_name("portent")
    assert subprocess.check_output([program, "--version"], text=True) == f"portent {portent.__version__}\n"
    assert subprocess.run([program, "run", "none.cep", "none.csv"], capture_output=True, check=False).returncode == 1


def test_no_frame_library_is_imported() -> None:
    script = "import sys, portent; print({'pandas', 'polars', 'pyarrow', 'duckdb', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_ctrl_c_stops_a_search_that_would_not_end(monkeypatch: pytest.MonkeyPatch) -> None:
    """The signal is sent when progress shows, which it can only while the search has let go of the GIL."""
    shown = []

    def show(_: object, text: str) -> None:
        if text.startswith("searching") and not shown:
            shown.append(text)
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr("portent._calls._ProgressLine.show", show)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    values = np.random.default_rng(0).integers(0, 2, (4, 4000))
    frame = pl.DataFrame({"time": range(4000), "job": np.arange(4000) % 20, **dict(zip("abcd", values, strict=True))})
    try:
        with pytest.raises(KeyboardInterrupt):
            portent.discover(frame, trace_by="job", support=0.9, max_length=40, max_memory="1000G", threads=1)
    finally:
        signal.signal(signal.SIGINT, previous)
    for thread in [it for it in threading.enumerate() if it.name == "portent"]:
        thread.join(120)
        assert not thread.is_alive()
