use cep_core::{Event, ReorderBuffer, Span, Time, TimeUnit};

#[test]
fn durations_read_exactly_and_print_back() {
    for (text, nanos, printed) in [
        ("500ms", 500_000_000, "500ms"),
        ("0.1s", 100_000_000, "100ms"),
        ("1.5h", 5_400_000_000_000, "90m"),
        ("0d", 0, "0s"),
    ] {
        let span: Span = text.parse().unwrap();
        assert_eq!((span.as_nanos(), span.to_string().as_str()), (nanos, printed));
    }
    for bad in ["", "5", "s", "5 s", "5w", "1.2.3s", "0.5ns", "999999d", "5.s"] {
        assert!(bad.parse::<Span>().is_err(), "{bad}");
    }
}

#[test]
fn times_read_with_and_without_an_offset() {
    for text in ["2020-12-01T06:48:44Z", "2020-12-01 06:48:44", "2020-12-01T01:48:44-05:00"] {
        assert_eq!(text.parse(), Ok(Time::from_secs(1_606_805_324)), "{text}");
    }
    assert!("9999-01-01T00:00:00Z".parse::<Time>().unwrap_err().to_string().contains("2261"));
}

#[test]
fn a_fractional_epoch_keeps_its_written_digits() {
    assert_eq!(TimeUnit::Seconds.time_f64(1_606_805_324.123), Some(Time::from_millis(1_606_805_324_123)));
    assert_eq!(TimeUnit::Seconds.time_f64(-0.5), Some(Time::from_millis(-500)));
    assert_eq!(TimeUnit::Seconds.time_f64(1e300), None);
    assert_eq!(TimeUnit::by_magnitude(1_606_805_324_123.0), TimeUnit::Millis);
}

#[test]
fn the_reorder_buffer_sorts_stably_and_turns_late_events_down() {
    let mut buffer = ReorderBuffer::new(Span::from_secs(5));
    let (mut released, mut late) = (Vec::new(), Vec::new());
    for (row, second) in (1..).zip([10, 7, 7, 5, 4, 16, 10, 30]) {
        late.extend((!buffer.push(&Event::new(Time::from_secs(second)), row)).then_some(row));
        released.extend(std::iter::from_fn(|| buffer.pop()?.row()));
    }
    assert_eq!((released, late, buffer.len()), (vec![4, 2, 3, 1, 6], vec![5, 7], 1));
}

#[test]
fn times_and_spans_convert_to_those_of_the_standard_library() {
    for time in [Time::from_millis(-1500), Time::from_secs(1_700_000_000)] {
        assert_eq!(Time::from(std::time::SystemTime::from(time)), time);
    }
    assert_eq!([Span::from_days(1), Span::from_hours(-1)].map(|span| span.to_duration().as_secs()), [86_400, 0]);
    assert_eq!(format!("{:>4}|", Span::from_mins(5)), "  5m|");
}
