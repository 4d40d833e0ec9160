"""The snippets of the manual, and the cells of the notebook."""

import ast
import json
import re
import shutil
from pathlib import Path
from typing import Any

import pytest
from conftest import REPOSITORY


@pytest.mark.filterwarnings("error::portent.PortentWarning")
@pytest.mark.parametrize("page", ["docs/python.md", "cep-python/README.md", "README.md"])
def test_each_snippet_prints_the_text_after_it(
    page: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]
) -> None:
    monkeypatch.chdir(tmp_path)
    shutil.copy(REPOSITORY / "cep-cli/data/ais_demo.csv.gz", tmp_path)
    text, names = (REPOSITORY / page).read_text("utf-8"), {}
    snippets = re.findall(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", text, re.DOTALL)
    assert snippets or page == "README.md"
    for code, shown in snippets:
        exec(code, names)  # noqa: S102 - the manual is ours
        printed = capsys.readouterr().out
        assert re.fullmatch(re.escape(shown).replace("…\\\n", "(?s:.*)"), printed) or not shown, printed


def test_the_notebook_runs_and_draws(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(REPOSITORY / "cep-python/examples")
    names: dict[str, Any] = {}
    pictures = 0
    for cell in json.loads(Path("ferry.ipynb").read_text("utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            *statements, last = ast.parse("".join(cell["source"])).body
            exec(compile(ast.Module(statements, []), "cell", "exec"), names)  # noqa: S102 - the notebook is ours
            assert isinstance(last, ast.Expr), "each cell shows something"
            shown = eval(compile(ast.Expression(last.value), "cell", "eval"), names)
            pictures += "<svg" in getattr(shown, "_repr_html_", str)()
    assert pictures >= 3
