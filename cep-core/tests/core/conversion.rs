use std::time::{Duration, SystemTime};

use cep_core::{Event, EventConverter, Span, Time, TimeUnit, Value};
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(Serialize, Deserialize, Debug, PartialEq)]
enum Status {
    Moored,
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Fix {
    time: SystemTime,
    id: u64,
    speed: f32,
    wait: Duration,
    status: Status,
    name: Option<String>,
}

#[test]
fn a_struct_becomes_an_event_and_comes_back() {
    let time = SystemTime::UNIX_EPOCH + Duration::from_millis(1500);
    let fix = Fix { time, id: u64::MAX, speed: 0.1, wait: Duration::from_secs(90), status: Status::Moored, name: None };
    let expected = Event::new(Time::from_millis(1500))
        .with("id", "18446744073709551615")
        .with("speed", 0.1)
        .with("wait", Span::from_secs(90))
        .with("status", "Moored")
        .with("name", Value::Missing);
    assert_eq!(EventConverter::new().convert(&fix), Ok(&expected));
    assert_eq!(expected.deserialize(), Ok(fix));
}

#[test]
fn nested_fields_get_dotted_names() {
    let mut converter = EventConverter::new().time_field("meta.at").time_unit(TimeUnit::Millis);
    let event = converter.convert(&json!({"meta": {"at": 250}, "point": [1.5, 2], "type": "Quake"})).unwrap();
    assert_eq!((event.time(), event.event_type()), (Time::from_millis(250), Some("Quake")));
    assert_eq!((event.get("point.0"), event.get("point.1")), (&1.5.into(), &2.into()));
}

#[test]
fn what_is_not_an_event_says_why() {
    let refusal = |value| EventConverter::new().convert(&value).unwrap_err().to_string();
    assert!(refusal(json!(5)).contains("must be a struct"));
    assert!(refusal(json!({"speed": 5})).contains("has no `time`"));
    assert!(refusal(json!({"time": "noon"})).contains("`noon` is not a time"));

    #[derive(Deserialize, Debug, PartialEq)]
    struct Speed {
        speed: f64,
    }
    let error = Event::default().with("speed", "fast").deserialize::<Speed>().unwrap_err();
    assert!(error.to_string().starts_with("field `speed`: invalid type"), "{error}");
}
