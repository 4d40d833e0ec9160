//! Discovery through its public interface.

mod answers;
mod case;
mod cutting;
mod explaining;
mod export;
mod planted;
mod twin;
mod worked;

use cep_discovery::{Algorithm, Design};

/// Every algorithm, each with the number of threads to give it.
fn every_algorithm() -> impl Iterator<Item = (Algorithm, usize)> {
    let tuned = [Algorithm::Auto, Algorithm::ByLength, Algorithm::ByTrace].into_iter();
    let composed = Design::all().map(|design| (Algorithm::Composed(design), 1));
    tuned.flat_map(|algorithm| [(algorithm, 1), (algorithm, 3)]).chain(composed)
}
