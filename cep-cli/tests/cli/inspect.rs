//! `portent inspect`, and with it the input flags.

use serde_json::json;

use crate::sandbox::{Sandbox, data};

#[test]
fn says_what_was_decided() {
    let sandbox = Sandbox::new().with("in.csv", "Day;Activity;CO;id\n14.03.2004;A;2,6;007\n13.03.2004;B;-200;8\n");
    let line = &sandbox.run(&["inspect", "in.csv"]).exits(0).says("`Day`").lines()[0];
    assert_eq!(line["fields"], json!({ "Day": "time", "Activity": "text", "CO": "float", "id": "text" }));
    assert_eq!((&line["earliest"], &line["order"]), (&json!("2004-03-13T00:00:00Z"), &json!("descending")));

    let table = sandbox.run(&["inspect", "in.csv", "--format", "table", "--missing", "-200"]).exits(0).stdout;
    assert!(
        table.contains("CSV with semicolons, decimal commas") && table.contains("CO        float        1  2.6"),
        "{table}"
    );
}

#[test]
fn names_a_file_that_is_not_there() {
    Sandbox::new().run(&["inspect", "nowhere.csv"]).exits(1).says("nowhere.csv");
}

#[test]
#[ignore = "needs PORTENT_DATA"]
fn real_exports_give_their_rows_and_times() {
    let expected = std::fs::read_to_string(data("messy/EXPECTED.csv")).unwrap();
    assert!(expected.lines().count() > 7);
    for line in expected.lines().skip(1) {
        let [file, rows, first, last, earliest, latest, order, ..] = line.split(',').collect::<Vec<_>>()[..] else {
            panic!()
        };
        let path = data(&format!("messy/{file}"));
        let mut args = vec!["inspect", &path];
        if file == "dma_ais.csv" {
            Sandbox::new().run(&args).exits(1).says("--time-format '%d/%m/%Y %H:%M:%S'");
            args.extend(["--time-format", "%d/%m/%Y %H:%M:%S"]);
        }
        let found = &Sandbox::new().run(&args).exits(0).lines()[0];
        assert_eq!((found["events"].to_string(), &found["order"]), (rows.into(), &json!(order)), "{file}");
        for (key, time) in [("first", first), ("last", last), ("earliest", earliest), ("latest", latest)] {
            assert_eq!(found[key], format!("{time}Z"), "{key} of {file}");
        }
    }
}
