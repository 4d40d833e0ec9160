//! The demo of the whole loop, whose steps are those of the example of that name.

#[path = "../../../examples/whole_loop/pumps.rs"]
mod pumps;
#[path = "../../../examples/whole_loop/steps.rs"]
mod steps;

use anyhow::Result;

use crate::{Status, results::OutputFormat, terminal};

pub fn run(args: &super::Args) -> Result<Status> {
    let (is_prose, mut results) = (args.format.get() == OutputFormat::Table, args.format.results());
    let _spinner = terminal::progress("working", None);
    let mut number = 0;
    steps::run(|step, result| {
        number += 1;
        if !is_prose {
            return results.write(&serde_json::json!({ "step": step, "result": result }));
        }
        let lines: String = result.lines().map(|line| format!("   {line}").trim_end().to_owned() + "\n").collect();
        Ok(terminal::print(format_args!("{number}. {step}\n{lines}\n"))?)
    })?;
    results.finish()?;
    Ok(Status::Done)
}
