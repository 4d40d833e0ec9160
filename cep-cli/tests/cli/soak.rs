//! Live inputs under many stops and restarts at random moments.

use std::{
    fs,
    io::{self, Write},
    process::Stdio,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::Duration,
};

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use crate::sandbox::Sandbox;

/// Each match spans events, so state must survive too.
pub const RULES: &str = "pattern P { match a: A then B  by k  within 1h  emit n = a.n }";
const STOPS: usize = 200;

/// The line of JSON for an event. Each even one is an `A`, whose `B` comes five later.
pub fn event(n: u64) -> String {
    let (kind, key) = if n.is_multiple_of(2) { ("A", n) } else { ("B", n.wrapping_sub(5) % (1 << 40)) };
    format!("{{\"time\":{n},\"type\":\"{kind}\",\"k\":{key},\"n\":{n}}}\n")
}

struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

/// Runs `command` again and again while `produce` sends events, ends each run by one of `signals`, and lets a last one
/// catch up. Gives the `n` of each match that the events have.
pub fn soak(
    sandbox: &Sandbox,
    (command, stdin): (&str, impl Fn() -> Stdio),
    signals: &[&str],
    mut produce: impl FnMut(u64) + Send,
    mut has_match: impl FnMut(u64) -> bool,
) -> Vec<u64> {
    let (is_done, mut random) = (&AtomicBool::new(false), Xoshiro256PlusPlus::seed_from_u64(1));
    thread::scope(|scope| {
        // So that a failure ends the producer too.
        let ending = SetOnDrop(is_done);
        let producer = scope.spawn(move || {
            let sent = (0..).take_while(|n| *n < 100 || !is_done.load(Relaxed)).inspect(|&n| produce(n));
            sent.inspect(|_| thread::sleep(Duration::from_millis(1))).count() as u64
        });
        for _ in 0..STOPS {
            let run = sandbox.start_reading(command, stdin());
            thread::sleep(Duration::from_millis(random.random_range(0..400)));
            let outcome = run.stop(signals[random.random_range(0..signals.len())]);
            // A signal may come before the handler for it.
            assert!(matches!(outcome.status, None | Some(0)), "{}", outcome.stderr);
        }
        // The test would show little if the last run did everything.
        assert!(has_match(100), "no run got far before it was stopped");
        let mut last = sandbox.start_reading(command, stdin());
        drop(ending);
        let expected: Vec<u64> = (0..producer.join().unwrap() - 5).step_by(2).collect();
        last.until(|_| has_match(expected[expected.len() - 1]));
        last.stop("-TERM");
        expected
    })
}

#[test]
#[ignore = "takes a minute"]
fn a_followed_file_has_each_match_once_under_kills_and_rotation() {
    let sandbox = Sandbox::new().with("r.cep", RULES).with("app.log", "");
    let produce = |n: u64| {
        let (live, rotated) = (sandbox.path("app.log"), sandbox.path(&format!("app.log.{n}")));
        match n % 3000 {
            1000 => fs::rename(live, rotated).unwrap(),
            2500 => fs::copy(&live, rotated).and_then(|_| fs::write(live, "")).unwrap(),
            _ => {}
        }
        let line = event(n);
        [&line[..20], &line[20..]].into_iter().for_each(|half| sandbox.append("app.log", half));
    };
    let command = "run r.cep app.log --follow --checkpoint s --checkpoint-every 200 -o out";
    let has_match = |n| sandbox.numbers("out").contains(&n);
    let expected = soak(&sandbox, (command, Stdio::null), &["-KILL", "-KILL", "-TERM"], produce, has_match);
    assert!(sandbox.numbers("out") == expected, "{} of {} matches", sandbox.numbers("out").len(), expected.len());
}

#[test]
#[ignore = "takes a minute"]
fn a_pipe_has_each_match_once_under_stops() {
    let (sandbox, (reader, mut writer)) = (Sandbox::new().with("r.cep", RULES), io::pipe().unwrap());
    let produce = |n: u64| event(n).as_bytes().chunks(17).for_each(|piece| writer.write_all(piece).unwrap());
    let command = ("run r.cep - --checkpoint s -o out", || reader.try_clone().unwrap().into());
    // Not SIGINT, which a job in a shell's background ignores until it has a handler.
    let expected = soak(&sandbox, command, &["-TERM"], produce, |n| sandbox.numbers("out").contains(&n));
    assert!(sandbox.numbers("out") == expected, "{} of {} matches", sandbox.numbers("out").len(), expected.len());
}
