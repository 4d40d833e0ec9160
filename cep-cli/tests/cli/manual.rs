//! Plays the shell blocks of the manual through the binary.
//!
//! Each page has its own folder, with the repository's `rules/` and the demo's `ais_demo.csv.gz`.
//!
//! - A block whose first line is `# FILE.ext` makes that file, and so does `$ cat FILE` in a `console` block.
//! - Any other `$` line runs in bash, and must print the lines below it: all of its results, in which a line `…` stands
//!   for any lines, and any of its notes, warnings and errors.
//! - An `sh` block runs in bash and must succeed, where a finding counts as success.
//! - `cargo run FLAGS --` stands for `portent`. Other `cargo` lines are left to `.ci/run`.
//!
//! `PORTENT_MANUAL` names the folder of a released manual to play instead. What that shows for people to read may have
//! changed since: the wording of messages, the demos, and any table but that of `run`.

use std::{env, fs, os::unix::fs::symlink, path::PathBuf, process::Command};

use crate::{
    sandbox::{Sandbox, repository},
    shell::{flags, helps},
};

/// This one needs workers and a broker, so the Kafka tests play it.
const DEPLOYMENT: &str = "deployment.md";
const PRELUDE: &str = r#"set -eo pipefail
portent() { "$PORTENT" "$@" || [ $? = 3 ]; }
cargo() { case "$*" in "run --release -- "*) portent "${@:4}" ;; "run --profile quick -- "*) portent "${@:5}" ;; esac; }
"#;

fn released() -> Option<PathBuf> {
    env::var_os("PORTENT_MANUAL").map(PathBuf::from)
}

/// The full path of a file of the manual under test, such as `docs/input.md`.
pub fn manual(name: &str) -> PathBuf {
    released().map_or_else(|| repository(name).into(), |folder| folder.join(name))
}

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let paths = fs::read_dir(manual("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    paths.chain([manual("README.md")]).map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
}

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
    let is_for_people = (is_bare || command.contains(" demo")) && !command.starts_with("portent run ");
    if released().is_none() || !is_for_people {
        assert!(fits(&stdout, &results.concat()), "`{command}` printed:\n{stdout}{stderr}");
    }
    if released().is_none() {
        assert!(remarks.iter().chain([&error]).all(|remark| stderr.contains(remark)), "`{command}` said:\n{stderr}");
    }
}

/// Says how many blocks it ran.
pub fn play(page: &str) -> usize {
    let (sandbox, mut blocks) = (Sandbox::new(), 0);
    symlink(manual("rules"), sandbox.path("rules")).unwrap();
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
            // Other tests run the first three, and the last is for diagrams.
            ("rust" | "cep" | "python" | "text", None) => continue,
            _ => panic!("no test runs this `{language}` block:\n{text}"),
        }
        blocks += 1;
    }
    blocks
}

#[test]
fn every_block_of_the_manual_does_what_it_shows() {
    let pages = pages().filter(|(path, _)| !path.ends_with(DEPLOYMENT));
    assert!(pages.map(|(_, page)| play(&page)).sum::<usize>() >= 15);
}

/// Most flags stand only in tables and prose, where no block runs them.
#[test]
fn every_flag_of_the_manual_exists() {
    let helps = helps();
    let known: Vec<_> =
        helps.iter().flat_map(|(_, help)| flags(help)).flat_map(|flag| flag.split([' ', '['])).collect();
    for (path, page) in pages() {
        let ours = page.split(['`', '\n']).filter(|piece| !piece.contains("cargo "));
        let words = ours.flat_map(|piece| piece.split(|c: char| !c.is_alphanumeric() && c != '-'));
        for flag in
            words.filter(|word| word.strip_prefix("--").is_some_and(|name| name.starts_with(char::is_alphabetic)))
        {
            assert!(known.contains(&flag) || flag == "--help", "{}: no command has {flag}", path.display());
        }
    }
}

#[test]
#[should_panic(expected = "printed")]
fn a_page_that_shows_other_matches_fails() {
    play(
        "```console\n$ cat a.cep\npattern P { match A }\n$ cat a.csv\ntime,type\n1,A\n\
          $ portent run a.cep a.csv --count\npattern  count\nP            2\n```",
    );
}

#[test]
fn a_gap_stands_for_whole_lines_in_order() {
    assert!(fits("a\nb\nc\n", "a\n…\nc\n") && fits("a\nb\n", "…\nb\n") && fits("a\n b\n", "a\n  …\n"));
    assert!(!fits("a\nb\nc\n", "c\n…\na\n") && !fits("a\nb\n", "a\n"));
}
