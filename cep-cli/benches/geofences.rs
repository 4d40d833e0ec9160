//! `portent run` on the ferry data with errors, as a share of the same command's speed on exact values.
//!
//! The two take turns, and the fastest run of each counts. An argument picks the cases whose names hold it.

use std::{
    f64::consts::TAU,
    fs::{self, File},
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

const POSITIONS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/data/ais_demo.csv.gz");
const EVENTS: f64 = 76_222.0;
const RUNS: usize = 5;

const EXACT: &str = "event { vessel: text, lon: float, lat: float, speed: float }";
/// Ten metres each way, and half a knot.
const UNCERTAIN: &str =
    "event { vessel: text, lon: float error normal(0, 0.000119), lat: float error normal(0, 0.00009),
                                 speed: float error normal(0, 0.5) }";

/// Ferries pass through the landing, and lie for hours on the edge of the berth, where a tenth of all positions are in doubt.
const FENCES: [(&str, &str); 6] = [
    ("far circle", "distance_km(lon, lat, 2.35, 48.85) < 0.3"),
    ("far polygon", r#"in_polygon(lon, lat, "POLYGON((2 48, 3 48, 3 49, 2 48))")"#),
    ("landing circle", "distance_km(lon, lat, -73.9705, 40.7438) < 0.3"),
    (
        "landing polygon",
        r#"in_polygon(lon, lat, "POLYGON((-73.974 40.741, -73.967 40.742, -73.966 40.747, -73.972 40.746, -73.974 40.741))")"#,
    ),
    ("berth circle", "distance_km(lon, lat, -73.9766, 40.7044) < 0.1"),
    (
        "berth polygon",
        r#"in_polygon(lon, lat, "POLYGON((-73.9777 40.7038, -73.9755 40.7036, -73.9754 40.7051, -73.9775 40.7053, -73.9777 40.7038))")"#,
    ),
];
const SHAPES: [(&str, &str); 5] = [
    ("inside", "event(inside)"),
    ("three inside, strict", "event(inside){3} select strict report ends"),
    ("three inside, 10m", "event(inside){3} within 10m report ends"),
    ("entering, strict", "event(not inside) then event(inside) select strict report ends"),
    ("entering, 10m", "event(not inside) then event(inside) within 10m report ends"),
];
const RISING: &str = "a: event then b: event(speed > a.speed) then event(speed > b.speed) report ends";

/// A ragged polygon of 300 corners around the berth, about 110 metres from it.
fn coast() -> String {
    let corner = |index: u32| {
        let turns = f64::from(index % 300);
        let ((north, east), radius) = ((turns * TAU / 300.0).sin_cos(), 0.001 * (1.0 + 0.1 * turns.sin()));
        format!("{:.6} {:.6}", -73.9766 + 1.3 * radius * east, 40.7044 + radius * north)
    };
    format!(r#"in_polygon(lon, lat, "POLYGON(({}))")"#, Vec::from_iter((0..=300).map(corner)).join(", "))
}

fn seconds(folder: &Path, rules: &str) -> f64 {
    fs::write(folder.join("rules.cep"), rules).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_portent"));
    command.current_dir(folder).args(["run", "rules.cep", POSITIONS]);
    command.stdout(File::create(folder.join("matches.jsonl")).unwrap()).stderr(Stdio::null());
    let start = Instant::now();
    assert!(command.status().unwrap().success(), "{rules}");
    start.elapsed().as_secs_f64()
}

fn main() {
    let (folder, wanted) = (tempfile::tempdir().unwrap(), std::env::args().skip(1).find(|it| !it.starts_with('-')));
    let coast = coast();
    let fenced = FENCES.into_iter().chain([("berth coast", coast.as_str())]).flat_map(|(place, fence)| {
        SHAPES.map(|(name, shape)| (format!("{place}: {name}"), shape.replace("inside", fence)))
    });
    let rising =
        ["select strict", "within 5m", "within 10m"].map(|it| (format!("rising: {it}"), format!("{RISING} {it}")));
    println!("{:40}{:>12}{:>12}{:>8}", "events a second", "exact", "uncertain", "share");
    for (name, body) in fenced.chain(rising).filter(|(name, _)| wanted.as_ref().is_none_or(|it| name.contains(it))) {
        let mut fastest = [f64::INFINITY; 2];
        for run in 0..2 * RUNS {
            let rules = format!("{} pattern P {{ match {body} by vessel }}", [EXACT, UNCERTAIN][run % 2]);
            fastest[run % 2] = fastest[run % 2].min(seconds(folder.path(), &rules));
        }
        let [exact, uncertain] = fastest.map(|seconds| EVENTS / seconds);
        println!("{name:40}{exact:12.0}{uncertain:12.0}{:8.3}", uncertain / exact);
    }
}
