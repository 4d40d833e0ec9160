//! `train`, `forecast`, `backtest` and the ferry demo.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, data, repository};

const RULES: &str = "pattern Full { match event(level < 18) then event(level >= 18)  by tank  select strict }";

/// Two tanks that fill to 19 and start again. `valve` opens three events before a tank is full.
fn tanks(events: usize) -> String {
    let row =
        |n: usize| format!("{n},{},{},{}\n", ["<b>a</b>", "b"][n % 2], n / 2 % 20, (15..18).contains(&(n / 2 % 20)));
    format!("time,tank,level,valve\n{}", (0..events).map(row).collect::<String>())
}

fn sandbox() -> Sandbox {
    Sandbox::new().with("r.cep", RULES).with("tanks.csv", tanks(1000))
}

fn words(command: &str) -> Vec<&str> {
    command.split(' ').collect()
}

#[test]
fn a_saved_model_gives_one_forecast_for_each_event() {
    let sandbox = sandbox().with("start.csv", tanks(45));
    let trained = sandbox.run(&words("train r.cep tanks.csv --horizon 3 -o m")).exits(0).lines();
    assert_eq!((&trained[0]["mcc"], &trained[0]["leaves"]), (&json!(1.0), &json!(2)));
    assert_eq!(trained[0]["conditions"][0]["condition"], "valve");

    let all =
        sandbox.run(&words("forecast m tanks.csv")).exits(0).says("1,000 forecasts, 50 alerts; Full MCC 1.00").lines();
    assert_eq!(all.len(), 1000);
    assert_eq!(sandbox.run(&words("forecast m start.csv")).exits(0).lines(), all[..45]);

    let alerts = sandbox.pipe(&tanks(45), &words("forecast m - --alerts --explain")).exits(0).lines();
    let alert = &alerts[1];
    assert_eq!(alerts.len(), 2);
    assert_eq!(
        json!([alert["pattern"], alert["key"], alert["row"], alert["time"], alert["positive"]]),
        json!(["Full", { "tank": "b" }, 32, "1970-01-01T00:00:31Z", true])
    );
    assert!(alert["probability"].as_f64() > Some(0.9) && alert["eta"]["events"][1] == 3, "{alert}");
    assert!(alert["explanation"].as_str().unwrap().contains("this event: level < 18; valve"), "{alert}");
}

