//! Position automata: their links, and their languages against a direct reading of the expression.

use cep_automata::{
    Rules,
    automaton::{AbsenceSet, Link, Pattern, Place},
};
use cep_core::{Event, Time};
use proptest::{collection::vec, prelude::*, sample::select};

use super::pattern;
use crate::seeded;

/// One line for the starts and one for each position, as `A: next B, any no C D; exit`.
fn outline(clauses: &str) -> Vec<String> {
    let pattern = pattern(clauses);
    let absences =
        |set: AbsenceSet| set.iter().map(|it| format!("no {} ", pattern.absences[it].guard)).collect::<String>();
    let links = |links: &[Link], shows_selection: bool| {
        let shown = links.iter().map(|link| {
            let selection =
                if shows_selection { format!("{:?} ", link.selection).to_lowercase() } else { String::new() };
            format!("{selection}{}{}{}", absences(link.absences), pattern.guard_of(link.to), link.to)
        });
        shown.collect::<Vec<_>>()
    };
    let positions = pattern.positions.iter().enumerate().map(|(id, position)| {
        let exits = position.exits.iter().map(|&set| format!("{}exit", absences(set)));
        let ways: Vec<_> = links(&position.links, true).into_iter().chain(exits).collect();
        format!("{}{id}: {}", pattern.guard_of(id), ways.join(", "))
    });
    [links(&pattern.starts, false).join(", ")].into_iter().chain(positions).collect()
}

#[test]
fn a_link_takes_the_selection_of_the_node_that_makes_it() {
    let expected = ["A0", "A0: next B1", "B1: strict B1, next C2", "C2: exit"];
    assert_eq!(outline("match A then strict(B+) then C"), expected);
    assert_eq!(outline("match strict(A+)+ select any"), ["A0", "A0: strict A0, any A0, exit"]);
    assert_eq!(outline("match (A+)+"), ["A0", "A0: next A0, exit"]);
}

#[test]
fn repetitions_unroll_without_skipping() {
    assert_eq!(outline("match A{1,3}"), ["A0", "A0: next A1, exit", "A1: next A2, exit", "A2: exit"]);
    assert_eq!(outline("match A{2,}"), ["A0", "A0: next A1", "A1: next A1, exit"]);
    assert_eq!(outline("match (A?){3}"), outline("match A{0,3}"));
}

#[test]
fn all_has_a_copy_of_each_part_for_each_set_still_to_come() {
    assert_eq!(outline("match all(A, B?)"), ["A0, B1", "A0: next B2, exit", "B1: next A3", "B2: exit", "A3: exit"]);
    assert_eq!(pattern("match all(A, B, C, D)").positions.len(), 4 * 8);
}

#[test]
fn links_collect_the_absences_that_they_pass() {
    let clauses = "match no W then A then no X then B? then no Y then C then no Z within 1m";
    let expected = ["no W A0", "A0: next no X B1, next no X no Y C2", "B1: next no Y C2", "C2: no Z exit"];
    assert_eq!(outline(clauses), expected);
    let places: Vec<_> = pattern(clauses).absences.iter().map(|absence| absence.place).collect();
    assert_eq!(places, [Place::Leading, Place::Inner, Place::Inner, Place::Trailing]);
    assert_eq!(outline("match A then (no X or no Y) then B")[1], "A0: next no X B1, next no Y B1");
}

#[test]
fn a_complement_is_minimal_and_keeps_its_place_among_the_steps() {
    let pattern = pattern("match a: A then complement(event* then X then event*) then b: B select strict");
    let steps: Vec<_> = pattern.steps.iter().map(|step| step.guard.to_string()).collect();
    assert_eq!(steps, ["A", "event(not coalesce(type = \"X\", false))", "B"]);
    assert_eq!(pattern.positions.len(), 3);
    pattern.steps[1].guard.condition.walk(&mut |part| {
        if let cep_core::expr::Expr::Field(field) = part {
            assert_eq!(pattern.fields[field.index], "type");
        }
    });
}

