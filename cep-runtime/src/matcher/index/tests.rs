//! The index's work, counted. `tests/runtime/index.rs` compares its results with those of no index.

use cep_automata::Rules;
use cep_core::{Batch, Event, Time};

use crate::{Match, Options, matcher::Matcher};

/// Shapes of rule, in which `#` stands for the rule's number.
const SHAPES: [&str; 10] = [
    r#"Run(name = "tool#.exe")"#,
    r#"event(lower(name) in ("tool#.exe", "other#.exe") and not contains(line, "safe"))"#,
    r#"Run(port = 443 and coalesce(contains(lower(line), "-key#-"), false))"#,
    r#"event(starts_with(coalesce(name, line, ""), "tool#.") or port = 1000#)"#,
    r#"Run(matches(line, "(?i)\\W(KEY|flag)#-\\s*\\d+"))"#,
    r#"Run(not (name != "tool#.exe" or port is missing))"#,
    r#"a: Run(name = "tool#.exe") then Exit(port = a.port) by host within 2s"#,
    r#"Run(name = "tool#.exe") then no Exit for 2s by host"#,
    r#"no Login(name = "tool#.exe") for 1m then Run(name = "tool#.exe") by host"#,
    r#"Run(id = #) then event by host within 2s"#,
];

/// Every fourth event aims at one of the first ten rules. Each of those runs next on a host that then falls silent.
fn events() -> Vec<Event> {
    let event = |second: i64| {
        let target = if second % 4 == 0 { second / 4 % 10 } else { 9_999 };
        let event = Event::new(Time::from_secs(second)).with_type(["Run", "Exit"][second as usize % 2]);
        let event = event.with("name", format!("tool{target}.exe")).with("line", format!("x -key{target}- 1"));
        event.with("id", target).with("port", 443).with("host", second / 2)
    };
    (0..200).map(event).collect()
}

fn matcher(shape: &str, rules: usize) -> Matcher {
    let rule = |number: usize| format!("pattern P{number} {{ match {} }}\n", shape.replace('#', &number.to_string()));
    Matcher::new(&Rules::parse(&(0..rules).map(rule).collect::<String>()).unwrap(), Options::default())
}

#[test]
fn rules_that_no_event_concerns_add_no_work() {
    for shape in SHAPES {
        let [few, many] = [20, 200].map(|rules| {
            let (mut matcher, mut pushes) = (matcher(shape, rules), 0);
            for event in events() {
                matcher.push((&event).into(), &mut |_: Match<'_>| {}).unwrap();
                pushes += matcher.routes.all[matcher.routes.find(event.event_type())].targets.len();
                pushes += matcher.unfiltered.len();
            }
            (pushes, matcher.index.postings_read)
        });
        assert_eq!(few, many, "{shape}");
        assert!((50..=150).contains(&many.0), "{shape}: {many:?}");
    }
}

#[test]
fn a_batch_wakes_no_more_than_single_events_do() {
    let batch: Batch = events().iter().collect();
    for shape in SHAPES {
        let mut matcher = matcher(shape, 40);
        matcher.push_batch(&batch, 0..batch.len(), &mut |_: Match<'_>| {}).unwrap();
        let mut twin = self::matcher(shape, 40);
        batch.iter().for_each(|event| twin.push(event, &mut |_: Match<'_>| {}).unwrap());
        assert_eq!(matcher.index.postings_read, twin.index.postings_read, "{shape}");
        assert!(matcher.routes.all.iter().all(|route| route.unindexed.is_empty()), "{shape}");
    }
}

#[test]
fn a_long_list_is_a_trigger_and_is_not_scanned() {
    let list: Vec<_> = (0..300).map(|node| format!("\"{node}tool#.exe\"")).collect();
    let mut matcher = matcher(&format!("Run(port = 443 and name in (\"tool#.exe\", {}))", list.join(", ")), 20);
    let mut matches = 0;
    events().iter().for_each(|event| matcher.push(event.into(), &mut |_: Match<'_>| matches += 1).unwrap());
    assert_eq!((matches, matcher.index.postings_read), (50, 50));
    let mut atoms = 0;
    matcher.index.entries[0].gates[0].need.map(&mut |_| atoms += 1);
    assert_eq!(atoms, 2);
}

#[test]
fn a_few_patterns_and_those_that_only_name_types_run_without_it() {
    assert!(matcher(SHAPES[0], 4).index.entries.is_empty());
    assert!(matcher("A# then B", 40).index.entries.is_empty());
}
