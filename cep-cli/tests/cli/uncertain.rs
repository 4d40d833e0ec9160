//! `portent bayes`, and `run` on uncertain rules.

use serde_json::Value;

use crate::sandbox::{Sandbox, data};

const RULES: &str = "event Temp { value: float error normal(0, sd), sd: float, p: probability }
                     pattern Mild { match Temp(value > 29.5 and value < 30.5) }";
const READINGS: &str = "time,type,value,sd,p\n1,Temp,30,1,0.5\n";

#[track_caller]
fn assert_near(found: &Value, expected: f64) {
    assert!(found.as_f64().is_some_and(|found| (found - expected).abs() < 1e-6), "{found} is not {expected}");
}

#[test]
fn run_adds_a_probability_by_either_method() {
    let sandbox = Sandbox::new().with("r.cep", RULES).with("in.csv", READINGS);
    let lines = sandbox.run(&["run", "r.cep", "in.csv"]).exits(0).lines();
    assert_near(&lines[0]["probability"], 0.5 * 0.382_924_9);
    let lines = sandbox.run(&["run", "r.cep", "in.csv", "--uncertainty", "cep2u"]).exits(0).lines();
    assert_near(&lines[0]["probability"], 0.478_120_3);
    assert_eq!(sandbox.run(&["run", "r.cep", "in.csv", "--count"]).exits(0).lines()[0]["count"], 1);
}

#[test]
fn a_step_with_no_type_heeds_what_each_type_declares() {
    let sandbox = Sandbox::new()
        .with("error.cep", "event A { v: float error normal(0, 1) }  pattern P { match event(v > 4) }")
        .with("chance.cep", "event A { p: probability }  pattern P { match event }")
        .with("in.csv", "time,type,v,p\n1,A,5,0.25\n2,B,5,0.25\n")
        .with(
            "in.jsonl",
            r#"{"time":1,"type":"A","v":5,"p":0.25}"#.to_owned() + "\n" + r#"{"time":2,"type":"B","v":5}"#,
        );
    for (rules, expected) in [("error.cep", 0.841_344_7), ("chance.cep", 0.25)] {
        for input in ["in.csv", "in.jsonl"] {
            let lines = sandbox.run(&["run", rules, input]).exits(0).lines();
            assert_near(&lines[0]["probability"], expected);
            assert_near(&lines[1]["probability"], 1.0);
        }
    }
}

#[test]
fn an_error_that_no_event_can_have_is_not_ignored_in_silence() {
    let (typed, untyped) = ("event A { v: float error normal(0, 2) }", "event { v: float error normal(0, 1) }");
    let sandbox = Sandbox::new()
        .with("typed.cep", format!("{typed} pattern P {{ match event(v > 4) }}"))
        .with("both.cep", format!("{typed} {untyped} pattern P {{ match event(v > 4) }}"))
        .with("untyped.cep", format!("{untyped} pattern P {{ match A(v > 4) }}"))
        .with("in.csv", "time,v\n1,5\n");
    sandbox.run(&["run", "typed.cep", "in.csv"]).exits(1).says("the input has no field `type`");
    assert_near(&sandbox.run(&["run", "both.cep", "in.csv"]).exits(0).lines()[0]["probability"], 0.841_344_7);
    sandbox.run(&["check", "untyped.cep"]).exits(0).says("events with a type are exact");
}

#[test]
fn run_names_a_bad_deviation_or_probability() {
    for (row, message) in
        [("2,Temp,30,-1,1", "standard deviation is negative"), ("2,Temp,30,1,1.5", "from 0 to 1, not 1.5")]
    {
        let sandbox = Sandbox::new().with("r.cep", RULES).with("in.csv", format!("{READINGS}{row}\n"));
        sandbox.run(&["run", "r.cep", "in.csv"]).exits(1).says(message);
    }
}

#[test]
fn a_network_is_exported_enriched_and_attached() {
    let rules = r#"pattern Fire { match Smoke then no Drill for 1s  network "fire.bif" }"#;
    let sandbox = Sandbox::new().with("r.cep", rules).with("in.csv", "time,type\n1,Smoke\n5,Drill\n");
    sandbox.run(&["run", "r.cep", "in.csv"]).exits(1).says("fire.bif: No such file");

    let exported = sandbox.command(&["bayes", "r.cep", "--export", "Fire"]).output().unwrap().stdout;
    let exported = String::from_utf8(exported).unwrap();
    let sandbox = sandbox.with("fire.bif", &exported);
    assert_near(&sandbox.run(&["run", "r.cep", "in.csv"]).exits(0).lines()[0]["probability"], 1.0);

    let sandbox = sandbox.with("fire.bif", exported.replace("1.0, 0.0", "0.8, 0.2"));
    assert_near(&sandbox.run(&["run", "r.cep", "in.csv"]).exits(0).lines()[0]["probability"], 0.8);
    let lines = sandbox.run(&["bayes", "fire.bif", "Fire", "--given", "Smoke=true"]).exits(0).lines();
    assert_near(&lines[0]["posterior"]["true"], 0.4);
    sandbox.run(&["bayes", "fire.bif", "Smoke", "--given", "Fire=true", "Drill=true"]).exits(1).says("impossible");
    sandbox.run(&["bayes", "fire.bif", "Fyre"]).exits(1).says("did you mean `Fire`?");
    sandbox.run(&["bayes", "fire.bif", "Fire", "--given", "Smoke"]).exits(2).says("VAR=STATE");
}

