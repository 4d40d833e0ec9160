//! The ways to write one table.

use std::io::Write;

use cep_core::Kind;
use cep_io::ReadOptions;

use crate::{read, refuses, show, shown};

const CLEAN: &str = "time,type,who,v\n1,A,José,1234.5\n2,B,bob,7\n";

#[test]
fn ordinary_variation_gives_the_same_events() {
    let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect::<Vec<u8>>();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(CLEAN.as_bytes()).unwrap();
    let texts = [
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', " , "),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace('\n', "\n\n,,,\n \n"),
        CLEAN.replace('é', "e\u{301}"),
        CLEAN.replace("1234.5", " \"1,234.5\""),
        CLEAN.replace(',', ";").replace("1234.5", "1.234,5"),
        CLEAN.replace(',', ";").replace("1234.5", "1\u{a0}234,5"),
        CLEAN.replace("\n2", "\ntime,type,who,v\n2"),
        CLEAN.trim_end().into(),
        format!("\u{feff}{CLEAN}"),
        format!("sep=,\n{CLEAN}"),
        format!("Report, March\nExported,2024-03-15,,\n\n{CLEAN}"),
        "time;type;who;v;;,,\n1;A;José;1234,5;;\n2;B;bob;7;;,\n".into(),
        "\"time\",\"type\",\"who\",\"v\"\n\"140\",1,A,José,1234.5\n\"141\",2,B,bob,7\n".into(),
    ];
    let encoded = [
        utf16(&format!("\u{feff}{CLEAN}"), u16::to_le_bytes),
        utf16(&format!("\u{feff}{CLEAN}"), u16::to_be_bytes),
        gzip.finish().unwrap(),
    ];
    let expected = shown(CLEAN);
    assert_eq!(expected[0], "1 1970-01-01T00:00:01Z type=\"A\" who=\"José\" v=1234.5");
    for bytes in texts.map(String::into_bytes).into_iter().chain(encoded) {
        let text = String::from_utf8_lossy(&bytes).into_owned();
        assert_eq!(read(ReadOptions::new(), &bytes).map(|batch| show(&batch)).as_ref(), Ok(&expected), "{text:?}");
        let piped = ReadOptions::new().open_stream("pipe", std::io::Cursor::new(bytes)).unwrap().read_all().unwrap();
        assert_eq!(show(&piped), expected, "{text:?}");
    }
}

#[test]
fn names_are_matched_despite_case_and_spacing() {
    let options = ReadOptions::new().fields([("type", None), ("case_id", None), ("ts", Some(Kind::Float))]);
    let mut reader = options.open_bytes("in", "TS,Case ID,Activity,other\n5,c1,1,x\n").unwrap();
    assert_eq!(show(&reader.read_all().unwrap()), ["1 1970-01-01T00:00:05Z type=\"1\" case_id=\"c1\" ts=5"]);
    assert!(reader.take_notes().contains(&"in: `case_id` is read from the column `Case ID`".into()));
}

#[test]
fn a_broken_row_is_named_by_its_line() {
    for ending in ["\n", "\r\n", "\r"] {
        let text = |last: &str| {
            format!("time,a,b\n1,\"x\ny\",1\n\n\"2\",x,1\n3,x,1\n{last}\n5,\"x\",1\n").replace('\n', ending)
        };
        refuses(ReadOptions::new(), text("4,x"), "in, line 7: the header has 3 columns, and this row 2");
        refuses(ReadOptions::new(), text("4,x,1,5"), "line 7: the header has 3 columns, and this row 4");
        refuses(ReadOptions::new(), text("4,\"x,1"), "line 7: a quote is not closed");
    }
}

#[test]
fn other_things_than_tables_are_refused() {
    refuses(ReadOptions::new(), "1,A,5\n2,B,6\n", "found no header");
    refuses(ReadOptions::new(), b"PK\x03\x04....", "save the sheet as CSV");
    refuses(ReadOptions::new(), b"\x1f\x8b\x08\0\0\0\0\0\0\x03\x2b", "in: ");
    assert!(shown("").is_empty() && shown("time,type\n").is_empty());
}

#[test]
fn limits_refuse_clearly() {
    let names: Vec<String> = (0..=20_000).map(|index| format!("c{index}")).collect();
    refuses(ReadOptions::new(), names.join(",") + "\n", "more fields than the limit");
    refuses(ReadOptions::new(), format!("{}1{}", "{\"a\":".repeat(100), "}".repeat(100)), "deeper than the limit");
    let long = format!("{{\"time\":1}}\n{{\"a\":\"{}", "x".repeat(16 << 20));
    refuses(ReadOptions::new().max_delay(cep_core::Span::ZERO), long, "line 2: the record is longer than the limit");
}

#[test]
fn a_repeated_name_gets_a_number_that_no_column_has() {
    let events = ReadOptions::new().open_bytes("in.csv", "time,a,a,a_2\n1,10,20,30\n").unwrap().read_all().unwrap();
    assert_eq!(["a", "a_3", "a_2"].map(|name| events.event(0).get(name)), [10.into(), 20.into(), 30.into()]);
}
