#!/usr/bin/env python3
"""Tests the last release's manual and examples against today's code; see CONTRIBUTING.md.

.ci/released.py [CARGO FLAGS]    check, with the features that the flags turn on
.ci/released.py --move COMMIT    make that commit the release
"""

import json
import os
import re
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
# A copy, because a checkout may have no history. Git notes the commit inside it.
RELEASE = ROOT / ".ci/released.tar.gz"
MANUAL = ["README.md", "docs/*.md", "examples", "cep-cli/examples", "rules"]
# The test targets that read the folder in PORTENT_MANUAL, each with the name of those tests.
TESTS = {"cli": "manual::", "engine": "docs::"}
# What the manual's programs depend on.
CRATES = ["portent", "anyhow", "rand", "rand_distr", "serde", "tokio"]


def upgrade_steps(changelog: str) -> Iterator[tuple[str, str]]:
    """The text before and after, for each `diff` block under "Unreleased"."""
    unreleased = changelog.partition("\n## Unreleased\n")[2].partition("\n## ")[0]
    for indent, block in re.findall(r"^( *)```diff\n(.*?)^ *```", unreleased, re.MULTILINE | re.DOTALL):
        lines = [line.removeprefix(indent) for line in block.splitlines()]
        old, new = ("\n".join(line[1:] for line in lines if not line.startswith(other)) for other in "+-")
        if not old:
            sys.exit(f"CHANGELOG.md: this step does not say what it replaces:\n{block}")
        yield old, new


def unpack(folder: Path) -> None:
    """Writes the released files, as a user would have them after following the changelog."""
    steps = list(upgrade_steps((ROOT / "CHANGELOG.md").read_text("utf-8")))
    with tarfile.open(RELEASE) as archive:
        print(f"The release is commit {archive.pax_headers['comment']}.")
        for member in archive:
            if file := archive.extractfile(member):
                text = file.read().decode()
                for old, new in steps:
                    if old in text:
                        print(f"{member.name}: upgraded {old!r}")
                        text = text.replace(old, new)
                (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
                (folder / member.name).write_text(text, "utf-8")


def cargo(*arguments: str) -> list[Any]:
    result = subprocess.run(["cargo", *arguments, "--locked"], stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode != 0:
        sys.exit(result.returncode)
    return [json.loads(line) for line in result.stdout.splitlines()]


def build(flags: list[str]) -> tuple[dict[str, str], list[str]]:
    """The test binaries, and rustc's flags for a program that uses the libraries built with them.

    A package of its own would compile every crate again.
    """
    targets = [f"--test={name}" for name in TESTS]
    messages = cargo("test", "--no-run", "--message-format=json-render-diagnostics", *targets, *flags)
    built = [message for message in messages if message["reason"] == "compiler-artifact"]
    [metadata] = cargo("metadata", "--format-version=1", *flags)
    members = [node for node in metadata["resolve"]["nodes"] if node["id"] in metadata["workspace_members"]]
    direct = {package for node in members for package in node["dependencies"]}
    rustc = ["--edition=2024"]
    for name in CRATES:
        libraries = [it for it in built if it["package_id"] in direct and it["target"]["name"] == name]
        # A build script may have an unoptimised copy of its own.
        library = max(libraries, key=lambda it: it["profile"]["opt_level"])
        rlib = next(Path(file) for file in library["filenames"] if file.endswith(".rlib"))
        rustc += [f"--extern={name}={rlib}", f"-Ldependency={rlib.parent}"]
        if name == "portent":
            rustc += [f'--cfg=feature="{feature}"' for feature in library["features"]]
    return {it["target"]["name"]: it["executable"] for it in built if it["profile"]["test"]}, rustc


def commands(folder: Path, flags: list[str]) -> Iterator[list[str | Path]]:
    binaries, rustc = build(flags)
    for target, name in TESTS.items():
        if ": test" not in subprocess.check_output([binaries[target], "--list", name], text=True):
            sys.exit(f"The target `{target}` no longer has tests named {name}")
        yield [binaries[target], name]
    for page in [folder / "README.md", *sorted(folder.glob("docs/*.md"))]:
        if "```rust" in page.read_text("utf-8"):
            yield ["rustdoc", page, "--test", *rustc]
    (folder / "built").mkdir()
    for source in [*sorted(folder.glob("examples/*.rs")), *folder.glob("cep-cli/examples/*/main.rs")]:
        name = source.parent.name if source.stem == "main" else source.stem
        yield ["rustc", source, "-o", folder / "built" / name, "--cap-lints=allow", *rustc]
    yield [".ci/examples", folder, folder / "built"]


def main(arguments: list[str]) -> None:
    os.chdir(ROOT)
    if arguments[:1] == ["--move"]:
        subprocess.check_call(["git", "archive", "--output", RELEASE, arguments[1], *MANUAL])
        return
    with tempfile.TemporaryDirectory(prefix="released-") as folder:
        unpack(Path(folder))
        sys.stdout.flush()
        os.environ["PORTENT_MANUAL"] = folder
        failed = [command for command in commands(Path(folder), arguments) if subprocess.call(command) != 0]
    if failed:
        names = "".join(f"  {Path(program).name} {first}\n" for program, first, *_ in failed)
        sys.exit(f"The released manual no longer works:\n{names}Mend that, or put the upgrade step in CHANGELOG.md.")


if __name__ == "__main__":
    main(sys.argv[1:])
