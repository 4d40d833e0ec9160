"""The keyword options of each call. Each is the command's flag of that name, and `portent COMMAND --help` describes it."""

import datetime as dt
import difflib
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, TypedDict

Duration = str | dt.timedelta
"""Such as `"10m"`."""
Horizon = int | Duration
"""A number of the key's events, or a duration."""
Names = str | Sequence[str]
Path = str | os.PathLike[str]
Size = int | str
"""Bytes, or such as `"2G"`."""


class Naming(TypedDict, total=False):
    """Where the time and the type are."""

    time: Names | None
    time_unit: Literal["s", "ms", "us", "ns"] | None
    type: str | None


class Columns(Naming, total=False):
    """How cells become events."""

    time_format: str | None
    time_zone: str | dt.tzinfo | None
    year: int | None
    missing: Names | None
    decimal: Literal["point", "comma"] | None
    separator: str | None
    quotes: bool | None
    comment: str | None
    header_line: int | None
    skip_rows: int | None
    records: str | None
    encoding: str | None
    rejects: Path | None


class Ordering(TypedDict, total=False):
    """How far events may be out of order."""

    max_delay: Duration | None
    max_jump: Duration | None


class Reading(Columns, Ordering, total=False):
    """How a whole input is read."""


class Limits(TypedDict, total=False):
    """The bounds on state."""

    max_memory: Size | None
    max_partial_matches: int | None
    max_keys: int | None
    max_kept_events: int | None
    max_search_steps: int | None
    max_held_events: int | None
    shed_oldest: bool


class Seeded(TypedDict, total=False):
    """Whatever draws at random."""

    seed: int | None


class Uncertainty(Seeded, total=False):
    """How uncertain matches are weighed."""

    uncertainty: Literal["exact", "cep2u"] | None
    samples: int | None
    max_alternatives: int | None


class Training(Seeded, Limits, total=False):
    """How models are trained."""

    method: Literal["auto", "suffix-tree", "boosted"] | None
    pattern: str | None
    ignore: Names | None
    features: Names | None
    tune_for: str | None


class Alerting(Seeded, Limits, total=False):
    """When a forecast is an alert, and how models are kept fresh."""

    threshold: float | None
    cool_down: Duration | None
    adapt: bool
    period: Duration | None
    window: Duration | None
    policy: str | None


class Run(Reading, Uncertainty, Limits, total=False):
    """Of `Rules.run`."""

    close_at_end: bool
    events: bool
    expired: bool


class Recognising(Naming, Ordering, Uncertainty, Limits, total=False):
    """Of `Rules.engine`."""

    expired: bool


class Forecasting(Naming, Ordering, Alerting, total=False):
    """Of `Forecaster.engine`."""

    expired: bool


class Predict(Reading, Alerting, total=False):
    """Of `Forecaster.predict_proba`."""

    decisions: Path | None


class Forecast(Predict, total=False):
    """Of `Forecaster.forecast`."""

    explain: bool


class Backtest(Predict, Training, total=False):
    """Of `backtest`."""

    train: float | Duration | dt.date | None


class Why(Reading, Limits, total=False):
    """Of `Rules.why`."""

    pattern: Names | None
    key: object
    at: str | float | dt.date | None
    around: Duration | None
    misses: int | None
    close_at_end: bool


class Verify(Seeded, total=False):
    """Of `Rules.verify`."""

    against: Path | None
    tests: bool
    pattern: str | None
    lateness: Duration | None
    max_delay: Duration | None
    arrival_order: bool
    split: str | None
    schedule: Literal["concurrent", "priority"] | None
    consume: Literal["shared"] | None
    keys: int | None
    tick: Duration | None
    max_events: int | None
    max_states: int | None
    max_memory: Size | None
    pnml: Path | None
    draw: Path | None


