//! `portent bayes`: one query of a Bayesian network, or the default network of a pattern.

use std::path::PathBuf;

use anyhow::Context;
use portent::uncertain::Network;
use serde_json::{Map, json};

use crate::{
    Status,
    results::{FormatArgs, OutputFormat},
    terminal,
};

/// Ask a Bayesian network for one posterior, or export a pattern's default network.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  portent bayes rules.cep --export Fault > fault.bif\n  portent bayes fault.bif Fault --given Temp=true"
)]
pub struct Args {
    /// A network in BIF; with --export, a rules file.
    file: PathBuf,
    /// The variable asked about.
    #[arg(value_name = "VAR", required_unless_present = "export")]
    variable: Option<String>,
    /// What has been observed.
    #[arg(long, value_name = "VAR=STATE", num_args = 1.., value_parser = observation)]
    given: Vec<(String, String)>,
    /// Print this pattern's default network as BIF, to enrich and attach with `network`.
    #[arg(long, value_name = "PATTERN", conflicts_with_all = ["variable", "given", "format"])]
    export: Option<String>,
    #[command(flatten)]
    format: FormatArgs,
}

/// A state may itself hold `=`, as in `CO2Report=>=7.5`.
fn observation(text: &str) -> Result<(String, String), &'static str> {
    let (variable, state) = text.split_once('=').ok_or("write it as VAR=STATE")?;
    Ok((variable.into(), state.into()))
}

pub fn run(args: Args) -> anyhow::Result<Status> {
    if let Some(pattern) = &args.export {
        let network = Network::of_pattern(&crate::rules::load(&args.file)?, pattern)?;
        terminal::print(network.to_string().trim_end())?;
        return Ok(Status::Done);
    }
    let (name, variable) = (args.file.display(), args.variable.unwrap_or_default());
    let text = cep_io::read_text(&args.file)?;
    let evidence: Vec<_> = args.given.iter().map(|(variable, state)| (variable.as_str(), state.as_str())).collect();
    let posterior = text.parse::<Network>().and_then(|network| network.posterior(&variable, &evidence));
    let posterior = posterior.with_context(|| name.to_string())?;

    let mut results = args.format.results();
    if args.format.get() == OutputFormat::Jsonl {
        let states: Map<_, _> =
            posterior.states().map(|(state, probability)| (state.into(), probability.into())).collect();
        results.write(&json!({ "variable": variable, "posterior": states, "evidence_probability": posterior.evidence_probability() }))?;
    } else {
        for (state, probability) in posterior.states() {
            results.write(&json!({ "variable": variable, "state": state, "probability": probability }))?;
        }
    }
    results.finish()?;
    Ok(Status::Done)
}
