//! The tunnel ventilation example of CEP2U, weighed exactly and by the published method.

use std::collections::BTreeMap;

use portent::{
    Engine, Event, Match, Output, Rules, Time,
    uncertain::{Method, Uncertainty},
};
use serde_json::json;

use crate::{Status, results::OutputFormat, terminal};

const RULES: &str = include_str!("tunnel/tunnel.cep");
const NETWORK: &str = include_str!("tunnel/fault.bif");

fn readings() -> Vec<Event> {
    let at = |minute: i64, name: &str| Event::new(Time::from_secs(60 * minute)).with_type(name);
    let temp = |minute, km: f64, value: f64| at(minute, "Temp").with("km", km).with("value", value);
    let oxygen = |minute, km: f64, level: f64| at(minute, "Oxygen").with("km", km).with("level", level);
    vec![
        temp(0, 16.2, 31.8),
        oxygen(10, 15.5, 17.6),
        temp(11, 16.2, 29.6),
        temp(13, 16.4, 32.5),
        at(30, "Jam").with("p", 0.7),
        oxygen(32, 15.9, 17.1),
        temp(33, 16.0, 33.4),
    ]
}

fn matches(rules: &Rules, method: Method) -> anyhow::Result<Vec<Match<'static>>> {
    let settings = Uncertainty::new().method(method).network("fault.bif", NETWORK.parse()?);
    let (mut engine, mut matches) = (Engine::builder(rules).uncertainty(settings).build()?, Vec::new());
    for reading in readings() {
        engine.push_event(&reading, |output| {
            if let Output::Match(found) = output {
                matches.push(found.into_owned());
            }
        })?;
    }
    Ok(matches)
}

pub fn run(args: &super::Args) -> anyhow::Result<Status> {
    let (rules, is_for_a_person) = (Rules::parse(RULES)?, args.format.get() == OutputFormat::Table);
    if is_for_a_person {
        terminal::print(RULES)?;
        for (row, reading) in (1..).zip(readings()) {
            let fields: Vec<_> = reading.fields().skip(1).map(|(name, value)| format!("{name} {value}")).collect();
            let (minute, name) = (reading.time().as_nanos() / 60_000_000_000, reading.event_type().unwrap_or_default());
            terminal::print(format_args!("row {row}  minute {minute:2}  {name:6}  {}", fields.join(", ")))?;
        }
        terminal::print("")?;
    }
    let published = matches(&rules, Method::Cep2u)?.into_iter();
    let published: BTreeMap<_, _> =
        published.map(|found| ((found.pattern().to_owned(), found.rows()), found.probability())).collect();
    let mut results = args.format.results();
    for found in matches(&rules, Method::Exact)? {
        let cep2u = published.get(&(found.pattern().to_owned(), found.rows())).copied().flatten();
        results.write(&json!({
            "pattern": found.pattern(),
            "rows": found.rows(),
            "probability": found.probability(),
            "cep2u": cep2u,
            "heat": found.get("heat"),
            "heat.sd": found.get("heat.sd"),
        }))?;
    }
    results.finish()?;
    if is_for_a_person {
        terminal::print(
            "\nRow 3 reads under 30, yet may be hot. CEP2U takes Hot and Fault as sure once they are reported, so it\n\
             overrates Evacuate; and it takes the doubtful jam of row 5 as sure, so it misses the last fault.",
        )?;
    }
    Ok(Status::Done)
}
