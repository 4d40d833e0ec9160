"""What an engine gives, one at a time. Times are in UTC, to the microsecond."""

import datetime as dt
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True, slots=True)
class Match:
    """The events that spell a pattern. `match["user"]` is an `emit` or a `by` field."""

    pattern: str
    key: dict[str, Any]
    start: dt.datetime
    end: dt.datetime
    row_indices: list[int]
    """The places of its events among all that the engine has been given, from 0."""
    fields: dict[str, Any]
    probability: float | None
    """The chance that it is real, under uncertain rules."""
    standard_error: float | None
    """That of the probability, if it was sampled."""

    def __getitem__(self, name: str) -> Any:
        return self.fields[name] if name in self.fields else self.key[name]


@dataclass(frozen=True, slots=True)
class Forecast:
    """The chance, after one event, that its key will have a match within the horizon."""

    pattern: str
    horizon: str
    key: dict[str, Any]
    row_index: int
    time: dt.datetime
    probability: float
    positive: bool
    """Whether the probability reaches the threshold."""
    alert: bool
    """Whether the key turns positive with it."""
    eta_events: tuple[int, int]
    """After how many more events the match is expected, if it comes."""
    eta: tuple[dt.timedelta, dt.timedelta]
    """The same in time."""


@dataclass(frozen=True, slots=True)
class Notice:
    """Any other output."""

    kind: Literal["late", "leap", "expired", "broken_assumption", "set_aside", "adaptation", "error"]
    message: str
    event: dict[str, Any] | None
    """The event that is handed back, if it is late or a leap."""
    match: Match | None
    """The partial match that has expired, or the match of an assumption."""


Output = Match | Forecast | Notice