#[derive(Clone, Debug)]
enum Regex {
    Step(&'static str, fn(&Event) -> bool),
    Then(Box<Regex>, Box<Regex>),
    Or(Box<Regex>, Box<Regex>),
    All(Vec<Regex>),
    Repeat(Box<Regex>, usize, Option<usize>),
    Complement(Box<Regex>),
}

impl Regex {
    fn text(&self) -> String {
        match self {
            Self::Step(text, _) => (*text).to_owned(),
            Self::Then(a, b) => format!("({} then {})", a.text(), b.text()),
            Self::Or(a, b) => format!("({} or {})", a.text(), b.text()),
            Self::All(parts) => format!("all({})", parts.iter().map(Self::text).collect::<Vec<_>>().join(", ")),
            Self::Repeat(body, min, max) => {
                format!("({}){{{min},{}}}", body.text(), max.map_or(String::new(), |max| max.to_string()))
            }
            Self::Complement(inner) => format!("complement({})", inner.text()),
        }
    }

    fn spells(&self, word: &[Event]) -> bool {
        let splits = |from, head: &Self, tail: &Self| {
            (from..=word.len()).any(|at| head.spells(&word[..at]) && tail.spells(&word[at..]))
        };
        match self {
            Self::Step(_, accepts) => matches!(word, [only] if accepts(only)),
            Self::Then(a, b) => splits(0, a, b),
            Self::Or(a, b) => a.spells(word) || b.spells(word),
            Self::All(parts) if parts.is_empty() => word.is_empty(),
            Self::All(parts) => (0..parts.len()).any(|first| {
                let mut others = parts.clone();
                splits(0, &others.remove(first), &Self::All(others))
            }),
            Self::Repeat(body, min, _) if word.is_empty() => *min == 0 || body.spells(word),
            Self::Repeat(body, min, max) => {
                *max != Some(0)
                    && splits(1, body, &Self::Repeat(body.clone(), min.saturating_sub(1), max.map(|n| n - 1)))
            }
            Self::Complement(inner) => !inner.spells(word),
        }
    }
}

fn regex() -> impl Strategy<Value = Regex> {
    let steps = vec![
        Regex::Step("A", |event| event.event_type() == Some("A")),
        Regex::Step("B(ok)", |event| event.event_type() == Some("B") && event.get("ok").as_bool() == Some(true)),
        Regex::Step("event(not ok)", |event| event.get("ok").as_bool() == Some(false)),
        Regex::Step("event", |_| true),
    ];
    select(steps).prop_recursive(3, 8, 2, |inner| {
        let boxed = || inner.clone().prop_map(Box::new);
        let counts = vec![(0, None), (1, None), (2, None), (0, Some(1)), (2, Some(2)), (1, Some(3))];
        prop_oneof![
            (boxed(), boxed()).prop_map(|(a, b)| Regex::Then(a, b)),
            (boxed(), boxed()).prop_map(|(a, b)| Regex::Or(a, b)),
            vec(inner.clone(), 1..4).prop_map(Regex::All),
            (boxed(), select(counts)).prop_map(|(body, (min, max))| Regex::Repeat(body, min, max)),
            boxed().prop_map(Regex::Complement),
        ]
    })
}

/// An event of type `A`, `B` or none, whose `ok` may be missing.
pub fn event() -> impl Strategy<Value = Event> {
    (select(vec![Some("A"), Some("B"), None]), select(vec![Some(true), Some(false), None]))
        .prop_map(|(event_type, ok)| Event::new(Time::from_secs(0)).with("type", event_type).with("ok", ok))
}

fn accepts(pattern: &Pattern, word: &[Event]) -> bool {
    let (mut links, mut reached): (Vec<&Link>, Vec<usize>) = (pattern.starts.iter().collect(), Vec::new());
    for event in word {
        reached = links.iter().map(|link| link.to).filter(|&to| pattern.guard_of(to).to_expr().holds(event)).collect();
        reached.sort_unstable();
        reached.dedup();
        links = reached.iter().flat_map(|&at| &pattern.positions[at].links).collect();
    }
    reached.iter().any(|&at| !pattern.positions[at].exits.is_empty())
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn an_automaton_accepts_what_its_expression_spells(regex in regex(), words in vec(vec(event(), 1..6), 30)) {
        let rules = Rules::parse(&format!("pattern P {{ match {} select strict }}", regex.text()));
        if let Err(error) = &rules {
            prop_assume!(!error.to_string().contains("limit"));
            prop_assert_eq!(error.diagnostics()[0].message(), "no list of events can match this");
        }
        for word in &words {
            let is_accepted = rules.as_ref().is_ok_and(|rules| accepts(&rules.patterns()[0], word));
            prop_assert_eq!(is_accepted, regex.spells(word), "{} on {:?}", regex.text(), word);
        }
    }
}
