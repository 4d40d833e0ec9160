//! `portent forecast`.

mod printer;
#[cfg(feature = "cluster")]
mod spread;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use portent::{
    Engine, EngineBuilder, EnvelopeError, Output, Rules, Text,
    driver::{Checkpoint, Driver, HostError, Sink},
    forecast::{Model, ModelError, Score},
    io::ReadOptions,
};

use crate::{
    Status, adaptation,
    alerting::AlertArgs,
    driving::{DrivingArgs, Run},
    input::{Input, InputArgs},
    kafka,
    limits::{LimitArgs, SetAsideKeys, finding_at_limit},
    results::FormatArgs,
    scores::{self, figure},
    terminal::{self, counted},
    workers::WorkerArgs,
};

pub use self::printer::{Extras, Printer};

/// Give the chance of a coming match after each event.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portent forecast ferry.model today.csv --alerts")]
pub struct Args {
    /// A file that `portent train` saved.
    model: PathBuf,
    #[command(flatten)]
    input: InputArgs,
    /// Print only the forecasts with which a key turns positive.
    #[arg(long)]
    alerts: bool,
    /// Add what each forecast rests on: the state, and the features that moved it most.
    #[arg(long)]
    explain: bool,
    /// The seed of the searches for settings under --adapt.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Write the forecasts to this file (CSV if its name says so, else JSON Lines), or to kafka://BROKERS/TOPIC.
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    alerting: AlertArgs,
    #[command(flatten)]
    adaptation: adaptation::Args,
    #[command(flatten)]
    driving: DrivingArgs,
    #[command(flatten)]
    workers: WorkerArgs,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    values: crate::rules::ValueArgs,
}

impl Args {
    fn rules(&self, models: &[Model]) -> Result<Rules> {
        let rules = portent::forecast::rules_of(models, &self.model).with_context(|| self.model.display().to_string());
        self.values.apply(&rules?)
    }

    /// Kafka delivers at least once, so forecasts from it or for it say which they are.
    fn has_ids(&self) -> bool {
        self.input.is_topic() || self.output.as_deref().is_some_and(kafka::is_topic)
    }
}

struct ForecastOutlets {
    printer: Printer,
    log: adaptation::Log,
    only_alerts: bool,
    has_ids: bool,
    forecasts: u64,
    alerts: u64,
    set_aside: SetAsideKeys,
}

impl ForecastOutlets {
    fn open(ForecastJob { args, models, rules }: &ForecastJob<'_>, saved: &Checkpoint) -> Result<Self> {
        let (format, kafka) = (args.format.for_output(args.output.as_deref()), &args.input.kafka);
        let extras = Extras { id: args.has_ids(), explanation: args.explain, ..Extras::of(models) };
        let mut results = extras.results(format, rules);
        if let Some(path) = &args.output {
            results = results.into_place(path, "output", saved, kafka)?;
        }
        let (printer, log) = (Printer::new(results, format, extras), args.adaptation.log(kafka, saved)?);
        Ok(Self {
            printer,
            log,
            only_alerts: args.alerts,
            has_ids: args.has_ids(),
            forecasts: 0,
            alerts: 0,
            set_aside: SetAsideKeys::default(),
        })
    }

    fn count(&mut self, is_alert: bool) {
        (self.forecasts, self.alerts) = (self.forecasts + 1, self.alerts + u64::from(is_alert));
    }
}

impl Sink for ForecastOutlets {
    fn write(&mut self, output: Output<'_>) -> Result<(), HostError> {
        self.log.note(&output);
        if let Output::Forecast(forecast) = &output {
            self.count(forecast.is_alert());
            if forecast.is_alert() || !self.only_alerts {
                self.printer.write(forecast, self.has_ids.then(|| output.id()).flatten(), None);
            }
        } else if let Output::SetAside(key) = &output {
            self.set_aside.tell(&key.pattern, &key.to_string());
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), HostError> {
        Ok(self.printer.flush()?)
    }

    fn save(&mut self, checkpoint: &mut Checkpoint) -> Result<(), HostError> {
        self.printer.results.save(checkpoint)?;
        Ok(self.log.save(checkpoint)?)
    }

    fn note(&mut self, message: &str) {
        terminal::note(message);
    }

    fn warn(&mut self, message: &str) {
        terminal::warn(crate::limits::as_flags(message));
    }
}

/// Checks that an input with these fields has all that the rules and the learned conditions read.
pub fn check_fields(rules: &Rules, models: &[Model], present: &[Text]) -> Result<()> {
    rules.check_fields(present)?;
    for model in models {
        let absent: Vec<_> =
            model.fields().into_iter().filter(|name| !present.iter().any(|field| field == name)).collect();
        if !absent.is_empty() {
            bail!(
                "the model of `{}` learned from `{}`, which the input lacks; supply that, or train again with --ignore {}",
                model.task().pattern(),
                absent.join("`, `"),
                absent.join(","),
            );
        }
    }
    Ok(())
}

struct ForecastJob<'a> {
    args: &'a Args,
    models: Vec<Model>,
    rules: Rules,
}

