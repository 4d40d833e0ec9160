//! The flags that keep a forecaster fresh, and the log of what they lead to.

mod comparison;

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use portent::{
    Batch, EngineBuilder, Output, Span,
    adapt::{
        Adaptation, BayesianTuner, Entry, Outcome,
        policy::{self, Action, Never},
    },
    driver::Checkpoint,
    forecast::{Model, Score},
};

use crate::{
    kafka::KafkaArgs,
    results::{OutputFormat, Results},
    terminal::{self, counted},
};

pub use self::comparison::{Decisions, Period, PolicyComparison};

#[derive(Clone, Debug, clap::Args)]
#[group(id = "adaptation")]
#[command(next_help_heading = "Adaptation")]
pub struct Args {
    /// Keep the model fresh: score it each period, and replace it when a new one does better.
    #[arg(long)]
    adapt: bool,
    /// How much time each score covers [default: about an eighth of the training data].
    #[arg(long, value_name = "D", requires = "adapt", value_parser = positive_span)]
    period: Option<Span>,
    /// How much of the past new models learn from [default: as much as the first one, or 8 periods if that is more].
    #[arg(long, value_name = "D", requires = "adapt", value_parser = positive_span)]
    window: Option<Span>,
    /// When to train a new model [default: auto].
    #[arg(long, requires = "adapt", value_parser = PossibleValuesParser::new(policy::NAMES))]
    policy: Option<String>,
    /// Write each decision there, with its reason, as JSON Lines or CSV.
    #[arg(long, value_name = "FILE", requires = "adapt")]
    pub decisions: Option<PathBuf>,
}

pub fn positive_span(text: &str) -> Result<Span, String> {
    let span = text.parse::<Span>().map_err(|error| error.to_string())?;
    if span > Span::ZERO { Ok(span) } else { Err("it must be above zero".into()) }
}

fn starting_after_training(adaptation: Adaptation, [_, test]: &[Batch; 2]) -> Adaptation {
    adaptation.start_at(test.times().first().copied().unwrap_or_default())
}

/// The tuner of every command that trains.
pub fn tuner(seed: u64) -> BayesianTuner {
    BayesianTuner::new().seed(seed).threads(2)
}

impl Args {
    fn adaptation(&self, seed: u64) -> Adaptation {
        let mut adaptation = Adaptation::new().tuner(tuner(seed));
        if let Some(period) = self.period {
            adaptation = adaptation.period(period);
        }
        if let Some(window) = self.window {
            adaptation = adaptation.window(window);
        }
        if let Some(policy) = self.policy.as_deref().and_then(policy::named) {
            adaptation = adaptation.policy(policy);
        }
        adaptation
    }

    /// A live input never waits for a training. A file would be over before the first one, so it waits for each.
    pub fn forecast(&self, builder: EngineBuilder, seed: u64, is_live: bool) -> EngineBuilder {
        match (self.adapt, is_live) {
            (false, _) => builder,
            (true, false) => builder.adapt(self.adaptation(seed)),
            (true, true) => builder.adapt(self.adaptation(seed).background()),
        }
    }

    /// For an engine that replays its training data, and goes on to the test data.
    pub fn backtest(&self, builder: EngineBuilder, seed: u64, parts: &[Batch; 2]) -> EngineBuilder {
        if self.adapt { builder.adapt(starting_after_training(self.adaptation(seed), parts)) } else { builder }
    }

    /// Opens the log, going on with that of the checkpoint.
    pub fn log(&self, kafka: &KafkaArgs, checkpoint: &Checkpoint) -> Result<Log> {
        let open = |path| Results::stdout(OutputFormat::for_file(path)).into_place(path, "beside", checkpoint, kafka);
        let file = self.decisions.as_deref().map(open).transpose()?;
        Ok(Log { is_adapting: self.adapt, file, ..Log::default() })
    }

    /// Ends a backtest: runs the frozen models over the same periods, and says how the two compare.
    pub fn conclude(
        &self,
        mut log: Log,
        (models, scores): (&[Model], &[Score]),
        frozen: EngineBuilder,
        parts: &[Batch; 2],
    ) -> Result<Vec<PolicyComparison>> {
        let adaptive = Decisions { log: log.kept.take().unwrap_or_default(), scores: scores.to_vec() };
        log.finish()?;
        if adaptive.log.is_empty() {
            return Ok(Vec::new());
        }
        let frozen =
            Decisions::of(frozen.adapt(starting_after_training(self.adaptation(0).policy(Never), parts)), parts)?;
        let comparisons = PolicyComparison::of_each(models, &frozen, &adaptive);
        for (model, comparison) in models.iter().zip(&comparisons) {
            terminal::summary(format_args!("{}: {}", crate::scores::name(model, models), comparison.verdict()));
        }
        Ok(comparisons)
    }
}

/// Takes the engine's decisions.
#[derive(Default)]
pub struct Log {
    is_adapting: bool,
    file: Option<Results>,
    /// Every entry, if they are wanted at the end.
    kept: Option<Vec<Entry>>,
    periods: u64,
    retrainings: u64,
    optimisations: u64,
    deployed: u64,
    failed: u64,
    error: Option<anyhow::Error>,
}

impl Log {
    /// Keeps the entries for [`Args::conclude`]. An endless stream must not.
    pub fn keeping(self) -> Self {
        Self { kept: Some(Vec::new()), ..self }
    }

    /// Takes an output if it is a decision.
    #[inline]
    pub fn note(&mut self, output: &Output<'_>) {
        if let Output::Adaptation(entry) = output {
            self.record(entry);
        }
    }

    /// If the file cannot be written, that is reported at once and again by [`finish`](Self::finish).
    fn record(&mut self, entry: &Entry) {
        match (entry.outcome(), entry.action()) {
            (None, _) => self.periods += 1,
            (_, Action::Optimise) => self.optimisations += 1,
            _ => self.retrainings += 1,
        }
        self.deployed += u64::from(entry.outcome() == Some(Outcome::Deployed));
        if entry.outcome() == Some(Outcome::Failed) {
            self.failed += 1;
            if self.failed == 1 {
                terminal::warn(entry);
            }
        }
        if let Some(Err(error)) = self.file.as_mut().map(|file| file.write(entry).and_then(|()| file.flush())) {
            terminal::warn(format_args!("{error:#}; forecasting goes on without the log"));
            (self.file, self.error) = (None, Some(error));
        }
        self.kept.iter_mut().for_each(|kept| kept.push(entry.clone()));
    }

    /// Makes the file last.
    pub fn save(&mut self, checkpoint: &mut Checkpoint) -> Result<()> {
        self.file.iter_mut().try_for_each(|file| file.save(checkpoint))
    }

    /// Closes the file, and prints what was done.
    pub fn finish(self) -> Result<()> {
        if self.is_adapting && self.periods == 0 {
            terminal::warn(
                "no period was scored before the input ended, so nothing was adapted; try a shorter --period",
            );
        } else if self.is_adapting {
            let failures = if self.failed > 0 { format!(", {} failed", self.failed) } else { String::new() };
            terminal::summary(format_args!(
                "adapted over {}: {}, {}, {} deployed{failures}",
                counted(self.periods, "period", "periods"),
                counted(self.retrainings, "retraining", "retrainings"),
                counted(self.optimisations, "optimisation", "optimisations"),
                counted(self.deployed, "model", "models"),
            ));
        }
        self.error.map_or_else(|| self.file.map_or(Ok(()), Results::finish), Err)
    }
}
