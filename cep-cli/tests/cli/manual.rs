//! Plays the manual's `console` blocks through the binary.
//!
//! `$ cat FILE` and a `cep` block that begins with `# FILE` make a file. `$ portent …` must print the lines below it: all
//! of its results, in which a line `…` stands for any lines, and any of its warnings.

use std::fs;

use crate::sandbox::{Outcome, Sandbox, repository};

/// Whether a text is the parts of `shown` between its gaps, in order, with anything in those.
fn fits(text: &str, shown: &str) -> bool {
    let Some((before, after)) = shown.split_once("…\n") else { return text == shown };
    let Some(rest) = text.strip_prefix(before) else { return false };
    rest.char_indices().map(|(at, _)| at).chain([rest.len()]).any(|at| fits(&rest[at..], after))
}

fn check(command: &str, shown: &str, Outcome { stdout, stderr, .. }: Outcome) {
    let (warnings, results): (Vec<_>, Vec<_>) =
        shown.split_inclusive('\n').partition(|line| line.starts_with("warning: "));
    assert!(fits(&stdout, &results.concat()), "`{command}` printed:\n{stdout}{stderr}");
    assert!(warnings.iter().all(|warning| stderr.contains(warning)), "`{command}` warned:\n{stderr}");
}

/// Says how many commands it ran.
fn play(page: &str) -> usize {
    let (mut sandbox, mut commands) = (Sandbox::new(), 0);
    for block in page.split("```").skip(1).step_by(2) {
        if let Some((name, _)) = block.strip_prefix("cep\n# ").and_then(|rest| rest.split_once('\n')) {
            sandbox = if name.ends_with(".cep") { sandbox.with(name, &block["cep\n".len()..]) } else { sandbox };
        }
        for entry in block.strip_prefix("console").into_iter().flat_map(|session| session.split("\n$ ").skip(1)) {
            let entry = format!("{}\n", entry.trim_end());
            let (command, shown) = entry.split_once('\n').unwrap();
            match command.split_whitespace().collect::<Vec<_>>()[..] {
                ["cat", name] => sandbox = sandbox.with(name, shown),
                ["portent", ref args @ ..] => {
                    // A terminal would choose the table.
                    check(command, shown, sandbox.run(&[args, &["--format", "table"]].concat()));
                    commands += 1;
                }
                _ => panic!("cannot play `{command}`"),
            }
        }
    }
    commands
}

#[test]
fn every_session_in_the_manual_prints_what_it_shows() {
    let pages = fs::read_dir(repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    assert!(pages.map(|path| play(&fs::read_to_string(path).unwrap())).sum::<usize>() >= 5);
}
