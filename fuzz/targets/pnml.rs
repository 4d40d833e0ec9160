//! Any text is either refused with a message, or is a net that prints, parses back and can be explored.

#![no_main]

use portent::verify::{Checker, Net};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(net) = Net::from_pnml(text).map_err(|error| error.to_string()) else { return };
    assert_eq!(Net::from_pnml(&net.to_pnml()).unwrap(), net);
    let checker = Checker::new(&net).max_states(200);
    drop((checker.explore(), checker.find_deadlock()));
});
