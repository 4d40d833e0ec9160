"""Learns patterns from history."""

from functools import cached_property

from typing_extensions import Unpack

from . import _native, _options
from ._calls import call
from ._inputs import Input, read
from ._results import Report
from ._rules import Rules


class Discovered(Report):
    """A row for each rule or query that was found, best first. It prints as a rules file, with the evidence."""

    @cached_property
    def rules(self) -> Rules:
        """Them all, ready to run or to forecast."""
        return Rules(self._report.text() + "\n")

    def __bool__(self) -> bool:
        """Whether anything was found."""
        return len(self) > 0


def discover(data: Input, /, **options: Unpack[_options.Discover]) -> Discovered:
    """Finds a few short rules that tell the traces with a label from the others.

    `trace_by` names the columns that make a trace. One of these says which traces are positive:

    - `label='status = "fail"'`: those with such an event;
    - `cut_after='status = "fail"'`: each such event ends one;
    - `before='status = "fail"', window="10m"`: the time before each such event is one.

    With `support`, it lists instead all the strictest queries that this share of the positive traces match. The other
    options are the flags of `portent discover` too.
    """
    events, given = read(data, options, _options.Discover.__optional_keys__)
    return Discovered(*call(lambda watcher: _native.discover(watcher, events, given)))
