//! Solves for the values that a net left open along one of its firing sequences, whose times and classes stay.

use cep_automata::automaton::Pattern;
use cep_core::{Event, Text};

use super::{
    Question,
    alphabet::{AlphabetSymbol, SymbolOrigin},
    model::SystemModel,
    reasoning::waits,
    replay::Replay,
    solver::{Budget, Formula, Linear},
    symbolic::{Encoder, EventId, Purpose, Stream},
    values::EPOCH,
};

/// The matches that an engine reports on its events: each as places in the order of arrival, and when it is one.
type Reported = Vec<(Vec<usize>, Formula)>;

/// `events` are in order of arrival, each an example of its symbol.
pub fn solve(
    model: &SystemModel,
    replay: &Replay,
    events: &[Event],
    symbols: &[&AlphabetSymbol],
    budget: &Budget,
) -> Option<Stream> {
    let (alphabet, question) = (&model.alphabet, replay.question);
    (model.feeders.is_empty() && question != Question::Race && !budget.is_spent()).then_some(())?;
    let mut encoder = Encoder::new(&alphabet.vocabulary, Purpose::Witness, 0);
    let time = |event: &Event| Linear::from(event.time() - EPOCH);
    let (mut arrivals, mut goals) = (Vec::new(), Vec::new());
    for (example, symbol) in events.iter().zip(symbols) {
        let event = encoder.event_at(example.event_type().map(Text::from).as_ref(), time(example));
        encoder.resemble(event, Some(example));
        // A bystander has its stand-in's class, which nothing reads.
        let stand_in =
            || alphabet.symbols.iter().find(|it| it.origin == SymbolOrigin::Input && alphabet.fits(it, example));
        let symbol = if symbol.origin == SymbolOrigin::Bystander { stand_in()? } else { symbol };
        goals.push(alphabet.encode(&mut encoder, event, symbol, Some(example)));
        arrivals.push(event);
    }
    let (in_order, shares) = replay.deliveries(events)?;
    let mut reported = |pattern: &Pattern, delivered: &[Event]| {
        let places: Vec<_> = delivered.iter().filter_map(|event| Some(event.row()? as usize - 1)).collect();
        let stream: Vec<EventId> =
            places.iter().zip(delivered).map(|(&at, it)| encoder.redelivered(arrivals[at], time(it))).collect();
        let mut runs = encoder.runs(pattern, &stream, None)?;
        encoder.keep_reported(pattern, &mut runs);
        let matches = runs.iter().map(|run| {
            let mut taken: Vec<_> = run.events.iter().map(|event| places[event - stream[0]]).collect();
            taken.sort_unstable();
            (taken, run.holds)
        });
        Some(matches.collect::<Reported>())
    };
    for assumption in model.assumptions.iter().filter(|it| !waits(it)) {
        goals.extend(reported(assumption, &in_order)?.into_iter().map(|(_, holds)| !holds));
    }
    let (mut more, mut fewer) = (reported(&model.targets[0], &in_order)?, Reported::new());
    match question {
        Question::Added | Question::Lost => fewer = reported(&model.targets[1], &in_order)?,
        Question::FalsePositive | Question::FalseNegative => {
            shares.iter().try_for_each(|share| reported(&model.targets[0], share).map(|it| fewer.extend(it)))?;
        }
        _ => {}
    }
    if question == Question::FalsePositive {
        (more, fewer) = (fewer, more);
    }
    let differences = more.iter().map(|(taken, holds)| {
        let twins = fewer.iter().filter(|(other, _)| other == taken).map(|(_, holds)| !*holds);
        encoder.solver.all([*holds].into_iter().chain(twins))
    });
    let differences: Vec<_> = differences.collect();
    goals.push(encoder.solver.any(differences));
    budget.spend(4 * encoder.solver.size() as u64);
    encoder.realise(&goals, &arrivals, false, budget)
}
