//! The ways to write a time.

use cep_core::TimeUnit;
use cep_io::ReadOptions;

use crate::{read, refuses};

#[track_caller]
fn times(options: ReadOptions, text: &str) -> Vec<String> {
    read(options, text).unwrap().times().iter().map(ToString::to_string).collect()
}

#[test]
fn usual_notations_need_no_flag() {
    for written in [
        "2024-03-15T14:05:00Z",
        "2024-03-15 14:05",
        "2024-03-15T19:35:00.000+05:30",
        "2024-03-15 09:05:00 -0500 EST",
        "2024-03-15T15:05:00+01:00[Europe/Paris]",
        "2024/03/15 14:05:00 UTC",
        "15/03/2024 14.05.00",
        "3/15/24 2:05 PM",
        "15.03.2024, 14:05",
        "15-Mar-24 14:05",
        "March 15th, 2024 at 2:05\u{202f}pm",
        "Fri, 15 Mar 2024 14:05:00 GMT",
        "Fri Mar 15 14:05:00 +0000 2024",
        "15/Mar/2024:15:05:00 +0100",
        "20240315T140500Z",
        "20240315140500",
        "1710511500",
        "1710511500000",
        "1.7105115e15",
    ] {
        assert_eq!(times(ReadOptions::new(), &format!("time;x\n{written};1\n")), ["2024-03-15T14:05:00Z"], "{written}");
    }
    assert_eq!(times(ReadOptions::new(), "time\n1710511500.123456789\n"), ["2024-03-15T14:05:00.123456789Z"]);
    assert_eq!(times(ReadOptions::new().time_unit(TimeUnit::Millis), "ts\n5\n"), ["1970-01-01T00:00:00.005Z"]);
}

#[test]
fn the_order_of_day_and_month_is_settled_by_any_row_or_refused() {
    let early = format!("time,x\n{}", "01/06/2018 00:00:00,1\n".repeat(3000));
    assert_eq!(times(ReadOptions::new(), &format!("{early}13/06/2018,1\n"))[0], "2018-06-01T00:00:00Z");
    assert_eq!(times(ReadOptions::new(), &format!("{early}01/13/2018,1\n"))[0], "2018-01-06T00:00:00Z");
    refuses(ReadOptions::new(), &early, "--time-format '%d/%m/%Y %H:%M:%S' or --time-format '%m/%d/%Y %H:%M:%S'");
    assert_eq!(times(ReadOptions::new().time_format("%d/%m/%Y %H:%M:%S"), &early)[0], "2018-06-01T00:00:00Z");
}

#[test]
fn two_columns_may_hold_the_time() {
    let (clock, hour) = ("Date;Time;T\n13/03/2004;18.00.00;5\n", "n,dteday,hr\n1,3/13/04,18\n");
    for (options, text) in [
        (ReadOptions::new(), clock),
        (ReadOptions::new().time_column("Time,Date"), clock),
        (ReadOptions::new().time_format("%d/%m/%Y %H.%M.%S").time_column("Date,Time"), clock),
        (ReadOptions::new(), hour),
        (ReadOptions::new().time_column("dteday,hr").time_format("%m/%d/%y"), hour),
    ] {
        assert_eq!(times(options, text), ["2004-03-13T18:00:00Z"]);
    }
}

#[test]
fn local_times_follow_the_clocks_back() {
    let log = "time\n2024-10-27 02:30\n2024-10-27 02:10\n2024-10-27 02:40\n";
    let expected = ["00:30", "01:10", "01:40"].map(|time| format!("2024-10-27T{time}:00Z"));
    assert_eq!(times(ReadOptions::new().time_zone("CET-1CEST,M3.5.0,M10.5.0/3"), log), expected);
    for (name, offset) in [("UTC+02:00", "+02:00"), ("GMT-5", "-05:00"), ("UTC+5:30", "+05:30")] {
        assert_eq!(times(ReadOptions::new().time_zone(name), log), times(ReadOptions::new().time_zone(offset), log));
    }
    refuses(ReadOptions::new().time_zone("Mars/Olympus"), log, "no time zone");
}

#[test]
fn doubtful_times_are_not_guessed() {
    refuses(ReadOptions::new(), "date,x\n45366.5,1\n", "--time-format excel");
    assert_eq!(times(ReadOptions::new().time_format("excel"), "date,x\n45366.5,1\n"), ["2024-03-15T12:00:00Z"]);
    refuses(ReadOptions::new(), "time,x\nsoon,1\n", "line 2, column `time`: \"soon\" is not a valid time");
    refuses(ReadOptions::new(), "time,x\n2024-02-30,1\n", "not a valid time");
    refuses(ReadOptions::new(), "time\n1710511500000\n1710511500001\n1710511502\n", "--time-unit");
    refuses(ReadOptions::new().time_column("when"), "time,x\n1,1\n", "no column `when`");
    assert_eq!(times(ReadOptions::new(), "type,response_time\nA,250\n"), ["1970-01-01T00:00:01Z"]);
}

#[test]
fn an_option_that_would_have_no_effect_is_refused() {
    let (options, millis) = (cep_io::ReadOptions::new(), cep_core::TimeUnit::Millis);
    for (options, text, advice) in [
        (options.clone().time_column("day,hour"), "day,hour\n1,5\n2,6\n", "no hour can be added"),
        (options.clone().time_unit(millis), "time\n2024-01-02\n", "leave out --time-unit"),
        (options.time_unit(millis).time_format("excel"), "time\n45000\n", "leave out --time-unit"),
    ] {
        let error = options.open_bytes("in.csv", text).unwrap_err().to_string();
        assert!(error.contains(advice), "{error}");
    }
}
