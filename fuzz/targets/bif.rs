//! Any text is either refused with a message, or is a network that prints, parses back and gives distributions.

#![no_main]

use portent::uncertain::Network;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(network) = text.parse::<Network>().map_err(|error| error.to_string()) else { return };
    let again: Network = network.to_string().parse().unwrap();
    assert!(again.variables().eq(network.variables()));
    for posterior in network.variables().flat_map(|variable| network.posterior(variable, &[])) {
        assert!(posterior.states().all(|(_, chance)| (0.0..=1.0).contains(&chance)));
        assert!((posterior.states().map(|(_, chance)| chance).sum::<f64>() - 1.0).abs() < 1e-9);
    }
});