impl ForecastJob<'_> {
    fn read_options(&self, run: &Run) -> ReadOptions {
        let learned_from = self.models.iter().flat_map(|model| model.task().fields());
        run.read_options().fields(learned_from).expect_fields(self.rules.fields())
    }

    fn open_input(&self, input: &InputArgs, run: &mut Run) -> Result<Input> {
        let check = |header: &[Text]| check_fields(&self.rules, &self.models, header);
        input.follow(self.read_options(run), &mut run.checkpoint, run.monitor.clone(), check)
    }

    fn run_here(&self, builder: EngineBuilder) -> Result<Status> {
        let (args, mut run) = (self.args, self.args.driving.start(&self.args.input)?);
        let engine = run.engine(builder)?;
        let mut input = self.open_input(&args.input.resumed_by(&engine), &mut run)?;
        let mut outlets = ForecastOutlets::open(self, &run.checkpoint)?;
        let reload = |engine: &mut Engine| {
            let models = load(&args.model)?;
            let rules = args.rules(&models)?;
            models.into_iter().try_for_each(|model| engine.swap_model(model).map(drop))?;
            rules.tables().filter_map(|(_, rows)| rows).try_for_each(|rows| engine.set_table(rows).map(drop))?;
            Ok(None)
        };
        let mut driver = run.drive(Driver::new(engine), &mut input, &mut outlets, reload)?;
        let engine = &*driver.engine();
        terminal::warn_of_keys(&engine.unseen());
        self.conclude(&input, outlets, engine.scores().collect())
    }

    fn conclude(&self, input: &Input, outlets: ForecastOutlets, scores: Vec<Score>) -> Result<Status> {
        let ForecastOutlets { printer, log, forecasts, alerts, set_aside, .. } = outlets;
        printer.finish()?;
        log.finish()?;
        if !input.fields.is_empty() {
            check_fields(&self.rules, &self.models, &Vec::from_iter(input.fields.clone()))
                .unwrap_or_else(terminal::warn);
        }
        for (model, score) in self.models.iter().zip(&scores) {
            let name = scores::name(model, &self.models);
            scores::open_in_words(score).inspect(|open| terminal::note(format_args!("{name}: {open}")));
        }
        let mcc = |(model, score): (&Model, &Score)| {
            format!("{} MCC {}", scores::name(model, &self.models), figure(score.mcc()))
        };
        terminal::summary(format_args!(
            "{}, {}; {}",
            counted(forecasts, "forecast", "forecasts"),
            counted(alerts, "alert", "alerts"),
            self.models.iter().zip(&scores).map(mcc).collect::<Vec<_>>().join(", "),
        ));
        Ok(if set_aside.is_empty() { Status::Done } else { Status::Finding })
    }
}

pub fn load(path: &Path) -> Result<Vec<Model>> {
    let (name, advice) = (path.display(), "`portent train RULES INPUT --horizon H -o MODEL` makes one");
    let bytes = std::fs::read(path).map_err(|error| anyhow!("cannot read the model {name}: {error}; {advice}"))?;
    Model::all_from_bytes(&bytes).map_err(|error| match error {
        ModelError::Saved(EnvelopeError::Foreign { .. } | EnvelopeError::WrongKind { .. }) => {
            anyhow!("{name}: {error}; {advice}")
        }
        _ => anyhow!("{name}: {error}"),
    })
}

pub fn run(args: Args) -> Result<Status> {
    let is_spread = args.workers.are_wanted()?;
    let models = load(&args.model)?;
    let rules = args.rules(&models)?;
    let read =
        [vec![args.model.clone()], Vec::from_iter(args.workers.hosts.clone()), args.values.files(&rules)].concat();
    args.input.check_distinct(&read, &[&args.output, &args.adaptation.decisions, &args.driving.checkpoint])?;
    args.driving.check_output(args.output.as_deref(), args.format.format)?;

    let builder = args.input.delay(Engine::builder(&rules).limits(args.limits.get().set_aside(true)));
    let builder = args.adaptation.forecast(args.alerting.apply(builder), args.seed, args.driving.is_live(&args.input));
    let builder = models.iter().cloned().fold(builder, |builder, model| builder.forecast(model));
    let job = ForecastJob { args: &args, models, rules };
    match is_spread {
        #[cfg(feature = "cluster")]
        true => spread::run(&job, &builder),
        _ => job.run_here(builder),
    }
    .or_else(finding_at_limit)
}
