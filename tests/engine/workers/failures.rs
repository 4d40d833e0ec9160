//! A job that cannot go on ends everywhere, and says why.

use std::{io::Write, net::TcpStream, thread, time::Duration};

use portent::{
    Batch, EventSource, Limits, Output,
    cluster::{ClusterError, HostError, JobInput, Workers},
};

use super::{addresses, try_on};
use crate::{builder, event};

fn endless() -> impl JobInput {
    struct Endless(i64);

    impl JobInput for Endless {}

    impl EventSource for Endless {
        type Error = HostError;

        fn next_batch(&mut self) -> Result<Option<Batch>, HostError> {
            self.0 += 1;
            Ok(Some(Batch::from_iter([&event(self.0, "A").with("key", self.0)])))
        }
    }

    Endless(0)
}

#[test]
fn a_failure_anywhere_ends_every_process() {
    let (addresses, rules) = (addresses(3), "pattern P { match A then B  by key }");
    let builder = builder(rules).limits(Limits::default().max_keys(20));
    let end =
        |process| try_on(&Workers::new(1).processes(&addresses, process), &builder, &mut endless()).1.unwrap_err();
    thread::scope(|scope| {
        for process in [0, 1, 2].map(|process| scope.spawn(move || end(process))) {
            let error = process.join().unwrap();
            assert!(matches!(&error, ClusterError::Limit(text) if text.contains("live keys")), "{error}");
        }
    });

    let panics = |_: Output<'_>| -> Option<()> { std::panic::resume_unwind(Box::new(())) };
    let error =
        Workers::new(2).run(&crate::builder("pattern P { match A  by key }"), &mut endless(), panics, |_| Ok(()));
    assert!(error.unwrap_err().to_string().ends_with("panicked"));
}

#[test]
fn processes_that_differ_or_do_not_come_are_named() {
    let (addresses, rules) = (addresses(2), "pattern P { match A  by key }");
    let end = |threads, process, rules: &str, timeout| {
        let workers = Workers::new(threads).processes(&addresses, process).peer_timeout(Duration::from_millis(timeout));
        try_on(&workers, &builder(rules), &mut [].iter()).1.map(drop).map_err(|error| error.to_string())
    };
    for (threads, other_rules, why) in
        [(2, rules, "workers, and this one"), (1, "pattern P { match B }", "other rules")]
    {
        thread::scope(|scope| {
            scope.spawn(|| assert!(end(threads, 1, other_rules, 60_000).unwrap_err().contains(why)));
            assert!(end(1, 0, rules, 60_000).unwrap_err().contains(why));
        });
    }
    for (process, absent) in [(0, 1), (1, 0)] {
        let expected = format!("process {absent} ({}) did not come within 50ms", addresses[absent]);
        assert!(end(1, process, rules, 50).unwrap_err().starts_with(&expected));
    }
    thread::scope(|scope| {
        scope.spawn(|| end(1, 0, rules, 60_000).unwrap());
        let mut stray = std::iter::repeat_with(|| TcpStream::connect(&addresses[0])).flatten().next().unwrap();
        stray.write_all("GET / HTTP/1.1\r\n".repeat(20).as_bytes()).unwrap();
        end(1, 1, rules, 60_000).unwrap();
    });
}
