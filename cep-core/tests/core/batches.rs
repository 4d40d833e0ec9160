use cep_core::{Batch, BatchError, Column, Event, Time, Value, envelope::Format};
use proptest::prelude::*;

use crate::expressions::{config, is_identical, value};

#[test]
fn events_of_different_shapes_share_a_batch() {
    let events =
        [Event::new(Time::from_secs(1)).with("a", 1), Event::new(Time::from_secs(2)).with("b", "x").with_row(9)];
    let batch: Batch = events.iter().collect();
    let cells: Vec<_> = batch.iter().map(|event| (event.get("a"), event.get("b"), event.row())).collect();
    assert_eq!(cells, [(1.into(), Value::Missing, None), (Value::Missing, "x".into(), Some(9))]);
}

#[test]
fn a_column_of_the_wrong_length_is_refused() {
    let error = Batch::new(vec![Time::default()]).with_column("speed", vec![1.0, 2.0]).unwrap_err();
    assert!(matches!(error, BatchError::Length { name, len: 2, events: 1, .. } if name == "speed"));
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_column_keeps_any_values_exactly(values in prop::collection::vec(value(), 0..6)) {
        let format = Format::new("column", 1);
        let column: Column = format.open(&format.seal(&Column::from(values.clone())).unwrap()).unwrap();
        prop_assert_eq!(column.len(), values.len());
        prop_assert!(column.iter().zip(&values).all(|(kept, given)| is_identical(&kept, given)));
    }
}
