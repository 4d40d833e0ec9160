//! Checks a deployment before it ships: is a 10-second buffer enough for events that come up to a minute late?
//!
//! Run with `cargo run --example verify --features verify`.

use portent::{
    Rules, Span,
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
    let verifier = Verifier::new(&rules)
        .lateness(Span::from_mins(1), Intake::MaxDelay(Span::from_secs(10)))
        .split(Split::By("order".to_owned()));
    for answer in verifier.verify()? {
        println!("{answer}\n");
    }
    Ok(())
}
