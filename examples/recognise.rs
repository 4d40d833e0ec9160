//! Recognises an account takeover in a host's own events.

use portent::{Engine, Output, Rules};

const RULES: &str = "
pattern Takeover {
    match  fails: Login(not ok){3,} then Login(ok) then moves: Transfer+
    having sum(moves.amount) > 5000
    by     user
    within 10m
    report earliest
    emit   attempts = count(fails), total = sum(moves.amount)
}";

#[derive(serde::Serialize)]
enum Bank {
    Login { time: u64, user: &'static str, ok: bool },
    Transfer { time: u64, user: &'static str, amount: f64 },
}

fn main() -> Result<(), portent::Error> {
    let mut engine = Engine::builder(&Rules::parse(RULES)?).build()?;
    let logins = (0..4).map(|time| Bank::Login { time, user: "ada", ok: time == 3 });
    let transfers = (4..6).map(|time| Bank::Transfer { time, user: "ada", amount: 3000.0 });
    for event in logins.chain(transfers) {
        for output in engine.push(&event)? {
            if let Output::Match(found) = output {
                println!("{found}");
            }
        }
    }
    Ok(())
}
