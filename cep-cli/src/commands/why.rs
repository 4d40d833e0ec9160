//! `portent why`: says why a pattern did not match.

use anyhow::{Result, anyhow};
use portent::{
    Engine, Span, Time, TimeUnit,
    io::ReadOptions,
    why::{Explainer, Explanation, Question},
};

use crate::{
    Status, Usage, driving,
    input::{InputArgs, delay},
    limits::{LimitArgs, finding_at_limit},
    results::{OutputFormat, ProseFormat, Results},
    rules::RulesArgs,
    terminal,
};

/// Say why a pattern did not match: what each step accepted, and what ended the nearest misses.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  portent why rules.cep events.csv\n  \
    portent why rules.cep events.csv --pattern Takeover --key user=ada --at 2026-03-02T09:03")]
pub struct Args {
    #[command(flatten)]
    pub rules: RulesArgs,
    /// The pattern to explain; give it again for more [default: all, up to 20].
    #[arg(long, value_name = "NAME")]
    pattern: Vec<String>,
    /// Only this key; give it again for each `by` field. A bare value is for the next such field.
    #[arg(long, value_name = "[FIELD=]VALUE", allow_hyphen_values = true)]
    key: Vec<String>,
    /// Only what happened near this time: ISO 8601, in UTC unless it has an offset, or a number since 1970.
    #[arg(long, value_name = "TIME", value_parser = time)]
    at: Option<Time>,
    /// How far to each side is near [default: the pattern's window, and at least 5m].
    #[arg(long, value_name = "DURATION", requires = "at", value_parser = delay)]
    around: Option<Span>,
    /// How many misses to show.
    #[arg(long, value_name = "N", default_value_t = 3)]
    misses: u16,
    /// Let time run on when the input ends, so that open absences hold.
    #[arg(long)]
    close_at_end: bool,
    /// How to print results.
    #[arg(long, value_enum, default_value_t)]
    format: ProseFormat,
    #[command(flatten)]
    pub input: InputArgs,
    #[command(flatten)]
    limits: LimitArgs,
}

fn time(text: &str) -> Result<Time> {
    let Ok(number) = text.parse() else { return Ok(text.parse()?) };
    TimeUnit::by_magnitude(number).time_f64(number).ok_or_else(|| anyhow!("that is not between 1678 and 2261"))
}

impl Args {
    fn question(&self) -> Question {
        let question = self.pattern.iter().map(String::as_str).fold(Question::new(), Question::pattern);
        let question = self.key.iter().fold(question, |question, key| match key.split_once('=') {
            Some((field, value)) => question.key(field, value),
            None => question.key_value(key.as_str()),
        });
        let question = self.at.into_iter().fold(question, Question::at);
        self.around.into_iter().fold(question, Question::around).misses(self.misses.into())
    }
}

/// Reads the input, and explains each pattern that is asked about.
pub fn explain(args: &Args) -> Result<Vec<Explanation>> {
    let rules = args.rules.load()?;
    args.input.check_distinct(&args.rules.files(&rules), &[])?;
    let settings = args.input.delay(Engine::builder(&rules).limits(args.limits.get().set_aside(true)));
    let explainer = Explainer::new(settings, &args.question()).map_err(|error| match error {
        portent::Error::Question(message) => Usage(message.replace("name one of", "give --pattern one of")).into(),
        other => anyhow::Error::from(other),
    })?;
    let mut input = args.input.open_for(&rules, ReadOptions::new().fields(rules.fields()))?;
    let explainer = explainer.read(&mut input).map_err(driving::failure)?;
    drop(input);
    Ok(if args.close_at_end { explainer.close() } else { explainer.finish() }?)
}

pub fn in_words(explanations: &[Explanation]) -> String {
    explanations.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n\n\n")
}

pub fn run(mut args: Args) -> Result<Status> {
    args.rules.take_from(&mut args.input)?;
    let explanations = match explain(&args) {
        Ok(explanations) => explanations,
        Err(error) => return finding_at_limit(error),
    };
    if args.format == ProseFormat::Table {
        terminal::print_report(in_words(&explanations))?;
    } else {
        let mut results = Results::stdout(OutputFormat::Jsonl);
        explanations.iter().try_for_each(|explanation| results.write(explanation))?;
        results.finish()?;
    }
    Ok(if explanations.iter().all(|explanation| explanation.is_whole) { Status::Done } else { Status::Finding })
}
