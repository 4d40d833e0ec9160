//! Gathers all that an engine gives for an input.

use std::time::Instant;

use anyhow::Result;
use portent::{
    Engine, Output, Rules, Statistics,
    arrow::RecordBatch,
    driver::{Driver, HostError, Sink},
    forecast::Model,
    io::ReadOptions,
};

use super::{Events, Matches, Page, Rulebook, forecasts::Forecasts, parse, read_ahead};
use crate::{
    Status,
    commands::run::summary::RunTotals,
    input::InputArgs,
    limits::{LimitArgs, SetAsideKeys, as_flags},
    terminal::{self, counted},
    uncertainty, watcher,
};

/// The outputs for an input.
pub struct Collected {
    /// The matches.
    pub matches: Matches,
    /// The partial matches that have timed out, if those were asked for.
    pub expired: Matches,
    /// The matches of `assume never`.
    pub broken: Matches,
    /// Events that were handed back, keys that were set aside, and decisions about models.
    pub others: Vec<Output<'static>>,
    /// How many events were taken.
    pub events: u64,
    /// False if a limit may have cost matches.
    pub is_whole: bool,
    pub(super) forecasts: Forecasts,
    pub(super) statistics: Vec<Statistics>,
    set_aside: SetAsideKeys,
    breaches: u64,
}

impl Collected {
    pub(super) fn new(rules: &Rules, models: &[Model], keeps_fields: bool) -> Self {
        let [matches, expired, broken] = [(); 3].map(|()| Matches::new(rules, keeps_fields));
        let (others, statistics, set_aside) = Default::default();
        let forecasts = Forecasts::new(rules, models);
        Self {
            matches,
            expired,
            broken,
            others,
            events: 0,
            is_whole: true,
            forecasts,
            statistics,
            set_aside,
            breaches: 0,
        }
    }

    #[inline]
    pub(super) fn add(&mut self, output: Output<'_>) {
        match &output {
            Output::Match(found) => self.matches.add(found),
            Output::Expired(partial) => self.expired.add(partial),
            Output::Forecast(forecast) => self.forecasts.add(forecast, None),
            Output::BrokenAssumption(found) => {
                self.breaches += 1;
                self.broken.add(found);
            }
            other => {
                if let Output::SetAside(key) = other {
                    self.is_whole = false;
                    self.set_aside.tell(&key.pattern, &key.to_string());
                }
                self.others.push(output.into_owned());
            }
        }
    }

    /// Warns of what a caller who reads only the matches would miss.
    pub(super) fn conclude(&self) {
        if self.breaches > 0 {
            let times = counted(self.breaches, "time", "times");
            terminal::warn(format_args!("the input breaks an assumption {times}; see `broken_assumptions`"));
        }
        let handed_back = self.others.iter().filter(|it| matches!(it, Output::Late(_) | Output::Leap(_))).count();
        if handed_back > 0 {
            let events = counted(handed_back as u64, "event was", "events were");
            terminal::warn(format_args!(
                "{events} late or too far ahead, and not matched; they are among the `notices`. \
                 Sort the rows, or allow for that with --max-delay or --max-jump"
            ));
        }
    }

    /// A row for each forecast.
    pub fn forecasts(&self) -> Result<RecordBatch> {
        self.forecasts.table()
    }

    /// The report of `run --report` on some of these matches.
    pub fn page(&self, matches: &Matches, title: &str) -> Result<Page> {
        matches.page(title, self.events, &self.statistics)
    }
}

impl Sink for Collected {
    #[inline]
    fn write(&mut self, output: Output<'_>) -> Result<(), HostError> {
        self.add(output);
        Ok(())
    }

    fn warn(&mut self, message: &str) {
        terminal::warn(as_flags(message));
    }
}

/// Those flags of `run` that do not say where results go.
#[derive(clap::Args)]
struct RunArgs {
    #[arg(long)]
    events: bool,
    #[arg(long)]
    expired: bool,
    #[arg(long)]
    close_at_end: bool,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    uncertainty: uncertainty::Args,
    #[command(flatten)]
    limits: LimitArgs,
}

/// `portent run`.
pub fn run(book: &Rulebook, events: &Events, flags: &[String]) -> Result<Collected> {
    let (started, mut args) = (Instant::now(), parse::<RunArgs>(flags, events.paths())?);
    args.input.frame = events.frame();
    let rules = book.loaded()?.keeping_events();
    let builder = args.input.delay(Engine::builder(&rules).limits(args.limits.get().set_aside(true)));
    let engine =
        uncertainty::configure(builder.expired(args.expired), &args.uncertainty, &rules, &book.place)?.build()?;
    let options = if args.events { ReadOptions::new() } else { ReadOptions::new().fields(rules.fields()) };
    let mut input = args.input.open_for(&rules, options)?;

    let mut collected = Collected::new(&rules, &[], args.events);
    let mut driver = Driver::new(engine).close_at_end(args.close_at_end).stop_on(&watcher::stop());
    let seen = read_ahead::drive(&mut driver, &mut input, &mut collected)?;
    seen.first.iter().for_each(|events| collected.matches.type_keys_as(events));
    drop(input);
    collected.conclude();
    let (events, statistics, unseen) = (driver.events(), driver.statistics(), &driver.engine().unseen());
    let is_uncertain = rules.is_uncertain();
    let totals =
        RunTotals { statistics: &statistics, unseen, events, is_resumed: false, is_paused: false, is_uncertain };
    let is_whole = totals.print(started.elapsed()) == Status::Done && driver.is_whole();
    Ok(Collected { events, statistics, is_whole, ..collected })
}
