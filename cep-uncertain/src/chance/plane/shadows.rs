//! The chance of a polygon under normal errors, in closed form.
//!
//! Seen from the reading, each edge casts a shadow, whose chance Owen's T function gives. A ray enters or leaves the
//! area at each edge, so the chance is 1 or 0, as at the reading, plus or minus those of the shadows.

use std::f64::consts::TAU;

use super::{LAT, LON, outline::Edge};
use crate::chance::{Chance, law::FAR_SCORE, normal::normal_tails, quadrature::kronrod};

/// In standard deviations, a step that rounding cannot hide.
const HAIR: f64 = 1e-6;

type Point = [f64; 2];

/// The part of an edge that the true position may be near or beyond.
struct Near<'a> {
    polygon: usize,
    edge: &'a Edge,
    direction: Point,
    /// How far the reading is to the left of its line.
    distance: f64,
    /// Where it starts and ends on that line, from the nearest point.
    stretch: [f64; 2],
}

/// The edges, each with the number of its polygon, are in standard deviations from the reading. They must include all
/// that a parallel near it crosses. None if the reading lies on one, or two that are near it meet.
pub(super) fn chance(edges: &[(usize, Edge)]) -> Option<Chance> {
    let near: Vec<_> = edges.iter().filter_map(|(polygon, edge)| Near::of(*polygon, edge)).collect();
    let meets_another = |(index, one): (usize, &Near<'_>)| near[..index].iter().any(|other| one.meets(other));
    if near.iter().any(Near::holds_the_reading) || near.iter().enumerate().any(meets_another) {
        return None;
    }
    let (mut change, mut before, mut to_the_left) = (0.0, None::<&Near<'_>>, 0.0);
    for one in &near {
        // What is gained by crossing to the left stays the same along the boundary.
        if !before.is_some_and(|before| before.leads_to(one) && length(one.edge[0]) < FAR_SCORE) {
            let [left, right] = [HAIR, -HAIR].map(|step| f64::from(contains(edges, one.beside(step))));
            to_the_left = left - right;
        }
        let [start, end] = one.stretch.map(|along| shadow(one.distance.abs(), along));
        change -= to_the_left * one.distance.signum() * (end - start);
        before = Some(one);
    }
    let is_inside = contains(edges, [0.0; 2]);
    let of_the_opposite = f64::clamp(if is_inside { -change } else { change }, 0.0, 1.0);
    Some(Chance::new(of_the_opposite, 1.0 - of_the_opposite).negated_if(is_inside))
}

impl<'a> Near<'a> {
    fn of(polygon: usize, edge: &'a Edge) -> Option<Self> {
        let (&[from, to], whole) = (edge, length(between(edge[0], edge[1])));
        let direction = between(from, to).map(|part| part / whole);
        let (distance, along) = (cross(from, direction), |it: Point| it[0] * direction[0] + it[1] * direction[1]);
        let reach = (distance.abs() < FAR_SCORE).then(|| (FAR_SCORE.powi(2) - distance.powi(2)).sqrt())?;
        let stretch = [along(from).max(-reach), along(to).min(reach)];
        (stretch[0] < stretch[1]).then_some(Self { polygon, edge, direction, distance, stretch })
    }

    fn holds_the_reading(&self) -> bool {
        self.distance.abs() < HAIR && self.stretch[0] < HAIR && -HAIR < self.stretch[1]
    }

    /// The point so far to the left of its middle.
    fn beside(&self, step: f64) -> Point {
        let ([x, y], along, left) = (self.direction, self.stretch[0].midpoint(self.stretch[1]), step - self.distance);
        [along * x - left * y, along * y + left * x]
    }

    fn leads_to(&self, other: &Self) -> bool {
        self.polygon == other.polygon && self.edge[1] == other.edge[0]
    }

    /// Whether they cross or touch, other than as one follows the other.
    fn meets(&self, other: &Self) -> bool {
        let is_clear_of = |line: &Self, edge: &Edge| {
            let [from, to] = edge.map(|end| cross(line.direction, between(line.edge[0], end)));
            from.min(to) > HAIR || from.max(to) < -HAIR
        };
        let is_before = |a: &Edge, b: &Edge| {
            [LON, LAT].into_iter().any(|axis| a[0][axis].max(a[1][axis]) < b[0][axis].min(b[1][axis]))
        };
        let are_apart = |a: &Self, b: &Self| is_clear_of(a, b.edge) || is_before(a.edge, b.edge);
        !are_apart(self, other) && !are_apart(other, self) && self.leads_to(other) == other.leads_to(self)
    }
}

fn between(from: Point, to: Point) -> Point {
    [to[LON] - from[LON], to[LAT] - from[LAT]]
}

fn length([x, y]: Point) -> f64 {
    (x * x + y * y).sqrt()
}

fn cross(a: Point, b: Point) -> f64 {
    a[LON] * b[LAT] - a[LAT] * b[LON]
}

/// Each polygon is filled by the even-odd rule, and the area is their union.
fn contains(edges: &[(usize, Edge)], point: Point) -> bool {
    let is_crossed = |(_, [from, to]): &&(usize, Edge)| {
        let rises = to[LAT] > point[LAT];
        (from[LAT] > point[LAT]) != rises && (cross(between(*from, *to), between(*from, point)) > 0.0) == rises
    };
    edges.chunk_by(|a, b| a.0 == b.0).any(|polygon| polygon.iter().filter(is_crossed).count() % 2 == 1)
}

/// The chance of the shadow of a line at a distance, from its nearest point to one so far along: `T(distance, along /
/// distance)`. It has the sign of `along`.
fn shadow(distance: f64, along: f64) -> f64 {
    let owen = |h: f64, a: f64| kronrod(0.0, a, |x| (-0.5 * h * h * (1.0 + x * x)).exp() / (1.0 + x * x)) / TAU;
    if along.abs() <= distance {
        return owen(distance, along / distance);
    }
    let [past_the_line, past_the_end] = [distance, along.abs()].map(|score| normal_tails(score).no);
    let both = past_the_line.midpoint(past_the_end) - past_the_line * past_the_end;
    (both - owen(along.abs(), distance / along.abs())).copysign(along)
}
