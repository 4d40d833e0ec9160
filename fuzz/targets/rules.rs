//! Any text is either refused with a message, or is rules that print, parse back and make an engine.

#![no_main]

use portent::{Compiler, Engine, syntax};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(file) = syntax::parse(text) {
        let printed = file.to_string();
        assert_eq!(syntax::parse(&printed).unwrap().to_string(), printed);
    }
    match Compiler::new().max_positions(200).parse(text) {
        Ok(rules) => drop(Engine::builder(&rules).build()),
        Err(error) => assert!(!error.to_string().is_empty()),
    }
});
