"""Results that are frames, and that draw themselves in a notebook."""

from __future__ import annotations

import datetime as dt
import html
import importlib
import json
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from . import _native
from ._options import Path, in_python_terms
from ._outputs import Notice

_SHOWN_ROWS, _SHOWN_ITEMS, _SHOWN_CHARACTERS = 10, 6, 80
_ROWS_AT_ONCE = 4096


def _cell(value: object) -> str:
    if isinstance(value, list):
        more = [f"… ({len(value)} in all)"] if len(value) > _SHOWN_ITEMS else []
        return f"[{', '.join([*map(_cell, value[:_SHOWN_ITEMS]), *more])}]"
    if isinstance(value, dt.datetime):
        return value.isoformat().replace("+00:00", "Z")
    if isinstance(value, float):
        return f"{value:.6g}"
    text = "" if value is None else "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))
    return text if len(text) <= _SHOWN_CHARACTERS else text[: _SHOWN_CHARACTERS - 1] + "…"


class Table:
    """Results by column. Any library that reads Arrow takes it as it is, as in `pl.DataFrame(table)`.

    `table["name"]` is a column as a list, and iterating gives a dict for each row.
    """

    def __init__(self, table: _native.Table, notes: Sequence[str] = ()) -> None:
        self._table = table
        self.notes = list(notes)
        """What was decided for you, such as which column holds the time, and a closing line."""

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return self._table.names()

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, name: str) -> list[Any]:
        if name not in self.columns:
            raise KeyError(f"there is no column {name!r}; the columns are {self.columns}")
        return self._table.values(self.columns.index(name), 0, len(self))

    def _rows(self, start: int, count: int) -> Iterator[tuple[Any, ...]]:
        return zip(*(self._table.values(place, start, count) for place in range(len(self.columns))), strict=True)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        names = self.columns
        for start in range(0, len(self), _ROWS_AT_ONCE):
            yield from (dict(zip(names, row, strict=True)) for row in self._rows(start, _ROWS_AT_ONCE))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._table.stream()

    def to_arrow(self) -> Any:
        """As a `pyarrow.Table`."""
        return importlib.import_module("pyarrow").table(self)

    def to_pandas(self) -> Any:
        """As a `pandas.DataFrame`."""
        return self.to_arrow().to_pandas()

    def to_polars(self) -> Any:
        """As a `polars.DataFrame`."""
        return importlib.import_module("polars").DataFrame(self)

    def _head(self) -> tuple[list[list[str]], str]:
        cells = [list(map(_cell, row)) for row in [self.columns, *self._rows(0, _SHOWN_ROWS)]]
        shown = f"the first {_SHOWN_ROWS} of " if len(self) > _SHOWN_ROWS else ""
        return cells, f"({shown}{len(self):,} row{'' if len(self) == 1 else 's'})"

    def __repr__(self) -> str:
        cells, count = self._head()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        return "\n".join([*("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells), count])

    def _body(self) -> str:
        cells, count = self._head()
        tags = ["<th>", *["<td>"] * _SHOWN_ROWS]
        rows = (
            "<tr>" + "".join(tag + html.escape(cell) for cell in row) for tag, row in zip(tags, cells, strict=False)
        )
        return f'<div class="frame"><table>{"".join(rows)}</table></div><p>{count}</p>'

    def _page(self) -> _native.Page:
        notes = "".join(f"<p><small>{html.escape(note)}</small></p>" for note in self.notes)
        return _native.Page(type(self).__name__, self._body() + notes)

    def _repr_html_(self) -> str:
        return self._page().element()

    def save_html(self, path: Path) -> None:
        """Writes what a notebook shows of it as a page that needs nothing else."""
        self._page().save(path)


class Matches(Table):
    """A row for each match, in the order in which they were found.

    The columns are `pattern`, the `by` fields, `start`, `end`, `row_indices` and the `emit` fields, and under uncertain
    rules `probability` and `standard_error`. `row_indices` are places in the input as it was given, from 0.
    """

    def __init__(self, collected: _native.Collected, notes: Sequence[str] = (), kind: str = "matches") -> None:
        super().__init__(collected.table(kind), notes)
        self._collected, self._kind = collected, kind

    def events(self) -> Table:
        """A row for each match, step and input row: `match_index`, `pattern`, `step`, `row_index` and `time`.

        After `run(..., events=True)` the input's own columns follow.
        """
        return Table(self._collected.events(self._kind))

    @property
    def expired(self) -> Matches:
        """The partial matches that timed out, under `expired=True`."""
        return Matches(self._collected, kind="expired")

    @property
    def broken_assumptions(self) -> Matches:
        """Where the input did what an `assume never` says that it does not."""
        return Matches(self._collected, kind="broken")

    @property
    def forecasts(self) -> Table:
        """Those of an engine that forecasts."""
        return Table(self._collected.forecasts())

    @property
    def notices(self) -> list[Notice]:
        """The events that an engine handed back, the keys that it set aside, and its decisions about models."""
        return self._collected.notices()

    @property
    def rows_taken(self) -> int:
        """How many events of the input were taken."""
        return self._collected.taken()

    @property
    def is_complete(self) -> bool:
        """False if a limit was reached, so that matches may be missing. A warning has then said which."""
        return self._collected.is_whole()

    def _body(self) -> str:
        return super()._body() + self._collected.page(self._kind, "Rows are counted from 1 here.").body()


class Report(Table):
    """A command's answer. It prints as the command does, and is a table with a row for each of its records."""

    def __init__(self, report: _native.Report, notes: Sequence[str] = ()) -> None:
        super().__init__(report.table(), notes)
        self._report = report

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        """What the command prints with `--format jsonl`. Rows are counted from 1 there."""
        records: list[dict[str, Any]] = json.loads(self._report.json())
        return records

    @property
    def ok(self) -> bool:
        """False if a test has failed, `verify` has a finding, or a limit has left the answer incomplete."""
        return not self._report.has_finding()

    def __bool__(self) -> bool:
        """The same as `ok`, so that `assert rules.test()` fails when it should."""
        return self.ok

    def __repr__(self) -> str:
        return self._report.text().rstrip()

    def _body(self) -> str:
        return re.sub(r"<p><b>Note:</b>.*", lambda note: in_python_terms(note[0]), self._report.page().body())