#[test]
fn a_backtest_scores_just_the_later_part_and_reports_it_safely() {
    let sandbox = sandbox();
    for part in ["70%", "700s"] {
        let command =
            format!("backtest r.cep tanks.csv --horizon 6s --train {part} --forecasts f.jsonl --report r.html");
        let line = &sandbox.run(&words(&command)).exits(0).lines()[0];
        assert_eq!(
            json!([line["tp"], line["fp"], line["tn"], line["fn"], line["unscored"]]),
            json!([48, 0, 248, 0, 4])
        );
    }
    let forecasts = sandbox.read("f.jsonl");
    assert_eq!(forecasts.lines().count(), 300);
    assert!(forecasts.starts_with(r#"{"pattern":"Full","key":{"tank":"<b>a</b>"},"row":701,"#), "{forecasts:.100}");

    let page = sandbox.read("r.html");
    assert!(page.contains("tank &lt;b&gt;a&lt;/b&gt;") && !page.contains("<b>a"));
    assert!(page.contains("<code>valve</code>"));
    assert_eq!(page.matches("<svg").count(), 5, "two keys, two plots and the automaton");
}

#[test]
fn several_horizons_are_trained_forecast_adapted_and_scored_apart() {
    let sandbox = sandbox();
    let command = "backtest r.cep tanks.csv --horizon 3,2s --train 1970-01-01T00:11:40 --forecasts f.csv --report r.html --adapt --period 100s";
    let lines = sandbox
        .run(&words(command))
        .exits(0)
        .says("Full within 2s: warned of 16 of 16 incidents, typically 2s ahead")
        .lines();
    assert_eq!(
        Vec::from_iter(lines.iter().map(|it| json!([it["horizon"], it["tp"], it["ap"]]))),
        [json!(["3 events", 48, 1.0]), json!(["2s", 16, 1.0])]
    );
    let table = sandbox.read("f.csv");
    let rows: Vec<Vec<&str>> = table.lines().map(|line| line.split(',').collect()).collect();
    assert_eq!((rows.len(), rows[0][1], rows[0][6], rows[0][11]), (601, "horizon", "positive", "outcome"));
    assert!(rows[1..590].iter().all(|row| row[6] == row[11]) && rows[600][11].is_empty(), "{table}");
    assert_eq!(sandbox.read("r.html").matches("<h2>Adaptation</h2>").count(), 2);

    sandbox.run(&words("train r.cep tanks.csv --horizon 3,2s --method boosted -o m")).exits(0);
    let sandbox = sandbox.with("start.csv", tanks(450));
    for input in ["start.csv", "tanks.csv"] {
        sandbox
            .run(&words(&format!("forecast m {input} --adapt --period 200s --checkpoint state -o out.jsonl")))
            .exits(0);
    }
    let whole =
        sandbox.run(&words("forecast m tanks.csv --adapt --period 200s")).exits(0).says("Full within 2s MCC 1.00");
    assert_eq!((sandbox.read("out.jsonl"), &whole.lines()[1]["horizon"]), (whole.stdout.clone(), &json!("2s")));
}

#[test]
fn a_threshold_and_a_cool_down_change_the_alerts() {
    let sandbox = sandbox();
    sandbox.run(&words("train r.cep tanks.csv --horizon 3 -o m")).exits(0).says("`valve` alone all but gives away");
    let alerts =
        |flags: &str| sandbox.run(&words(&format!("forecast m tanks.csv --alerts {flags}"))).exits(0).lines().len();
    assert_eq!(["--cool-down 40s", "--cool-down 1m", "--threshold 0", "--threshold 1"].map(alerts), [50, 26, 2, 0]);
    sandbox.run(&words("forecast m tanks.csv --threshold 50")).exits(2).says("from 0 to 1");
    let command = "train r.cep tanks.csv --horizon 3 -o m --tune-for";
    assert_eq!(sandbox.run(&words(&format!("{command} cost=4:1"))).exits(0).lines()[0]["threshold"], 0.2);
    sandbox.run(&words(&format!("{command} precision=0.99"))).exits(0).says("precision=0.99 cannot be met");
}

#[test]
fn an_undefined_mcc_is_none() {
    let quiet: String = (1000..1500).map(|time| format!("{time},b,0,false\n")).collect();
    let sandbox = sandbox().with("quiet.csv", tanks(1000) + &quiet);
    let command = "backtest r.cep quiet.csv --horizon 3 --train 1000s";
    assert_eq!(sandbox.run(&words(command)).exits(0).lines()[0]["mcc"], Value::Null);
    let table = sandbox.run(&words(&format!("{command} --format table"))).exits(0).stdout;
    assert!(table.contains("none") && table.lines().all(|line| line.len() <= 80), "{table}");
}

#[test]
fn each_pattern_gets_a_model_unless_it_has_no_matches() {
    let more = "pattern Empty { match event(level = 0)  by tank }  pattern Never { match event(level > 99) }";
    let sandbox = sandbox().with("r.cep", format!("{RULES} {more}"));
    let trained = sandbox.run(&words("train r.cep tanks.csv --horizon 3 -o m")).exits(0).says("`Never` has no match");
    assert_eq!(trained.lines().len(), 2);
    assert_eq!(sandbox.run(&words("forecast m tanks.csv")).exits(0).lines().len(), 2000);
    assert_eq!(sandbox.run(&words("backtest r.cep tanks.csv --horizon 3 --pattern Empty")).exits(0).lines().len(), 1);
}

#[test]
fn mistakes_say_what_to_do() {
    let sandbox =
        sandbox().with("few.csv", tanks(20)).with("calm.csv", tanks(34)).with("bare.csv", "time,tank,level\n1,a,1\n");
    let sandbox = sandbox.with("typo.csv", tanks(100).replace("level", "levels")).with("empty.csv", tanks(0));
    let sandbox = sandbox.with("more.csv", tanks(1000) + "1000,c,1,false\n");
    sandbox.run(&words("train r.cep tanks.csv --horizon 3 -o m")).exits(0);
    let mut model = std::fs::read(sandbox.path("m")).unwrap();
    let sandbox = sandbox.with("short", &model[..model.len() / 2]);
    model[60] ^= 1;
    let sandbox = sandbox.with("flipped", model);
    for (command, status, message) in [
        ("train r.cep few.csv --horizon 3 -o x", 1, "saw 20 events"),
        ("train r.cep calm.csv --horizon 3 -o x", 1, "has no match in 34 training events"),
        ("train r.cep typo.csv --horizon 3 -o x", 1, "did you mean `levels`?"),
        ("train r.cep tanks.csv --horizon 3 -o x --ignore valv", 1, "no field `valv` to ignore"),
        ("train r.cep tanks.csv --horizon 3 -o x --pattern Ful", 1, "the rules have `Full`"),
        ("train r.cep tanks.csv --horizon 3 -o tanks.csv", 2, "tanks.csv is named twice"),
        ("train r.cep tanks.csv --horizon 3 -o r.cep", 2, "r.cep is named twice"),
        ("train r.cep tanks.csv --horizon 0 -o x", 2, "above zero"),
        ("backtest r.cep tanks.csv --horizon 3 --train 100%", 2, "between 0% and 100%"),
        ("backtest r.cep tanks.csv --horizon 3 --train 7d", 1, "nothing to forecast"),
        ("backtest r.cep tanks.csv --horizon 3 --train 1969-12-01", 1, "nothing to train on"),
        ("backtest r.cep empty.csv --horizon 3", 1, "no events"),
        ("train r.cep tanks.csv --horizon 3 -o x --max-keys 1", 3, "live keys"),
        ("backtest r.cep more.csv --horizon 3 --max-keys 2", 3, "row 1001: "),
        ("forecast m tanks.csv --max-keys 1", 3, "live keys"),
        ("forecast m bare.csv", 1, "train again with --ignore valve"),
        ("forecast short tanks.csv", 1, "short: the model is truncated"),
        ("forecast flipped tanks.csv", 1, "flipped: the model is damaged"),
        ("forecast r.cep tanks.csv", 1, "not a Portent model; `portent train"),
        ("train r.cep few.csv --horizon 3 -o no/x", 1, "there is no folder no"),
        ("backtest r.cep few.csv --horizon 3 --report no/r.html", 1, "there is no folder no"),
    ] {
        sandbox.run(&words(command)).exits(status).says(message);
    }
    assert!(!sandbox.path("x").exists());
}

#[test]
fn the_demo_forecasts_ferries_five_events_ahead() {
    let (sandbox, read) = (Sandbox::new(), |name| std::fs::read_to_string(repository(name)).unwrap());
    assert_eq!(read("rules/ferry.cep"), read("cep-cli/data/ferry.cep"));
    let text = sandbox.run(&words("demo --report r.html")).exits(0).stdout;
    let mcc =
        |label: &str| text.split_once(label).and_then(|(_, rest)| rest.split_whitespace().next()?.parse::<f64>().ok());
    assert!(mcc("with learned features") >= Some(0.8) && mcc("(--features none)").unwrap() < 0.3, "{text}");
    assert!(sandbox.read("r.html").contains("distance_km(lon, lat"));
}

/// Backtests with the default settings, and checks the MCC.
fn backtest(rules: &str, input: &str, horizon: &str, least_mcc: f64) -> Value {
    let line = Sandbox::new()
        .run(&["backtest", &repository(rules), input, "--horizon", horizon, "--train", "70%"])
        .exits(0)
        .lines()
        .remove(0);
    assert!(line["mcc"].as_f64() >= Some(least_mcc), "{line}");
    line
}

fn ferry_forecasts_are_calibrated(horizon: &str, least_mcc: f64) {
    let line = backtest("rules/ferry.cep", &repository("cep-cli/data/ais_demo.csv.gz"), horizon, least_mcc);
    let measure = |name: &str| line[name].as_f64().unwrap();
    assert!(measure("calibration_error") <= 0.015 && measure("calibration_error_from_0.1") <= 0.05, "{line}");
    assert!(measure("brier_skill") >= 0.55, "{line}");
    assert!(
        ["eta_coverage_events", "eta_coverage_time"].iter().all(|name| (0.75..=0.9).contains(&measure(name))),
        "{line}"
    );
}

#[test]
fn ferries_ten_events_ahead() {
    ferry_forecasts_are_calibrated("10", 0.72);
}

#[test]
fn ferries_ten_minutes_ahead() {
    ferry_forecasts_are_calibrated("10m", 0.77);
}

/// Each task has LightGBM's scores, with generic lag, rolling and count features.
#[test]
#[ignore = "needs PORTENT_DATA"]
fn eleven_tasks_are_forecast_as_well_as_by_lightgbm() {
    let (mut mcc, mut ap) = (0.0, 0.0);
    for task in include_str!("fixtures/forecasting.jsonl").lines() {
        let task: Value = serde_json::from_str(task).unwrap();
        let [name, rules, input, horizon] = ["name", "rules", "data", "horizon"].map(|key| task[key].as_str().unwrap());
        let line = &Sandbox::new()
            .with("r.cep", rules)
            .run(&["backtest", "r.cep", &data(input), "--horizon", horizon])
            .exits(0)
            .lines()[0];
        let measure = |key: &str| line[key].as_f64().unwrap();
        println!("{name}: MCC {:.3}, AP {:.3}", measure("mcc"), measure("ap"));
        assert!(measure("ap") >= task["lightgbm"]["ap"].as_f64().unwrap() - 0.02, "{name}: {line}");
        assert!(name != "incidents" || (measure("mean_probability") / measure("rate") - 1.0).abs() <= 0.25, "{line}");
        (mcc, ap) = (mcc + measure("mcc") / 11.0, ap + measure("ap") / 11.0);
    }
    assert!(mcc >= 0.7 && ap >= 0.79, "{mcc} {ap}");
}

#[test]
#[ignore = "needs PORTENT_DATA"]
fn fines_that_are_never_settled_do_not_flatter() {
    let sandbox = Sandbox::new().with("r.cep", "pattern P { match `Send for Credit Collection`  by case }");
    let command = ["backtest", "r.cep", &data("streams/fines.csv.gz"), "--horizon", "5", "--forecasts", "f"];
    let line = &sandbox.run(&command).exits(0).says("write `idle ").says("still open").lines()[0];
    let forecasts: Vec<Value> = sandbox.read("f").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let positives: Vec<&Value> = forecasts.iter().filter(|it| it["positive"] == true).collect();
    let came_true = positives.iter().filter(|it| it["outcome"] == true).count() as f64 / positives.len() as f64;
    assert!(
        positives.len() < forecasts.len() * 3 / 4 && (line["precision"].as_f64().unwrap() - came_true).abs() < 1e-9
    );
}

#[test]
fn a_checkpoint_keeps_its_csv_and_is_refused_by_a_command_that_would_lose_its_models() {
    let sandbox = sandbox().with("start.csv", tanks(45));
    sandbox.run(&words("train r.cep tanks.csv --horizon 3 -o m")).exits(0);
    for input in ["start.csv", "tanks.csv"] {
        sandbox.run(&words(&format!("forecast m {input} --adapt --checkpoint state -o out.csv"))).exits(0);
    }
    let table = sandbox.read("out.csv");
    let header =
        "pattern,tank,row,time,probability,positive,eta_events_from,eta_events_to,eta_seconds_from,eta_seconds_to";
    assert_eq!((table.lines().next(), table.lines().count()), (Some(header), 1001));
    assert!(table.lines().nth(1).unwrap().split(',').skip(6).all(|cell| cell.parse::<f64>().is_ok()), "{table}");

    sandbox.run(&words("forecast m tanks.csv --checkpoint state")).exits(1).says("it was made with --adapt");
    sandbox.run(&words("run r.cep tanks.csv --checkpoint state")).exits(1).says("it was made by `portent forecast`");
}

#[test]
fn training_names_a_type_that_no_event_has() {
    let rows = String::from_iter((0..100).map(|time| format!("{time},{}\n", ["Error", "Failure"][time % 2])));
    let sandbox = Sandbox::new().with("r.cep", "pattern P { match Error then failure  within 9s }");
    let sandbox = sandbox.with("in.csv", format!("time,type\n{rows}"));
    sandbox.finish("train r.cep in.csv --horizon 2 -o m").exits(1).says("no event has the type `failure`");
}
