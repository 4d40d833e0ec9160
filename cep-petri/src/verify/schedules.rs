//! Replays a stream under several schedules, with a matcher of its own for each pattern.

use std::sync::Arc;

use cep_automata::{
    Rules,
    automaton::{Pattern, Report},
};
use cep_core::{Event, Text};
use cep_runtime::{Match, Matcher, Operators, Options};
use foldhash::HashMap;

use super::{
    answer::{Matches, rows_of},
    stages::view::looks_back,
};

/// Whether a pattern's matches can depend on how the streams that it reads are merged.
pub fn merges(pattern: &Pattern) -> bool {
    let takes_events_singly = pattern.longest_match() == Some(1) && pattern.absences.is_empty() && !looks_back(pattern);
    let sources = pattern.inputs.len() + usize::from(pattern.sees_input);
    sources > 1 && !(takes_events_singly && pattern.report != Report::Earliest)
}

/// Two schedules that give `target` different matches, each with a description.
pub fn differing(rules: &Rules, target: &Pattern, consumes: bool, events: &[Event]) -> Option<[(String, Matches); 2]> {
    let needed = if consumes { rules.clone() } else { rules.subset(&[&target.name]) };
    let patterns = needed.patterns();
    let mut schedules = vec![(if consumes { "in file order" } else { "in step" }.to_owned(), patterns.to_vec(), 0)];
    for first in patterns.iter().skip(1).filter(|_| consumes) {
        let mut order = rules.subset(&[&first.name]).patterns().to_vec();
        let rest: Vec<_> =
            patterns.iter().filter(|it| order.iter().all(|early| early.name != it.name)).cloned().collect();
        order.extend(rest);
        schedules.push((format!("if {} runs first", first.name), order, 0));
    }
    for lag in (1..events.len()).filter(|_| patterns.iter().any(|pattern| merges(pattern))) {
        let label = format!("if matches are passed on {lag} event{} late", if lag == 1 { "" } else { "s" });
        schedules.push((label, patterns.to_vec(), lag));
    }
    let mut outputs = schedules
        .into_iter()
        .map(|(label, order, lag)| Some((label, run(&order, lag, consumes, events, &target.name)?)));
    let one = outputs.next()??;
    let other = outputs.flatten().find(|other| other.1 != one.1)?;
    Some([one, other])
}

/// Runs each pattern in turn over the whole stream. Matches reach a pattern that merges `lag` events late.
fn run(order: &[Arc<Pattern>], lag: usize, consumes: bool, events: &[Event], target: &str) -> Option<Matches> {
    // Each match made so far, as an event, with the input event that it follows.
    let mut made: Vec<(usize, Event)> = Vec::new();
    let mut owners: HashMap<(Option<Text>, Vec<u64>), Text> = HashMap::default();
    let mut output = Matches::new();
    for pattern in order {
        let lag = if merges(pattern) { lag } else { 0 };
        let read = made.iter().filter(|(_, event)| pattern.inputs.iter().any(|it| event.event_type() == Some(it)));
        let mut feed: Vec<_> = read.map(|(after, event)| ((after + lag).min(events.len() - 1), event)).collect();
        feed.sort_by_key(|&(after, event)| (after, event.time()));
        for (after, found) in run_alone(pattern, events, &feed)? {
            let taken: Vec<_> =
                found.events().map(|it| (it.event_type().map(Text::from), it.rows().to_vec())).collect();
            if consumes && taken.iter().any(|event| owners.get(event).is_some_and(|owner| *owner != pattern.name)) {
                continue;
            }
            owners.extend(taken.into_iter().map(|event| (event, pattern.name.clone())));
            output.extend((pattern.name == target).then(|| rows_of(&found)));
            made.push((after, found.to_event()));
        }
    }
    Some(output)
}

fn run_alone(pattern: &Pattern, events: &[Event], feed: &[(usize, &Event)]) -> Option<Vec<(usize, Match<'static>)>> {
    let mut alone = pattern.clone();
    (alone.inputs, alone.sees_input) = (Vec::new(), true);
    let options = Options::default();
    let mut matcher = Matcher::of(Operators::of_patterns(&[Arc::new(alone)], &options), &options);
    let mut matches = Vec::new();
    for (index, event) in events.iter().enumerate() {
        let mut keep = |found: Match<'_>| matches.push((index, found.into_owned()));
        if pattern.sees_input {
            matcher.push(event.into(), &mut keep).ok()?;
        }
        for (_, fed) in feed.iter().filter(|(after, _)| *after == index) {
            let retimed = (*fed).clone().with_time(fed.time().max(matcher.clock()));
            matcher.push((&retimed).into(), &mut keep).ok()?;
        }
        match events.get(index + 1) {
            Some(next) => matcher.advance_to(next.time(), &mut keep).ok()?,
            None => matcher.finish(&mut keep).ok()?,
        }
    }
    Some(matches)
}
