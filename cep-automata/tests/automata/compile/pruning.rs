//! Minterms and satisfiability, against evaluating the conditions on events.

use std::collections::BTreeSet;

use cep_automata::{
    Rules,
    dfa::{Minterms, SizeError, satisfiable},
};
use cep_core::{
    Event, Span, Time, Value,
    expr::{Comparison, Expr, Op},
};
use proptest::{collection::vec, prelude::*, sample::select};

use crate::seeded;

fn conditions(texts: &[&str]) -> Vec<Expr> {
    texts.iter().map(|text| Rules::default().expression(text).unwrap()).collect()
}

fn described(texts: &[&str]) -> Vec<String> {
    let minterms = Minterms::new(&conditions(texts), 100).unwrap();
    (0..minterms.len()).map(|id| minterms.describe(id)).collect()
}

/// Logic over comparisons between these terms and constants, in either order.
fn condition(terms: Vec<Expr>, constants: Vec<Value>) -> impl Strategy<Value = Expr> {
    use Comparison::*;
    let comparisons = vec![Equal, NotEqual, Less, AtMost, Greater, AtLeast];
    let atom =
        (select(terms), select(comparisons), select(constants), 0..8).prop_map(
            |(term, op, constant, form)| match form {
                0 => term,
                1 => Expr::Apply(Op::IsMissing, [term].into()),
                2 | 3 => Expr::compare(Expr::Literal(constant), op, term),
                _ => Expr::compare(term, op, Expr::Literal(constant)),
            },
        );
    atom.prop_recursive(3, 8, 3, |inner| {
        prop_oneof![
            (select(vec![Op::Not, Op::IsTrue]), inner.clone())
                .prop_map(|(op, operand)| Expr::Apply(op, [operand].into())),
            (select(vec![Op::And, Op::Or]), vec(inner, 2..4)).prop_map(|(op, parts)| Expr::Apply(op, parts.into())),
        ]
    })
}

/// The masks of the events whose `x` and `y` are among these values.
fn masks_seen(conditions: &[Expr], values: &[Value]) -> BTreeSet<u64> {
    let pairs = values.iter().flat_map(|x| values.iter().map(move |y| (x.clone(), y.clone())));
    let events = pairs.map(|(x, y)| Event::new(Time::from_secs(0)).with("x", x).with("y", y));
    events.map(|event| conditions.iter().rev().fold(0, |mask, it| mask << 1 | u64::from(it.holds(&event)))).collect()
}

fn awkward_values() -> Vec<Value> {
    let numbers = [0.0, -0.0, 1.0, 1.5, 2_f64.powi(53), f64::INFINITY, f64::NAN].map(Value::Float);
    let whole = [1, 2, (1 << 53) + 1, i64::MAX].map(Value::Int);
    let texts = ["", "a", "b", "1970-01-01T00:00:00Z", "1970-01-01T01:00:00+01:00"].map(Value::from);
    let others = [Value::Missing, true.into(), false.into(), Time::from_secs(0).into(), Span::from_secs(1).into()];
    let numerals = ["1", "01", "1.0", "1.5", "1.50", "10", "9223372036854775808"].map(Value::from);
    [&numbers[..], &whole, &texts, &numerals, &others].concat()
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn no_real_event_is_pruned(
        conditions in vec(condition(conditions(&["x", "y", "time", "x + 1", "x < y", "x > 1"]), awkward_values()), 1..5),
    ) {
        let minterms = Minterms::new(&conditions, 16).unwrap();
        for mask in masks_seen(&conditions, &awkward_values()) {
            prop_assert_eq!(minterms.mask(minterms.classify(mask)), mask);
            let signed: Vec<_> = conditions.iter().enumerate().map(|(bit, it)| (it, mask >> bit & 1 == 1)).collect();
            prop_assert!(satisfiable(&signed));
        }
    }

    #[test]
    fn comparisons_with_constants_are_pruned_exactly(
        conditions in select(vec![[Value::Int(1), 3.0.into(), true.into()], ["b".into(), "d".into(), true.into()]])
            .prop_flat_map(|constants| vec(condition(conditions(&["x", "y"]), constants.into()), 1..6)),
    ) {
        let others = [Value::Missing, true.into(), false.into(), Span::ZERO.into()];
        let texts = ["01", "03", "a", "b", "c", "d", "e"].map(Value::from);
        let one_of_each_cell = [&[0, 1, 2, 3, 4].map(Value::Int)[..], &texts, &others].concat();
        let minterms = Minterms::new(&conditions, 32).unwrap();
        let masks: BTreeSet<u64> = (0..minterms.len()).map(|id| minterms.mask(id)).collect();
        prop_assert_eq!(masks, masks_seen(&conditions, &one_of_each_cell));
    }
}

#[test]
fn missing_is_a_value_of_its_own() {
    assert_eq!(described(&["x > 10", "not x > 10"]), ["anything else", "x > 10", "not x > 10"]);
}

#[test]
fn descriptions_leave_out_what_follows() {
    assert_eq!(described(&["x > 5", "x > 10"]), ["anything else", "x > 5, but not x > 10", "x > 10"]);
    assert_eq!(described(&[]), ["any event"]);
}

#[test]
fn an_event_has_one_type() {
    let texts: Vec<String> = (0..63).map(|n| format!("type = \"T{n}\" and x > {n}")).collect();
    let minterms = Minterms::new(&conditions(&texts.iter().map(String::as_str).collect::<Vec<_>>()), 100).unwrap();
    assert_eq!(minterms.len(), 64);
    let event = Event::new(Time::from_secs(0)).with_type("T40").with("x", 41);
    assert_eq!(minterms.mask(minterms.of(&event)), 1 << 40);
}

#[test]
fn a_list_too_long_to_tell_apart_is_still_possible() {
    let list = (0..500).map(|n| n.to_string()).collect::<Vec<_>>().join(", ");
    let both = conditions(&[&format!("x in ({list})"), "x > 498"]);
    assert!(satisfiable(&[(&both[0], true), (&both[1], true)]));
}

#[test]
fn a_hard_question_is_given_up_as_possible() {
    // Thirteen pigeons do not fit into twelve holes, but a tableau needs billions of steps to see that.
    let fits = |pigeons: usize| {
        let somewhere =
            (0..pigeons).map(|p| (1..pigeons).map(|h| format!("p{p}h{h}")).collect::<Vec<_>>().join(" or "));
        let pairs = (0..pigeons).flat_map(|p| (0..p).map(move |q| (p, q)));
        let apart = pairs.flat_map(|(p, q)| (1..pigeons).map(move |h| format!("not (p{p}h{h} and p{q}h{h})")));
        let all: Vec<Expr> = apart.chain(somewhere).map(|text| Rules::default().expression(&text).unwrap()).collect();
        satisfiable(&[(&Expr::all(all), true)])
    };
    assert!(!fits(4));
    assert!(fits(13));
}

#[test]
fn minterms_have_limits() {
    let flags: Vec<Expr> = (0..64).map(|n| Expr::field(format!("f{n}"))).collect();
    assert_eq!(Minterms::new(&flags[..3], 8).unwrap().len(), 8);
    assert_eq!(Minterms::new(&flags[..63], 8).unwrap_err(), SizeError::Minterms { limit: 8 });
    assert_eq!(Minterms::new(&flags, 8).unwrap_err(), SizeError::Conditions { count: 64, limit: 63 });
}
