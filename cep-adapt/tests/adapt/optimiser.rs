//! The optimiser on functions whose optima are known.

use std::f64::consts::PI;

use cep_adapt::optimise::{Bayesian, Dimension, Optimiser, RandomSearch, Trial};

const SEEDS: u64 = 20;

fn branin(x: &[f64]) -> f64 {
    let valley = x[1] - 5.1 / (4.0 * PI * PI) * x[0] * x[0] + 5.0 / PI * x[0] - 6.0;
    -(valley * valley + 10.0 * (1.0 - 1.0 / (8.0 * PI)) * x[0].cos() + 10.0)
}

fn branin_space() -> Vec<Dimension> {
    vec![Dimension::linear(-5.0, 10.0).unwrap(), Dimension::linear(0.0, 15.0).unwrap()]
}

fn hartmann3(x: &[f64]) -> f64 {
    let peaks = [
        (1.0, [3.0, 10.0, 30.0], [0.3689, 0.1170, 0.2673]),
        (1.2, [0.1, 10.0, 35.0], [0.4699, 0.4387, 0.7470]),
        (3.0, [3.0, 10.0, 30.0], [0.1091, 0.8732, 0.5547]),
        (3.2, [0.1, 10.0, 35.0], [0.0381, 0.5743, 0.8828]),
    ];
    let peak = |(height, widths, centre): (f64, [f64; 3], [f64; 3])| {
        height * (-(0..3).map(|d| widths[d] * (x[d] - centre[d]).powi(2)).sum::<f64>()).exp()
    };
    peaks.into_iter().map(peak).sum()
}

/// The evaluations that a search needs to reach `target`, or `usize::MAX` if its budget ends first.
fn evaluations_to_reach(mut search: impl Optimiser, function: fn(&[f64]) -> f64, target: f64) -> usize {
    while let Some(point) = search.ask(1).pop() {
        let score = function(&point);
        search.tell(Trial::new(point, score));
        if score >= target {
            return search.trials().len();
        }
    }
    usize::MAX
}

/// Both searches must come within 0.02 of the optimum.
fn race(name: &str, space: &[Dimension], function: fn(&[f64]) -> f64, optimum: f64) {
    let sorted = |run: &dyn Fn(u64) -> usize| {
        let mut counts: Vec<usize> = (0..SEEDS).map(run).collect();
        counts.sort_unstable();
        counts
    };
    let target = optimum - 0.02;
    let bayesian = sorted(&|seed| {
        evaluations_to_reach(Bayesian::new(space.to_vec()).max_evaluations(80).seed(seed), function, target)
    });
    let random = sorted(&|seed| {
        evaluations_to_reach(RandomSearch::new(space.to_vec()).max_evaluations(100_000).seed(seed), function, target)
    });
    let middle = SEEDS as usize / 2;
    println!("{name}: Bayesian {bayesian:?}, random {random:?}");
    assert!(bayesian.iter().all(|&count| count <= 80), "a seed missed the optimum");
    assert!(bayesian[middle] * 20 < random[middle]);
}

#[test]
fn finds_the_optimum_of_branin_sooner_than_random_search() {
    race("Branin", &branin_space(), branin, -0.397887);
}

#[test]
fn finds_the_optimum_of_hartmann3_sooner_than_random_search() {
    race("Hartmann-3", &[Dimension::linear(0.0, 1.0).unwrap(); 3], hartmann3, 3.86278);
}

#[test]
fn a_batch_holds_distinct_points_and_keeps_to_the_budget() {
    let mut search = Bayesian::new(branin_space()).max_evaluations(42);
    search.maximise(4, branin);
    let trials = search.trials();
    assert_eq!(trials.len(), 42);
    assert!((1..42).all(|i| trials[..i].iter().all(|earlier| earlier.point() != trials[i].point())));
    assert!(search.best().unwrap().score().unwrap() > -0.5);
}

