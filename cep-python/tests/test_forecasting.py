"""Forecasts, backtests and adaptation."""

import pickle
from pathlib import Path

import numpy as np
import polars as pl
import portent
import pytest
from conftest import OVERHEATS, command


def test_probabilities_follow_the_rows_in_any_order(forecaster: portent.Forecaster, machines: pl.DataFrame) -> None:
    probabilities, order = forecaster.predict_proba(machines), np.random.default_rng(0).permutation(len(machines))
    assert np.array_equal(forecaster.predict_proba(machines[order].to_pandas()), probabilities[order])
    near, far = machines["heat"].is_between(78, 79.5).to_numpy(), (machines["heat"] < 70).to_numpy()
    assert probabilities[near].mean() > 0.7 and probabilities[far].mean() < 0.1


def test_a_row_without_a_key_has_no_probability(forecaster: portent.Forecaster, machines: pl.DataFrame) -> None:
    frame = machines.head(3).with_columns(machine=pl.Series([None, "m0", None]))
    assert np.isnan(forecaster.predict_proba(frame)).tolist() == [True, False, True]


def test_models_are_the_commands_files(forecaster: portent.Forecaster, machines: pl.DataFrame, tmp_path: Path) -> None:
    (tmp_path / "hot.cep").write_text(OVERHEATS)
    machines.write_csv(events := tmp_path / "events.csv")
    forecaster.save(tmp_path / "python.model")
    command("train", tmp_path / "hot.cep", events, "--horizon=3", "--method=boosted", "-o", tmp_path / "command.model")
    printed = sorted(command("forecast", tmp_path / "python.model", events), key=lambda line: line["row"])
    expected = forecaster.predict_proba(machines)
    assert [line["probability"] for line in printed] == pytest.approx(expected, abs=1e-4)
    assert np.array_equal(portent.Forecaster.load(tmp_path / "command.model").predict_proba(events), expected)
    assert np.array_equal(pickle.loads(pickle.dumps(forecaster)).predict_proba(machines), expected)


def test_an_engine_forecasts_across_a_pickle(forecaster: portent.Forecaster, machines: pl.DataFrame) -> None:
    events, engine = machines.sort("time"), forecaster.engine()
    first = engine.push_batch(events[:800]).forecasts["probability"]
    [next_one] = [
        it
        for it in pickle.loads(pickle.dumps(engine)).push(events.row(800, named=True))
        if isinstance(it, portent.Forecast)
    ]
    assert [*first, next_one.probability] == forecaster.forecast(events)["probability"][:801]
    assert next_one.row_index == 800


def test_the_labels_of_a_pandas_index_are_not_learned_from(machines: pl.DataFrame) -> None:
    frame = machines.to_pandas()
    model = portent.Forecaster(OVERHEATS, [2, "5m"], method="boosted").fit(frame[frame["machine"] != "m1"])
    assert model.tasks == [("Hot", "2 events"), ("Hot", "5m")]
    assert model.predict_proba(machines).shape == (len(machines), 2)


@pytest.mark.filterwarnings("ignore:`lag` alone")
def test_a_model_reads_the_durations_that_it_learned_from(machines: pl.DataFrame) -> None:
    frame = machines.with_columns(lag=pl.duration(seconds=pl.col("heat").cast(pl.Int64)))
    model = portent.Forecaster(OVERHEATS, 3, method="boosted").fit(frame)
    assert any("lag" in it["feature"] for it in model.validation.records[0]["features"])
    assert model.predict_proba(frame).max() > 0.7
    assert "came within eta" not in model._repr_html_()


def test_a_backtest_scores_its_own_forecasts(machines: pl.DataFrame) -> None:
    result = portent.backtest(OVERHEATS, machines, horizon=3, train=0.5, method="boosted", adapt=True, period="2h")
    forecasts, [score] = pl.DataFrame(result.forecasts), result.records
    assert len(forecasts) == 800 and score["mcc"] > 0.7
    assert len(forecasts.filter("positive", "outcome")) == score["tp"] == result["tp"][0]
    assert machines[forecasts["row_index"]]["machine"].equals(forecasts["machine"])
    assert "<svg" in result._repr_html_() and "Adaptation" in result._repr_html_()
    assert result.forecaster.tasks == [("Hot", "3 events")]


def test_what_cannot_be_learned_or_forecast_says_why(forecaster: portent.Forecaster, machines: pl.DataFrame) -> None:
    with pytest.raises(portent.TrainingError, match="`fit`"):
        portent.Forecaster(OVERHEATS, 3).predict_proba(machines)
    with pytest.raises(portent.TrainingError, match="saw 5 events"):
        portent.Forecaster(OVERHEATS, 3).fit(machines.head(5))
    with pytest.raises(portent.OptionError, match="no pattern `Cold`"):
        portent.Forecaster(OVERHEATS, 3, pattern="Cold").fit(machines)
    with pytest.raises(portent.RulesError, match="heat"):
        forecaster.predict_proba(machines.drop("heat"))
