//! On random rules, the verdicts agree with running every short stream through the engine.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet, HashMap},
};

use cep_automata::Rules;
use cep_core::{Event, Span, Time, Value};
use cep_petri::{Intake, Question, Split, Verdict, Verifier};
use cep_runtime::{Match, Matcher, Options, Sink};
use proptest::{collection::vec, prelude::*, sample::select};

type Matches = BTreeSet<BTreeSet<u64>>;

#[derive(Clone, Debug, Default)]
struct Deployment {
    /// The lateness in seconds, and the max delay; without one, arrival order is trusted.
    disorder: Option<(i64, Option<i64>)>,
    split: Option<Split>,
}

#[derive(Default)]
struct Outcome {
    matches: Matches,
    is_forbidden: bool,
}

impl Sink for Outcome {
    fn on_match(&mut self, found: Match<'_>) {
        self.matches.extend((found.pattern() == "P").then(|| found.rows().into_iter().collect()));
    }

    fn on_broken_assumption(&mut self, _: Match<'_>) {
        self.is_forbidden = true;
    }
}

/// The engine, remembering its answers, since short streams have many parts in common.
struct Engine {
    fresh: Matcher,
    known: RefCell<HashMap<Input, Outcome>>,
}

/// Each event's time and values, and the time at the end.
type Input = (Vec<(Time, Vec<Value>)>, Time);

fn run<'a>(engine: &Engine, events: impl IntoIterator<Item = &'a Event>, end: Time) -> Outcome {
    let events: Vec<&Event> = events.into_iter().collect();
    let input = events.iter().map(|it| (it.time(), vec![it.get("type").clone(), it.get("k").clone()])).collect();
    let mut known = engine.known.borrow_mut();
    let outcome = known.entry((input, end)).or_insert_with(|| {
        let (mut matcher, mut outcome) = (engine.fresh.clone(), Outcome::default());
        for (row, &event) in (1..).zip(&events) {
            matcher.push((&event.clone().with_row(row)).into(), &mut outcome).unwrap();
        }
        matcher.advance_to(end, &mut outcome).unwrap();
        matcher.finish(&mut outcome).unwrap();
        outcome
    });
    let renumbered = |rows: &BTreeSet<u64>| rows.iter().map(|&row| events[row as usize - 1].row().unwrap()).collect();
    Outcome { matches: outcome.matches.iter().map(renumbered).collect(), is_forbidden: outcome.is_forbidden }
}

/// The questions that a stream, in order of arrival, answers with yes.
fn shows(matcher: &Engine, deployment: &Deployment, arrivals: &[Event]) -> Vec<Question> {
    let (lateness, max_delay) = deployment.disorder.unwrap_or((0, None));
    let (mut newest, mut kept) = (Time::MIN, Vec::new());
    for event in arrivals {
        newest = newest.max(event.time());
        match max_delay {
            _ if newest - event.time() > Span::from_secs(lateness) => return Vec::new(),
            Some(delay) if newest - event.time() > Span::from_secs(delay) => {}
            Some(_) => kept.push(event.clone()),
            None => kept.push(event.clone().with_time(newest)),
        }
    }
    kept.sort_by_key(Event::time);
    let mut sorted: Vec<&Event> = arrivals.iter().collect();
    sorted.sort_by_key(|event| event.time());
    let ideal = run(matcher, sorted, newest);
    if ideal.is_forbidden {
        return Vec::new();
    }
    if deployment.disorder.is_none() && deployment.split.is_none() {
        return Vec::from_iter((!ideal.matches.is_empty()).then_some(Question::Match));
    }
    let mut workers: BTreeMap<String, Vec<&Event>> = BTreeMap::new();
    for (turn, event) in kept.iter().enumerate() {
        let names: Vec<String> = match &deployment.split {
            Some(Split::By(field)) => vec![event.get(field).to_string()],
            Some(Split::RoundRobin(count)) => vec![(turn as u32 % count).to_string()],
            Some(Split::Slices { length, overlap }) => {
                let (time, length) = (event.time().as_nanos(), length.as_nanos());
                let starts = (0..9).map(|back| time - time % length - back * length);
                starts.filter(|start| time < start + length + overlap.as_nanos()).map(|it| it.to_string()).collect()
            }
            _ => vec![String::new()],
        };
        names.into_iter().for_each(|name| workers.entry(name).or_default().push(event));
    }
    let actual: Matches = workers.into_values().flat_map(|share| run(matcher, share, newest).matches).collect();
    let faults = [
        (Question::FalsePositive, actual.is_subset(&ideal.matches)),
        (Question::FalseNegative, ideal.matches.is_subset(&actual)),
    ];
    faults.into_iter().filter(|(_, is_fine)| !is_fine).map(|(question, _)| question).collect()
}

