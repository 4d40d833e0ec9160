//! Distances on the globe, and areas given as well-known text.

use wkt::{
    Wkt,
    types::{LineString, Polygon},
};

const EARTH_RADIUS_KM: f64 = 6371.0088;

/// The great-circle distance between two points in degrees, by the haversine formula.
#[inline]
pub fn distance_km(lon1: f64, lat1: f64, lon2: f64, lat2: f64) -> f64 {
    distance_km_with_cosine(lon1, lat1, lon2, lat2, lat2.to_radians().cos())
}

/// The same, for loops in which the second latitude is fixed.
#[inline]
pub(super) fn distance_km_with_cosine(lon1: f64, lat1: f64, lon2: f64, lat2: f64, cos_lat2: f64) -> f64 {
    let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
    let chord = haversine(lat2 - lat1) + lat1.to_radians().cos() * cos_lat2 * haversine(lon2 - lon1);
    2.0 * EARTH_RADIUS_KM * chord.clamp(0.0, 1.0).sqrt().asin()
}

/// A polygon with holes, or several, with edges straight in longitude and latitude.
pub(super) struct Area {
    polygons: Vec<Vec<Ring>>,
}

struct Ring {
    /// The last is the first again.
    corners: Vec<(f64, f64)>,
    /// The least longitude, unless the corners cannot be degrees.
    west: Option<f64>,
}

impl Area {
    pub(super) fn from_wkt(text: &str) -> Result<Self, String> {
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

    pub(super) fn contains(&self, x: f64, y: f64) -> bool {
        self.polygons.iter().any(|rings| rings.iter().filter(|ring| ring.contains(x, y)).count() % 2 == 1)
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
