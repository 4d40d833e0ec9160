//! On random patterns with conditions across events, and on random edits of them, no stream refutes a proof, and
//! few verdicts are unknown.

use std::collections::BTreeSet;

use cep_automata::Rules;
use cep_core::{Event, Time};
use cep_petri::{Answer, Question, Verdict, Verifier};
use cep_runtime::{Match, Matcher, Options};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus, seq::IndexedRandom};

const STREAMS: usize = 150;

const LOCAL: &[&str] = &["", "", "", "(v > 1)", "(v < 3)", "(v = 2)", "(count(recent(A, 1s)) >= 1)"];
const ACROSS: &[&str] = &[
    "",
    "",
    "(v > 2)",
    "(v > a.v)",
    "(v > a.v + 1)",
    "(v <= a.v and v > 2)",
    "(v = a.v)",
    "(v != prev.v)",
    "(v < prev.v)",
    "(v + a.v = 4)",
    "(time - a.time > 1s)",
    "(v > max(a.v) and v < 2)",
    "(count(trailing(B, 2s)) = 2)",
];
const TYPES: &[&str] = &["A", "A", "B", "B", "C"];
const REPEATS: &[&str] = &["", "", "", "", "", "+", "{2}", "?"];
const LINKS: &[&str] = &[" then ", " then ", " then ", " then no C then ", " then no B(v > a.v) then "];

/// A pattern is one choice from each of these.
const PARTS: &[&[&str]] = &[
    &["", "", "", "", "", "", "no C for 1s then ", "no B(v = a.v) for 2s then "],
    &["a: A", "a: A", "a: B"],
    LOCAL,
    &["", "", "", "", "+", "{2}"],
    LINKS,
    TYPES,
    ACROSS,
    REPEATS,
    &[
        "",
        "",
        "",
        " then C",
        " then A(v > prev.v)",
        " then B(v < a.v)",
        " then no C for 1s",
        " then no A(v > a.v) for 2s",
    ],
    &[
        "",
        "",
        "",
        "",
        " having sum(a.v) > 3",
        " having count(a) >= 2",
        " having avg(a.v) < v",
        " having v - first(a.v) >= 2",
    ],
    &["", "", " select any", " select strict"],
    &[" within 1s", " within 2s", " within 2s", " within 3s", " within 3 events"],
    &["", "", "", "", "", " report ends", " report earliest", " report longest"],
    &["", "", " by k"],
    &["", "", "", "", "", "", "", "", " idle 1s", " until type = \"C\"", " throttle 2s"],
];

type Random = Xoshiro256PlusPlus;
type Choices = Vec<&'static str>;

fn choose(random: &mut Random) -> Choices {
    PARTS.iter().map(|options| *options.choose(random).unwrap()).collect()
}

/// `None` if the language refuses it.
fn compile(choices: &Choices) -> Option<Rules> {
    Rules::parse(&format!("pattern P {{ match {} }}", choices.concat())).ok()
}

fn stream(random: &mut Random) -> Vec<Event> {
    let mut time = 0;
    let events = (1..=random.random_range(2..=7)).map(|row| {
        time += [0, 0, 1, 1, 1, 2].choose(random).unwrap();
        let event = Event::new(Time::from_secs(time)).with_type(*TYPES.choose(random).unwrap()).with_row(row);
        let value = Some(random.random_range(0..=4_i64)).filter(|_| random.random_ratio(9, 10));
        event.with("k", 1 + i64::from(random.random_ratio(1, 8))).with("v", value)
    });
    events.collect()
}

/// The matches that are reported by the last event, or with `closes` in the end.
fn matches(fresh: &Matcher, events: &[Event], closes: bool) -> BTreeSet<Vec<u64>> {
    let (mut matcher, mut all) = (fresh.clone(), BTreeSet::new());
    let mut keep = |found: Match<'_>| _ = all.insert(found.rows());
    events.iter().for_each(|event| matcher.push(event.into(), &mut keep).unwrap());
    if closes { matcher.close(&mut keep) } else { matcher.finish(&mut keep) }.unwrap();
    all
}

/// Checks an answer on whether `one` can report what the `other` never does.
fn check(answer: &Answer, one: &Rules, other: Option<&Rules>, random: &mut Random) {
    let [one_matcher, other_matcher] = [Some(one), other].map(|it| it.map(|it| Matcher::new(it, Options::default())));
    let shows = |events: &[Event]| {
        let own = matches(one_matcher.as_ref().unwrap(), events, false);
        !own.is_empty() && other_matcher.as_ref().is_none_or(|other| !own.is_subset(&matches(other, events, true)))
    };
    let context = format!("{one}\n{}\n{answer}", other.map_or("", Rules::source));
    match answer.verdict() {
        Verdict::Possible => assert!(shows(answer.witness().unwrap().events()), "{context}"),
        Verdict::Unknown => eprintln!("{context}\n"),
        _ => assert_eq!((0..STREAMS).map(|_| stream(random)).find(|events| shows(events)), None, "{context}"),
    }
}

/// Asks about so many cases, or as many as `PROPTEST_CASES` says.
fn tally(cases: u32, mut ask: impl FnMut(&mut Random) -> Vec<Verdict>) {
    let settings = crate::seeded(cases);
    let proptest::test_runner::RngSeed::Fixed(seed) = settings.rng_seed else { unreachable!() };
    let each = (0..settings.cases).map(|case| ask(&mut Random::seed_from_u64(seed << 32 | u64::from(case))));
    let verdicts: Vec<_> = each.flatten().collect();
    let [possible, impossible, unknown] = [Verdict::Possible, Verdict::Impossible, Verdict::Unknown]
        .map(|verdict| verdicts.iter().filter(|it| **it == verdict).count());
    println!("{possible} possible, {impossible} impossible, {unknown} unknown");
    assert!(possible > 0 && impossible > 0 && 20 * unknown < verdicts.len());
}

#[test]
fn matching() {
    tally(100, |random| {
        let Some(rules) = compile(&choose(random)) else { return Vec::new() };
        let answer = Verifier::new(&rules).max_states(5_000).ask("P", Question::Match).unwrap();
        check(&answer, &rules, None, random);
        vec![answer.verdict()]
    });
}

/// One pair in five has nothing in common. The others differ in one part or two.
#[test]
fn edits() {
    tally(60, |random| {
        let (old, mut new) = (choose(random), choose(random));
        if random.random_ratio(4, 5) {
            let differing: Vec<_> = (0..PARTS.len()).filter(|&part| old[part] != new[part]).collect();
            let count = random.random_range(1..=2);
            let edited: Vec<_> = differing.sample(random, count).collect();
            (0..PARTS.len()).filter(|part| !edited.contains(&part)).for_each(|part| new[part] = old[part]);
        }
        let Some((old, new)) = compile(&old).zip(compile(&new)) else { return Vec::new() };
        let answers = Verifier::new(&new).against(&old).max_states(5_000).verify().unwrap();
        check(&answers[0], &new, Some(&old), random);
        check(&answers[1], &old, Some(&new), random);
        answers.iter().map(Answer::verdict).collect()
    });
}
