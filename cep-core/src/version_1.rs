//! Migrates the literals of release 0.1, which rounded a whole number past 63 bits and took polygons with any edges.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};

use crate::{
    Fingerprint, Value,
    expr::{Expr, Functions},
};

/// The text of a fingerprint, with each literal as the saved one has it, where it only differs in those two ways.
pub fn fingerprint(today: &str, saved: &str) -> Fingerprint {
    let texts: HashSet<&str> = tokens(saved).filter_map(|(_, text)| text).collect();
    let polygons: HashMap<_, _> = texts.iter().filter_map(|&text| Some((with_short_edges(text)?, text))).collect();
    let mut out = Fingerprint::default();
    for (token, text) in tokens(today) {
        match text.filter(|text| !texts.contains(text)) {
            Some(text) if let Some(real) = rounded(&text.into()) => out.real(real),
            Some(text) if let Some(old) = with_short_edges(text).and_then(|it| polygons.get(&it)) => out.text(old),
            _ => out.word(token),
        };
    }
    out
}

/// The float that a whole number past 63 bits was rounded to.
pub fn rounded(literal: &Value) -> Option<f64> {
    literal.as_f64().filter(|_| literal.is_wide_number())
}

/// The parts of a fingerprint, each with the text that it holds, if it does.
fn tokens(mut rest: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    std::iter::from_fn(move || {
        let word = &rest[..rest.find([' ', '\''])?];
        let text = rest[word.len()..].strip_prefix('\'').and_then(|tail| tail.get(..word.parse::<usize>().ok()?));
        let (token, tail) = rest.split_at(word.len() + text.map_or(0, |text| text.len() + 1));
        rest = tail.get(1..)?;
        Some((token, text))
    })
}

/// Rules or an expression, with corners along each edge that would now be refused. The areas stay the same.
pub fn polygons(source: String) -> String {
    if !source.contains("in_polygon") {
        return source;
    }
    let is_refused = |text: &str| {
        Functions::new().call("in_polygon", vec![Expr::Time, Expr::Time, Expr::Literal(text.into())]).is_err()
    };
    let parts = source.split('"').map(|part| {
        let text = part.replace("\\n", " ").replace("\\r", " ").replace("\\t", " ");
        with_short_edges(&text).filter(|_| is_refused(&text)).map_or(Cow::Borrowed(part), Cow::Owned)
    });
    parts.collect::<Vec<_>>().join("\"")
}

/// A polygon in one spelling, with each edge cut into equal parts of at most 180° of longitude.
fn with_short_edges(text: &str) -> Option<String> {
    if !["POLYGON", "MULTIPOLYGON"]
        .iter()
        .any(|word| text.split('(').next().unwrap_or("").trim().eq_ignore_ascii_case(word))
    {
        return None;
    }
    let mut out = String::new();
    for piece in text.split_inclusive(['(', ')']) {
        let Some(ring) = piece.strip_suffix(')').filter(|ring| !ring.trim().is_empty()) else {
            out.extend(piece.split_whitespace().map(str::to_ascii_uppercase));
            continue;
        };
        let mut corners: Vec<(f64, f64)> = Vec::new();
        for corner in ring.split(',') {
            let (x, y) = corner.trim().split_once(char::is_whitespace)?;
            let (x, y): (f64, f64) = (x.parse().ok()?, y.trim().parse().ok()?);
            // Greater numbers are not degrees.
            if let Some(&(x0, y0)) = corners.last().filter(|last| last.0.abs().max(x.abs()) <= 540.0) {
                let parts = ((x - x0).abs() / 180.0).ceil();
                let shares = (1..parts as u8).map(|part| f64::from(part) / parts);
                corners.extend(shares.map(|share| (x0 + (x - x0) * share, y0 + (y - y0) * share)));
            }
            corners.push((x, y));
        }
        out += &corners.iter().map(|(x, y)| format!("{x} {y}")).collect::<Vec<_>>().join(", ");
        out.push(')');
    }
    Some(out)
}
