//! Printed trees parse back, and damaged text never breaks the parser.

use cep_automata::syntax::{self, build::*};
use cep_core::{Kind, Span, Time, Value, expr::Comparison};
use proptest::{collection::vec, option, prelude::*, sample::select};

use crate::seeded;

fn name() -> impl Strategy<Value = String> {
    let words = "a b event no all any next strict complement not prev true false then or and for in is missing by \
                 match within events emit pattern let assume never error count distinct recent time e1 a.b 1a ` é";
    let words: Vec<_> = words.split(' ').map(String::from).collect();
    prop_oneof![9 => select(words), 1 => vec(any::<char>(), 0..4).prop_map(String::from_iter)]
}

fn span() -> impl Strategy<Value = Span> {
    prop_oneof![(0..100_000_i64).prop_map(Span::from_secs), (0..=i64::MAX).prop_map(Span::from_nanos)]
}

fn expr() -> BoxedStrategy<Expr> {
    let leaf = prop_oneof![
        any::<i64>().prop_map(literal),
        proptest::num::f64::ANY.prop_map(literal),
        any::<bool>().prop_map(literal),
        any::<i64>().prop_map(|nanos| literal(Span::from_nanos(nanos))),
        select(vec![Value::Missing, Time::from_secs(1).into()]).prop_map(literal),
        name().prop_map(literal),
        name().prop_map(field),
        name().prop_map(prev),
        name().prop_map(count),
        (name(), name()).prop_map(|(step, name)| field_of(step, name)),
        (name(), name()).prop_map(|(step, name)| events_of(step).count_distinct(name)),
    ];
    let operators: Vec<fn(Expr, Expr) -> Expr> = vec![
        |a, b| a + b,
        |a, b| a - b,
        |a, b| a * b,
        |a, b| a / b,
        |a, _| -a,
        |a, _| !a,
        |a, _| a.is_missing(),
        |a, b| a.is_in([b]),
        |a, b| a.compare(Comparison::AtMost, b),
        Expr::and,
        Expr::or,
    ];
    leaf.prop_recursive(4, 16, 2, move |inner| {
        prop_oneof![
            8 => (select(operators.clone()), inner.clone(), inner.clone()).prop_map(|(apply, a, b)| apply(a, b)),
            1 => (name(), vec(inner.clone(), 0..3)).prop_map(|(name, arguments)| call(name, arguments)),
            1 => (test(inner), span(), name()).prop_map(|(test, span, name)| recent(test, span).max(name)),
        ]
    })
    .boxed()
}

fn test(condition: BoxedStrategy<Expr>) -> impl Strategy<Value = Step> {
    (option::of(name()), option::of(condition)).prop_map(|(event_type, condition)| {
        condition.into_iter().fold(event_type.map_or_else(any_event, step), Step::when)
    })
}

fn shape() -> impl Strategy<Value = Shape> {
    let leaf = prop_oneof![
        (test(expr()), option::of(name())).prop_map(|(test, name)| name.into_iter().fold(test, Step::named).into()),
        (test(expr()), option::of(span()))
            .prop_map(|(test, span)| span.into_iter().fold(no(test), Absence::lasting).into()),
    ];
    leaf.prop_recursive(3, 8, 2, |inner| {
        (0..7, inner.clone(), inner, 0..3_u32, 1..3_u32).prop_map(|(form, a, b, min, max): (_, Shape, Shape, _, _)| {
            match form {
                0 => a.then(b),
                1 => a.or(b),
                2 => all([a, b]),
                3 => complement(a),
                4 => a.selecting(Selection::Any),
                5 => a.at_least(min),
                _ => a.between(min, max.max(min)),
            }
        })
    })
}

fn file() -> impl Strategy<Value = File> {
    let body = (shape(), vec((0..10, name(), expr(), span()), 0..5)).prop_map(|(shape, clauses)| {
        clauses.into_iter().fold(Body::new(shape), |body, (clause, name, expr, span)| match clause {
            0 => body.by(name),
            1 => body.select(Selection::Next),
            2 => body.within(span),
            3 => body.within_events(3),
            4 => body.having(expr),
            5 => body.report(Report::All),
            6 => body.emit(name, expr),
            7 => body.until(expr),
            8 => body.idle(span).confidence(1e-7),
            _ => body.network(name),
        })
    });
    vec((0..5, name(), name(), expr(), body), 0..4).prop_map(|items| {
        items.into_iter().fold(File::new(), |file, (item, name, other, expr, body)| match item {
            0 => file.declare(Declaration::new(&*name).field(&*other, Kind::Text).reading(name, other, [expr])),
            1 => file.declare(Declaration::untyped().probability(name)),
            2 => file.define(name, expr),
            3 => file.pattern(name, body),
            _ => file.assume_never(body),
        })
    })
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_printed_tree_parses_back(file in file()) {
        let text = file.to_string();
        prop_assert_eq!(syntax::parse(&text), Ok(file), "{}", text);
    }

    #[test]
    fn damaged_text_parses_or_gets_messages(file in file(), edits in vec((any::<usize>(), 0..9_usize, option::of(any::<char>())), 1..4)) {
        let mut characters: Vec<_> = file.to_string().chars().collect();
        for (place, cut, inserted) in edits {
            let start = place % (characters.len() + 1);
            characters.splice(start..characters.len().min(start + cut), inserted);
        }
        match syntax::parse(&String::from_iter(characters)) {
            Ok(file) => prop_assert_eq!(syntax::parse(&file.to_string()), Ok(file)),
            Err(error) => {
                prop_assert!(error.to_string().starts_with("error: "));
                prop_assert!(error.diagnostics().iter().all(|mistake| mistake.help().is_some()));
            }
        }
    }
}