/// The first of the shortest streams, of fewer than `below` events, that answers a question with yes.
fn brute_force(
    matcher: &Engine,
    deployment: &Deployment,
    question: Question,
    reads_k: bool,
    below: usize,
) -> Option<Vec<Event>> {
    let is_in_order = deployment.disorder.is_none();
    let mut letters = Vec::new();
    for time in 0..if is_in_order { 4 } else { 3 } {
        for (kind, k) in ["A", "B", "C"].into_iter().flat_map(|kind| [(kind, 1), (kind, 2)]) {
            letters.extend(
                (reads_k || k == 1).then(|| Event::new(Time::from_secs(600 + time)).with_type(kind).with("k", k)),
            );
        }
    }
    // Only slices can tell a stream from the same stream a second later.
    let is_sliced = matches!(deployment.split, Some(Split::Slices { .. }));
    let is_new = |stream: &&Vec<Event>| is_sliced || stream.iter().any(|event| event.time() == letters[0].time());
    let mut streams = vec![Vec::<Event>::new()];
    for length in 1..below.min(if question == Question::Match && !reads_k { 5 } else { 4 }) {
        let pairs = streams.iter().flat_map(|stream| letters.iter().map(move |letter| (stream, letter)));
        streams = pairs
            .filter(|(stream, letter)| !is_in_order || stream.last().is_none_or(|last| last.time() <= letter.time()))
            .map(|(stream, letter)| [&stream[..], &[letter.clone().with_row(length as u64)]].concat())
            .collect();
        if let Some(found) = streams.iter().filter(is_new).find(|it| shows(matcher, deployment, it).contains(&question))
        {
            return Some(found.clone());
        }
    }
    None
}

fn body(conditions: &'static [&'static str]) -> impl Strategy<Value = String> {
    let step = || {
        (select(&["A", "A", "B", "B", "C", "event"][..]), select(conditions))
            .prop_map(|(kind, test)| format!("{kind}{test}"))
    };
    let part = (
        step(),
        step(),
        select(
            &["X", "X", "X", "X", "X+", "X?", "X*", "X{2}", "(X or Y)", "all(X, Y)", "strict(X+)", "any(X then Y)"][..],
        ),
    );
    let part = part.prop_map(|(x, y, shape)| shape.replace('X', &x).replace('Y', &y));
    let rarely = |choices: &[&'static str], blanks: usize| select([choices, &vec![""; blanks]].concat());
    let links = select(&[" then ", " then ", " then no B then ", " then no C then "][..]);
    let ends = (
        rarely(&["no B then ", "no A for 1s then "], 8),
        rarely(&[" then no B", " then no A for 1s", " then no C for 2s"], 9),
    );
    let clauses = (
        rarely(&[" select any", " select strict"], 2),
        rarely(&[" within 0s", " within 1s", " within 2s", " within 2s", " within 3 events"], 2),
        rarely(&[" report ends", " report earliest", " report longest"], 3),
        rarely(&[" idle 1s", " until type = \"C\""], 10),
    );
    (vec((links, part), 1..4), ends, clauses).prop_map(|(parts, (before, after), (a, b, c, d))| {
        let rest: String = parts[1..].iter().map(|(link, part)| format!("{link}{part}")).collect();
        format!("match {before}{}{rest}{after}{a}{b}{c}{d}", parts[0].1)
    })
}

fn rules(conditions: &'static [&'static str], keys: &'static [&'static str]) -> impl Strategy<Value = String> {
    let block = move || (body(conditions), select(keys)).prop_map(|(body, by)| format!("{{ {body}{by} }}\n"));
    let valid = move || block().prop_filter("is refused", |block| Rules::parse(&format!("pattern P {block}")).is_ok());
    (valid(), vec(valid(), 0..3)).prop_map(|(pattern, assumptions)| {
        format!("pattern P {pattern}") + &assumptions.iter().map(|it| format!("assume never {it}")).collect::<String>()
    })
}

fn exact_rules() -> impl Strategy<Value = String> {
    prop_oneof![3 => rules(&[""], &[""]), 1 => rules(&[""], &[" by k", " by k", ""]), 1 => rules(&["", "", "(k = 1)", "(k > 1)"], &[""])]
}

