//! Going on from a saved position.

use cep_io::{Position, ReadOptions};

/// The same four events in each format that is text. A position is saved after the first `count`.
fn inputs(count: usize) -> [String; 3] {
    let rows = |row: fn(usize) -> String| (1..=count).map(row).collect::<String>();
    [
        format!("time,type\n{}", rows(|n| format!("{n},A\n"))),
        rows(|n| format!("{{\"time\":1{n},\"type\":\"B\"}}\n")),
        format!(
            r#"<log><trace><string key="concept:name" value="c"/>{}</trace></log>"#,
            rows(|n| format!(r#"<event><date key="time:timestamp" value="1970-01-01T00:00:2{n}Z"/></event>"#))
        ),
    ]
}

fn read_on(position: Position, text: &str) -> Result<(usize, Position), cep_io::ReadError> {
    let mut reader = ReadOptions::new().resume(position).open_bytes("log", text)?;
    Ok((reader.read_all()?.len(), reader.position()))
}

#[test]
fn a_version_1_position_knows_its_input() {
    for (name, (before, after)) in ["csv", "jsonl", "xes"].into_iter().zip(inputs(3).into_iter().zip(inputs(4))) {
        let path = format!("{}/tests/io/fixtures/position-v1-{name}.bin", env!("CARGO_MANIFEST_DIR"));
        if std::env::var_os("PORTENT_WRITE_FIXTURES").is_some() {
            std::fs::write(&path, read_on(Position::default(), &before).unwrap().1.to_bytes().unwrap()).unwrap();
        }
        let position = Position::from_bytes(&std::fs::read(path).unwrap()).unwrap();
        assert_eq!(read_on(position, &after).unwrap().0, 1, "{name}");
    }
}

#[test]
fn an_input_whose_first_rows_were_edited_is_refused() {
    let (_, position) = read_on(Position::default(), "time,type\n1,A\n2,B\n3,C\n").unwrap();
    for edited in ["time,type\n1,A\n3,C\n4,D\n", "time,type\n1,A\n"] {
        let error = read_on(position.clone(), edited).unwrap_err().to_string();
        assert!(error.contains("has changed since the checkpoint was made"), "{error}");
    }
}
