//! Inputs in the shape of real exports and of public bug reports. Each must give its matches or be refused.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::Value;

use crate::sandbox::{Sandbox, repository};

/// A case with both `matches` and a `refusal` may end either way.
#[derive(Deserialize)]
struct Case {
    name: String,
    rules: String,
    files: BTreeMap<String, File>,
    inputs: Vec<String>,
    #[serde(default)]
    flags: Vec<String>,
    matches: Option<Vec<BTreeMap<String, Value>>>,
    /// A word of the message.
    refusal: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum File {
    Text(String),
    Bytes { base64: String },
}

impl Case {
    fn fault(&self) -> Option<String> {
        let sandbox =
            self.files.iter().fold(Sandbox::new().with("rules.cep", &self.rules), |sandbox, (name, file)| match file {
                File::Text(text) => sandbox.with(name, text),
                File::Bytes { base64 } => sandbox.with(name, BASE64_STANDARD.decode(base64).unwrap()),
            });
        let given = self.inputs.iter().chain(&self.flags).map(String::as_str);
        let outcome = sandbox.run(&["run", "rules.cep"].into_iter().chain(given).collect::<Vec<_>>());
        let is_found = |(expected, found): (&BTreeMap<String, Value>, Value)| {
            expected
                .iter()
                .all(|(name, value)| found[name] == *value || found[name].is_null() && *value == serde_json::json!({}))
        };
        let is_right = match (outcome.status, &self.matches, &self.refusal) {
            (Some(0), Some(matches), _) => {
                matches.len() == outcome.lines().len() && matches.iter().zip(outcome.lines()).all(is_found)
            }
            (Some(1), _, Some(word)) => {
                outcome.stderr.lines().skip_while(|line| !line.starts_with("error")).any(|line| line.contains(word))
            }
            _ => false,
        };
        (!is_right).then(|| format!("{}: {outcome:?}", self.name))
    }
}

fn check(is_parquet: bool) {
    let lines = include_str!("cases/input.jsonl").lines().chain(include_str!("cases/input-flags.jsonl").lines());
    let cases = lines.map(|line| serde_json::from_str::<Case>(line).unwrap());
    let cases: Vec<_> =
        cases.filter(|case| case.files.keys().any(|name| name.ends_with(".parquet")) == is_parquet).collect();
    let faults: Vec<String> = cases.iter().filter_map(Case::fault).collect();
    assert!(!cases.is_empty() && faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn text_is_read_rightly_or_refused() {
    check(false);
}

#[test]
#[cfg(feature = "parquet")]
fn parquet_is_read_rightly() {
    check(true);
}

/// A position knows an input by checksums of its first rows, in formats whose reading has changed since.
#[test]
fn a_checkpoint_of_version_1_still_knows_its_input() {
    let inputs: &[(_, &[_])] = &[
        ("log.xes", &[]),
        ("latin.csv", &["--encoding", "windows-1252"]),
        #[cfg(feature = "parquet")]
        ("typed.parquet", &[]),
    ];
    for (name, flags) in inputs {
        let input = repository(&format!("cep-cli/tests/cli/fixtures/{name}"));
        let saved = std::fs::read(format!("{input}.checkpoint-v1")).unwrap();
        let sandbox = Sandbox::new().with("r.cep", "pattern P { match event(v > 0) }").with("saved", saved);
        let outcome = sandbox.run(&[&["run", "r.cep", &input, "--checkpoint", "saved"], *flags].concat());
        assert_eq!(outcome.exits(0).says("it was read before").stdout, "", "{name}");
    }
}
