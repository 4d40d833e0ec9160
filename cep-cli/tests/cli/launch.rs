//! A command that runs on while a test feeds and signals it.

use std::{
    fs::{self, File},
    io::Write,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use serde_json::Value;

use crate::sandbox::{Outcome, Sandbox};

pub struct Launched<'a> {
    sandbox: &'a Sandbox,
    child: Child,
}

/// Waits for something that must happen, however busy the machine is.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(120), "never happened: {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

impl Sandbox {
    /// Starts a command, whose words have no spaces. Its messages go to the file `log`.
    pub fn launch(&self, command: &str, stdin: impl Into<Stdio>) -> Launched<'_> {
        let mut command = self.command(&Vec::from_iter(command.split(' ')));
        command.stdin(stdin).stdout(Stdio::null()).stderr(File::create(self.path("log")).unwrap());
        Launched { sandbox: self, child: command.spawn().unwrap() }
    }

    pub fn append(&self, name: &str, text: &str) {
        File::options().create(true).append(true).open(self.path(name)).unwrap().write_all(text.as_bytes()).unwrap();
    }

    /// The whole lines of a file of results, if it is there.
    pub fn results(&self, name: &str) -> Vec<Value> {
        let text = fs::read_to_string(self.path(name)).unwrap_or_default();
        text.split_inclusive('\n')
            .filter(|line| line.ends_with('\n'))
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// The field `n` of each of those.
    pub fn numbers(&self, name: &str) -> Vec<u64> {
        self.results(name).iter().map(|found| found["fields"]["n"].as_u64().unwrap()).collect()
    }
}

impl Launched<'_> {
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    #[track_caller]
    pub fn wait_for(&mut self, what: &str, mut holds: impl FnMut(&Sandbox) -> bool) {
        eventually(what, || {
            let has_ended = self.child.try_wait().unwrap().is_some();
            let has_happened = holds(self.sandbox);
            assert!(has_happened || !has_ended, "it ended before {what}:\n{}", self.sandbox.read("log"));
            has_happened
        });
    }

    #[track_caller]
    pub fn wait_for_matches(&mut self, count: usize) {
        self.wait_for("the matches", |sandbox| sandbox.results("out").len() >= count);
    }

    #[track_caller]
    pub fn wait_until_it_says(&mut self, text: &str) {
        self.wait_for(text, |sandbox| sandbox.read("log").contains(text));
    }

    pub fn wait(mut self) -> Outcome {
        Outcome { status: self.child.wait().unwrap().code(), stdout: String::new(), stderr: self.sandbox.read("log") }
    }

    pub fn stop(self, signal: &str) -> Outcome {
        self.signal(signal);
        self.wait()
    }
}

impl Drop for Launched<'_> {
    fn drop(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
