//! From history to traces: the paper's Figure 1, attributes, and what is refused.

use cep_core::{Batch, Column, Span, Time, Value};
use cep_discovery::{Attribute, Cut, Discovery, Traces};

const FAIL: &str = r#"status = "F""#;

fn figure_one() -> Batch {
    Batch::new([1, 2, 5, 10, 13, 15, 16].map(Time::from_secs).to_vec())
        .with_column("job", Column::from_iter(["J2", "J2", "J3", "J5", "J3", "J5", "J5"]))
        .and_then(|it| it.with_column("status", Column::from_iter(["S", "F", "S", "S", "T", "E", "F"])))
        .unwrap()
}

fn queries(traces: &Traces, discovery: Discovery) -> Vec<String> {
    let mut queries: Vec<_> = discovery.run(traces).unwrap().iter().map(|it| it.query().to_string()).collect();
    queries.sort();
    queries
}

/// Checks the positive traces, none of which may hold another, by their statuses; and the number of negatives.
#[track_caller]
fn check(cut: Cut, positives: &[&str], negatives: usize) {
    for history in [figure_one(), figure_one().select((0..7).rev())] {
        let traces = cut.traces(&history, ["status"]).unwrap();
        let whole = queries(&traces, Discovery::new().support(0.01).max_length(None));
        let statuses: Vec<String> = whole.iter().map(|query| query.matches(char::is_uppercase).collect()).collect();
        assert_eq!(statuses, positives);
        assert_eq!(traces.negatives(), negatives);
    }
}

#[test]
fn the_cuts_of_figure_one() {
    check(Cut::whole().by(["job"]), &["SEF", "ST"], 0);
    check(Cut::after(FAIL).keep_label(true), &["SSTEF"], 0);
    check(Cut::after(FAIL), &["SSTE"], 0);
    check(Cut::before(FAIL, Span::from_secs(6)).keep_label(true), &["STEF"], 1);
    check(Cut::before(FAIL, Span::from_secs(5)), &["S", "TE"], 1);
    check(Cut::before(FAIL, Span::from_secs(3)), &["S", "TE"], 2);
    check(Cut::before(FAIL, Span::from_secs(14)), &["FSSTE"], 0);
}

#[test]
fn cuts_within_a_key() {
    check(Cut::after(FAIL).by(["job"]), &["SE"], 1);
    check(Cut::before(FAIL, Span::from_secs(1)).by(["job"]), &["E", "S"], 3);
    check(Cut::before(FAIL, Span::from_secs(1)).by(["job"]).other_keys_only(true), &["E", "S"], 2);
    check(Cut::containing(r#"status = "E""#).by(["job"]), &["SF"], 2);
    check(Cut::containing(r#"status = "E""#).by(["job"]).keep_label(true), &["SEF"], 2);
}

#[test]
fn what_is_in_no_trace_is_counted() {
    let traces = Cut::after(r#"status in ("S", "F")"#).traces(&figure_one(), ["status"]).unwrap();
    assert_eq!((traces.positives(), traces.bare_labels()), (1, 4));

    let history =
        figure_one().with_column("rack", Column::from_iter([1, 1, 0, 2, 0, 0, 2].map(|n| (n > 0).then_some(n))));
    let traces = Cut::whole().by(["rack"]).traces(&history.unwrap(), ["status"]).unwrap();
    assert_eq!((traces.positives(), traces.unkeyed_events()), (2, 3));
}

#[test]
fn numbers_are_binned() {
    let loads = Column::from_iter((0..40).map(|step| f64::from(step) / 2.0));
    let history = Batch::new(vec![Time::default(); 40]).with_column("load", loads).unwrap();
    let singles = |attribute: Attribute| {
        queries(&Cut::whole().traces(&history, [attribute]).unwrap(), Discovery::new().max_length(1))
    };
    let load = || Attribute::new("load");
    assert_eq!(singles(load()), ["(10<=load<15)", "(5<=load<10)", "(load<5)", "(load>=15)"]);
    assert_eq!(singles(load().bins(2)), ["(load<10)", "(load>=10)"]);
    assert_eq!(singles(load().edges([19.5, 30.0])), ["(19.5<=load<30)", "(load<19.5)"]);
    assert_eq!(singles(load().bins(usize::MAX)).len(), 40);
    assert_eq!(singles(load().exact())[0], "(load=0)");
}

#[test]
fn a_whole_real_and_its_digits_are_the_same_value_as_the_integer() {
    let codes = vec![Value::Int(1), Value::Float(1.0), Value::from("1"), Value::from("01")];
    let history = Batch::new(vec![Time::default(); 4]).with_column("code", codes).unwrap();
    let traces = Cut::whole().traces(&history, [Attribute::new("code").variables_only()]).unwrap();
    assert_eq!(queries(&traces, Discovery::new()), ["(code=$x0) (code=$x0) (code=$x0)"]);
}

#[test]
fn mistakes_are_named() {
    let refuse = |cut: Cut, attributes: &[Attribute], message: &str| {
        let error = cut.traces(&figure_one(), attributes.to_vec()).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    };
    let job = || Attribute::new("job");
    refuse(Cut::whole(), &["stats".into()], "no field `stats`; did you mean `status`?");
    refuse(Cut::whole().by(["machine"]), &[job()], "no field `machine`; the events have `job`, `status`");
    refuse(Cut::after("state = 1"), &[job()], "no field `state`");
    refuse(Cut::after("status ="), &[job()], "status =");
    refuse(Cut::after(r#"status = "X""#), &[job()], "is true of no event");
    refuse(Cut::after("true"), &[job()], "no other event comes with any labelled one");
    refuse(Cut::before(FAIL, Span::from_secs(-1)), &[job()], "must be 0s or more");
    refuse(Cut::whole(), &[], "at least one field");
    refuse(Cut::whole(), &[job(), job()], "`job` is named twice");
    refuse(Cut::whole(), &[job().bins(3)], "row 1 holds \"J2\"");
    refuse(Cut::whole(), &[job().bins(1)], "at least 2 bins");
    refuse(Cut::whole(), &[job().edges([2.0, 1.0])], "ascending");
    refuse(Cut::whole(), &[job().bins(3).variables_only()], "constants only");

    let traces = Cut::whole().traces(&figure_one(), ["job"]).unwrap();
    for (discovery, setting) in [
        (Discovery::new().support(0.0), "support"),
        (Discovery::new().support(f64::NAN), "support"),
        (Discovery::new().max_length(0), "the maximum length"),
        (Discovery::new().threads(0), "the number of threads"),
        (Discovery::new().holdout(1.0), "the held-out share"),
        (Discovery::new().holdout(0.5), "the held-out share"),
    ] {
        assert!(discovery.run(&traces).unwrap_err().to_string().starts_with(setting));
    }
}
