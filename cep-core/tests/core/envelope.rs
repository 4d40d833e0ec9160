use cep_core::envelope::{EnvelopeError, Format};

const NOTE: Format = Format::new("note", 2);

#[test]
fn every_cut_and_every_flipped_bit_is_refused() {
    let bytes = NOTE.seal(&("hello", 7_u32)).unwrap();
    assert_eq!(NOTE.open(&bytes), Ok(("hello".to_owned(), 7_u32)));
    for len in 0..bytes.len() {
        let opened = NOTE.open::<(String, u32)>(&bytes[..len]);
        assert!(matches!(opened, Err(EnvelopeError::Truncated { kind: "note", len: found, .. }) if found == len));
    }
    for bit in 0..bytes.len() * 8 {
        let mut damaged = bytes.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        assert!(NOTE.open::<(String, u32)>(&damaged).is_err(), "bit {bit}");
    }
}

#[test]
fn other_kinds_and_versions_are_named() {
    let refusal = |bytes: &[u8]| NOTE.open::<u8>(bytes).unwrap_err().to_string();
    assert_eq!(refusal(b"time,speed\n"), "not a Portent note");
    assert_eq!(refusal(&Format::new("model", 1).seal(&1_u8).unwrap()), "this is a Portent model, not a note");
    assert!(refusal(&Format::new("note", 3).seal(&1_u8).unwrap()).contains("version 3, newer than version 2"));
    assert_eq!(NOTE.version_of(&Format::new("note", 1).seal(&1_u8).unwrap()), Ok(1));
}
