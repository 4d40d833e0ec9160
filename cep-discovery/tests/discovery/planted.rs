//! Logs with a known cause of failure. The benchmark uses these too.

use std::collections::BTreeSet;

use cep_core::{Batch, Column, Time, Value};
use cep_discovery::{Cut, Explanation, Traces};
use cep_runtime::{Match, Matcher, Options};
use rand::{
    RngExt, SeedableRng,
    rngs::Xoshiro256PlusPlus,
    seq::{IndexedRandom, index},
};

const LENGTH: usize = 20;
const HOSTS: u8 = 20;
const FAILING: f64 = 0.3;

/// All of it is noise, but for the kinds that are planted.
#[derive(Clone, Copy)]
pub struct Entry {
    millis: i64,
    kind: char,
    src: u8,
    dst: u8,
    value: f64,
}

#[derive(Clone, Copy)]
pub struct Cause {
    pub name: &'static str,
    /// The rules that say it, sorted and joined by ` | `.
    pub rules: &'static str,
    /// The kinds that are planted in a trace that fails, and in one that does not.
    hits: &'static [&'static str],
    near_misses: &'static [&'static str],
    holds: fn(&[Entry]) -> bool,
}

/// Whether an `A` and a later `B`, with the events between them, pass the test.
fn a_then_b(trace: &[Entry], test: impl Fn(Entry, &[Entry], Entry) -> bool) -> bool {
    let places = |kind: char| (0..trace.len()).filter(move |&at| trace[at].kind == kind);
    places('A').any(|a| places('B').any(|b| a < b && test(trace[a], &trace[a + 1..b], trace[b])))
}

/// Whether an `A`, with the events after it, passes the test.
fn after_a(trace: &[Entry], test: impl Fn(Entry, &[Entry]) -> bool) -> bool {
    (0..trace.len()).any(|a| trace[a].kind == 'A' && test(trace[a], &trace[a + 1..]))
}

fn spells(trace: &[Entry], kinds: &str) -> bool {
    let mut rest = trace.iter();
    kinds.chars().all(|kind| rest.any(|entry| entry.kind == kind))
}

const fn cause(
    name: &'static str,
    rules: &'static str,
    (hits, near_misses): (&'static [&'static str], &'static [&'static str]),
    holds: fn(&[Entry]) -> bool,
) -> Cause {
    Cause { name, rules, hits, near_misses, holds }
}

