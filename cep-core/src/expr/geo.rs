//! Distances on the globe, and areas given as well-known text.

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

/// The rings of a polygon with holes, or of several, with edges straight in longitude and latitude.
pub(super) struct Area {
    rings: Vec<Vec<(f64, f64)>>,
}

impl Area {
    pub(super) fn from_wkt(text: &str) -> Result<Self, String> {
        let malformed = || "write it as \"POLYGON((lon lat, lon lat, …))\"".to_owned();
        let (keyword, body) = text.split_at(text.find('(').ok_or_else(malformed)?);
        let ring_depth = match keyword.trim().to_ascii_uppercase().as_str() {
            "POLYGON" => 2,
            "MULTIPOLYGON" => 3,
            _ => return Err(malformed()),
        };
        let (mut depth, mut rings) = (0, Vec::new());
        for piece in body.trim_end().split_inclusive(['(', ')']) {
            let content = piece.trim_end_matches(['(', ')']).trim();
            match piece.chars().last() {
                Some(')') if depth == ring_depth => rings.push(parse_ring(content)?),
                Some('(' | ')') if depth < ring_depth && matches!(content, "" | ",") => {}
                _ => return Err(malformed()),
            }
            depth += if piece.ends_with('(') { 1 } else { -1 };
        }
        if depth != 0 || rings.is_empty() { Err(malformed()) } else { Ok(Self { rings }) }
    }

    /// The even-odd rule: a ray from a point inside crosses an odd number of edges.
    pub(super) fn contains(&self, x: f64, y: f64) -> bool {
        let crosses = |edge: &&[(f64, f64)]| {
            let ((x1, y1), (x2, y2)) = (edge[0], edge[1]);
            (y1 > y) != (y2 > y) && x < x1 + (y - y1) / (y2 - y1) * (x2 - x1)
        };
        self.rings.iter().flat_map(|ring| ring.windows(2)).filter(crosses).count() % 2 == 1
    }
}

fn parse_ring(text: &str) -> Result<Vec<(f64, f64)>, String> {
    let point = |pair: &str| {
        let numbers: Vec<_> = pair.split_whitespace().map(str::parse::<f64>).collect();
        match numbers[..] {
            [Ok(x), Ok(y)] if x.is_finite() && y.is_finite() => Ok((x, y)),
            _ => Err(format!("{:?} is not a longitude and a latitude", pair.trim())),
        }
    };
    let ring = text.split(',').map(point).collect::<Result<Vec<_>, _>>()?;
    if ring.len() < 4 || ring.first() != ring.last() {
        return Err("a ring needs three or more corners, and must end where it starts".to_owned());
    }
    Ok(ring)
}
