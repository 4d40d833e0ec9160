//! The flags of `run` for uncertain events, and the loading of the networks that rules name.

use std::path::Path;

use anyhow::Context;
use clap::ValueEnum;
use portent::{
    Engine, EngineBuilder, Rules,
    uncertain::{Method, Uncertainty},
};

use crate::terminal;

#[derive(Default, clap::Args)]
#[group(id = "uncertainty-flags")]
pub struct Args {
    /// How the chances of a match's constraints are combined [default: exact].
    #[arg(long, value_enum, value_name = "METHOD", help_heading = "Uncertain rules")]
    uncertainty: Option<MethodName>,
    /// Samples for a probability that has no exact solution [default: 10000].
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), help_heading = "Uncertain rules")]
    samples: Option<u32>,
    /// The seed of those samples.
    #[arg(long, default_value_t = 0, help_heading = "Uncertain rules")]
    pub seed: u64,
    /// The most possible partial matches that one key may hold [default: 100000].
    #[arg(long, value_name = "N", help_heading = "Uncertain rules")]
    max_alternatives: Option<usize>,
}

#[derive(Clone, Copy, ValueEnum)]
enum MethodName {
    /// Follow which readings each constraint depends on.
    Exact,
    /// The published method: constraints are independent, and every event is sure.
    Cep2u,
}

/// Applies the flags. Networks are found beside the rules file.
pub fn configure(
    builder: EngineBuilder,
    args: &Args,
    rules: &Rules,
    rules_path: &Path,
) -> anyhow::Result<EngineBuilder> {
    if !rules.is_uncertain()
        && (args.uncertainty.is_some() || args.samples.is_some() || args.max_alternatives.is_some())
    {
        terminal::warn("the rules declare no error, probability, confidence or network, so no match has a probability");
    }
    let mut settings = Uncertainty::new().seed(args.seed);
    if let Some(MethodName::Cep2u) = args.uncertainty {
        settings = settings.method(Method::Cep2u);
    }
    settings = args.samples.into_iter().fold(settings, Uncertainty::samples);
    settings = args.max_alternatives.into_iter().fold(settings, Uncertainty::max_alternatives);
    let folder = crate::rules::folder_of(rules_path);
    let read = |file: String| cep_io::read_text(folder.join(file));
    Ok(builder.uncertainty(settings.load_networks(rules, read)?))
}

/// Gives a running engine the networks that new rules name.
pub fn reload_networks(engine: &mut Engine, rules: &Rules, rules_path: &Path) -> anyhow::Result<()> {
    for file in rules.patterns().iter().filter_map(|pattern| pattern.network.as_deref()) {
        let text = cep_io::read_text(crate::rules::folder_of(rules_path).join(file))?;
        engine.set_network(file, text.parse().with_context(|| file.to_owned())?)?;
    }
    Ok(())
}
