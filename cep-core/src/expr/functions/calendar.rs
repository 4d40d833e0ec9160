//! `hour(time)`, from 0 to 23, and `weekday(time)`, from 1 (Monday) to 7; in UTC, or in the zone that a second argument names.

use jiff::{civil::DateTime, tz::TimeZone};

use super::{Arguments, BoxedFunction, CallError, Definition, FixedArguments, Kinds, Returns, Signature};

pub const HOUR: Definition = Definition {
    name: "hour",
    signature: Signature::new(1..=2, &[Kinds::TIME, Kinds::TEXT], Returns::Always(Kinds::NUMBER))
        .fixed_from(1, "time zone"),
    prepare: |fixed| of_local_time(fixed, DateTime::hour),
};

pub const WEEKDAY: Definition = Definition {
    name: "weekday",
    prepare: |fixed| of_local_time(fixed, |local| local.weekday().to_monday_one_offset()),
    ..HOUR
};

fn of_local_time(
    fixed: FixedArguments<'_>,
    part: impl Fn(DateTime) -> i8 + Send + Sync + 'static,
) -> Result<BoxedFunction, CallError> {
    let named = |name: &str| TimeZone::get(name).map_err(|_| "use a name such as \"Europe/Paris\"".to_owned());
    let zone = if fixed.texts.is_empty() { TimeZone::UTC } else { fixed.parse(0, named)? };
    Ok(Box::new(move |arguments: Arguments<'_>| {
        Some(i64::from(part(zone.to_datetime(arguments.get(0).as_time()?.timestamp()))).into())
    }))
}

#[test]
fn the_zone_decides_the_day() {
    use super::tests::{call, check};
    let sunday_night = || crate::Value::Time("2020-12-06T23:30:00Z".parse().unwrap());
    check("hour", &[sunday_night()], 23);
    check("weekday", &[sunday_night()], 7);
    check("weekday", &[sunday_night(), "Europe/Paris".into()], 1);
    assert!(call("hour", &[0.into(), "Mars/Olympus".into()]).unwrap_err().starts_with("not a time zone"));
    assert_eq!(call("hour", &[0.into(), 1.into()]), Err("the time zone must be fixed text in double quotes".into()));
}
