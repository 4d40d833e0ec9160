"""An engine for events that come over time."""

from __future__ import annotations

import datetime as dt
import warnings
from collections.abc import Mapping
from typing import Any

from typing_extensions import Unpack

from . import _native, _options
from ._calls import call
from ._errors import PortentWarning
from ._inputs import Input, Rows, read, table_rows
from ._outputs import Output
from ._results import Matches
from ._values import PortableRules

_State = tuple[PortableRules, bytes | None, dict[str, Any], bytes]


class Engine:
    """Runs rules over a stream. Get one from `Rules.engine` or `Forecaster.engine`.

    It reads no clock: time moves with the events, or with `advance_to`. It pickles with all that it remembers.
    """

    def __init__(
        self, source: _native.Rules | _native.Models, options: Mapping[str, object], snapshot: bytes | None
    ) -> None:
        self._options = dict(options)
        given = _options.flags({**options, "type": None})
        if isinstance(source, _native.Rules):
            self._native, _ = call(lambda watcher: _native.Engine.recognising(watcher, source, given, snapshot))
        else:
            self._native, _ = call(lambda watcher: _native.Engine.forecasting(watcher, source, given, snapshot))

    def push(self, event: Mapping[str, object], /) -> list[Output]:
        """Takes one event, and gives what follows from it: `Match`es, `Forecast`s and `Notice`s.

        Its `time` is a `datetime`, which is UTC if it is naive, ISO 8601 text or a number. Nested dicts give dotted
        names. A late event is no error, but a `Notice`. The engine can go on after an `InputError`.
        """
        event = event._asdict() if hasattr(event, "_asdict") else event
        if (name := self._options.get("type")) is not None:
            event = {**event, "type": event.get(str(name))}
        return self._native.push(event)

    def push_batch(self, data: Input, /, **options: Unpack[_options.Columns]) -> Matches:
        """Takes the rows of a frame in their own order, as `push` would, but far faster.

        Forecasts and late events are in the result's `forecasts` and `notices`. Rows are counted on from the events
        before. If the call ends early, at an error or at Ctrl-C, the exception's `matches` holds what was found, and
        its `rows_taken` says where to go on.
        """
        own = {name: self._options.get(name) for name in _options.Naming.__optional_keys__}
        events, given = read(data, {**own, **options}, _options.Columns.__optional_keys__)
        outbox = _native.Outbox()
        try:
            _, notes = call(lambda watcher: self._native.push_batch(watcher, events, given, outbox))
        except BaseException as error:
            if (found := outbox.take()) is not None:
                vars(error)["matches"] = Matches(found)
            raise
        found = outbox.take()
        assert found is not None
        return Matches(found, notes)

    def advance_to(self, time: dt.datetime | str | float, /) -> list[Output]:
        """Promises that no event older than this will come, so that held events are matched and deadlines pass."""
        return self._native.advance_to(time)

    def finish(self) -> list[Output]:
        """Ends the input. Time does not move, so matches that end in an open absence stay pending."""
        return self._end(closes=False)

    def close(self) -> list[Output]:
        """Ends the input as if time ran on with no more events, so that open absences hold and open windows close."""
        return self._end(closes=True)

    def _end(self, *, closes: bool) -> list[Output]:
        for name in self._native.unseen_types():
            warnings.warn(f"no event has had the type `{name}`", PortentWarning, stacklevel=3)
        return self._native.end(closes)

    def take_outputs(self) -> list[Output]:
        """What a `push` had found before it failed. Otherwise those come first in the next call's outputs."""
        return self._native.take_outputs()

    @property
    def next_deadline(self) -> dt.datetime | None:
        """The first time at which `advance_to` may have something to do."""
        return self._native.next_deadline()

    def set_table(self, name: str, rows: Rows) -> None:
        """Replaces the rows of a `table` with those of a frame, a file or a list of dicts. No state is lost."""
        self._native.set_table(name, table_rows(rows))

    def set_parameter(self, name: str, value: object) -> None:
        """Replaces the value of a `param`. No state is lost."""
        self._native.set_parameter(name, value)

    def snapshot(self) -> bytes:
        """All that it remembers, as Rust's `Engine::snapshot` gives it. Tables and parameters are not in it."""
        return self._native.snapshot()

    def __getstate__(self) -> _State:
        rules, models = self._native.parts()
        return PortableRules.of(rules), models and models.to_bytes(), self._options, self.snapshot()

    def __setstate__(self, state: _State) -> None:
        portable, models, options, snapshot = state
        rules = portable.compile()
        Engine.__init__(self, rules if models is None else _native.Models.from_bytes(rules, models), options, snapshot)

    def __repr__(self) -> str:
        return f"<Engine: {', '.join(self._native.parts()[0].patterns())}>"
