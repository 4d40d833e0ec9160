//! `in_polygon(lon, lat, "POLYGON((…))")`: whether a point lies in an area that is given as well-known text.

use wkt::{
    Wkt,
    types::{LineString, Polygon},
};

use super::{Arguments, Definition, Kinds, Returns, ScalarFunction, Signature};
use crate::Value;

pub const IN_POLYGON: Definition = Definition {
    name: "in_polygon",
    signature: Signature::new(3..=3, &[Kinds::NUMBER, Kinds::NUMBER, Kinds::TEXT], Returns::Always(Kinds::BOOL))
        .fixed_from(2, "polygon"),
    prepare: |fixed| Ok(Box::new(fixed.parse(0, Area::from_wkt)?)),
};

/// A polygon with holes, or several, with edges straight in longitude and latitude.
pub struct Area {
    polygons: Vec<Vec<Ring>>,
}

struct Ring {
    /// The last is the first again.
    corners: Vec<(f64, f64)>,
    /// The least longitude, unless the corners cannot be degrees.
    west: Option<f64>,
}

impl Area {
    /// Whether a point lies in it.
    pub fn contains(&self, x: f64, y: f64) -> bool {
        self.polygons.iter().any(|rings| rings.iter().filter(|ring| ring.contains(x, y)).count() % 2 == 1)
    }

    /// Each ring: the number of its polygon, its corners, and its least longitude unless it lies on a plane.
    pub fn rings(&self) -> impl Iterator<Item = (usize, &[(f64, f64)], Option<f64>)> {
        let polygons = self.polygons.iter().enumerate();
        polygons.flat_map(|(number, rings)| rings.iter().map(move |ring| (number, &ring.corners[..], ring.west)))
    }

    fn from_wkt(text: &str) -> Result<Self, String> {
        let advice = "write it as \"POLYGON((lon lat, lon lat, …))\" or as one MULTIPOLYGON";
        // The library ignores what follows the first geometry, and recurses into collections without a limit.
        let mut depth = 0;
        for (at, bracket) in text.match_indices(['(', ')']) {
            depth += if bracket == "(" { 1 } else { -1 };
            if depth > 3 || depth == 0 && !text[at + 1..].trim().is_empty() {
                return Err(advice.into());
            }
        }
        let polygons = match text.parse::<Wkt>().map_err(|_| advice)? {
            Wkt::Polygon(polygon) => vec![polygon],
            Wkt::MultiPolygon(several) => several.into_inner().0,
            _ => Vec::new(),
        };
        if polygons.iter().all(|polygon| polygon.rings().is_empty()) {
            return Err(advice.into());
        }
        let is_in_degrees = (polygons.iter().flat_map(|polygon| polygon.rings()).flat_map(LineString::coords))
            .all(|corner| corner.x.abs() <= 540.0 && corner.y.abs() <= 90.0);
        let rings = |polygon: &Polygon| polygon.rings().iter().map(|ring| Ring::new(ring, is_in_degrees)).collect();
        Ok(Self { polygons: polygons.iter().map(rings).collect::<Result<_, _>>()? })
    }
}

impl ScalarFunction for Area {
    fn call(&self, arguments: Arguments<'_>) -> Option<Value> {
        Some(self.contains(arguments.float(0)?, arguments.float(1)?).into())
    }

    fn area(&self) -> Option<&Area> {
        Some(self)
    }
}

impl Ring {
    fn new(line: &LineString, is_in_degrees: bool) -> Result<Self, String> {
        let mut corners: Vec<_> = line.coords().iter().map(|corner| (corner.x, corner.y)).collect();
        if corners.iter().any(|(x, y)| !x.is_finite() || !y.is_finite()) {
            return Err("a corner needs a finite longitude and latitude".into());
        }
        if corners.len() < 4 || corners.first() != corners.last() {
            return Err("a ring needs three or more corners, and must end where it starts".into());
        }
        if !is_in_degrees {
            return Ok(Self { corners, west: None });
        }
        corners.dedup();
        let edges = corners.len() - 1;
        for edge in 0..edges {
            let [before, from, to, after] = [edges - 1, 0, 1, 2].map(|step| corners[(edge + step) % edges].0);
            // As in a box from -180 to 180.
            let circles_the_globe = (to - from).abs() == 360.0 && before == from && after == to;
            if (to - from).abs() > 180.0 && !circles_the_globe {
                let (west, east) = (from.min(to), from.max(to));
                return Err(format!(
                    "the edge from longitude {from} to {to} may or may not cross the antimeridian; if it does, \
                     write {} for {west}, and if not, add a corner at longitude {}",
                    west + 360.0,
                    west.midpoint(east)
                ));
            }
        }
        Ok(Self { west: corners.iter().map(|corner| corner.0).reduce(f64::min), corners })
    }

