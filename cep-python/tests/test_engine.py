"""An engine that is fed over time."""

import datetime as dt
import pickle
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import portent
import pytest

PAIR = "pattern Pair { match a: A then B  by user  within 1m  emit first = a.n }"


def event(time: object, kind: str, **fields: object) -> dict[str, Any]:
    return {"time": time, "type": kind, "user": "ada", "n": 1, **fields}


def test_events_are_put_in_order_and_late_ones_come_back() -> None:
    engine = portent.Rules(PAIR).engine(max_delay="5s")
    assert engine.push(event(12, "B")) == engine.push(event(10, "A", n=7)) == []
    [found] = engine.advance_to(20)
    assert (found.pattern, found["user"], found["first"], found.row_indices) == ("Pair", "ada", 7, [1, 0])
    [late] = engine.push(event(3, "A"))
    assert (late.kind, late.event["type"], late.event["time"].second) == ("late", "A", 3)


def test_rows_are_counted_on_across_frames_and_single_events() -> None:
    engine = portent.Rules(PAIR).engine()
    engine.push(event(1, "C"))
    assert len(engine.push_batch(pl.DataFrame([event(2, "C"), event(3, "A")]))) == 0
    with pytest.warns(portent.PortentWarning, match="1 event was late"):
        found = engine.push_batch(pd.DataFrame([event(4, "B"), event(0, "A")]))
    assert (found["row_indices"], [notice.kind for notice in found.notices]) == ([[2, 3]], ["late"])


@pytest.mark.parametrize("day", [dt.date(2020, 1, 1), pd.Timestamp("1969-12-31 23:59:58.5")])
def test_a_time_is_one_key_in_a_frame_and_in_a_dict(day: dt.date) -> None:
    engine = portent.Rules("pattern P { match event then event  by x  within 9d }").engine()
    rows = pd.DataFrame({"time": pd.to_datetime(["2021-01-01", "2021-01-02", "2021-01-03"]), "x": day})
    engine.push_batch(rows[:1])
    [first], [second] = engine.push(rows.iloc[1]), engine.push(next(rows[2:].itertuples(index=False)))
    assert first["x"] == second["x"] == pd.Timestamp(day, tz="UTC")


def test_a_type_that_never_came_is_told_of_at_the_end() -> None:
    engine = portent.Rules(PAIR).engine()
    engine.push(event(1, "A"))
    with pytest.warns(portent.PortentWarning, match="type `B`"):
        engine.finish()


def test_a_deadline_passes_with_time_or_at_the_close() -> None:
    rules = portent.Rules("pattern Stuck { match A then no B for 1m }")
    for end, count in [
        (lambda it: it.advance_to("1970-01-01T00:02"), 1),
        (portent.Engine.close, 1),
        (portent.Engine.finish, 0),
    ]:
        engine = rules.engine()
        engine.push(event(0, "B"))
        engine.push(event(0, "A"))
        assert engine.next_deadline.minute == 1
        assert len(end(engine)) == count


def test_a_pickle_holds_the_state_and_the_present_values() -> None:
    text = "table Bad { user: text } by user\nparam wait = 1s\npattern P { match a: A then B(user in Bad and time - a.time > wait) }"
    engine = portent.Rules(text, tables={"Bad": []}).engine(max_delay=dt.timedelta(seconds=2))
    engine.push(event(0, "A"))
    engine.set_table("Bad", pl.DataFrame({"user": ["ada"]}))
    engine.set_parameter("wait", "5s")
    copy = pickle.loads(pickle.dumps(engine))
    for it in (engine, copy):
        outputs = it.push(event(7, "B")) + it.push(event(6, "B", user="bo")) + it.push(event(5, "B")) + it.finish()
        assert [found.row_indices for found in outputs] == [[0, 1]]


def test_a_snapshot_restores_and_a_changed_pattern_is_told_of() -> None:
    engine = portent.Rules(PAIR).engine()
    engine.push(event(0, "A"))
    assert len(portent.Rules(PAIR).engine(snapshot=engine.snapshot()).push(event(1, "B"))) == 1
    with pytest.warns(portent.PortentWarning, match="Pair has changed"):
        portent.Rules(PAIR.replace("1m", "2m")).engine(snapshot=engine.snapshot())
    with pytest.raises(portent.InputError):
        portent.Rules(PAIR).engine(snapshot=engine.snapshot()[:-1])


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (np.int32(3), 3),
        (np.float32(0.1), 0.1),
        (np.bool_(True), True),
        (float("nan"), None),
        (pd.NA, None),
        (pd.NaT, None),
        (Decimal("1.50"), 1.5),
        (2**70, str(2**70)),
        (np.array([1, 2]), [1, 2]),
        (dt.timedelta(days=-1, microseconds=1), dt.timedelta(days=-1, microseconds=1)),
        (np.timedelta64(3, "s"), dt.timedelta(seconds=3)),
    ],
)
def test_values_of_any_library(given: object, expected: object) -> None:
    engine = portent.Rules("pattern P { match event  emit x = `in.x` }").engine()
    [found] = engine.push({"time": 0, "in": {"x": given}})
    assert found["x"] == expected


@pytest.mark.parametrize(
    "time",
    [
        pd.Timestamp("2026-03-02 10:00", tz="Europe/Paris"),
        np.datetime64("2026-03-02T09:00", "ns"),
        "2026-03-02 09:00",
        1772442000000,
    ],
)
def test_times_of_any_library(time: object) -> None:
    [found] = portent.Rules("pattern P { match A }").engine(time="at", type="step").push({"at": time, "step": "A"})
    assert found.start == dt.datetime(2026, 3, 2, 9, tzinfo=dt.timezone.utc)


def test_the_engine_goes_on_after_a_bad_event() -> None:
    engine, itself = portent.Rules(PAIR).engine(), []
    itself.append(itself)
    engine.push(event(0, "A"))
    for bad, cause in [
        ({"type": "B"}, "time"),
        (event(1, "B", n=object()), "`n`"),
        (event(1, "B", n=itself), "nested"),
    ]:
        with pytest.raises(portent.InputError, match=cause):
            engine.push(bad)
    with pytest.raises(portent.InputError, match="row 2"):
        engine.push_batch(pl.DataFrame([event(1, "B"), event(None, "B")]))
    assert len(engine.push(event(2, "B"))) == 1


def test_an_error_in_a_frame_keeps_what_was_found_before() -> None:
    engine = portent.Rules(PAIR).engine()
    with pytest.raises(portent.InputError, match="name of a pattern") as caught:
        engine.push_batch(pl.DataFrame([event(1, "A"), event(2, "B"), event(3, "Pair"), event(4, "A")]))
    assert (caught.value.matches["row_indices"], caught.value.matches.rows_taken) == ([[0, 1]], 2)
