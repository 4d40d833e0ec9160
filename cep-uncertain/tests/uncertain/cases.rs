//! The worked cases of `cases.json`, computed with SciPy, each written as real patterns.
//!
//! Each event of a case gets a type of its own, in the order of their names, between a `Start` and an `End`.

use cep_core::Event;
use cep_runtime::Options;
use cep_uncertain::{Method, Uncertainty};
use serde_json::Value;

use crate::support::{Run, event, rules};

const DIAMOND: &str = "pattern X { match A then S }  pattern Y { match B then S }";

/// The patterns beneath a case's own, and what that one matches.
fn patterns(id: &str) -> (&'static str, &'static str) {
    let plain = match id {
        "selection-uniform" => "T(km < 17.1)",
        "selection-normal" | "selection-bias" | "selection-tail" | "selection-exact-boundary" => "T(value > 30)",
        "selection-both" => "T(km < 17.1 and value > 30)",
        "selection-asymmetric" => "T(value > 9)",
        "combination-nn" => "a: A then B(a.v - v > 2) select any",
        "combination-uu" => "a: A then B(a.km - km < 1) select any",
        "combination-uu-abs" => "a: A then B(abs(a.km - km) < 2) select any",
        "combination-nu" => "a: A then B(a.v > v) select any",
        "combination-chain" => "a: A then b: B(a.v < v) then C(b.v < v) select any",
        "same-band-normal" => "T(v > 29.5 and v < 30.5)",
        "same-band-uniform" => "T(km > 16 and km < 16.5)",
        "same-implied" => "T(v > 29 and v > 30)",
        "same-contradiction" => "T(v > 30 and v < 30)",
        "same-select-and-combine" => "a: A(v > 30) then B(a.v > v)",
        "negation-three" | "negation-empty" | "negation-occurrence" => "Start then no event(mm > 0.5) then End",
        "negation-correlated" => "a: A then no event(v > a.v) then End",
        "aggregate-sum-normal" => "t: T1 then t: T2 then t: T3 having sum(t.v) > 90",
        "aggregate-avg-normal" => "End(avg(recent(event, 1h).v) > 31)",
        "aggregate-sum-uniform" => "End(sum(recent(event, 1h).v) > 31)",
        "aggregate-max" => "End(max(recent(event, 1h).v) > 30)",
        "aggregate-min" => "End(min(recent(event, 1h).v) > 28)",
        "aggregate-count" => "End(count(recent(event(v > 30), 1h)) > 1)",
        "aggregate-avg-membership" => "End(avg(recent(event(km < 17), 1h).v) > 30)",
        "aggregate-avg-self-filter" => "End(avg(recent(event(v > 30), 1h).v) > 30)",
        "aggregate-value-vs-own-avg" => "t: T1 then End(t.v - avg(recent(event, 1h).v) > 1)",
        _ => "",
    };
    match id {
        "hierarchy-nested" => ("pattern Warm { match T(v > 27) }  pattern Hot { match T(v > 30) }", "Warm then Hot"),
        "hierarchy-exclusive" => ("pattern Cold { match T(v < 29) }  pattern Hot { match T(v > 30) }", "Cold then Hot"),
        "hierarchy-diamond-and" => (DIAMOND, "X then Y"),
        "hierarchy-diamond-or" => (DIAMOND, "(X or Y) then End report ends"),
        "hierarchy-diamond-not" => (DIAMOND, "X then no Y then End"),
        "hierarchy-dry-alert" => ("pattern Dry { match no R(mm > 0.5) for 1h then T(v > 27) }", "T(v > 30) then Dry"),
        "hierarchy-shared-reference" => {
            ("pattern X { match a: A then Ref(a.v > v) }  pattern Y { match b: B then Ref(b.v > v) }", "X then Y")
        }
        _ => ("", plain),
    }
}

/// A case's declarations and its stream.
fn events(case: &Value) -> (String, Vec<Event>) {
    let (mut declarations, mut stream) = (String::new(), vec![event(0, "Start")]);
    let mut written: Vec<_> = case["events"].as_object().unwrap().iter().collect();
    written.sort_by_key(|(name, _)| *name);
    for (name, written) in written {
        let name = name[..1].to_uppercase() + &name[1..];
        let mut reading = event(stream.len() as i64, &name).with("p", written["p"].as_f64());
        let mut fields = vec!["p: probability".to_owned()];
        for (field, attribute) in written["attrs"].as_object().unwrap() {
            let error = &attribute["error"];
            reading.set(field, attribute["observed"].as_f64());
            fields.push(match error["dist"].as_str() {
                Some("normal") => format!("{field}: float error normal({}, {})", error["mean"], error["sigma"]),
                Some(_) => format!("{field}: float error uniform({}, {})", error["low"], error["high"]),
                None => format!("{field}: float"),
            });
        }
        declarations += &format!("event {name} {{ {} }}\n", fields.join(", "));
        stream.push(reading);
    }
    stream.push(event(stream.len() as i64, "End"));
    (declarations, stream)
}

#[test]
fn both_columns_of_every_case_are_met_without_sampling() {
    let file: Value = serde_json::from_str(include_str!("cases.json")).unwrap();
    let (cases, mut worst, mut failures) = (file["cases"].as_array().unwrap(), 0_f64, Vec::new());
    assert_eq!(cases.len(), 37);
    for case in cases {
        let id = case["id"].as_str().unwrap();
        let ((beneath, own), (declarations, stream)) = (patterns(id), events(case));
        let rules = rules(&format!("{declarations}{beneath}\npattern Alert {{ match {own} confidence 0 }}"));
        for (column, method) in [("true", Method::Exact), ("cep2u", Method::Cep2u)] {
            // Asking for expired matches rules the direct way out.
            for is_symbolic in [false, true] {
                let mut found =
                    Run::with(&rules, &Uncertainty::new().method(method), Options::default().expired(is_symbolic))
                        .over(&stream);
                found.retain(|found| found.pattern() == "Alert");
                let probability = found.first().map_or(0.0, |found| found.probability().unwrap());
                let expected = case[column].as_f64().unwrap();
                let is_sampled = found.iter().any(|found| found.standard_error().is_some());
                if found.len() > 1 || is_sampled || (probability - expected).abs() > 1e-9 * expected {
                    failures.push(format!("{id}, {column}: {probability:e}, not {expected:e}"));
                }
                worst = worst.max((probability - expected).abs());
            }
        }
    }
    println!("largest error: {worst:e}");
    assert!(failures.is_empty(), "{failures:#?}");
}
