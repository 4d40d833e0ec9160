//! Trains models, keeps them in files, and forecasts with them.

use std::path::Path;

use anyhow::{Context, Result};
use portent::{
    Engine, EngineBuilder, Output, Rules,
    arrow::RecordBatch,
    driver::{Checkpoint, Driver, HostError, Sink},
    forecast::{Forecast, Model, Task},
    io::ReadOptions,
};

use super::{Events, Report, Rulebook, forecasts::Forecasts, parse, read_ahead};
use crate::{
    adaptation,
    alerting::AlertArgs,
    commands::{forecast, train},
    input::InputArgs,
    limits::{LimitArgs, SetAsideKeys, as_flags},
    report, scores, terminal, watcher,
};

/// A model for each of some patterns and horizons, with their rules.
#[derive(Clone, Debug)]
pub struct Models {
    /// The rules, with their tables and parameters.
    pub book: Rulebook,
    pub(super) all: Vec<Model>,
}

#[derive(clap::Args)]
struct TrainArgs {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    training: train::TrainingArgs,
    #[command(flatten)]
    limits: LimitArgs,
}

#[derive(clap::Args)]
struct ForecastArgs {
    #[arg(long)]
    explain: bool,
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    alerting: AlertArgs,
    #[command(flatten)]
    adaptation: adaptation::Args,
    #[command(flatten)]
    limits: LimitArgs,
}

struct Outlets<F> {
    deliver: F,
    log: adaptation::Log,
    set_aside: SetAsideKeys,
}

impl<F: FnMut(&Forecast<'_>)> Sink for Outlets<F> {
    fn write(&mut self, output: Output<'_>) -> Result<(), HostError> {
        match &output {
            Output::Forecast(forecast) => (self.deliver)(forecast),
            Output::SetAside(key) => self.set_aside.tell(&key.pattern, &key.to_string()),
            other => self.log.note(other),
        }
        Ok(())
    }

    fn warn(&mut self, message: &str) {
        terminal::warn(as_flags(message));
    }
}

impl Models {
    /// `portent train`.
    pub fn train(book: &Rulebook, events: &Events, flags: &[String]) -> Result<Self> {
        let mut args = parse::<TrainArgs>(flags, events.paths())?;
        args.input.frame = events.frame();
        let book = book.with(book.loaded()?);
        let rules = args.training.rules(&book.rules);
        let history = args.input.open_for(&rules, ReadOptions::new())?.read_all()?;
        Ok(Self { all: args.training.fit(&rules, args.limits.get(), &[history])?, book })
    }

    /// Reads a file that `portent train` saved. A table's `from` is looked for beside it.
    pub fn load(path: &Path) -> Result<Self> {
        let all = forecast::load(path)?;
        let (name, rules) = (path.display().to_string(), portent::forecast::rules_of(&all, path));
        let rules = rules.with_context(|| name.clone())?;
        Ok(Self { book: Rulebook { place: path.into(), files: vec![(name, rules.source().into())], rules }, all })
    }

    /// Saves a file that `portent forecast` reads.
    pub fn save(&self, path: &Path) -> Result<()> {
        portent::io::save(path, self.to_bytes()?).context("the model was not saved")
    }

    /// The contents of that file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(Model::all_to_bytes(&self.all)?)
    }

    /// The models in such contents, for the rules that they were trained on.
    pub fn from_bytes(book: Rulebook, bytes: &[u8]) -> Result<Self> {
        Ok(Self { book, all: Model::all_from_bytes(bytes)? })
    }

    /// What each forecasts.
    pub fn tasks(&self) -> impl Iterator<Item = &Task> {
        self.all.iter().map(Model::task)
    }

    /// What `portent train` prints.
    pub fn report(&self) -> Result<Report> {
        let text = self.all.iter().map(train::in_words).collect::<Result<Vec<_>>>()?.join("\n");
        Ok(Report {
            page: Some(report::of_models(&self.all)?),
            ..Report::new(text, self.all.iter().map(train::record))?
        })
    }

    /// The rules of the models, as read, and the settings of an engine that forecasts with them.
    pub(super) fn builder(&self) -> Result<(Rules, EngineBuilder)> {
        let rules = self.book.with(portent::forecast::needed_by(&self.all, &self.book.rules).as_read()).loaded()?;
        let builder = self.all.iter().cloned().fold(Engine::builder(&rules), EngineBuilder::forecast);
        Ok((rules, builder))
    }

    /// `portent forecast`.
    pub fn forecast(&self, events: &Events, flags: &[String]) -> Result<RecordBatch> {
        let (args, mut forecasts) =
            (parse::<ForecastArgs>(flags, events.paths())?, Forecasts::new(&self.book.rules, &self.all));
        forecasts.explanations = args.explain.then(Vec::new);
        self.drive(args, events, |forecast| forecasts.add(forecast, None))?;
        forecasts.table()
    }

    /// For each row of the input, in its order, the probability that each model gave after it; NaN if it gave none.
    pub fn probabilities(&self, events: &Events, flags: &[String]) -> Result<Vec<f64>> {
        let (mut all, width) = (Vec::new(), self.all.len());
        let last_row = self.drive(parse(flags, events.paths())?, events, |forecast| {
            let Some((row, model)) =
                (forecast.row() as usize).checked_sub(1).zip(scores::place_of(forecast, &self.all))
            else {
                return;
            };
            all.resize(all.len().max((row + 1) * width), f64::NAN);
            // A match of another pattern brings its last row again, and may have waited for later ones.
            if all[row * width + model].is_nan() {
                all[row * width + model] = forecast.probability();
            }
        })?;
        all.resize(events.frame().map_or(last_row as usize, |frame| frame.rows()) * width, f64::NAN);
        Ok(all)
    }

    fn drive(&self, mut args: ForecastArgs, events: &Events, deliver: impl FnMut(&Forecast<'_>)) -> Result<u64> {
        args.input.frame = events.frame();
        args.input.check_distinct(&[], &[&args.adaptation.decisions])?;
        let (rules, builder) = self.builder()?;
        let builder = args.alerting.apply(args.input.delay(builder.limits(args.limits.get().set_aside(true))));
        let mut driver =
            Driver::new(args.adaptation.forecast(builder, args.seed, false).build()?).stop_on(&watcher::stop());
        let learned_from = self.tasks().flat_map(Task::fields);
        let mut input = args.input.open_for(&rules, ReadOptions::new().fields(learned_from))?;
        input.header().map_or(Ok(()), |header| forecast::check_fields(&rules, &self.all, header))?;
        let log = args.adaptation.log(&args.input.kafka, &Checkpoint::default())?;
        let mut outlets = Outlets { deliver, log, set_aside: SetAsideKeys::default() };
        let last_row = read_ahead::drive(&mut driver, &mut input, &mut outlets)?.last_row;
        // An input without a header has shown its fields only now.
        if !input.fields.is_empty() {
            forecast::check_fields(&rules, &self.all, &Vec::from_iter(input.fields.clone()))?;
        }
        terminal::warn_of_keys(&driver.engine().unseen());
        outlets.log.finish().map(|()| last_row)
    }
}