#[test]
fn a_network_is_read_after_a_byte_order_mark_and_with_old_line_ends() {
    let bif =
        "\u{feff}// smoke\rvariable Fumée { type discrete [ 2 ] { a, b }; }\rprobability ( Fumée ) { table 0.3, 0.7; }";
    let bif: Vec<u8> = bif.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let lines = Sandbox::new().with("n.bif", bif).run(&["bayes", "n.bif", "Fumée"]).exits(0).lines();
    assert_near(&lines[0]["posterior"]["a"], 0.3);
}

#[test]
fn the_demo_gives_the_corrected_figure_of_the_slides() {
    let lines = Sandbox::new().run(&["demo", "uncertainty"]).exits(0).lines();
    assert_near(&lines[0]["probability"], 0.915_866_2);
    let alarm = lines.iter().find(|line| line["pattern"] == "Evacuate").unwrap();
    assert!(alarm["cep2u"].as_f64() > alarm["probability"].as_f64());
    assert!(lines.last().unwrap()["cep2u"].is_null());
}

#[test]
fn classes_stand_in_for_a_field_that_the_input_lacks() {
    let rules = r#"event { type: text one of ("Car": car, "Bus": bus), lane: text one of ("left": 0.25, "right": 0.75),
                           car: float, bus: float }
                   pattern P { match Car(lane = "left") }"#;
    let sandbox = Sandbox::new().with("r.cep", rules).with("in.csv", "time,car,bus\n1,0.8,0.2\n");
    let run = sandbox.run(&["run", "r.cep", "in.csv"]).exits(0);
    assert_near(&run.lines()[0]["probability"], 0.2);
    assert!(!run.stderr.contains("warning"), "{}", run.stderr);
    let sandbox = sandbox.with("in.csv", "time,car,bus\n1,0.8,0.2\n2,0.8,0.4\n");
    sandbox.run(&["run", "r.cep", "in.csv"]).exits(1).says("the probabilities of its values sum to 1.2, not 1");
}

#[test]
fn uncertain_rules_are_forecast_on_the_readings_as_given() {
    let pattern = "pattern Full { match event(level < 8) then event(level >= 8)  select strict";
    let levels: String = (0..900).map(|time| format!("{time},{}\n", time % 10)).collect();
    let sandbox = Sandbox::new()
        .with("plain.cep", format!("{pattern} }}"))
        .with("noisy.cep", format!("event {{ level: float error normal(0, 2) }} {pattern}  confidence 0.5 }}"))
        .with("in.csv", format!("time,level\n{levels}"));
    let forecasts = |rules| {
        let trained = sandbox.run(&["train", rules, "in.csv", "--horizon", "2", "-o", "model"]).exits(0);
        let printed = sandbox.run(&["forecast", "model", "in.csv"]).exits(0).stdout;
        (trained.stderr.contains("on the readings as given"), printed)
    };
    let (plain, noisy) = (forecasts("plain.cep"), forecasts("noisy.cep"));
    assert!(!plain.0 && noisy.0 && !plain.1.is_empty() && plain.1 == noisy.1);
    sandbox.run(&["backtest", "noisy.cep", "in.csv", "--horizon", "2"]).exits(0).says("on the readings as given");
}

#[test]
fn classes_are_forecast_as_the_likeliest() {
    let scores: String = (0..600).map(|time| format!("{time},Blip,0.{}\n", time % 9 + 1)).collect();
    let classes = r#"text one of ("Car": car, "Truck": 1 - car), car: float"#;
    for (field, shape) in [("type", "Truck then Car"), ("kind", r#"Blip(kind = "Truck") then Blip(kind = "Car")"#)] {
        let sandbox = Sandbox::new()
            .with(
                "rules.cep",
                format!("event Blip {{ {field}: {classes} }} pattern P {{ match {shape} select strict }}"),
            )
            .with("plain.cep", "pattern P { match Blip(car < 0.5) then Blip(car >= 0.5) select strict }")
            .with("in.csv", format!("time,type,car\n{scores}"));
        let forecasts = |rules| {
            sandbox.run(&["train", rules, "in.csv", "--horizon", "2", "-o", "model"]).exits(0);
            let forecast = sandbox.run(&["forecast", "model", "in.csv"]).exits(0);
            assert!(!forecast.stderr.contains("warning"), "{}", forecast.stderr);
            Vec::from_iter(forecast.lines().iter().map(|line| line["probability"].as_f64().map(|it| it > 0.5)))
        };
        let (classified, plain) = (forecasts("rules.cep"), forecasts("plain.cep"));
        assert!(classified.contains(&Some(true)) && classified == plain, "{field}");
    }
}

#[test]
fn with_no_match_the_hint_is_one_that_uncertain_rules_can_follow() {
    let rules = "event { v: float error normal(0, 1) } pattern P { match event(v > 9) }";
    let sandbox = Sandbox::new().with("rules.cep", rules).with("in.csv", "time,v\n0,1\n");
    sandbox.run(&["run", "rules.cep", "in.csv"]).exits(0).says("with `confidence 0`");
}

#[test]
fn the_geofence_demo_expects_about_as_many_entries_as_were_read() {
    let lines = Sandbox::new().run(&["demo", "geofence"]).exits(0).lines();
    let [as_read, expected, sure] = ["as_read", "expected", "sure"].map(|name| lines[0][name].as_f64().unwrap());
    assert!(as_read > 700.0 && (expected - as_read).abs() < 10.0 && sure < as_read, "{lines:?}");
}

#[test]
#[ignore = "needs PORTENT_DATA"]
fn bayes_answers_a_published_network() {
    let lines = Sandbox::new().run(&["bayes", &data("bayes/asia.bif"), "dysp", "--given", "xray=yes"]).exits(0).lines();
    assert_near(&lines[0]["posterior"]["yes"], 0.640_766);
}
