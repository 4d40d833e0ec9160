//! The part of a polygon's boundary that matters to one position.

use cep_core::expr::Area;
use smallvec::SmallVec;

use super::{Crossings, LAT, LON, bulk};
use crate::chance::{Bounds, Linear};

/// How far a longitude may stray before it might reach a polygon by going twice round the globe.
const MAX_STRAY: f64 = 100.0;

pub(super) type Edge = [[f64; 2]; 2];

pub(in crate::chance) struct Outline {
    /// Those that a line through the window may cross, each with the number of its polygon.
    edges: Vec<(usize, Edge)>,
    window: [Bounds; 2],
}

/// Shows `visit` the edges of each ring, and of its copies a turn of the globe away, that comes near a window.
/// None if it breaks off, or a ring overlaps its own copies.
#[inline]
fn each_edge(area: &Area, lon: Bounds, centre: f64, mut visit: impl FnMut(usize, Edge) -> Option<()>) -> Option<()> {
    for (polygon, corners, west) in area.rings() {
        let east = corners.iter().fold(f64::MIN, |east, corner| if corner.0 > east { corner.0 } else { east });
        let nearest = west.map_or(0.0, |west| 360.0 * ((centre - west) / 360.0).floor());
        for shift in if west.is_some() { &[-360.0, 0.0, 360.0][..] } else { &[0.0] }.iter().map(|it| it + nearest) {
            if west.is_some_and(|west| east - west > 360.0) {
                return None;
            } else if lon.meets(west.unwrap_or(f64::MIN) + shift, east + shift) {
                let edge = |ends: &[(f64, f64); 2]| ends.map(|(x, y)| [x + shift, y]);
                corners.array_windows().try_for_each(|ends| visit(polygon, edge(ends)))?;
            }
        }
    }
    Some(())
}

impl Outline {
    /// Whether a window lies in an area, if the boundary surely stays out of it.
    pub fn holds(area: &Area, [lon, lat]: [Bounds; 2]) -> Option<bool> {
        let mut is_near = false;
        let misses = |_, [from, to]: Edge| {
            is_near = true;
            let is_beside = || {
                let (east, north) = (to[LON] - from[LON], to[LAT] - from[LAT]);
                let across = east * (lat.centre() - from[LAT]) - north * (lon.centre() - from[LON]);
                across.abs() > east.abs() * lat.reach() + north.abs() * lon.reach()
            };
            (!lat.meets(from[LAT], to[LAT]) || !lon.meets(from[LON], to[LON]) || is_beside()).then_some(())
        };
        each_edge(area, lon, lon.centre(), misses)?;
        Some(is_near && area.contains(lon.centre(), lat.centre()))
    }

    /// For a position whose errors have normal scores of at most this size.
    pub(super) fn within(area: &Area, position: &[Linear; 2], score: f64) -> Option<Self> {
        let (window, mut edges) = (position.each_ref().map(|it| it.bounds(score)), Vec::new());
        let lon = bulk(&position[LON]);
        if lon.reach() > MAX_STRAY && area.rings().any(|(.., west)| west.is_some()) {
            return None;
        }
        each_edge(area, window[LON], lon.centre(), |polygon, edge| {
            let is_near = [LON, LAT].into_iter().any(|axis| window[axis].meets(edge[0][axis], edge[1][axis]));
            edges.extend(is_near.then_some((polygon, edge)));
            Some(())
        })?;
        Some(Self { edges, window })
    }

    /// Its edges, with each coordinate changed by a function of its axis and its value.
    pub(super) fn mapped(&self, change: impl Fn(usize, f64) -> f64) -> Vec<(usize, Edge)> {
        let moved = |[lon, lat]: [f64; 2]| [change(LON, lon), change(LAT, lat)];
        self.edges.iter().map(|(polygon, edge)| (*polygon, edge.map(moved))).collect()
    }

    pub(super) fn extent(&self, axis: usize) -> Bounds {
        let values = self.edges.iter().flat_map(|(_, edge)| edge).map(|corner| corner[axis]);
        values.fold(Bounds::new(f64::MAX, f64::MIN), |all, x| Bounds::new(all.low.min(x), all.high.max(x)))
    }

    /// One coordinate of each corner that is near in the other.
    pub(super) fn corners(&self, axis: usize) -> impl Iterator<Item = f64> {
        let other = 1 - axis;
        // An edge along the other axis makes a step, however far off its corners are.
        let matters = move |[from, to]: &Edge| {
            self.window[other].meets(from[other], if from[axis] == to[axis] { to[other] } else { from[other] })
        };
        self.edges.iter().map(|(_, edge)| edge).filter(move |edge| matters(edge)).map(move |[from, _]| from[axis])
    }

    /// Each polygon is filled by the even-odd rule, and the area is their union.
    #[inline]
    pub(super) fn crossings(&self, axis: usize, value: f64) -> Crossings {
        let (other, mut all) = (1 - axis, SmallVec::<[(f64, usize); 8]>::new());
        for (polygon, [from, to]) in &self.edges {
            if (from[axis] > value) != (to[axis] > value) {
                let share = (value - from[axis]) / (to[axis] - from[axis]);
                all.push((from[other] + share * (to[other] - from[other]), *polygon));
            }
        }
        all.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let (mut entered, mut crossings) = (SmallVec::<[usize; 4]>::new(), Crossings::new());
        for (place, polygon) in all {
            let was_outside = entered.is_empty();
            match entered.iter().position(|&known| known == polygon) {
                Some(index) => _ = entered.swap_remove(index),
                None => entered.push(polygon),
            }
            if was_outside || entered.is_empty() {
                crossings.push(place);
            }
        }
        crossings
    }
}
