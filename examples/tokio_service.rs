//! An async service around the engine: its own event enum in, typed matches out, and absences fired by a timer.

use std::time::{Duration, SystemTime};

use portent::{Engine, Output, Rules};
use serde::{Deserialize, Serialize};
use tokio::{sync::mpsc, time};

const RULES: &str = "
pattern Unpaid {
    match o: Order then no Payment for 200ms
    by    order
    emit  total = o.total
}";

/// How long an event may take to reach the service.
const TRANSIT: Duration = Duration::from_millis(50);
const TICK: Duration = Duration::from_millis(20);

#[derive(Serialize)]
enum Shop {
    Order { time: SystemTime, order: u32, total: f64 },
    Payment { time: SystemTime, order: u32 },
}

#[derive(Deserialize)]
struct Unpaid {
    order: u32,
    total: f64,
}

type Failure = Box<dyn std::error::Error + Send + Sync>;

async fn serve(mut events: mpsc::Receiver<Shop>, alerts: mpsc::Sender<Unpaid>) -> Result<(), Failure> {
    let mut engine = Engine::builder(&Rules::parse(RULES)?).max_delay(TRANSIT).build()?;
    loop {
        let outputs = match time::timeout(TICK, events.recv()).await {
            Ok(Some(event)) => engine.push(&event)?,
            // Events move time themselves. When none come, the clock must, or an absence would never fire.
            Err(_) => engine.advance_to(SystemTime::now() - TRANSIT)?,
            Ok(None) => return Ok(()),
        };
        for output in outputs {
            match output {
                Output::Match(found) => alerts.send(found.deserialize()?).await?,
                Output::Late(event) => eprintln!("too late to match: {event}"),
                _ => {}
            }
        }
    }
}

fn main() -> Result<(), Failure> {
    tokio::runtime::Builder::new_current_thread().enable_time().build()?.block_on(async {
        let ((events, inbox), (outbox, mut alerts)) = (mpsc::channel(1024), mpsc::channel(1024));
        let service = tokio::spawn(serve(inbox, outbox));
        let time = SystemTime::now();
        events.send(Shop::Order { time, order: 1, total: 20.0 }).await?;
        events.send(Shop::Order { time, order: 2, total: 35.5 }).await?;
        events.send(Shop::Payment { time, order: 1 }).await?;
        if let Some(Unpaid { order, total }) = alerts.recv().await {
            println!("order {order} for {total} is unpaid");
        }
        drop(events);
        service.await?
    })
}
