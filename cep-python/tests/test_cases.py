"""The matcher's worked cases, through pandas and through polars."""

import json
from collections import Counter
from typing import Any

import pandas as pd
import polars as pl
import portent
import pytest
from conftest import REPOSITORY

FRAMES = {"pandas": pd.DataFrame, "polars": lambda events: pl.DataFrame(events, infer_schema_length=None)}


def summary(pattern: str, rows: list[int], fields: dict[str, Any]) -> tuple[object, ...]:
    rounded = {name: round(value, 9) if isinstance(value, float) else value for name, value in fields.items()}
    return pattern, tuple(rows), frozenset((name, value) for name, value in rounded.items() if value is not None)


@pytest.mark.filterwarnings("ignore::portent.PortentWarning")
@pytest.mark.parametrize("library", FRAMES)
@pytest.mark.parametrize("name", ["named", "flink", "random"])
def test_worked_cases(name: str, library: str) -> None:
    lines = (REPOSITORY / f"cep-runtime/tests/cases/matching-{name}.jsonl").read_text().splitlines()
    assert len(lines) >= 20
    for case in map(json.loads, lines):
        found = portent.Rules(case["rules"]).run(FRAMES[library](case["events"]), time_unit="s")
        emitted = found.columns[found.columns.index("row_indices") + 1 :]
        actual = Counter(
            summary(
                match["pattern"],
                [index + 1 for index in match["row_indices"]],
                {name.removeprefix("fields."): match[name] for name in emitted},
            )
            for match in found
        )
        assert actual == Counter(summary(**match) for match in case["matches"]), case["name"]
        beneath = {(event["match_index"], event["row_index"]) for event in found.events()}
        assert beneath == {(index, row) for index, rows in enumerate(found["row_indices"]) for row in rows}
