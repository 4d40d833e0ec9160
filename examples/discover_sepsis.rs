//! What precedes a sepsis patient's admission to intensive care?
//!
//! ```text
//! cargo run --release --features discovery,io --example discover_sepsis -- sepsis.csv
//! ```
//!
//! The file is the "Sepsis Cases" event log (F. Mannhardt, 2016, doi:10.4121/uuid:915d2bfb-7e84-49ad-a286-dc35f063a460)
//! as CSV, with the patient in the column `case`. Its column `activity` is read as the event's `type`.

use std::{error::Error, time::Instant};

use portent::{
    discovery::{Attribute, Cut, Discovery},
    io::ReadOptions,
};

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("usage: discover_sepsis SEPSIS.csv")?;
    let started = Instant::now();
    let history = ReadOptions::new().open([path])?.read_all()?;

    let codes = ["type", "DisfuncOrg", "Hypotensie", "Hypoxie", "Oligurie", "SIRSCritTachypnea"];
    let measurements = [
        Attribute::new("LacticAcid").edges([2.0]),
        Attribute::new("CRP").edges([100.0]),
        Attribute::new("Leucocytes").edges([4.0, 12.0]),
    ];
    let attributes = codes.map(|name| Attribute::new(name).constants_only()).into_iter().chain(measurements);
    // An admission ends a positive trace. The patients who never have one are the negatives.
    let cut = Cut::after(r#"type = "Admission IC""#).by(["case"]).other_keys_only(true);
    let traces = cut.traces(&history, attributes)?;

    let findings = Discovery::new().support(0.25).max_length(3).holdout(0.3).run(&traces)?;
    println!(
        "{} admissions and {} other patients gave {} queries in {:.2?}.",
        traces.positives(),
        traces.negatives(),
        findings.len(),
        started.elapsed()
    );
    for finding in findings.iter().take(5) {
        let (coverage, lift) = (finding.coverage(), finding.coverage().lift().unwrap_or_default());
        println!("\n{}\n  learned from  {coverage}, lift {lift:.1}", finding.query());
        if let Some(held_out) = finding.held_out() {
            let verdict = if finding.overfits() == Some(true) { ": overfits" } else { "" };
            println!("  held out      {held_out}{verdict}");
        }
    }
    if let Some(best) = findings.best() {
        println!("\n{}", best.query().to_pattern("BeforeIntensiveCare"));
    }
    Ok(())
}
