//! Uncertain positions in circles and polygons, against values that are known otherwise.

use std::f64::consts::PI;

use cep_core::expr::distance_km;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use crate::support::{Run, above, assert_close, event, exact_chance};

/// Ten metres, in degrees of latitude.
const SD: f64 = 0.01 / (6371.0088 * PI / 180.0);

/// The chance of a condition at a point, whose coordinates have these errors.
#[track_caller]
fn chance([of_lon, of_lat]: [&str; 2], condition: &str, (lon, lat): (f64, f64)) -> f64 {
    let text = format!(
        "event T {{ lon: float error {of_lon}, lat: float error {of_lat} }} pattern P {{ match T({condition}) }}"
    );
    // Enough for a batch to be screened by column.
    exact_chance(&text, &vec![event(0, "T").with("lon", lon).with("lat", lat); 4])
}

/// Ten metres each way, at a latitude.
fn gps(lat: f64) -> [String; 2] {
    [SD / lat.to_radians().cos(), SD].map(|sd| format!("normal(0, {sd})"))
}

/// The chance that a standard normal point in the plane lies within `radius` of a point `away` from its mean, as a
/// Poisson mixture of chi-squared distributions.
fn rice(away: f64, radius: f64) -> f64 {
    let poisson = |mean: f64, k: u32| (f64::from(k) * mean.ln() - mean - libm::lgamma(f64::from(k) + 1.0)).exp();
    let (mut below, mut sum) = (0.0, 0.0);
    for k in 0..2000 {
        below += poisson(away * away / 2.0 + 1e-300, k);
        sum += below * poisson(radius * radius / 2.0, k + 1);
    }
    sum
}

#[test]
fn a_circle_has_the_chance_that_rice_gives() {
    for (lon, lat) in [(-73.97, 40.74), (179.9999, -16.0), (0.0, 0.0), (18.9, 69.6)] {
        let errors = gps(lat);
        for (radius, away) in [(0.2, 0.0), (1.0, 2.0), (3.0, 2.5), (3.0, 5.0), (30.0, 28.0), (30.0, 31.5)] {
            for bearing in [0.0, 0.7, PI / 2.0, 3.0, 4.4_f64] {
                let east = lon + away * SD * bearing.sin() / f64::to_radians(lat).cos();
                let point = ((east + 180.0).rem_euclid(360.0) - 180.0, lat + away * SD * bearing.cos());
                let expected = rice(distance_km(point.0, point.1, lon, lat) / 0.01, radius);
                let condition = format!("distance_km(lon, lat, {lon}, {lat}) < {}", radius * 0.01);
                // The sphere is not quite a plane.
                assert_close(chance(errors.each_ref().map(String::as_str), &condition, point), expected, 5e-4);
            }
        }
    }
}