fn deployments() -> impl Strategy<Value = Deployment> {
    let disorder = || select(&[(1, Some(0)), (2, Some(1)), (2, Some(0)), (1, None), (2, None)][..]);
    let splits = ["by:k", "by:type", "round-robin:2", "round-robin:3", "slices:2s+0s", "slices:2s+1s", "slices:1s+2s"];
    let split = || select(splits.map(|text| text.parse::<Split>().unwrap()).to_vec());
    prop_oneof![
        4 => disorder().prop_map(|it| Deployment { disorder: Some(it), split: None }),
        4 => split().prop_map(|it| Deployment { disorder: None, split: Some(it) }),
        1 => (disorder(), split()).prop_map(|(disorder, split)| Deployment { disorder: Some(disorder), split: Some(split) }),
    ]
}

/// With `is_exact`, a short witness must be found, and as short. Otherwise it must just not be denied.
fn check(text: &str, deployment: &Deployment, is_exact: bool) -> Result<(), TestCaseError> {
    check_within(15_000, text, deployment, is_exact)
}

fn check_within(states: u64, text: &str, deployment: &Deployment, is_exact: bool) -> Result<(), TestCaseError> {
    let Ok(rules) = Rules::parse(text) else { return Err(TestCaseError::reject("is refused")) };
    let matcher = Engine { fresh: Matcher::new(&rules, Options::default()), known: RefCell::default() };
    let mut verifier = Verifier::new(&rules).tick(Span::from_secs(1)).max_states(states);
    if let Some((lateness, delay)) = deployment.disorder {
        let intake = delay.map_or(Intake::ArrivalOrder, |delay| Intake::MaxDelay(Span::from_secs(delay)));
        verifier = verifier.lateness(Span::from_secs(lateness), intake);
    }
    if let Some(split) = deployment.split.clone() {
        verifier = verifier.split(split);
    }
    let reads_k = text.contains('k') || deployment.split == Some(Split::By("k".into()));
    for question in verifier.questions() {
        let answer = verifier.ask("P", question).unwrap();
        let below = answer.witness().map_or(usize::MAX, |witness| witness.events().len());
        let shortest = brute_force(&matcher, deployment, question, reads_k, below);
        let context = format!("{answer}\nbrute force found {shortest:?}");
        let is_limited = answer.limit().is_some() || answer.reason().is_some_and(|it| it.contains("uneven"));
        if let Some(witness) = answer.witness() {
            prop_assert!(shows(&matcher, deployment, witness.events()).contains(&question), "{context}");
            prop_assert!(shortest.is_none() || (!is_exact && answer.reason().is_some()), "{context}");
        } else if answer.verdict() == Verdict::Unknown {
            let is_reordered = matches!(deployment.disorder, Some((_, None))) && shortest.is_none();
            prop_assert!(!is_exact || is_limited || is_reordered, "{context}");
        } else {
            prop_assert!(shortest.is_none(), "{context}");
        }
    }
    Ok(())
}

proptest! {
    #![proptest_config(crate::seeded(24))]

    #[test]
    fn matches(text in exact_rules()) {
        check(&text, &Deployment::default(), true)?;
    }

    #[test]
    fn faults(text in exact_rules(), deployment in deployments()) {
        check(&text, &deployment, true)?;
    }

    /// With so few states allowed, many answers come from abstractions of the net.
    #[test]
    fn abstractions(
        states in 10..400_u64,
        text in exact_rules(),
        deployment in prop_oneof![1 => Just(Deployment::default()), 3 => deployments()],
    ) {
        check_within(states, &text, &deployment, false)?;
    }
}

proptest! {
    #![proptest_config(crate::seeded(8))]

    #[test]
    fn conditions_between_events(
        text in rules(&["", "", "(k > prev.k)", "(not k = prev.k)", "(count(recent(A, 1s)) = 1)", "(k * k > 2)"], &[""]),
        deployment in prop_oneof![Just(Deployment::default()), deployments()],
    ) {
        check(&text, &deployment, false)?;
    }

    #[test]
    fn patterns_on_patterns(
        feeder in body(&[""]),
        reader in rules(&[""], &[""]),
        deployment in prop_oneof![2 => Just(Deployment::default()), 1 => deployments()],
    ) {
        let (pattern, assumptions) = reader.split_once('\n').unwrap();
        check(&format!("pattern F {{ {feeder} }}\n{}\n{assumptions}", pattern.replace('B', "F")), &deployment, false)?;
    }
}
