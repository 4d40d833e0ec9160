//! The whole loop on simulated pumps: discover why they trip, verify that pattern, run it, run it on noisy readings,
//! forecast it, and keep the forecasts good when the pumps are rebuilt. `portent demo loop` runs the same steps.

mod pumps;
mod steps;

fn main() -> anyhow::Result<()> {
    steps::run(|step, result| {
        println!("{step}\n{result}\n");
        Ok(())
    })
}
