"""Takes frames, paths and single values of any library, without importing one."""

import datetime as dt
import decimal
import enum
import importlib
import os
import sys
import uuid
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

from . import _native
from ._errors import InputError, PortentError
from ._options import Path, flags


class ArrowStream(Protocol):
    """A frame of pandas, polars, pyarrow or DuckDB, or of any other library that exports Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Input = ArrowStream | Path | Sequence[Path]
"""A frame, a file, or several files to merge by time."""
Rows = ArrowStream | Path | Iterable[Mapping[str, object]]
"""The rows of a `table`."""


def _is_a(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _as_times(values: Any) -> Any:
    """A pandas index as times, or None if it holds something else. Durations count from 1970."""
    pd = sys.modules["pandas"]
    if isinstance(values, pd.PeriodIndex):
        return values.to_timestamp()
    if values.dtype.kind == "m":
        return pd.Timestamp(0) + values
    return values if values.dtype.kind == "M" or values.inferred_type in ("date", "datetime") else None


def _index_as_columns(frame: Any) -> tuple[Any, str | None]:
    """A pandas frame with the levels of its index that mean something as columns, and the one that holds times.

    A level without a name only labels rows, unless it holds times. A model could learn from it.
    """
    index, time = frame.index, None
    frame = frame.reset_index(drop=True)
    names = (name if isinstance(name, tuple) else (name,) for name in frame.columns)
    frame.columns = [".".join(filter(None, map(str, parts))) for parts in names]
    for place, name in enumerate(index.names):
        level = index.get_level_values(place)
        times = _as_times(level)
        if name is None and times is not None:
            name = "time_index" if "time" in frame.columns else "time"
        if name is not None and str(name) not in frame.columns:
            frame.insert(0, str(name), level if times is None else times)
        time = time or (None if times is None else str(name))
    return frame, time


def _in_arrow_types(frame: Any) -> Any:
    """That frame with periods as their starts. What Arrow has no type for is text, as it would be in a file."""
    pd = sys.modules["pandas"]
    for place, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, pd.PeriodDtype):
            frame.isetitem(place, frame.iloc[:, place].dt.to_timestamp())
        elif isinstance(dtype, pd.SparseDtype):
            frame.isetitem(place, frame.iloc[:, place].sparse.to_dense())
        elif dtype.kind == "c" or pd.api.types.is_object_dtype(dtype):
            column = frame.iloc[:, place]
            try:
                values = pd.arrays.ArrowExtensionArray(importlib.import_module("pyarrow").array(column))
            except (ValueError, TypeError, NotImplementedError, OverflowError):
                values = column.astype("string")
            frame.isetitem(place, values)
    return frame


def _in_standard_types(frame: Any) -> Any:
    """A polars frame without the types that it exports in ways of its own."""
    pl = sys.modules["polars"]

    def standard(dtype: Any) -> Any:
        if isinstance(dtype, pl.List):
            return pl.List(standard(dtype.inner))
        if isinstance(dtype, pl.Array):
            return pl.Array(standard(dtype.inner), dtype.size)
        if isinstance(dtype, pl.Struct):
            return pl.Struct({field.name: standard(field.dtype) for field in dtype.fields})
        return {"Null": pl.Boolean, "Int128": pl.Decimal(38, 0), "UInt128": pl.Decimal(38, 0)}.get(str(dtype), dtype)

    for name in [name for name, dtype in frame.schema.items() if dtype == pl.Object]:
        frame = frame.with_columns(pl.Series(name, [None if it is None else str(it) for it in frame[name]], pl.String))
    changed = {name: standard(dtype) for name, dtype in frame.schema.items() if standard(dtype) != dtype}
    return frame.cast(changed) if changed else frame


def _events(source: Any) -> tuple[_native.Events, str | None]:
    paths = source if isinstance(source, list | tuple) else [source]
    if paths and all(isinstance(path, str | os.PathLike) for path in paths):
        return _native.Events.of_paths([os.path.expanduser(path) for path in paths]), None
    source = source.collect() if _is_a(source, "polars", "LazyFrame") else source
    if not hasattr(source, "__arrow_c_stream__") or type(source).__name__ in ("Series", "ChunkedArray"):
        raise TypeError(
            f"expected a path, or a frame of pandas (from 2.2), polars, pyarrow or DuckDB, not {type(source).__name__}"
        )
    try:
        time = None
        if _is_a(source, "pandas", "DataFrame"):
            source, time = _index_as_columns(source)
            source = _in_arrow_types(source)
        elif _is_a(source, "polars", "DataFrame"):
            source = _in_standard_types(source)
        return _native.Events.of_stream(source.__arrow_c_stream__()), time
    except (PortentError, ImportError, MemoryError):
        raise
    except Exception as error:
        # pyarrow names the column in a second argument.
        raise InputError(f"the frame cannot be read as Arrow: {'; '.join(map(str, error.args))}") from error


def read(source: Input, options: Mapping[str, object], allowed: Iterable[str]) -> tuple[_native.Events, list[str]]:
    """The events of an input, and the flags for these options. A time index is the time, unless they name another."""
    given = flags(options, allowed)
    events, time = _events(source)
    return events, given + flags({"time": time if options.get("time") is None else None})


def table_rows(rows: Rows) -> object:
    """The rows of a table, as the native code takes them."""
    is_frame = hasattr(rows, "__arrow_c_stream__") or _is_a(rows, "polars", "LazyFrame")
    return _events(rows)[0] if is_frame or isinstance(rows, str | os.PathLike) else rows


def plain(value: Any, name: str) -> object:
    """What stands for a value that is not of a built-in type. The native code asks for it."""
    if _is_a(value, "numpy", "datetime64") or _is_a(value, "numpy", "timedelta64"):
        return value.astype(f"{value.dtype.kind}8[us]").item()
    if _is_a(value, "numpy", "floating"):
        # By its digits, so that a float32 of 0.1 stays 0.1.
        return float(str(value))
    if _is_a(value, "numpy", "generic") or _is_a(value, "numpy", "ndarray"):
        return value.tolist()
    if value is getattr(sys.modules.get("pandas"), "NA", None):
        return None
    if isinstance(value, decimal.Decimal):
        if not value.is_finite():
            return float(value)
        if value == int(value):
            return int(value)
        return float(value) if decimal.Decimal(repr(float(value))) == value else f"{value:f}".rstrip("0")
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, uuid.UUID | dt.time):
        return str(value)
    if isinstance(value, Mapping) or _is_a(value, "pandas", "Series"):
        return dict(value.items())
    if hasattr(value, "__arrow_c_stream__"):
        raise InputError(f"`{name}`: a {type(value).__name__} is no single event or value; `push_batch` takes a frame")
    raise InputError(f"`{name}`: a {type(value).__name__} is no value; give a number, text, a time, a list or a dict")