    /// The even-odd rule: a ray from a point inside crosses an odd number of edges.
    fn contains(&self, x: f64, y: f64) -> bool {
        let x = self.west.map_or(x, |west| x - 360.0 * ((x - west) / 360.0).floor());
        let crosses = |edge: &&[(f64, f64)]| {
            let ((x1, y1), (x2, y2)) = (edge[0], edge[1]);
            (y1 > y) != (y2 > y) && x < x1 + (y - y1) / (y2 - y1) * (x2 - x1)
        };
        self.corners.windows(2).filter(crosses).count() % 2 == 1
    }
}

#[cfg(test)]
mod tests {
    use crate::{Value, expr::functions::tests::call};

    fn inside(area: &str, lon: f64, lat: f64) -> Result<bool, String> {
        call("in_polygon", &[lon.into(), lat.into(), area.into()]).map(|answer| answer == Value::from(true))
    }

    #[track_caller]
    fn check(area: &str, within: &[(f64, f64)], without: &[(f64, f64)]) {
        for (points, expected) in [(within, true), (without, false)] {
            for &(lon, lat) in points {
                assert_eq!(inside(area, lon, lat), Ok(expected), "({lon}, {lat})");
            }
        }
    }

    #[test]
    fn an_area_is_the_union_of_its_polygons_without_their_holes() {
        check("POLYGON((0 0, 4 0, 4 4, 0 4, 0 0), (1 1, 2 1, 2 2, 1 2, 1 1))", &[(3.0, 3.0)], &[(1.5, 1.5)]);
        let overlapping = "MULTIPOLYGON(((0 0, 4 0, 4 4, 0 4, 0 0)), ((2 2, 6 2, 6 6, 2 6, 2 2)))";
        check(overlapping, &[(1.0, 1.0), (3.0, 3.0), (5.0, 5.0)], &[(5.0, 1.0)]);
        check("polygon z ((0 0 9,4 0 9,\n4 4 9,0 0 9)) ", &[(3.0, 1.0)], &[(1.0, 3.0)]);
    }

    #[test]
    fn longitudes_go_round() {
        let pacific = [(179.0, 0.0), (180.0, 0.0), (-180.0, 0.0), (-171.0, 0.0), (189.0, 0.0)];
        for area in [
            "POLYGON((170 -5, 190 -5, 190 5, 170 5, 170 -5))",
            "POLYGON((-190 -5, -170 -5, -170 5, -190 5, -190 -5))",
            "MULTIPOLYGON(((170 -5, 180 -5, 180 5, 170 5, 170 -5)), ((-180 -5, -170 -5, -170 5, -180 5, -180 -5)))",
        ] {
            check(area, &pacific, &[(0.0, 0.0), (169.0, 0.0), (-169.0, 0.0), (179.0, 6.0)]);
        }
        let holed = "POLYGON((170 -5, 190 -5, 190 5, 170 5, 170 -5), (-176 -1, -174 -1, -174 1, -176 1, -176 -1))";
        check(holed, &[(-173.0, 0.0)], &[(-175.0, 0.0), (185.0, 0.0)]);
        check("POLYGON((-180 66, 180 66, 180 90, -180 90, -180 66))", &[(0.0, 70.0), (180.0, 70.0)], &[(0.0, 60.0)]);
        check(
            "POLYGON((-170 0, 0 0, 170 0, 170 5, 0 5, -170 5, -170 0))",
            &[(9.0, 1.0), (350.0, 1.0)],
            &[(179.0, 1.0)],
        );
    }

    #[test]
    fn what_cannot_be_degrees_is_a_plane() {
        check("POLYGON((0 0, 300 0, 300 200, 0 200, 0 0))", &[(250.0, 50.0)], &[(400.0, 50.0), (-100.0, 50.0)]);
    }

    #[test]
    fn what_could_be_misread_is_refused() {
        let triangle = "POLYGON((0 0, 1 0, 1 1, 0 0))";
        for (area, cause) in [
            ("POLYGON((170 -5,-170 -5,-170 5,170 5,170 -5))", "antimeridian; if it does, write 190 for -170"),
            ("POLYGON((170 0, 180 0, -180 0, -170 0, -170 5, -180 5, 180 5, 170 5, 170 0))", "antimeridian"),
            ("POLYGON((350 0, 10 0, 10 5, 350 0))", "write 370 for 10"),
            ("POLYGON((0 80, 120 80, -120 80, 0 80))", "antimeridian"),
            ("POLYGON((0 0, 1 1, 1 0))", "end where it starts"),
            ("POLYGON((0 0, 1 0, 1 1e999, 0 0))", "finite"),
            ("POLYGON((0 0, 1 0, 1 1, 0 0)", "write it as"),
            ("POLYGON((0 0, 1 0, 1, 0 0))", "write it as"),
            ("POLYGON EMPTY", "write it as"),
            ("LINESTRING(0 0, 1 1)", "write it as"),
            (&format!("{triangle}, {triangle}"), "one MULTIPOLYGON"),
            (&"GEOMETRYCOLLECTION(".repeat(100_000), "write it as"),
        ] {
            let error = inside(area, 0.0, 0.0).unwrap_err();
            assert!(error.contains(cause), "{area:.80}: {error}");
        }
    }
}
