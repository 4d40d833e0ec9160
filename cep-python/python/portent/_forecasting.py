"""Learns to forecast matches, and scores that."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from typing_extensions import Unpack

from . import _native, _options
from ._calls import call
from ._engine import Engine
from ._errors import TrainingError
from ._inputs import Input, Rows, read
from ._options import Horizon, Path, flags
from ._results import Report, Table
from ._rules import Rules
from ._values import with_values

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


def _compiled(rules: Rules | Path) -> Rules:
    return rules if isinstance(rules, Rules) else Rules(rules)


class Forecaster:
    """Gives the chance, after each event, that its key will have a match within a horizon.

    It has a model for each pattern and horizon, and pickles.
    """

    def __init__(
        self, rules: Rules | Path, horizon: Horizon | Sequence[Horizon], **options: Unpack[_options.Training]
    ) -> None:
        """`horizon` is a duration such as `"10m"`, a number of the key's events, or a list of those.

        The options are the flags of `portent train`, such as `pattern`, `ignore` and `tune_for`.
        """
        self.rules = _compiled(rules)
        """The rules, with their tables and parameters."""
        self._flags = flags({"horizon": horizon}) + flags(options, _options.Training.__optional_keys__)
        self._models: _native.Models | None = None
        self._notes: list[str] = []

    @classmethod
    def _of(cls, models: _native.Models, options: _options.Training) -> Forecaster:
        # "3 events" is written as its number.
        horizons = [horizon.split()[0] for _, horizon in models.tasks()]
        forecaster = cls(Rules._of(models.rules()), horizons, **options)
        forecaster._models = models
        return forecaster

    @classmethod
    def load(
        cls, path: Path, *, tables: Mapping[str, Rows] | None = None, parameters: Mapping[str, object] | None = None
    ) -> Forecaster:
        """Reads a file of `save`, of `portent train` or of Rust. It holds the rules, but no rows of their tables."""
        models = _native.Models.load(os.path.expanduser(path))
        return cls._of(models.with_rules(with_values(models.rules(), tables, parameters)), {})

    def save(self, path: Path) -> None:
        """Writes the file that `portent train` would."""
        self._fitted.save(os.path.expanduser(path))

    @property
    def _fitted(self) -> _native.Models:
        if self._models is None:
            raise TrainingError("the forecaster has no model yet; call `fit` first")
        return self._models

    def fit(self, history: Input, /, **options: Unpack[_options.Reading]) -> Forecaster:
        """Learns from a frame or from files, and gives itself. The options say how to read them, as for `Rules.run`."""
        events, given = read(history, options, _options.Reading.__optional_keys__)
        self._models, self._notes = call(lambda watcher: self.rules._native.train(watcher, events, self._flags + given))
        return self

    @property
    def tasks(self) -> list[tuple[str, str]]:
        """The pattern and the horizon of each model."""
        return self._fitted.tasks()

    @property
    def validation(self) -> Report:
        """Each model's scores in validation, its settings, and the features that matter."""
        return Report(self._fitted.report(), self._notes)

    def predict_proba(self, data: Input, /, **options: Unpack[_options.Predict]) -> NDArray[np.float64]:
        """The probability after each row, in the input's own order. It is NaN for a row that the pattern does not see.

        With several models there is a column for each, in the order of `tasks`. Each call starts with no memory of
        earlier events; an `engine` keeps that.
        """
        import numpy as np

        events, given = read(data, options, _options.Predict.__optional_keys__)
        floats, _ = call(lambda watcher: self._fitted.probabilities(watcher, events, given))
        probabilities = np.frombuffer(floats, dtype=np.float64)
        return probabilities if len(self.tasks) == 1 else probabilities.reshape(-1, len(self.tasks))

    def forecast(self, data: Input, /, **options: Unpack[_options.Forecast]) -> Table:
        """A row for each forecast, in time order, with its key, `row_index`, `probability`, `alert` and expected wait.

        The options are the flags of `portent forecast`, such as `threshold`, `explain` and `adapt`.
        """
        events, given = read(data, options, _options.Forecast.__optional_keys__)
        return Table(*call(lambda watcher: self._fitted.forecast(watcher, events, given)))

    def engine(self, *, snapshot: bytes | None = None, **options: Unpack[_options.Forecasting]) -> Engine:
        """An engine that gives forecasts beside the matches. With `adapt=True` it keeps its models fresh."""
        flags(options, _options.Forecasting.__optional_keys__)
        return Engine(self._fitted, options, snapshot)

    def __getstate__(self) -> dict[str, Any]:
        models = self._models and (Rules._of(self._models.rules()), self._models.to_bytes())
        return {**vars(self), "_models": models}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if state["_models"] is not None:
            rules, models = state["_models"]
            self._models = _native.Models.from_bytes(rules._native, models)

    def __repr__(self) -> str:
        return "<Forecaster: not fitted>" if self._models is None else repr(self.validation)

    def _repr_html_(self) -> str | None:
        return None if self._models is None else self.validation._repr_html_()


class Backtest(Report):
    """The scores of each model on events that it was not trained on. A notebook shows them with charts."""

    forecaster: Forecaster
    """As it was trained on the first part."""
    forecasts: Table
    """Those for the second part, each with its `outcome`. That is null where the input does not settle it."""


def backtest(
    rules: Rules | Path, data: Input, /, horizon: Horizon | Sequence[Horizon], **options: Unpack[_options.Backtest]
) -> Backtest:
    """Trains on the first part of the events, forecasts the rest, and scores that.

    The options are the flags of `portent backtest`. `train` is the first part: a share, which is 0.7 by default, a
    duration or a date. With `adapt=True` the models are kept fresh, and compared with frozen ones.
    """
    native, (events, given) = _compiled(rules)._native, read(data, options, _options.Backtest.__optional_keys__)
    given += flags({"horizon": horizon})
    (report, models, forecasts), notes = call(lambda watcher: native.backtest(watcher, events, given))
    training: Any = {name: value for name, value in options.items() if name in _options.Training.__optional_keys__}
    result = Backtest(report, notes)
    result.forecaster, result.forecasts = Forecaster._of(models, training), Table(forecasts)
    return result
