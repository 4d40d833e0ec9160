//! `in_polygon`, and the well-known text that it takes.

use cep_core::Value;

use crate::expressions::call;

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
fn an_area_is_the_union_of_its_polygons() {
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
    check("POLYGON((-170 0, 0 0, 170 0, 170 5, 0 5, -170 5, -170 0))", &[(9.0, 1.0), (350.0, 1.0)], &[(179.0, 1.0)]);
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
