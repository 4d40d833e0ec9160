//! `portent::why` and `portent::testing`.

mod agreement;
mod answers;
mod testing;
