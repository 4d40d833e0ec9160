//! Any text is either refused with a message, or is a network that gives distributions, prints and parses back.

#![no_main]

use portent::uncertain::Network;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(network) = text.parse::<Network>().map_err(|error| error.to_string()) else { return };
    let posteriors: Vec<_> = network.variables().flat_map(|variable| network.posterior(variable, &[])).collect();
    for posterior in &posteriors {
        assert!(posterior.states().all(|(_, chance)| (0.0..=1.0).contains(&chance)));
        assert!((posterior.states().map(|(_, chance)| chance).sum::<f64>() - 1.0).abs() < 1e-9);
    }
    // BIF has no escape for a quote, so not every name that holds one can be written.
    let states = posteriors.iter().flat_map(|posterior| posterior.states().map(|(state, _)| state));
    if network.variables().chain(states).all(|name| !name.contains('"')) {
        assert!(network.to_string().parse::<Network>().unwrap().variables().eq(network.variables()));
    }
});
