"""A frame gives what the same data in a file would."""

import datetime as dt
import zoneinfo
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

import dateutil.tz
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import portent
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import command

UTC = dt.timezone.utc
RULES = """pattern P {
    match a: Open(price > 1.15 and tags = "x") then b: Close(size is missing or size > a.size)
    by    user
    emit  price = a.price, size = b.size, tags = a.tags, city = a.`place.city`, late = b.late
}"""
# Out of order, and with a missing value in each column that may have one.
ROWS = [
    (9, "Close", "a name that is longer than a view", "1.00", None, [], "Oslo", False),
    (1, "Open", "a name that is longer than a view", "1.20", 3, ["x", "y"], "Oslo", True),
    (2, "Open", "bo", "1.10", 1, ["x"], "Rome", None),
    (3, "Open", "bo", "2.50", 2, ["x"], None, True),
    (4, "Open", None, "9.00", 1, ["x"], "Rome", True),
    (5, "Open", "bo", None, 1, None, "Rome", True),
    (7, "Close", "bo", "0.00", 5, ["z"], "Rome", None),
    (6, "Close", "bo", "0.00", 2, ["z"], "Rome", True),
]


def at(minute: int) -> dt.datetime:
    return dt.datetime(2026, 3, 2, 9, minute, tzinfo=UTC)


EXPECTED = [
    ("P", "bo", at(3), at(7), [3, 6], 2.5, 5, ["x"], None, None),
    ("P", "a name that is longer than a view", at(1), at(9), [1, 0], 1.2, None, ["x", "y"], "Oslo", False),
]


def table() -> pa.Table:
    minutes, types, users, prices, sizes, tags, cities, late = zip(*ROWS, strict=True)
    columns = {
        "time": pa.array(map(at, minutes), pa.timestamp("us", "Asia/Tokyo")),
        "type": types,
        "user": users,
        "price": pa.array([price and Decimal(price) for price in prices], pa.decimal128(9, 2)),
        "size": sizes,
        "tags": tags,
        "place": [{"city": city} for city in cities],
        "late": late,
        "nothing": pa.nulls(len(ROWS)),
    }
    return pa.table(columns)


def chunked(rows: pa.Table) -> pa.Table:
    """Each column is cut elsewhere, and has an empty chunk."""
    cut = [[column[: at + 1], column[:0], column[at + 1 :]] for at, column in enumerate(rows.columns)]
    return pa.table([pa.chunked_array(part.combine_chunks() for part in parts) for parts in cut], rows.column_names)


FRAMES: dict[str, Callable[[pa.Table], Any]] = {
    "pyarrow": lambda rows: rows,
    "chunks": chunked,
    "a slice": lambda rows: pa.concat_tables([rows, rows, rows]).combine_chunks().slice(len(rows), len(rows)),
    "a stream": lambda rows: rows.to_reader(max_chunksize=3),
    "pandas": lambda rows: rows.to_pandas(),
    "pandas on Arrow": lambda rows: rows.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas categories": lambda rows: rows.to_pandas().astype(
        {"type": "category", "user": "category", "size": "category"}
    ),
    "pandas nullable": lambda rows: rows.to_pandas().astype({"size": "Int16", "late": "boolean", "price": "Float32"}),
    "a time index": lambda rows: rows.to_pandas().set_index("time"),
    "an unnamed time index": lambda rows: rows.to_pandas().set_index("time").rename_axis(None),
    "a time index of any name": lambda rows: rows.to_pandas().set_index("time").rename_axis("seen").assign(date=at(0)),
    "a time index that is a column too": lambda rows: rows.to_pandas().set_index("time", drop=False),
    "two levels": lambda rows: rows.to_pandas().set_index(["user", "time"]),
    "labels": lambda rows: rows.to_pandas().set_axis(range(80, 0, -10)),
    "polars": pl.DataFrame,
    "polars chunks": lambda rows: pl.concat([pl.DataFrame(rows[:3]), pl.DataFrame(rows[3:])], rechunk=False),
    "polars categories": lambda rows: pl.DataFrame(rows).cast(
        {"user": pl.Categorical, "type": pl.Enum(["Open", "Close"])}
    ),
    "polars' own types": lambda rows: (
        pl.DataFrame(rows)
        .cast({"size": pl.Int128})
        .with_columns(pl.Series("o", [object()] * 8), empty=[], s=pl.struct(n=None))
    ),
    "polars lazy": lambda rows: pl.DataFrame(rows).lazy(),
    "DuckDB": duckdb.from_arrow,
}


