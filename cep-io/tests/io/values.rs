//! What cells are taken for.

use cep_core::{Kind, Value};
use cep_io::{DecimalMark, ReadOptions};

use crate::{column, refuses};

fn table(cells: &[&str]) -> String {
    cells.iter().fold("time;x\n".into(), |text, cell| format!("{text}1;{cell}\n"))
}

fn inferred(cells: &[&str]) -> Vec<Value> {
    column(ReadOptions::new(), &table(cells), "x")
}

fn expecting(kind: Kind) -> ReadOptions {
    ReadOptions::new().fields([("x", Some(kind))])
}

#[test]
fn ids_and_names_are_kept_whole() {
    for cells in [["007", "7"], ["12345678901234567890123", "1"], ["NA", "XJ"], ["NA", "NA"], ["192.168.100.200", "1"]]
    {
        assert_eq!(inferred(&cells), cells.map(Value::from));
    }
    assert_eq!(inferred(&["9007199254740993", "0.5"]), [Value::Int(9_007_199_254_740_993), 0.5.into()]);
    assert_eq!(inferred(&["NA", "n/a", "", "3"]), [Value::Missing, Value::Missing, Value::Missing, 3.into()]);
    assert_eq!(inferred(&["TRUE", "false"]), [true.into(), false.into()]);
}

#[test]
fn a_column_may_change_long_after_the_sample() {
    let late = |usual, last| inferred(&[vec![usual; 5000], vec![last]].concat());
    for (usual, last, value) in
        [("1", "2.5", 2.5.into()), ("1", "2,5", 2.5.into()), ("1", "007", "007".into()), ("", "4", Value::Int(4))]
    {
        assert_eq!(late(usual, last)[5000], value);
    }
    assert_eq!(late("NA", "4")[0], Value::Missing);
    assert_eq!(late("NA", "ZA")[0], "NA".into());
    assert_eq!(late("1,234", "2,5")[0], 1.234.into());
}

#[test]
fn an_ambiguous_comma_needs_a_flag() {
    refuses(ReadOptions::new(), table(&["1,234"]), "--decimal");
    assert_eq!(column(ReadOptions::new().decimal_mark(DecimalMark::Point), &table(&["1,234"]), "x"), [1234.into()]);
    assert_eq!(inferred(&["1.234", "2,5"]), [1234.into(), 2.5.into()]);
}

#[test]
fn the_rules_say_what_they_need() {
    assert_eq!(
        column(expecting(Kind::Float), &table(&["08", "1e3", "NA"]), "x"),
        [8.into(), 1000.into(), Value::Missing]
    );
    assert_eq!(column(expecting(Kind::Text), &table(&["1.50", "NA"]), "x"), ["1.50".into(), "NA".into()]);
    assert_eq!(column(expecting(Kind::Bool), &table(&["1", "no"]), "x"), [true.into(), false.into()]);
    assert_eq!(
        column(expecting(Kind::Float).missing("-200"), &table(&["-200,0", "2,6"]), "x"),
        [Value::Missing, 2.6.into()]
    );
    refuses(expecting(Kind::Int), table(&["12.0", "12.5"]), "line 3, column `x`: \"12.5\" is not a whole number");
    refuses(expecting(Kind::Float), table(&["5", "5 kg"]), "\"5 kg\" is not a number");
}

#[test]
fn one_column_may_hold_numbers_for_one_type_and_words_for_another() {
    let log = "time,type,x\n1,Temp,31\n2,Door,open\n3,Door,shut\n";
    for options in [ReadOptions::new(), expecting(Kind::Float)] {
        assert_eq!(column(options, log, "x"), [31.into(), "open".into(), "shut".into()]);
    }
}
