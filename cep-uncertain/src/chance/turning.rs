//! A search for the points where a condition on one variable, which need not be linear, turns true or false.

use super::{
    Chance, Formula,
    law::turning_point,
    normal::{LAST_SCORE, normal_tails},
    tape::Tape,
};

/// The chance of a formula over one variable, from the points where it turns. None if it holds
/// a function that could turn and turn back unseen.
pub(super) fn by_turning_points(formula: &Formula) -> Option<Chance> {
    let mut tape = Tape::default();
    let condition = tape.add_formula(formula);
    let law = tape.variables.first().filter(|_| tape.is_smooth())?.law.clone();
    let mut probe = |z: f64| {
        let point = [law.at_score(z)];
        tape.run(&point);
        (tape.holds(condition), tape.margins(&point))
    };
    let near = (-64..=64).map(|step| f64::from(step) / 8.0);
    let far = (9..39).map(f64::from).chain([LAST_SCORE]);
    let grid: Vec<f64> = far.clone().rev().map(|z| -z).chain(near).chain(far).collect();
    let margins: Vec<Vec<f64>> = grid.iter().map(|&z| probe(z).1).collect();

    let mut cuts = vec![-LAST_SCORE, LAST_SCORE];
    for which in 0..margins[0].len() {
        let mut margin = |z: f64| probe(z).1[which];
        let mut points: Vec<(f64, f64)> = grid.iter().zip(&margins).map(|(&z, all)| (z, all[which])).collect();
        // A margin may dip across zero and come back between two points of the grid.
        for index in 1..grid.len() - 1 {
            let [(before, left), (_, here), (after, right)] = [index - 1, index, index + 1].map(|index| points[index]);
            if here.abs() < left.abs() && here.abs() <= right.abs() {
                let lowest = least(before, after, |z| here.signum() * margin(z));
                points.push((lowest, margin(lowest)));
            }
        }
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        for &[(low, left), (high, right)] in points.array_windows() {
            if left.partial_cmp(&0.0) != right.partial_cmp(&0.0) {
                cuts.push(turning_point(low, high, |z| margin(z).partial_cmp(&0.0) != left.partial_cmp(&0.0)));
            }
        }
    }
    // A value that turns missing, such as a square root, need not show in a margin.
    for &[low, high] in grid.array_windows() {
        let before = probe(low).0;
        if before != probe(high).0 {
            cuts.push(turning_point(low, high, |z| probe(z).0 != before));
        }
    }
    cuts.sort_by(f64::total_cmp);
    Some(cuts.array_windows().fold(Chance::NOTHING, |sum, &[low, high]| {
        let mass = Chance::between(normal_tails(low), normal_tails(high)).yes;
        sum.plus(mass, Chance::CERTAIN.negated_if(!probe(low.midpoint(high)).0))
    }))
}

/// Where a function with one dip is least, by ternary search.
fn least(mut low: f64, mut high: f64, mut function: impl FnMut(f64) -> f64) -> f64 {
    for _ in 0..60 {
        let third = (high - low) / 3.0;
        if function(low + third) < function(high - third) { high -= third } else { low += third }
    }
    low.midpoint(high)
}