#[test]
fn conditions_on_one_position_are_weighed_together() {
    let errors = gps(0.0);
    let within = |radius: f64| 1.0 - (-radius * radius / 2.0).exp();
    for (condition, expected) in [
        ("1000 * D >= 10", 1.0 - within(1.0)),
        ("D > 0.01 and D < 0.02", within(2.0) - within(1.0)),
        ("D < 0.015 and lon > 0", within(1.5) / 2.0),
        (r#"D < 0.015 and not in_polygon(lon, lat, "POLYGON((0 0, 1 1, -1 1, 0 0))")"#, within(1.5) * 0.75),
        ("D < 0.01 and not D <= 0.01", 0.0),
    ] {
        let condition = condition.replace('D', "distance_km(0, 0, lon, lat)");
        assert_close(chance(errors.each_ref().map(String::as_str), &condition, (0.0, 0.0)), expected, 1e-5);
    }
}

#[test]
fn a_polygon_has_the_chance_of_its_parts() {
    let between = |low: f64, high: f64| above(low) - above(high);
    let diagonal = between(-2_f64.sqrt(), 2_f64.sqrt()).powi(2);
    for (area, lon, expected) in [
        ("POLYGON((0 0, 1 0, 1 2, 0 2, 0 0))", 0.0, between(0.0, 1.0) * between(0.0, 2.0)),
        ("POLYGON((2 0, 0 2, -2 0, 0 -2, 2 0))", 0.0, diagonal),
        ("POLYGON((2 0, 0 2, -2 0, 0 -2, 2 0), (0 0, 1 0, 1 1, 0 1, 0 0))", 0.0, diagonal - between(0.0, 1.0).powi(2)),
        (
            "MULTIPOLYGON(((0 0, 2 0, 2 1, 0 1, 0 0)), ((1 0, 3 0, 3 1, 1 1, 1 0)))",
            0.0,
            between(0.0, 3.0) * between(0.0, 1.0),
        ),
        ("POLYGON((-80 0.2, 80 0.2, 80 0.21, -80 0.21, -80 0.2))", 0.0, between(0.2, 0.21)),
        ("POLYGON((-80 0.92, 80 1.08, 0 80, -80 0.92))", 0.0, above(1.0 / 1.000_001_f64.sqrt())),
        ("POLYGON((179 -50, 190 -50, 190 50, 179 50, 179 -50))", -180.0, above(-1.0)),
        ("POLYGON((-180 1, 180 1, 180 80, -180 80, -180 1))", 179.5, above(1.0)),
        ("POLYGON((360 -200, 900 -200, 900 200, 360 200, 360 -200))", 0.0, 0.0),
    ] {
        let condition = format!(r#"in_polygon(lon, lat, "{area}")"#);
        assert_close(chance(["normal(0, 1)"; 2], &condition, (lon, 0.0)), expected, 1e-7);
    }
}

/// With `confidence 0`, the chance is integrated instead.
#[test]
fn the_closed_form_for_a_polygon_agrees_with_the_integral() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    for case in 0..400 {
        // Rings go either way round, and may cross themselves and each other. On a grid they touch, too.
        let (size, grid) = ([1.0, 4.0, 25.0][case % 3], if case % 5 == 0 { 1.0 } else { 1e-3 });
        let mut ring = |scale: f64| {
            let (count, turn) = (random.random_range(3..12), [2.0, -2.0, 2.0, 4.0][random.random_range(0..4)] * PI);
            let centre = [(); 2].map(|()| size * random.random_range(-0.6..0.6));
            let corner = |index| {
                let (sine, cosine) = (turn * f64::from(index) / f64::from(count)).sin_cos();
                let radius = scale * size * random.random_range(0.5..1.5);
                let [x, y] =
                    [centre[0] + radius * cosine, centre[1] + radius * sine].map(|it| (it / grid).round() * grid);
                format!("{x} {y}")
            };
            let corners: Vec<_> = (0..count).map(corner).collect();
            format!("({}, {})", corners.join(", "), corners[0])
        };
        let area = match case % 4 {
            0 => format!("MULTIPOLYGON(({}), ({}))", ring(1.0), ring(0.2)),
            1 => format!("POLYGON({}, {})", ring(1.0), ring(0.2)),
            _ => format!("POLYGON({})", ring(1.0)),
        };
        let [closed, integrated] = ["0.001", "0"].map(|confidence| {
            let text = format!(
                r#"event T {{ x: float error normal(0, 1.5), y: float error normal(0.2, 0.8) }}
                   pattern P {{ match T(in_polygon(x, y, "{area}"))  confidence {confidence} }}"#
            );
            exact_chance(&text, &[event(0, "T").with("x", 0.0).with("y", 0.2)])
        });
        let is_unreported = closed == 0.0 && integrated < 0.001;
        assert!(is_unreported || (closed - integrated).abs() < 1e-6, "{closed}, not {integrated}, for {area}");
    }
}

#[test]
fn any_errors_will_do() {
    let square = r#"in_polygon(lon, lat, "POLYGON((0 0, 1 0, 1 1, 0 1, 0 0))")"#;
    assert_close(chance(["laplace(0, 1)", "cauchy(0, 1)"], square, (0.0, 0.0)), (1.0 - (-1_f64).exp()) / 8.0, 1e-7);
    assert_close(chance(["normal(0, 0)", "uniform(-2, 2)"], square, (0.5, 0.0)), 0.25, 1e-9);
    let circle = "distance_km(lon, lat, 0, 0) < 0.01";
    let uniform = format!("uniform(-{SD}, {SD})");
    assert_close(chance([&uniform; 2].map(String::as_str), circle, (0.0, 0.0)), PI / 4.0, 1e-6);
    assert_close(chance(["normal(0, 0)", &uniform], circle, (0.6 * SD, 0.0)), 0.8, 1e-6);
}

#[test]
fn the_far_tail_keeps_its_relative_accuracy() {
    let [of_lon, of_lat] = gps(0.0);
    let text = format!(
        "event T {{ lon: float error {of_lon}, lat: float error {of_lat} }}
         pattern P {{ match T(distance_km(lon, lat, 0, 0) > 0.12) confidence 0 }}"
    );
    assert_close(exact_chance(&text, &[event(0, "T").with("lon", 0.0).with("lat", 0.0)]), (-72_f64).exp(), 1e-5);
}

#[test]
fn two_uncertain_positions_are_as_far_apart_as_their_difference() {
    let [of_lon, of_lat] = gps(40.0);
    let text = |bias: &str| {
        format!(
            "event T {{ lon: float error {of_lon} {bias}, lat: float error {of_lat} {bias} }}
             pattern P {{ match a: T then T(distance_km(lon, lat, a.lon, a.lat) < 0.05) }}"
        )
    };
    let stream = [0.0, 4.0].map(|north| event(0, "T").with("lon", 7.0).with("lat", 40.0 + north * SD));
    for bias in ["", "bias normal(0, 0.001) by type"] {
        assert_close(exact_chance(&text(bias), &stream), rice(4.0 / 2_f64.sqrt(), 5.0 / 2_f64.sqrt()), 1e-4);
    }
}

#[test]
fn with_other_errors_they_are_sampled() {
    let text = format!(
        "event T {{ lon: float error uniform(0, {SD}), lat: float error uniform(0, {SD}) }}
         pattern P {{ match a: T then T(distance_km(lon, lat, a.lon, a.lat) < 0.005) }}"
    );
    let found = Run::new(&text).over(&vec![event(0, "T").with("lon", 0.0).with("lat", 0.0); 2]).remove(0);
    // That two points of a square are within half its side of each other.
    let truth = PI / 4.0 - 1.0 / 3.0 + 1.0 / 32.0;
    assert!((found.probability().unwrap() - truth).abs() < 3.0 * found.standard_error().unwrap(), "{found:?}");
}

#[test]
fn what_bounds_decide_is_neither_sampled_nor_kept() {
    let text = "event T { x: float error normal(0, 1), y: float error laplace(0, 0.1) }
                pattern P { match a: T(x * y > 100) then T(sqrt(x * a.x) / y > 0.5) }";
    let mut run = Run::new(text);
    for (second, x) in (0..).zip([-20.0, 0.0, 50.0, 40.0]) {
        run.push(&event(second, "T").with("x", x).with("y", 10.0)).unwrap();
        assert_eq!(run.statistics()[0].partial_matches, usize::from(x > 0.0));
    }
    assert_eq!(
        run.found.iter().map(|it| (it.probability(), it.standard_error())).collect::<Vec<_>>(),
        [(Some(1.0), None)]
    );
}
