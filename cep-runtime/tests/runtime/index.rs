//! The index across rules against its twin, which is the same matcher with the index off; and long lists.

use std::{
    cell::Cell,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use cep_automata::{Compiler, Rules};
use cep_core::{Batch, Event, Time, Value, expr::Functions};
use cep_runtime::{Limits, Match, Matcher, Options, Sink};
use proptest::{collection::vec, prelude::*, sample::select, test_runner::TestRunner};

use crate::{generate, seeded};

/// Everything that a host can see, in order.
#[derive(Default)]
struct Log(Vec<String>);

impl Sink for Log {
    fn on_match(&mut self, found: Match<'_>) {
        self.0.push(format!("match {found} {:?}", found.rows()));
    }

    fn on_expired(&mut self, partial: Match<'_>) {
        self.0.push(format!("expired {partial} {:?}", partial.rows()));
    }
}

/// Runs in batches of a size, going on after refusals, and from a snapshot after the first half.
fn run(rules: &Rules, events: &[Event], options: &Options, size: usize) -> Vec<String> {
    let (mut matcher, mut log) = (Matcher::new(rules, options.clone()), Log::default());
    for half in events.chunks(events.len() / 2 + 1) {
        for batch in half.chunks(size).map(Batch::from_iter) {
            let mut next = 0;
            while let Err(refusal) = matcher.push_batch(&batch, next..batch.len(), &mut log) {
                log.0.push(refusal.error.to_string());
                next = refusal.index + 1;
            }
        }
        let state = matcher.snapshot().unwrap();
        matcher.load(state).unwrap();
    }
    let outcome = matcher.close(&mut log);
    log.0.push(format!("{outcome:?} {:?}", matcher.statistics()));
    log.0
}

/// Compares the two on so many trials, of which most must have matches.
fn compare(cases: u32, rules: impl Strategy<Value = String>, events: impl Strategy<Value = Vec<Event>>) {
    let (config, with_matches) = (seeded(cases), Cell::new(0));
    let trials = (rules, events, any::<bool>(), select(vec![1, 7, 500]), select(vec![2, 1_000_000, 1_000_000]));
    let config = ProptestConfig { max_shrink_time: 10_000, max_global_rejects: 30 * config.cases, ..config };
    let result = TestRunner::new(config).run(&trials, |(text, events, expired, size, keys)| {
        let rules = Rules::parse(&text).map_err(|_| TestCaseError::reject("the compiler refuses the rules"))?;
        let options = Options::default().expired(expired).limits(Limits::default().max_keys(keys));
        let [on, off] = [true, false].map(|is_on| run(&rules, &events, &options.clone().force_index(is_on), size));
        with_matches.update(|count| count + u32::from(off.iter().any(|line| line.starts_with("match"))));
        prop_assert_eq!(on.iter().zip(&off).find(|(on, off)| on != off), None, "{}", text);
        Ok(())
    });
    result.map_err(|error| error.to_string().chars().take(4_000).collect::<String>()).unwrap();
    assert!(with_matches.get() > seeded(cases).cases / 3, "too few trials have matches to show anything");
}

fn condition() -> impl Strategy<Value = String> {
    let text =
        || select(vec!["ab", "AB", "b", "", "k", "σ", "ς", "ss", "12", "12.0", "012", "2.5", "1970-01-01T00:00:02Z"]);
    let subject = || {
        select(vec![
            "s",
            "t",
            "lower(s)",
            "lower(t)",
            "coalesce(s, t)",
            r#"lower(coalesce(s, "AB"))"#,
            r#"coalesce(t, "")"#,
        ])
    };
    let regexp = select(vec!["(?i)ab$", "^(?i)k|b$", "a.*b", r"\\d+$", "(?i)Σ", "^12", "^$", "b|", "(?i)a(b|k)+"]);
    let comparison = || select(vec!["=", "=", "!=", "<", "<=", ">", ">="]);
    let number = || select(vec!["12", "2.5", "0", "-1", "12.0"]);
    let atom = prop_oneof![
        (subject(), comparison(), text()).prop_map(|(subject, op, text)| format!("{subject} {op} {text:?}")),
        (subject(), vec(text(), 1..12))
            .prop_map(|(subject, list)| format!("{subject} in (\"{}\")", list.join("\", \""))),
        (select(vec!["contains", "starts_with"]), subject(), text()).prop_map(|(f, x, y)| format!("{f}({x}, {y:?})")),
        (subject(), subject()).prop_map(|(x, y)| format!("contains({x}, {y})")),
        (subject(), regexp).prop_map(|(subject, regexp)| format!("matches({subject}, \"{regexp}\")")),
        (comparison(), number()).prop_map(|(op, number)| format!("n {op} {number}")),
        (comparison(), number()).prop_map(|(op, number)| format!("{number} {op} coalesce(n, 0)")),
        select(vec!["s is missing", "flag", "flag = false", r#"type = "A""#]).prop_map(String::from),
    ];
    atom.prop_recursive(3, 6, 2, |inner| {
        prop_oneof![
            (inner.clone(), select(vec!["and", "or"]), inner.clone()).prop_map(|(x, op, y)| format!("({x} {op} {y})")),
            (inner.clone(), any::<bool>()).prop_map(|(x, default)| format!("coalesce({x}, {default})")),
            inner.prop_map(|x| format!("(not {x})")),
        ]
    })
}

fn rulebook() -> impl Strategy<Value = String> {
    let step = || (select(vec!["event", "A", "B"]), condition()).prop_map(|(name, it)| format!("{name}({it})"));
    let shapes = select(vec![
        "<1>",
        "<1>",
        "<1> by k",
        "<1> then <2> by k within 3s",
        "<1> then <2> select strict",
        "<1> then no <2> for 2s by k",
        "<1> then no <2> then B within 4s",
    ]);
    let pattern = (shapes, step(), step()).prop_map(|(shape, a, b)| shape.replace("<1>", &a).replace("<2>", &b));
    vec(pattern, 1..6)
        .prop_map(|all| (0..).zip(all).map(|(n, it)| format!("pattern P{n} {{ match {it} }}\n")).collect())
}

fn texts() -> impl Strategy<Value = Vec<Event>> {
    let numbers = || {
        select(vec![
            12.into(),
            2.5.into(),
            Value::Float(-0.0),
            (-1).into(),
            "12.0".into(),
            "012".into(),
            Value::Missing,
        ])
    };
    let text = || prop_oneof![3 => "[abABk\u{212a}Σςß]{0,3}".prop_map(Value::from), 1 => numbers()];
    let row = (select(vec!["A", "B", "C"]), text(), text(), numbers(), any::<Option<bool>>(), 0..3);
    vec(row, 0..200).prop_map(|rows| {
        let event = |(second, (name, s, t, n, flag, k))| {
            let event = Event::new(Time::from_secs(second)).with_type(name).with("k", k).with("s", s).with("t", t);
            // Now and then one is of the wrong kind.
            event.with("n", if second % 50 == 49 { "many".into() } else { n }).with("flag", flag)
        };
        (0..).zip(rows).map(event).collect()
    })
}

#[test]
fn it_changes_nothing_for_any_condition() {
    compare(200, rulebook(), texts());
}

#[test]
fn it_changes_nothing_for_any_shape() {
    // A step that only names a type would keep its pattern out of the index.
    let rules = generate::rules().prop_map(|text| {
        let narrow = |text: String, name| text.replace(&format!(" {name} "), &format!(" {name}(v > 1) "));
        ["A", "B", "C"].into_iter().fold(text, narrow)
    });
    compare(150, rules, generate::events(0..=40, 15));
}

#[test]
fn a_list_of_any_length_reads_its_subject_once() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&calls);
    let functions = Functions::new().with("read", 1, move |values: &[Value]| {
        counter.fetch_add(1, Relaxed);
        values[0].clone()
    });
    let list: Vec<_> = (0..70_000).map(|number| format!("\"{}\"", 2 * number)).collect();
    let text = format!("pattern P {{ match event(read(x) in ({})) }}", list.join(", "));
    let rules = Compiler::new().functions(functions).parse(&text).unwrap();
    let events: Vec<_> = (0..100).map(|number| Event::new(Time::default()).with("x", 1_001 * number)).collect();
    let (mut matcher, mut log) = (Matcher::new(&rules, Options::default()), Log::default());
    events.iter().for_each(|event| matcher.push(event.into(), &mut log).unwrap());
    matcher.push_batch(&events.iter().collect(), 0..100, &mut log).unwrap();
    assert_eq!((log.0.len(), calls.load(Relaxed)), (100, 200));
}
