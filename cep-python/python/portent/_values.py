"""Gives rules their tables and parameters, and takes those out again for a pickle."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from . import _native
from ._calls import call
from ._inputs import Rows, table_rows
from ._results import Table


def with_values(
    rules: _native.Rules, tables: Mapping[str, Rows] | None, parameters: Mapping[str, object] | None
) -> _native.Rules:
    """The rules with these rows for tables and these values for parameters."""
    for name, rows in (tables or {}).items():
        rules = rules.with_table(name, table_rows(rows))
    for name, value in (parameters or {}).items():
        rules = rules.with_parameter(name, value)
    return rules


class PortableRules(NamedTuple):
    """The files of some rules, and the values that they have been given."""

    place: str
    files: list[tuple[str, str]]
    tables: dict[str, list[dict[str, Any]]]
    parameters: dict[str, Any]

    @classmethod
    def of(cls, rules: _native.Rules) -> PortableRules:
        """Leaves out networks, and the tables that are still to be read from their files."""
        place, files = rules.files()
        return cls(str(place), files, {name: list(Table(rows)) for name, rows in rules.tables()}, rules.parameters())

    def compile(self) -> _native.Rules:
        """The rules again. Their warnings have been given before."""
        rules, _ = call(lambda watcher: _native.Rules.compile(watcher, self.place, self.files), is_quiet=True)
        return with_values(rules, self.tables, self.parameters)
