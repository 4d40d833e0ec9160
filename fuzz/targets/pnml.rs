//! Any text is either refused with a message, or is a net that prints, parses back and can be explored.

#![no_main]

use portent::verify::{Checker, Net};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(net) = Net::from_pnml(text).map_err(|error| error.to_string()) else { return };
    // A name that cannot be an id comes back as a number.
    let again = Net::from_pnml(&net.to_pnml()).unwrap();
    let arcs = |net: &Net| Vec::from_iter(net.transitions().map(|it| (net.inputs(it).to_vec(), net.outputs(it).to_vec())));
    assert_eq!((again.initial_marking(), arcs(&again)), (net.initial_marking(), arcs(&net)));
    let checker = Checker::new(&net).max_states(200);
    drop((checker.explore(), checker.find_deadlock()));
});
