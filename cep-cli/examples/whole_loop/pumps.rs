//! Simulated pumps that report every hour.
//!
//! A strained pump shakes, then overheats. If it is restarted while hot, it usually trips. Most restarts are harmless.
//! Once the pumps are rebuilt, strain shows in their current instead.

use portent::{Span, Time};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use rand_distr::StandardNormal;

const PUMPS: usize = 6;
pub const REBUILT_IN_WEEK: i64 = 8;

#[derive(Clone, serde::Serialize)]
pub struct Reading {
    pub time: Time,
    pub pump: usize,
    pub state: &'static str,
    pub temperature: f64,
    pub vibration: f64,
    pub current: f64,
}

/// When a week begins. Week 0 is the first of 2024.
pub fn week(number: i64) -> Time {
    Time::from_secs(1_704_067_200) + Span::from_days(7 * number)
}

pub fn readings(weeks: i64) -> Vec<Reading> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    // Each pump's hours of strain so far, and whether it was restarted while hot.
    let mut pumps = [(0, false); PUMPS];
    let mut readings = Vec::new();
    for time in (0..weeks * 7 * 24).map(|hour| week(0) + Span::from_hours(hour)) {
        for (pump, (strain, is_harmed)) in pumps.iter_mut().enumerate() {
            *strain = if *strain > 0 || random.random_bool(0.035) { (*strain + 1) % 9 } else { 0 };
            let state = match *strain {
                0 if random.random_bool(0.03) => "restart",
                5 if random.random_bool(0.85) => "restart",
                7 if random.random_bool(if *is_harmed { 0.9 } else { 0.05 }) => "trip",
                _ => "running",
            };
            *is_harmed = *strain >= 5 && (*is_harmed || state == "restart");
            let sign = if (1..=4).contains(strain) { 1.0 } else { 0.0 };
            let (shake, draw) = if time < week(REBUILT_IN_WEEK) { (sign, 0.0) } else { (0.0, sign) };
            readings.push(Reading {
                time,
                pump,
                state,
                temperature: if *strain == 4 {
                    random.random_range(80.0..90.0)
                } else {
                    random.random_range(55.0..79.0)
                },
                vibration: 2.0 + 3.0 * (shake + random.random_range(0.0..1.2)),
                current: 40.0 + 10.0 * (draw + random.random_range(0.0..1.2)),
            });
        }
    }
    readings
}

/// The readings in the order in which they arrive, if one in ten takes this long.
pub fn delayed(readings: &[Reading], delay: Span) -> Vec<Reading> {
    let (mut random, mut readings) = (Xoshiro256PlusPlus::seed_from_u64(1), readings.to_vec());
    readings.sort_by_cached_key(|reading| reading.time + if random.random_bool(0.1) { delay } else { Span::ZERO });
    readings
}

/// The readings of a thermometer whose error has this standard deviation.
pub fn noisy(readings: &[Reading], deviation: f64) -> Vec<Reading> {
    let (mut random, mut readings) = (Xoshiro256PlusPlus::seed_from_u64(2), readings.to_vec());
    readings.iter_mut().for_each(|reading| reading.temperature += deviation * random.sample::<f64, _>(StandardNormal));
    readings
}
