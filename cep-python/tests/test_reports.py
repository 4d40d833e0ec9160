"""Discovery, verification, explanations and tests, and how results show themselves."""

import pickle
from pathlib import Path

import numpy as np
import polars as pl
import portent
import pytest
from conftest import command

DOORS = """pattern LeftOpen { match Open then no Close for 10m  by door }
test "nobody closes" { 0s Open(door = "a")  wait 10m  expect LeftOpen(door = "a") at 10m }
test "wrong" { 0s Open(door = "a")  15m Close(door = "a")  expect no LeftOpen }"""


@pytest.fixture
def jobs() -> pl.DataFrame:
    """A job fails if it is evicted."""
    random, rows = np.random.default_rng(0), []
    for job in range(120):
        steps = [*random.choice(["queue", "run", "poll"], 3), *(["evict", "fail"] if job % 3 == 0 else ["poll"])]
        rows += [(job + 200 * place, f"j{job}", str(status)) for place, status in enumerate(steps)]
    return pl.DataFrame(rows, schema=["time", "job", "status"], orient="row")


def test_discovered_rules_run(jobs: pl.DataFrame) -> None:
    found = portent.discover(jobs, trace_by="job", label='status = "fail"')
    assert "evict" in found["rule"][0] and (found["support"], found["false_positives"]) == ([40], [0])
    assert set(found.rules.run(jobs)["job"]) == set(jobs.filter(status="fail")["job"])
    assert "A positive trace" in found._repr_html_()


def test_a_mistake_in_a_label_is_underlined(jobs: pl.DataFrame) -> None:
    with pytest.raises(portent.RulesError, match=r"\^"):
        portent.discover(jobs, trace_by="job", label="status = = 3")


def test_queries_are_the_commands(jobs: pl.DataFrame, tmp_path: Path) -> None:
    jobs.write_csv(tmp_path / "jobs.csv")
    found = portent.discover(jobs, trace_by="job", attributes=["status"], support=0.3)
    printed = command("discover", tmp_path / "jobs.csv", "--trace-by=job", "--attributes=status", "--support=0.3")
    assert found["rules"] == [line["rules"] for line in printed] != []


def test_a_report_is_false_with_a_finding() -> None:
    rules = portent.Rules(DOORS)
    assert rules.test(filter="nobody") and not rules.test()
    assert rules.test()["passed"] == [True, False] and "FAILED  wrong" in str(rules.test())
    assert rules.verify() and rules.verify(lateness="1m", max_delay="1m")
    assert not rules.verify(lateness="5m", max_delay="1m")


def test_verify_compares_with_a_file_and_writes_tests(tmp_path: Path) -> None:
    text = "pattern Large {{ match Buy(amount > {}) }}"
    (tmp_path / "old.cep").write_text(text.format(100))
    rules = portent.Rules(text.format(500))
    compared = rules.verify(against=tmp_path / "old.cep")
    assert (compared["question"], compared["verdict"]) == (["added", "lost"], ["impossible", "possible"])
    tested = portent.Rules(f"{rules}\n{rules.verify(tests=True)}").test()
    assert tested["passed"] == [True, True]


def test_why_takes_a_key() -> None:
    frame = pl.DataFrame({"time": [0, 60, 0], "type": ["Open", "Close", "Open"], "door": ["a", "a", "b"]})
    why = portent.Rules(DOORS).why(frame, key={"door": "a"}, close_at_end=True)
    assert why["matches"] == [0] and 'door = "a"' in str(why)
    assert portent.Rules(DOORS).why(frame, key="b", close_at_end=True)["matches"] == [1]


def test_uncertain_rules_give_probabilities() -> None:
    rules = portent.Rules("event T { v: float error normal(0, 1) }  pattern Hot { match T(v > 30) }")
    frame = pl.DataFrame({"time": [1, 2], "type": "T", "v": [30.0, 31.0]})
    matches = pickle.loads(pickle.dumps(rules)).run(frame)
    assert matches["probability"] == pytest.approx([0.5, 0.8413447], abs=1e-6)
    assert matches["row_indices"] == [[0], [1]]


def test_expired_matches_and_broken_assumptions_are_tables() -> None:
    rules = portent.Rules("pattern P { match A then B  within 5s }  assume never { match C }")
    with pytest.warns(portent.PortentWarning, match="breaks an assumption 1 time"):
        matches = rules.run(pl.DataFrame({"time": [0, 10, 20], "type": ["A", "C", "B"]}), expired=True)
    assert (len(matches), matches.expired["row_indices"], matches.broken_assumptions["row_indices"]) == (
        0,
        [[0]],
        [[1]],
    )


def test_the_users_text_stays_text(tmp_path: Path) -> None:
    hostile = "<script>\x1b[2J"
    rules = portent.Rules('pattern P { match event(`<b>` != "<script>"){2}  by `<b>` }')
    frame = pl.DataFrame({"time": [1, 2], "<b>": hostile})
    matches = rules.run(frame)
    matches.save_html(tmp_path / "page.html")
    pages = [it._repr_html_() for it in (rules, matches, matches.events(), rules.why(frame))]
    for page in [*pages, (tmp_path / "page.html").read_text()]:
        assert "<script" not in page and "\x1b" not in page and "<b><" not in page
    assert "<svg" in pages[1] and "&lt;script&gt;" in pages[1]
    assert "\x1b" not in repr(matches) and matches["<b>"] == [hostile]
