//! The search for an explanation on planted causes. Timings run from columns to scored rules, on one thread.
//!
//! `growth` times ever more traces, against cutting them. `causes [SEEDS]` scores every cause on fresh traces.

#[path = "../tests/discovery/planted.rs"]
mod planted;

use std::time::Instant;

use cep_discovery::Discovery;
use planted::{CAUSES, Recipe, cut, mcc_on_fresh_traces, rules_of};

fn main() {
    let args: Vec<String> = std::env::args().collect();
    if args.iter().any(|arg| arg == "causes") {
        causes(args.iter().find_map(|arg| arg.parse().ok()).unwrap_or(5));
    } else {
        growth();
    }
}

fn growth() {
    println!("cause          traces    events    in all  of it, cutting  an event  MCC");
    for traces in [500, 5_000, 50_000, 500_000] {
        for cause in CAUSES.into_iter().filter(|cause| ["join", "two causes"].contains(&cause.name)) {
            let recipe = Recipe { traces, wrong: 0.05, is_crowded: true, ..Recipe::USUAL };
            let ((log, _), start) = (recipe.log(cause), Instant::now());
            let (cut, cutting) = (cut(&log), start.elapsed());
            let (explanation, time) = (Discovery::new().explain(&cut).unwrap(), start.elapsed());
            let (name, events, mcc) = (cause.name, log.len(), mcc_on_fresh_traces(&explanation, cause, recipe));
            let each = time / events as u32;
            println!("{name:12} {traces:>8} {events:>9} {time:>9.2?} {cutting:>15.2?} {each:>9.1?}  {mcc:.3}");
        }
    }
}

fn causes(seeds: u64) {
    println!("cause              crowded  wrong labels  least MCC  as planted  longest");
    for cause in CAUSES {
        for (is_crowded, wrong) in [(false, 0.0), (true, 0.0), (false, 0.05), (true, 0.05)] {
            let (mut least, mut others, mut longest) = (1.0_f64, Vec::new(), Default::default());
            for seed in 1..=seeds {
                let recipe = Recipe { wrong, is_crowded, seed, ..Recipe::USUAL };
                let ((log, _), start) = (recipe.log(cause), Instant::now());
                let explanation = Discovery::new().explain(&cut(&log)).unwrap();
                longest = start.elapsed().max(longest);
                least = least.min(mcc_on_fresh_traces(&explanation, cause, recipe));
                others.extend(Some(rules_of(&explanation)).filter(|rules| rules != cause.rules));
            }
            let (name, same, others) = (cause.name, seeds - others.len() as u64, others.join("; "));
            println!(
                "{name:18} {is_crowded:>7} {wrong:>13} {least:>10.3} {same:>6} of {seeds} {longest:>8.2?}  {others}"
            );
        }
    }
    let has_rules = |&seed: &u64| {
        let (log, _) = Recipe { wrong: 0.5, is_crowded: true, seed, ..Recipe::USUAL }.log(CAUSES[0]);
        !Discovery::new().explain(&cut(&log)).unwrap().rules().is_empty()
    };
    println!("random labels gave a rule in {} of {} logs", (0..10 * seeds).filter(has_rules).count(), 10 * seeds);
}