#[test]
fn a_small_grid_is_searched_once_and_no_further() {
    let mut search = Bayesian::new([Dimension::integer(1, 3).unwrap(), Dimension::integer(-1, 1).unwrap()]);
    search.maximise(2, |x| x[0] * x[1]);
    assert_eq!(search.trials().len(), 9);
    assert_eq!(search.best().unwrap().point(), [3.0, 1.0]);
}

#[test]
fn a_logarithmic_dimension_gives_each_decade_its_share() {
    let points = RandomSearch::new([Dimension::logarithmic(1e-4, 1e-2).unwrap()]).max_evaluations(1000).ask(1000);
    assert!(points.iter().all(|point| (1e-4..=1e-2).contains(&point[0])));
    assert!((450..550).contains(&points.iter().filter(|point| point[0] < 1e-3).count()));
}

#[test]
fn convergence_ends_the_search_early() {
    let mut search = Bayesian::new(branin_space()).max_evaluations(100).converge(6, 0.01);
    search.maximise(1, |_| 0.5);
    assert_eq!(search.trials().len(), 5 + 6);
}

#[test]
fn failed_evaluations_are_avoided_and_never_win() {
    let mut search = Bayesian::new([Dimension::linear(0.0, 1.0).unwrap()]).max_evaluations(20);
    search.maximise(1, |x| if x[0] > 0.6 { f64::NAN } else { -(x[0] - 0.3).powi(2) });
    assert!((search.best().unwrap().point()[0] - 0.3).abs() < 0.02);

    let mut hopeless = Bayesian::new(branin_space()).max_evaluations(12);
    hopeless.maximise(2, |_| f64::NAN);
    assert_eq!((hopeless.trials().len(), hopeless.best()), (12, None));
}

#[test]
fn earlier_trials_speed_the_search_but_cannot_win_it() {
    let space = [Dimension::linear(0.0, 1.0).unwrap(); 3];
    let (mut cold, mut warm) = (0.0, 0.0);
    for seed in 0..5 {
        // The old function has the same shape, at a level that the new one never reaches.
        let mut old = Bayesian::new(space).max_evaluations(24).seed(seed);
        old.maximise(1, |x| hartmann3(x) + 10.0);
        let best_after = |earlier: &[Trial]| {
            let mut search = Bayesian::new(space).max_evaluations(6).seed(seed + 100).remember(earlier.to_vec());
            search.maximise(1, hartmann3);
            search.best().unwrap().score().unwrap() / 5.0
        };
        cold += best_after(&[]);
        warm += best_after(old.trials());
    }
    assert!(cold + 0.5 < warm && warm < 3.87, "{cold} from nothing, {warm} from earlier trials");
}

#[test]
fn a_saved_search_goes_on_as_if_never_stopped() {
    let mut steady = Bayesian::new(branin_space()).max_evaluations(14).seed(7).guess(&[0.0, 99.0]);
    let mut interrupted = steady.clone();
    steady.maximise(2, branin);
    for _ in 0..7 {
        for point in interrupted.ask(2) {
            interrupted = serde_json::from_str(&serde_json::to_string(&interrupted).unwrap()).unwrap();
            let score = branin(&point);
            interrupted.tell(Trial::new(point, score));
        }
    }
    assert_eq!(interrupted.trials(), steady.trials());
    assert_eq!(steady.trials()[0].point(), [0.0, 15.0]);
}

#[test]
fn bounds_that_hold_no_range_are_refused() {
    assert!(Dimension::linear(1.0, 0.0).is_err());
    assert!(Dimension::linear(0.0, f64::INFINITY).is_err());
    assert!(Dimension::linear(f64::NAN, 1.0).is_err());
    assert!(Dimension::logarithmic(0.0, 1.0).is_err());
    assert!(Dimension::integer(2, 1).is_err());
    assert!(Dimension::integer(2, 2).is_ok());
}