class Discover(Reading, Seeded, total=False):
    """Of `discover`."""

    trace_by: Names | None
    label: str | None
    cut_after: str | None
    before: str | None
    window: Duration | None
    keep_label: bool
    other_keys: bool
    attributes: Names | None
    constants: Names | None
    variables: Names | None
    bins: Mapping[str, int] | None
    edges: Mapping[str, Sequence[float]] | None
    exact: Names | None
    support: float | None
    max_length: int | Literal["none"] | None
    absences: Literal["auto", "anywhere", "not-at-end"] | None
    within: Duration | None
    tighten: bool
    holdout: float | None
    algorithm: str | None
    threads: int | None
    timeout: Duration | None
    max_memory: Size | None
    max_results: int | None
    top: int | None
    name: str | None


_KNOWN = {"horizon", "filter"}.union(
    *(kind.__optional_keys__ for kind in (Run, Forecast, Backtest, Why, Verify, Discover))
)
# These flags take their list in one piece. The others are given once for each item.
_JOINED = {"time", "features"}


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _zone(zone: dt.tzinfo) -> str:
    """Its offset if that is fixed, and else its name in the database, which each library keeps elsewhere."""
    if (offset := zone.utcoffset(None)) is not None:
        hours, minutes = divmod(abs(offset) // dt.timedelta(minutes=1), 60)
        return f"{'-' if offset < dt.timedelta() else '+'}{hours:02}:{minutes:02}"
    return str(getattr(zone, "_filename", zone)).rpartition("zoneinfo/")[2]


def _written(value: object) -> str:
    if isinstance(value, dt.tzinfo):
        return _zone(value)
    if isinstance(value, dt.timedelta):
        return f"{value // dt.timedelta(microseconds=1)}us"
    if isinstance(value, dt.date):
        return value.isoformat()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Iterable) and _is_list(value):
        return ",".join(map(_written, value))
    return str(value)


def _flags_of(name: str, value: object) -> Iterator[str]:
    flag = "--" + name.replace("_", "-")
    if kind := getattr(getattr(value, "dtype", None), "kind", None):
        scalar: Any = value
        value = (scalar.astype(f"{kind}8[us]") if kind in "mM" else scalar).tolist()
    if isinstance(value, bool) and name != "quotes":
        yield from [flag] * value
    elif isinstance(value, Mapping):
        yield from (f"{flag}={key}={_written(item)}" for key, item in value.items())
    elif isinstance(value, Iterable) and _is_list(value) and name not in _JOINED:
        yield from (f"{flag}={_written(item)}" for item in value)
    elif value is not None:
        yield f"{flag}={_written(value)}"


def flags(options: Mapping[str, object], allowed: Iterable[str] | None = None) -> list[str]:
    """Spells options as the command's flags. One that is `None` is left to its default."""
    names = sorted(options if allowed is None else allowed)
    for name in options:
        if name not in names:
            close = difflib.get_close_matches(name, names, n=1)
            advice = f"did you mean {close[0]!r}?" if close else f"the options are {', '.join(names)}"
            raise TypeError(f"unexpected keyword argument {name!r}; {advice}")
    return [flag for name, value in options.items() for flag in _flags_of(name, value)]


def in_python_terms(message: str) -> str:
    """Names options, where a message of the command names flags. What it quotes of the user's data stays."""

    def option(found: re.Match[str]) -> str:
        name = (found["flag"] or "").replace("-", "_")
        if name not in _KNOWN:
            return found[0]
        value = found["value"]
        if value is None:
            return f"`{name}`"
        is_bare = value.startswith("'") or re.fullmatch(r"[\d.]+|[A-Z,]+", value)
        return f"{name}={value if is_bare else repr(value)}"

    message = re.sub(r"'(--[a-z-]+)(?: <[^']*>)?'|(--[a-z-]+) <[^>]*>", lambda found: found[1] or found[2], message)
    message = re.sub(r"--table (\w+)=FILE", r"Rules(..., tables={'\1': rows})", message)
    message = message.replace("`portent why`", "`Rules.why`")
    value = r"'[^']*'|\d[\w.]*(?<!\.)|[A-Z][A-Z,]+\b|none\b"
    return re.sub(rf'"(?:[^"\\]|\\.)*"|`[^`]*`|--(?P<flag>[a-z][a-z-]*)(?: (?P<value>{value}))?', option, message)
