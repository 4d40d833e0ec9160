use std::hash::BuildHasher;

use cep_core::{
    Batch, Column, Event, Span, Time, Value,
    expr::{Arithmetic, Comparison, Expr, Functions, Lanes, Op, Program},
};
use proptest::{prelude::*, sample::select, test_runner::RngSeed};

pub fn config() -> ProptestConfig {
    ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

pub fn is_identical(a: &Value, b: &Value) -> bool {
    a.kind() == b.kind() && a == b
}

fn int() -> impl Strategy<Value = Value> + Clone {
    select(vec![-1, 0, 2, (1 << 53) + 1, i64::MAX, i64::MIN]).prop_map(Value::Int)
}

fn float() -> impl Strategy<Value = Value> + Clone {
    select(vec![-0.0, 0.5, 2.0, 9_007_199_254_740_992.0, f64::INFINITY, f64::NAN]).prop_map(Value::Float)
}

fn text() -> impl Strategy<Value = Value> + Clone {
    select(vec!["a".into(), "b".into(), "2".into(), "02".into(), "0.50".into(), u64::MAX.into(), Value::Missing])
}

pub fn value() -> impl Strategy<Value = Value> + Clone {
    let others = select(vec![true.into(), false.into(), Time::from_secs(2).into(), Span::from_secs(3).into()]);
    prop_oneof![int(), float(), text(), others]
}

fn listed() -> impl Strategy<Value = Value> {
    prop_oneof![4 => value(), 1 => select(vec!["0.5", "2.0", "1970-01-01T00:00:02Z"]).prop_map(Value::from)]
}

fn expression() -> impl Strategy<Value = Expr> {
    use {Arithmetic::*, Comparison::*};
    let field = select(vec!["int", "float", "text", "any", "absent"]).prop_map(Expr::field);
    let comparisons = [Equal, NotEqual, Less, AtMost, Greater, AtLeast].map(Op::Compare);
    let binary =
        [&comparisons[..], &[Add, Subtract, Multiply, Divide].map(Op::Arithmetic), &[Op::And, Op::Or]].concat();
    prop_oneof![4 => field, 3 => value().prop_map(Expr::Literal), 1 => Just(Expr::Time)].prop_recursive(3, 12, 2, move |inner| {
        prop_oneof![
            2 => (select(vec![Op::Not, Op::Negate, Op::IsMissing, Op::IsTrue]), inner.clone()).prop_map(|(op, x)| Expr::Apply(op, [x].into())),
            6 => (select(binary.clone()), inner.clone(), inner.clone()).prop_map(|(op, x, y)| Expr::Apply(op, [x, y].into())),
            2 => (inner.clone(), prop::collection::vec(listed(), 6..14), inner.clone()).prop_map(|(subject, list, other)| {
                let equalities = list.into_iter().map(|it| Expr::compare(subject.clone(), Equal, Expr::Literal(it)));
                Expr::Apply(Op::Or, equalities.chain([other]).collect())
            }),
            1 => prop::collection::vec(inner, 4).prop_map(|arguments| Functions::new().call("distance_km", arguments).unwrap()),
        ]
    })
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_number_is_one_key_with_its_plain_spelling_alone(
        number in prop_oneof![any::<i64>().prop_map(Value::Int), any::<f64>().prop_map(Value::Float), (-999..999).prop_map(|n| (f64::from(n) / 100.0).into())],
    ) {
        let (plain, hasher) = (number.spelling().unwrap().into_owned(), std::hash::RandomState::new());
        let text = Value::from(plain.as_str());
        prop_assert_eq!((&text, hasher.hash_one(&text)), (&number, hasher.hash_one(&number)));
        let pointed = Value::from(format!("{plain}.0"));
        for same in [&number, &text].into_iter().filter(|_| !plain.contains('.')) {
            prop_assert_eq!((&pointed, hasher.hash_one(&pointed)), (same, hasher.hash_one(same)));
        }
        let padded = Value::from(format!("{plain}{}", if plain.contains('.') { "0" } else { ".00" }));
        let other = Value::from(plain.replacen(|c: char| c.is_ascii_digit(), &format!("0{}", &plain.trim_start_matches('-')[..1]), 1));
        for (spelled, is_equal) in [(padded, true), (other, false)] {
            prop_assert_ne!(&spelled, &number);
            prop_assert_eq!(Comparison::Equal.apply(&spelled, &number), Some(is_equal));
            prop_assert_eq!(spelled.compare(&number), Some(std::cmp::Ordering::Equal));
        }
    }

    #[test]
    fn a_set_accepts_what_one_of_its_members_does(
        subjects in prop::collection::vec(listed(), 8),
        list in prop::collection::vec(listed(), 12),
        test in select(vec!["=", "=", "contains", "starts_with"]),
        default in any::<Option<bool>>(),
    ) {
        let call = |name, x, y| Functions::new().call(name, vec![x, Expr::Literal(y)]).unwrap();
        let options = list.into_iter().map(|constant| {
            let x = Expr::field("x");
            let test = if test == "=" { Expr::compare(x, Comparison::Equal, Expr::Literal(constant)) } else { call(test, x, constant) };
            default.map_or(test.clone(), |default| call("coalesce", test, default.into()))
        });
        let expr = Expr::Apply(Op::Or, options.collect());
        for event in subjects.into_iter().map(|subject| Event::default().with("x", subject)) {
            prop_assert_eq!(expr.with_sets().evaluate(&event).as_bool(), expr.evaluate(&event).as_bool(), "{} on {}", expr, event);
        }
    }

    #[test]
    fn columns_give_what_single_events_give(expr in expression(), rows in prop::collection::vec((int(), float(), text(), value()), 2..8)) {
        let mut batch = Batch::new((0..rows.len() as i64).map(Time::from_secs).collect());
        for (index, name) in ["int", "float", "text", "any"].into_iter().enumerate() {
            let column: Column = rows.iter().map(|(a, b, c, d)| [a, b, c, d][index].clone()).collect();
            batch = batch.with_column(name, column).unwrap();
        }
        let (mut program, mut lanes) = (Program::default(), Lanes::default());
        let output = program.add(&expr);
        program.run(&batch, 1..rows.len(), &mut lanes);
        let mut masks = vec![0; rows.len() - 1];
        lanes.mark_true(output, &batch, 4, &mut masks);
        for (offset, event) in batch.iter().skip(1).enumerate() {
            let (by_column, by_event) = (lanes.value(output, &batch, offset), expr.evaluate(&event));
            prop_assert!(is_identical(&by_column, &by_event), "{expr}: {by_column:?} against {by_event:?}");
            prop_assert!(is_identical(&expr.with_sets().evaluate(&event), &by_event), "{expr}, with sets");
            prop_assert_eq!(masks[offset] == 4, expr.holds(&event));
        }
    }
}

#[test]
fn numbers_compare_exactly_and_overflow_into_floats() {
    let odd = Value::Int((1 << 53) + 1);
    assert_eq!(Comparison::Greater.apply(&odd, &Value::Float(9_007_199_254_740_992.0)), Some(true));
    assert!(is_identical(&Arithmetic::Add.apply(&i64::MAX.into(), &1.into()), &9.223_372_036_854_776e18.into()));
    assert!(is_identical(
        &Arithmetic::Divide.apply(&Span::from_secs(90).into(), &Span::from_secs(60).into()),
        &1.5.into()
    ));
    assert!(Arithmetic::Divide.apply(&1.into(), &0.into()).is_missing());
}
