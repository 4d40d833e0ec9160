"""Complex event processing on data frames: recognise, forecast, discover and verify patterns in events.

Start at `Rules`, `Forecaster` and `discover`.
"""

from ._discovery import Discovered, discover
from ._engine import Engine
from ._errors import (
    InputError,
    InternalError,
    LimitError,
    OptionError,
    PortentError,
    PortentWarning,
    RulesError,
    TrainingError,
)
from ._forecasting import Backtest, Forecaster, backtest
from ._native import VERSION
from ._outputs import Forecast, Match, Notice
from ._results import Matches, Report, Table
from ._rules import Rules

__version__ = VERSION
__all__ = [
    "Backtest",
    "Discovered",
    "Engine",
    "Forecast",
    "Forecaster",
    "InputError",
    "InternalError",
    "LimitError",
    "Match",
    "Matches",
    "Notice",
    "OptionError",
    "PortentError",
    "PortentWarning",
    "Report",
    "Rules",
    "RulesError",
    "Table",
    "TrainingError",
    "backtest",
    "discover",
]

# Tracebacks, help and pickles then show the names that users write.
for _name in __all__:
    globals()[_name].__module__ = __name__
