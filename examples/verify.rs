//! Checks a deployment before it ships: is a 10-second buffer enough for events that come up to a minute late?
//!
//! Run with `cargo run --example verify --features verify`.

use std::time::Duration;

use portent::{
    Rules,
    verify::{Intake, Split, Verifier},
};

const RULES: &str = "
pattern Unpaid { match Order then no Payment then Shipment  by order  within 1h }

# The shop never ships an order that has not been paid.
assume never { match no Payment then Shipment  by order }
assume never { match Payment then Order  by order }
";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let rules = Rules::parse(RULES)?;
    let mut verifier = Verifier::new(&rules)
        .lateness(Duration::from_secs(60), Intake::MaxDelay(Duration::from_secs(10).into()))
        .split(Split::By("order".to_owned()));
    for answer in verifier.verify()? {
        println!("{answer}\n");
    }
    Ok(())
}
