//! A service that runs the engine on its own thread, and is restarted in the middle of a match.

use std::{error::Error, sync::mpsc, thread};

use portent::{Engine, Output, Rules};
use serde::{Deserialize, Serialize};

const RULES: &str = "
pattern Fever {
    match  readings: Temperature(celsius > 38.5){3} then no Dose for 30m
    by     patient
    report earliest
    emit   peak = max(readings.celsius)
}";

#[derive(Serialize)]
enum Ward {
    Temperature { time: u64, patient: u32, celsius: f64 },
    Dose { time: u64, patient: u32 },
}

#[derive(Debug, PartialEq, Deserialize)]
struct Fever {
    patient: u32,
    peak: f64,
}

type Failure = Box<dyn Error + Send + Sync>;

/// Runs until the senders hang up, and returns what to start from next time.
fn serve(mut engine: Engine, events: mpsc::Receiver<Ward>, alerts: mpsc::Sender<Fever>) -> Result<Vec<u8>, Failure> {
    for event in events {
        for output in engine.push(&event)? {
            match output {
                Output::Match(found) => alerts.send(found.deserialize()?)?,
                other => eprintln!("{other}"),
            }
        }
    }
    Ok(engine.snapshot()?)
}

fn main() -> Result<(), Failure> {
    let settings = Engine::builder(&Rules::parse(RULES)?);
    let reading = |minute: u64, patient, celsius| Ward::Temperature { time: 60 * minute, patient, celsius };
    let before = vec![reading(0, 1, 38.9), reading(0, 2, 39.0), reading(10, 1, 39.4), reading(10, 2, 39.1)];
    let after =
        vec![reading(20, 1, 39.2), reading(20, 2, 39.0), Ward::Dose { time: 1500, patient: 2 }, reading(60, 2, 37.4)];

    let (outbox, alerts) = mpsc::channel();
    let mut saved: Option<Vec<u8>> = None;
    for shift in [before, after] {
        let engine = match &saved {
            Some(snapshot) => settings.clone().restore(snapshot)?,
            None => settings.clone().build()?,
        };
        let ((events, inbox), outbox) = (mpsc::channel(), outbox.clone());
        let service = thread::spawn(move || serve(engine, inbox, outbox));
        shift.into_iter().try_for_each(|event| events.send(event))?;
        drop(events);
        saved = Some(service.join().map_err(|_| "the service panicked")??);
    }

    let alerts: Vec<Fever> = alerts.try_iter().collect();
    println!("{alerts:?}");
    assert_eq!(alerts, [Fever { patient: 1, peak: 39.4 }]);
    Ok(())
}
