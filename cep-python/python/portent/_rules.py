"""Compiled rules, and what can be done with them alone."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from typing_extensions import Unpack

from . import _native, _options
from ._calls import call
from ._engine import Engine
from ._inputs import Input, Rows, read
from ._options import Path, flags
from ._results import Matches, Report
from ._values import PortableRules, with_values


class Rules:
    """Compiled patterns. They never change, any thread may use them, and they pickle.

    >>> rules = Rules("pattern Pair { match A then B  by user  within 5m }")
    >>> rules.patterns
    ['Pair']
    """

    def __init__(
        self,
        source: Path,
        *,
        tables: Mapping[str, Rows] | None = None,
        parameters: Mapping[str, object] | None = None,
    ) -> None:
        """Compiles the text of rules, a `.cep` file, or a folder of them that is given as a `pathlib.Path`.

        `tables` gives the rows of each `table`, as a frame, a file or a list of dicts. `parameters` gives values to
        `param`s. A mistake raises `RulesError`, and what is only doubtful gets a warning.
        """
        if isinstance(source, str) and ("\n" in source or not source.endswith(".cep")):
            rules, _ = call(lambda watcher: _native.Rules.parse(watcher, source))
        else:
            rules, _ = call(lambda watcher: _native.Rules.read(watcher, os.path.expanduser(source)))
        self._native = with_values(rules, tables, parameters)

    @classmethod
    def _of(cls, native: _native.Rules) -> Rules:
        rules = cls.__new__(cls)
        rules._native = native
        return rules

    def __getstate__(self) -> PortableRules:
        return PortableRules.of(self._native)

    def __setstate__(self, state: PortableRules) -> None:
        self._native = state.compile()

    @property
    def patterns(self) -> list[str]:
        """The names of the patterns and windows."""
        return self._native.patterns()

    @property
    def parameters(self) -> dict[str, Any]:
        """The value of each `param`."""
        return self._native.parameters()

    def with_values(
        self, *, tables: Mapping[str, Rows] | None = None, parameters: Mapping[str, object] | None = None
    ) -> Rules:
        """The same rules with other rows for tables, or other values for parameters."""
        return self._of(with_values(self._native, tables, parameters))

    def run(self, data: Input, /, **options: Unpack[_options.Run]) -> Matches:
        """Finds every match in a frame or in files, which are sorted by time if need be.

        The options are the flags of `portent run`. The usual ones are `time` and `type`, which name columns,
        `time_zone`, `close_at_end`, which lets open absences hold and open windows close, and `events`, which keeps
        the input's columns for `Matches.events`.
        """
        events, given = read(data, options, _options.Run.__optional_keys__)
        return Matches(*call(lambda watcher: self._native.run(watcher, events, given)))

    def engine(self, *, snapshot: bytes | None = None, **options: Unpack[_options.Recognising]) -> Engine:
        """An engine for events that come over time, afresh or going on from an `Engine.snapshot`.

        `max_delay` holds events back to put them in order, and `time` and `type` name the fields that hold those.
        """
        flags(options, _options.Recognising.__optional_keys__)
        return Engine(self._native, options, snapshot)

    def why(self, data: Input, /, **options: Unpack[_options.Why]) -> Report:
        """Says what each step accepted, and what ended the nearest misses.

        The options are the flags of `portent why`, such as `pattern="Takeover"`, `key={"user": "ada"}` and `at`.
        """
        events, given = read(data, options, _options.Why.__optional_keys__)
        return Report(*call(lambda watcher: self._native.why(watcher, events, given)))

    def test(self, *, filter: str | None = None) -> Report:
        """Runs the `test` blocks of the rules, or those whose names hold `filter`. The report is true if all pass."""
        return Report(*call(lambda watcher: self._native.test(watcher, flags({"filter": filter}))))

    def verify(self, **options: Unpack[_options.Verify]) -> Report:
        """Proves or refutes that the patterns can match, or that late events or parallel work can change them.

        The options are the flags of `portent verify`, such as `lateness="5m", max_delay="1m"`. The report is true if
        there is no finding.
        """
        given = flags(options, _options.Verify.__optional_keys__)
        return Report(*call(lambda watcher: self._native.verify(watcher, given)))

    def __str__(self) -> str:
        return self._native.source()

    def __repr__(self) -> str:
        return f"<Rules: {', '.join(self.patterns) or 'no pattern'}>"

    def _repr_html_(self) -> str:
        return self._native.page().element()
