use std::time::{Duration, SystemTime};

use cep_core::{Batch, Event, EventConverter, Span, Time, TimeUnit, Value};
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
    assert!(refusal(json!({"time": "noon"})).contains(r#""noon" is not a time"#));

    #[derive(Deserialize, Debug, PartialEq)]
    struct Speed {
        speed: f64,
    }
    let error = Event::default().with("speed", "fast").deserialize::<Speed>().unwrap_err();
    assert!(error.to_string().starts_with("field `speed`: invalid type"), "{error}");
}

#[test]
fn an_event_is_a_flat_object_in_json() {
    let event = Event::new(Time::from_secs(3)).with_type("Login").with("ok", false).with("tries", 2);
    let json = r#"{"time":"1970-01-01T00:00:03Z","type":"Login","ok":false,"tries":2}"#;
    assert_eq!(serde_json::to_string(&event).unwrap(), json);
    assert_eq!(serde_json::from_str::<Event>(json).unwrap(), event);
    assert_eq!(serde_json::from_str::<Event>(r#"{"time":3,"type":"Login","ok":false,"tries":2}"#).unwrap(), event);
    assert!(serde_json::from_str::<Event>(r#"{"ok":true}"#).unwrap_err().to_string().contains("missing field `time`"));

    let batch: Batch = serde_json::from_str(&format!("[{json}]")).unwrap();
    assert_eq!(serde_json::to_string(&batch).unwrap(), format!("[{json}]"));
}

#[test]
fn an_event_converts_to_itself() {
    let event = Event::new(Time::from_nanos(3)).with_type("Call").with("wait", Span::from_millis(1500)).with("n", 1);
    assert_eq!(EventConverter::new().convert(&event).unwrap(), &event);
}

#[test]
fn a_span_stays_a_duration_on_the_way_in_and_out() {
    #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    struct Call {
        time: Time,
        wait: Span,
    }
    let call = Call { time: Time::from_secs(1), wait: Span::from_mins(90) };
    let event = EventConverter::new().convert(&call).unwrap().clone();
    assert_eq!(event.get("wait").as_span(), Some(call.wait));
    assert_eq!(event.deserialize::<Call>().unwrap(), call);
    assert_eq!(serde_json::to_string(&call).unwrap(), r#"{"time":"1970-01-01T00:00:01Z","wait":"90m"}"#);
}

#[test]
fn a_value_that_is_no_event_is_named_by_its_row() {
    let error = Batch::from_events([serde_json::json!({"time": 1}), serde_json::json!({"at": 2})]).unwrap_err();
    assert!(error.to_string().starts_with("row 2: the event has no `time`"), "{error}");
}

#[test]
fn wide_ids_come_back_whole() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Ids {
        time: Time,
        ids: Option<u128>,
        low: i128,
        small: u128,
    }
    let ids = Ids { time: Time::from_secs(1), ids: Some(u128::MAX), low: i128::MIN, small: 7 };
    assert_eq!(EventConverter::new().convert(&ids).unwrap().deserialize::<Ids>().unwrap(), ids);
}

#[test]
fn a_hosts_events_come_back_as_they_went_in() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Place {
        lon: f64,
        status: Status,
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Call {
        time: SystemTime,
        wait: Duration,
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Ship {
        Seen { time: Time, at: Option<Place>, tags: Vec<String>, size: (u8, u8) },
        Called(Call),
    }
    let seen = |at, tags: &[&str]| Ship::Seen {
        time: Time::from_secs(1),
        at,
        tags: tags.iter().map(|&tag| tag.into()).collect(),
        size: (3, 4),
    };
    let ships = [seen(Some(Place { lon: 1.5, status: Status::Moored }), &["a", "b"]), seen(None, &["c"])];
    let back: Vec<Ship> =
        Batch::from_events(&ships).unwrap().iter().map(|event| event.to_event().deserialize().unwrap()).collect();
    assert_eq!(back, ships);
    let called = Ship::Called(Call { time: SystemTime::UNIX_EPOCH, wait: Duration::from_millis(5) });
    assert_eq!(EventConverter::new().convert(&called).unwrap().deserialize::<Ship>().unwrap(), called);
}

#[test]
fn a_field_that_cannot_be_read_is_named() {
    #[derive(Debug, Deserialize)]
    struct Counted {
        #[serde(rename = "time")]
        _time: u64,
    }
    #[derive(Debug, Deserialize)]
    struct Absent {
        _when: Time,
    }
    let event = Event::new(Time::from_secs(1));
    assert!(event.deserialize::<Counted>().unwrap_err().to_string().starts_with("field `time`: a number has no unit"));
    assert_eq!(event.deserialize::<Absent>().unwrap_err().to_string(), "missing field `_when`");
}

/// The twin of flattening: the leaves of a JSON value by dotted name.
fn leaves(name: &str, value: &serde_json::Value, fields: &mut Vec<(String, Value)>) {
    let dotted = |key: &str| if name.is_empty() { key.to_owned() } else { format!("{name}.{key}") };
    match value {
        serde_json::Value::Object(members) => members.iter().for_each(|(key, it)| leaves(&dotted(key), it, fields)),
        serde_json::Value::Array(items) => {
            (0..).zip(items).for_each(|(index, it): (u8, _)| leaves(&dotted(&index.to_string()), it, fields));
        }
        leaf => fields.push((name.to_owned(), serde_json::from_value(leaf.clone()).unwrap())),
    }
}

#[test]
fn values_of_ever_new_shapes_convert_alike_singly_and_in_batches() {
    #[derive(Serialize)]
    #[serde(untagged)]
    enum Shape {
        Plain { a: u32, time: u32 },
        Longer { a: Option<f64>, b: String, time: u32 },
        Nested { a: (u32, bool), b: Box<serde_json::Value>, time: u32 },
        Free(serde_json::Value),
    }
    let shape = |time: u32| match time * 7 % 11 {
        0..=2 => Shape::Plain { a: time, time },
        3 | 4 => Shape::Longer { a: (time > 9).then_some(0.5), b: format!("b{}", time % 3), time },
        5 | 6 => Shape::Nested { a: (time, true), b: json!({"c": [time, {"d": "x"}], "e": {}}).into(), time },
        // The name `a.0` comes twice, and the first counts.
        7 => Shape::Free(json!({"a": [1], "a.0": 2, "time": time})),
        _ => Shape::Free(json!({"a": "text", format!("k{time}"): time, "time": time})),
    };
    let (shapes, mut converter) = (Vec::from_iter((0..2000).map(shape)), EventConverter::new());
    for shapes in shapes.chunks(150) {
        let batch = converter.batch(shapes).unwrap();
        for (shape, in_batch) in shapes.iter().zip(batch.iter()) {
            let mut fields = Vec::new();
            leaves("", &json!(shape), &mut fields);
            let time = Time::from_secs(fields.pop().unwrap().1.as_i64().unwrap());
            let event = converter.convert(shape).unwrap();
            let singles = event.fields().filter(|(_, value)| !value.is_list());
            assert_eq!(Vec::from_iter(singles.map(|(name, value)| (name.to_owned(), value.clone()))), fields);
            if let Shape::Nested { time, .. } = shape {
                assert_eq!(event.get("b.c").items(), [Value::from(*time), r#"{"d":"x"}"#.into()]);
            }
            assert_eq!((event.time(), in_batch.time()), (time, time));
            for name in batch.schema().names().iter().chain(event.schema().names()) {
                assert_eq!(in_batch.get(name), *event.get(name), "{name} of {event}");
            }
        }
    }
}