/// In most, the near misses have every part of the cause, so that no part tells anything alone.
pub const CAUSES: [Cause; 18] = [
    cause("sequence", "A then B then C", (&["ABCB", "BABC"], &["BACB"]), |it| spells(it, "ABC")),
    cause("join", "e1: A then B(src = e1.src)", (&["AB"], &["AB"]), |it| a_then_b(it, |a, _, b| a.src == b.src)),
    cause("join across", "e1: A then B(src = e1.dst)", (&["AB"], &["AB"]), |it| a_then_b(it, |a, _, b| a.dst == b.src)),
    cause("high", "A(value >= 90) then B", (&["AB", "ABA"], &["AB", "ABA"]), |it| {
        a_then_b(it, |a, _, _| a.value >= 90.0)
    }),
    cause("low", "A then B(value < 7)", (&["AB", "BAB"], &["AB", "BAB"]), |it| a_then_b(it, |_, _, b| b.value < 7.0)),
    cause("high and low", "A(value >= 70) then B(value < 30)", (&["AB", "AABB"], &["AB", "AABB"]), |it| {
        a_then_b(it, |a, _, b| a.value >= 70.0 && b.value < 30.0)
    }),
    cause("three", "A{3}", (&["AAA"], &["AA"]), |it| spells(it, "AAA")),
    cause("six", "A{6}", (&["AAAAAA"], &["AAAA", "AAAAA"]), |it| spells(it, "AAAAAA")),
    cause("inner absence", "A then no C then B", (&["CAB", "ABC", "ACAB"], &["ACB", "CACB", "ACBC"]), |it| {
        a_then_b(it, |_, between, _| !spells(between, "C"))
    }),
    cause("two causes", "A then B | C then D", (&["ABDC", "BACD"], &["BADC", "DCBA"]), |it| {
        spells(it, "AB") || spells(it, "CD")
    }),
    cause("window", "A then B within 3s", (&["AB"], &["AB"]), |it| a_then_b(it, |a, _, b| b.millis - a.millis <= 3000)),
    cause("above", "e1: A then B(value > e1.value)", (&["AB"], &["AB"]), |it| {
        a_then_b(it, |a, _, b| b.value > a.value)
    }),
    cause("absence to the end", "A then no B", (&["BA", "ABA"], &["AB", "ABAB"]), |it| {
        after_a(it, |_, rest| !spells(rest, "B"))
    }),
    cause("timeout", "A then no B for 10s", (&["AB"], &["AB"]), |it| {
        after_a(it, |a, rest| !rest.iter().any(|b| b.kind == 'B' && b.millis - a.millis <= 10_000))
    }),
    cause("never", r#"no A then event(type != "A") then no A"#, (&[""], &["A"]), |it| !spells(it, "A")),
    cause("unanswered", "e1: A then no B(src = e1.src)", (&["AB", "ABB"], &["AB", "ABB"]), |it| {
        after_a(it, |a, rest| !rest.iter().any(|b| b.kind == 'B' && b.src == a.src))
    }),
    cause("burst", "A{4} within 12s", (&["AAAA", "AAAAA"], &["AAAA", "AAAAA"]), |it| {
        let times: Vec<i64> = it.iter().filter(|entry| entry.kind == 'A').map(|entry| entry.millis).collect();
        times.windows(4).any(|four| four[3] - four[0] <= 12_000)
    }),
    cause("quick join", "e1: A then B(src = e1.src) within 8s", (&["AABB"], &["AABB"]), |it| {
        a_then_b(it, |a, _, b| a.src == b.src && b.millis - a.millis <= 8000)
    }),
];

/// How a log is made.
#[derive(Clone, Copy)]
pub struct Recipe {
    pub traces: usize,
    /// The share of the labels that are drawn the wrong way round; at 0.5 they say nothing.
    pub wrong: f64,
    /// Whether the cause's kinds also come at random.
    pub is_crowded: bool,
    pub seed: u64,
}

impl Recipe {
    pub const USUAL: Self = Self { traces: 2000, wrong: 0.0, is_crowded: false, seed: 1 };

    /// The log in time order, in which a `Fail` ends the keys that fail; and by key, whether the cause holds.
    pub fn log(self, cause: Cause) -> (Batch, Vec<bool>) {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(self.seed);
        let (mut rows, mut truth) = (Vec::new(), Vec::new());
        for key in 0..self.traces as i64 {
            let holds = random.random_bool(FAILING);
            let attempts = std::iter::repeat_with(|| self.trace(cause, holds, &mut random));
            let mut trace = { attempts }.find(|trace| (cause.holds)(trace) == holds).unwrap();
            if holds != random.random_bool(self.wrong) {
                trace.push(Entry { kind: '!', ..trace[LENGTH - 1] });
            }
            rows.extend(trace.into_iter().map(|entry| (key * 7000 + entry.millis, key, entry)));
            truth.push(holds);
        }
        rows.sort_by_key(|row| row.0);
        let column = |cell: &dyn Fn(i64, Entry) -> Value| Column::from_iter(rows.iter().map(|row| cell(row.1, row.2)));
        let columns = [
            ("key", column(&|key, _| key.into())),
            ("type", column(&|_, entry| if entry.kind == '!' { "Fail".into() } else { entry.kind.to_string().into() })),
            ("src", column(&|_, entry| format!("h{}", entry.src).into())),
            ("dst", column(&|_, entry| format!("h{}", entry.dst).into())),
            ("value", column(&|_, entry| entry.value.into())),
        ];
        let times = Batch::new(rows.iter().map(|row| Time::from_millis(row.0)).collect());
        (columns.into_iter().fold(times, |log, (name, column)| log.with_column(name, column).unwrap()), truth)
    }

    fn trace(self, cause: Cause, is_hit: bool, random: &mut Xoshiro256PlusPlus) -> Vec<Entry> {
        let mut millis = 0;
        let mut noise = || {
            millis += random.random_range(200..4000);
            Entry {
                millis,
                kind: random.random_range(if self.is_crowded { 'A'..='L' } else { 'E'..='L' }),
                src: random.random_range(0..HOSTS),
                dst: random.random_range(0..HOSTS),
                value: f64::from(random.random_range(0..10_000)) / 100.0,
            }
        };
        let mut trace: Vec<Entry> = (0..LENGTH).map(|_| noise()).collect();
        let kinds = if is_hit { cause.hits } else { cause.near_misses }.choose(random).unwrap();
        let mut places = index::sample(random, LENGTH, kinds.len()).into_vec();
        places.sort_unstable();
        places.into_iter().zip(kinds.chars()).for_each(|(place, kind)| trace[place].kind = kind);
        trace
    }
}

pub fn cut(log: &Batch) -> Traces {
    let cut = Cut::after(r#"type = "Fail""#).by(["key"]);
    cut.traces(log, cut.other_fields(log)).unwrap()
}

pub fn rules_of(explanation: &Explanation) -> String {
    let mut rules: Vec<String> = explanation.rules().iter().map(ToString::to_string).collect();
    rules.sort();
    rules.join(" | ")
}

/// For each match that an engine reports, the number of its rule from 0 and the index of its first event.
pub fn run(explanation: &Explanation, history: &Batch) -> Vec<(usize, usize)> {
    if explanation.rules().is_empty() {
        return Vec::new();
    }
    let rules = explanation.to_rules("R").unwrap_or_else(|error| panic!("{error}"));
    let (mut matcher, mut found) = (Matcher::new(&rules, Options::default()), Vec::new());
    let sink =
        &mut |it: Match<'_>| found.push((it.pattern()[1..].parse::<usize>().unwrap() - 1, it.rows()[0] as usize - 1));
    matcher.push_batch(history, 0..history.len(), sink).unwrap();
    matcher.close(sink).unwrap();
    found
}

/// How well the patterns, in an engine, tell where the cause holds in another log of 1,000 traces.
pub fn mcc_on_fresh_traces(explanation: &Explanation, cause: Cause, recipe: Recipe) -> f64 {
    let (log, truth) = Recipe { traces: 1000, seed: !recipe.seed, ..recipe }.log(cause);
    let key = |(_, event): (usize, usize)| log.event(event).get("key").as_i64().unwrap() as usize;
    let matched: BTreeSet<usize> = run(explanation, &log).into_iter().map(key).collect();
    let hits = matched.iter().filter(|&&key| truth[key]).count();
    let [all, positives, matched, hits] =
        [truth.len(), truth.iter().filter(|&&holds| holds).count(), matched.len(), hits].map(|count| count as f64);
    (all * hits - positives * matched) / (positives * matched * (all - positives) * (all - matched)).sqrt().max(1.0)
}
