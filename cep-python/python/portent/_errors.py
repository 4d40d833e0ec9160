"""The exceptions, and the one warning."""

from typing import Any

from ._options import in_python_terms


class PortentError(Exception):
    """The base of the package's exceptions."""

    matches: Any = None
    """The `Matches` that `Engine.push_batch` had found before this."""

    def __str__(self) -> str:
        return in_python_terms(super().__str__())


class RulesError(PortentError, ValueError):
    """The rules have mistakes, or read a column that the input lacks. The message underlines each place."""

    def __init__(self, message: str, line: int, column: int) -> None:
        super().__init__(message, line, column)
        self.line = line
        """The line of the first mistake, from 1."""
        self.column = column
        """Its column, from 1."""

    def __str__(self) -> str:
        return str(self.args[0]).removeprefix("error: ")


class OptionError(PortentError, ValueError):
    """An option, a parameter or a question has a value that it cannot have."""


class InputError(PortentError, ValueError):
    """Events, a table or a file cannot be read, used or saved."""


class TrainingError(PortentError):
    """The events cannot support a model, or a forecaster has not been fitted."""


class LimitError(PortentError):
    """A limit on memory or state was reached. The message names the option that raises it."""


class InternalError(PortentError):
    """Portent has a bug."""


class PortentWarning(UserWarning):
    """Something that is probably a mistake, such as a type that no event has."""