@pytest.mark.parametrize("kind", FRAMES)
def test_every_kind_of_frame_gives_the_same(kind: str) -> None:
    assert [tuple(match.values()) for match in portent.Rules(RULES).run(FRAMES[kind](table()))] == EXPECTED


def test_that_is_what_files_give(tmp_path: Path) -> None:
    (tmp_path / "rules.cep").write_text(RULES)
    pq.write_table(table(), tmp_path / "events.parquet")
    pl.DataFrame(table()).cast({"price": pl.Float64}).write_ndjson(tmp_path / "events.jsonl")
    for file in tmp_path.glob("events.*"):
        assert [tuple(match.values()) for match in portent.Rules(tmp_path / "rules.cep").run(file)] == EXPECTED
        assert [match["rows"] for match in command("run", tmp_path / "rules.cep", file)] == [[4, 7], [2, 1]]


def test_every_library_takes_the_results() -> None:
    matches = portent.Rules(RULES).run(table())
    assert pl.DataFrame(matches).rows() == EXPECTED
    assert matches.to_polars().equals(pl.DataFrame(matches))
    assert matches.to_arrow().to_pylist() == list(matches)
    assert list(matches.to_pandas()["user"]) == list(pd.DataFrame(matches)["user"]) == matches["user"]
    assert duckdb.sql("select sum(price) from matches").fetchall() == [(3.7,)]


def test_no_rows_still_have_their_columns() -> None:
    rules = portent.Rules(RULES)
    for empty in (table()[:0], pl.DataFrame(table()).clear(), duckdb.from_arrow(table()).limit(0)):
        assert pl.DataFrame(rules.run(empty)).columns == rules.run(table()).columns


def test_naive_times_are_in_the_zone_that_is_named() -> None:
    frame = pd.DataFrame({"time": pd.to_datetime(["2026-10-25 01:30", "2026-10-25 03:30"]), "type": ["A", "B"]})
    rules = portent.Rules("pattern P { match a: A then B  emit gap = time - a.time }")
    assert rules.run(frame)["gap"] == [dt.timedelta(hours=2)]
    assert rules.run(frame, time_zone="Europe/Paris")["gap"] == [dt.timedelta(hours=3)]


@pytest.mark.parametrize(
    ("zone", "hour"),
    [
        (dt.timezone(dt.timedelta(hours=2)), 10),
        (dt.timezone(dt.timedelta(hours=-5)), 17),
        (dt.timezone(dt.timedelta(hours=1), "CET"), 11),
        (zoneinfo.ZoneInfo("Europe/Paris"), 10),
        (dateutil.tz.gettz("Europe/Paris"), 10),
    ],
)
def test_zones_of_any_library(zone: dt.tzinfo, hour: int) -> None:
    frame = pd.DataFrame({"time": pd.to_datetime(["2026-07-01 12:00"]), "type": "A"})
    assert portent.Rules("pattern P { match A }").run(frame, time_zone=zone)["end"][0].hour == hour


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"type": "A"}, index=pd.period_range("1970-02", periods=1, freq="M")),
        pd.DataFrame({"type": "A", "time": pd.period_range("1970-02", periods=1, freq="M")}),
        pd.DataFrame({"type": "A"}, index=[dt.date(1970, 2, 1)]),
        pd.DataFrame({"type": "A"}, index=pd.to_timedelta([31], unit="D")),
        pd.DataFrame({"type": "A", "time": 12.5}, index=pd.to_datetime(["1970-02-01"])),
        pd.DataFrame({("type", ""): "A", ("x", "max"): 1}, index=pd.to_datetime(["1970-02-01"])),
    ],
)
def test_times_as_only_pandas_has_them(frame: pd.DataFrame) -> None:
    assert portent.Rules("pattern P { match A }").run(frame)["start"] == [dt.datetime(1970, 2, 1, tzinfo=UTC)]


