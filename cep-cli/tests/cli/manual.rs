//! Plays the shell blocks of the manual through the binary.
//!
//! Each page has its own folder, with the repository's `rules/` and the demo's `ais_demo.csv.gz`.
//!
//! - A block whose first line is `# FILE.ext` makes that file, and so does `$ cat FILE` in a `console` block.
//! - Any other `$` line runs in bash, and must print the lines below it: all of its results, in which a line `…` stands
//!   for any lines, and any of its notes, warnings and errors.
//! - An `sh` block runs in bash and must succeed, where a finding counts as success.
//! - `cargo run --release --` stands for `portent`. Other `cargo` lines are left to `.ci/run`.

use std::{fs, os::unix::fs::symlink, process::Command};

use crate::sandbox::{Sandbox, repository};

/// This one needs workers and a broker, so the Kafka tests play it.
const DEPLOYMENT: &str = "deployment.md";
const PRELUDE: &str = r#"set -eo pipefail
portent() { "$PORTENT" "$@" || [ $? = 3 ]; }
cargo() { if [ "$1 $2 $3" = "run --release --" ]; then shift 3; portent "$@"; fi; }
"#;

/// Whether a text is the parts of `shown` between its gaps, in order, with anything in those.
fn fits(text: &str, shown: &str) -> bool {
    let Some((before, after)) = shown.split_once("…\n") else { return text == shown };
    let Some(rest) = text.strip_prefix(before.trim_end_matches(' ')) else { return false };
    rest.char_indices().map(|(at, _)| at).chain([rest.len()]).any(|at| fits(&rest[at..], after))
}

/// Returns the standard output and the standard error.
fn bash(sandbox: &Sandbox, script: &str, succeeds: bool) -> [String; 2] {
    let mut bash = Command::new("bash");
    bash.args(["-c", &format!("{PRELUDE}{script}")]).env("PORTENT", env!("CARGO_BIN_EXE_portent"));
    let output = bash.current_dir(sandbox.path("")).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.success(), succeeds, "{script}\nprinted:\n{stdout}{stderr}");
    [stdout, stderr]
}

fn check(sandbox: &Sandbox, command: &str, shown: &str) {
    let is_remark = |line: &&str| ["note: ", "warning: "].iter().any(|label| line.starts_with(label));
    let (results, error) = shown.split_at(shown.find("error: ").unwrap_or(shown.len()));
    let (remarks, results): (Vec<_>, Vec<_>) = results.split_inclusive('\n').partition(is_remark);
    // A terminal would choose the table.
    let is_bare = command.starts_with("portent ")
        && !["|", " > ", "--format", "--output"].iter().any(|part| command.contains(part));
    let script = if is_bare { format!("{command} --format table") } else { command.into() };
    let [stdout, stderr] = bash(sandbox, &script, error.is_empty());
    assert!(fits(&stdout, &results.concat()), "`{command}` printed:\n{stdout}{stderr}");
    assert!(remarks.iter().chain([&error]).all(|remark| stderr.contains(remark)), "`{command}` said:\n{stderr}");
}

/// Says how many blocks it ran.
pub fn play(page: &str) -> usize {
    let (sandbox, mut blocks) = (Sandbox::new(), 0);
    symlink(repository("rules"), sandbox.path("rules")).unwrap();
    symlink(repository("cep-cli/data/ais_demo.csv.gz"), sandbox.path("ais_demo.csv.gz")).unwrap();
    for (language, text) in page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
        let name = text.lines().next().and_then(|line| line.strip_prefix("# "));
        match (language, name.filter(|name| name.contains('.') && !name.contains(' '))) {
            (_, Some(name)) => fs::write(sandbox.path(name), text).unwrap(),
            ("sh", None) => _ = bash(&sandbox, text, true),
            ("console", None) => {
                for entry in format!("\n{text}").split("\n$ ").skip(1).map(|entry| format!("{}\n", entry.trim_end())) {
                    let (command, shown) = entry.split_once('\n').unwrap();
                    match command.strip_prefix("cat ").filter(|name| !name.contains(' ')) {
                        Some(name) => fs::write(sandbox.path(name), shown).unwrap(),
                        None => check(&sandbox, command, shown),
                    }
                }
            }
            // Other tests compile the first two, and the third is for diagrams.
            ("rust" | "cep" | "text", None) => continue,
            _ => panic!("no test runs this `{language}` block:\n{text}"),
        }
        blocks += 1;
    }
    blocks
}

#[test]
fn every_block_of_the_manual_does_what_it_shows() {
    let paths = fs::read_dir(repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths =
        paths.filter(|path| path.extension().is_some_and(|ending| ending == "md") && !path.ends_with(DEPLOYMENT));
    let pages = paths.chain([repository("README.md").into()]).map(|path| fs::read_to_string(path).unwrap());
    assert!(pages.map(|page| play(&page)).sum::<usize>() >= 15);
}

#[test]
fn a_gap_stands_for_whole_lines_in_order() {
    assert!(fits("a\nb\nc\n", "a\n…\nc\n") && fits("a\nb\n", "…\nb\n") && fits("a\n b\n", "a\n  …\n"));
    assert!(!fits("a\nb\nc\n", "c\n…\na\n") && !fits("a\nb\n", "a\n"));
}