def test_columns_that_arrow_has_no_type_for_are_text() -> None:
    frame = pd.DataFrame({"time": [1, 2, 3], "x": [1, "a", None], "c": 1j, "s": pd.arrays.SparseArray([0, 0, 1])})
    before = frame.copy()
    assert portent.Rules('pattern P { match event(contains(x, "1") or s = 1)  emit x = x }').run(frame)["x"] == [
        "1",
        None,
    ]
    pd.testing.assert_frame_equal(frame, before)


def test_no_matches_still_join_to_the_input() -> None:
    frame = pl.DataFrame({"time": [1], "user": ["ada"], "n": [1]})
    matches = pl.DataFrame(portent.Rules("pattern P { match event(n > 1)  by user, n }").run(frame))
    assert matches.select("user", "n").schema == frame.select("user", "n").schema


def test_long_columns_are_read_in_pieces_that_fit_together() -> None:
    """The sort's shortcut must look across chunks, and a piece of a list or a category must find its own values."""
    ids = np.arange(20_000)
    columns = {
        "time": ids.astype("datetime64[s]"),
        "id": ids,
        "name": pa.array(map(str, ids)).dictionary_encode(),
        "near": [[n, n + 1] for n in ids],
    }
    whole = pa.table(columns)
    swapped = pa.concat_tables([whole[9000:], whole[:9000]])
    rules = portent.Rules(
        "pattern P { match a: event(id % 997 = 0) then event(a.near = id and name = id)  select strict }"
    )
    starts = range(0, 20_000, 997)
    assert rules.run(whole)["row_indices"] == [[n, n + 1] for n in starts]
    assert rules.run(swapped)["row_indices"] == [[(n + 11_000) % 20_000, (n + 11_001) % 20_000] for n in starts]


def test_events_go_down_to_the_input_with_its_columns() -> None:
    rules = portent.Rules("pattern Pair { match a: A then B }  pattern Outer { match p: Pair then C }")
    frame = pl.DataFrame({"time": [3, 2, 1], "type": ["C", "B", "A"], "step": [30, 20, 10]})
    events = pl.DataFrame(rules.run(frame, events=True).events())
    assert events.select("match_index", "pattern", "step", "row_index", "fields.step").rows() == [
        (0, "Pair", "a", 2, 10),
        (0, "Pair", "B", 1, 20),
        (1, "Outer", "p.a", 2, 10),
        (1, "Outer", "p.B", 1, 20),
        (1, "Outer", "C", 0, 30),
    ]
    assert pl.DataFrame(rules.run(frame).events()).equals(events.drop("type", "fields.step"))


def test_tables_come_from_frames_files_and_lists(tmp_path: Path) -> None:
    text = "table Limits { card: text, most: float } by card\nparam slack = 0.0\npattern P { match event(sum > Limits[card].most + slack) }"
    frame, limits = pl.DataFrame({"time": [1, 2], "card": ["a", "b"], "sum": 7}), [{"card": "b", "most": 5}]
    pl.DataFrame(limits).write_csv(tmp_path / "limits.csv")
    for rows in (limits, pd.DataFrame(limits), tmp_path / "limits.csv"):
        rules = portent.Rules(text, tables={"Limits": rows})
        assert rules.run(frame)["row_indices"] == [[1]]
        assert len(rules.with_values(parameters={"slack": 2}).run(frame)) == 0
    with pytest.raises(portent.InputError, match=r"tables=\{'Limits'"):
        portent.Rules(text).run(frame)
