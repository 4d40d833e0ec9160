//! Commands that run while a test goes on.

use std::{
    fs::{self, File},
    io::Write,
    path::PathBuf,
    process::{Child, Stdio},
    sync::atomic::{AtomicUsize, Ordering},
    thread,
    time::{Duration, Instant},
};

use serde_json::Value;

use crate::sandbox::{Outcome, Sandbox};

/// Long enough for a machine that is busy with other things.
const PATIENCE: Duration = Duration::from_secs(180);

/// It is killed when this is dropped.
pub struct Running {
    pub child: Child,
    stdout: PathBuf,
    stderr: PathBuf,
}

impl Sandbox {
    /// Starts a command, whose words have single spaces between them.
    pub fn start(&self, command: &str) -> Running {
        self.start_with(command, &[])
    }

    /// The same, with more variables in its environment.
    pub fn start_with(&self, command: &str, variables: &[(&str, &str)]) -> Running {
        self.spawn(command, variables, Stdio::piped())
    }

    /// The same as `start`, with a standard input that the test keeps.
    pub fn start_reading(&self, command: &str, stdin: impl Into<Stdio>) -> Running {
        self.spawn(command, &[], stdin.into())
    }

    fn spawn(&self, command: &str, variables: &[(&str, &str)], stdin: Stdio) -> Running {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        let number = STARTED.fetch_add(1, Ordering::Relaxed);
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| self.path(&format!("{name}-{number}")));
        let mut command = self.command(&command.split(' ').collect::<Vec<_>>());
        command.envs(variables.iter().copied()).stdin(stdin);
        let child =
            command.stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap()).spawn().unwrap();
        Running { child, stdout, stderr }
    }

    /// Runs such a command to its end.
    pub fn finish(&self, command: &str) -> Outcome {
        self.start(command).outcome()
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

impl Running {
    pub fn stdout(&self) -> String {
        fs::read_to_string(&self.stdout).unwrap()
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(&self.stderr).unwrap()
    }

    /// Waits for something that the command should bring about.
    #[track_caller]
    pub fn until(&mut self, mut condition: impl FnMut(&Self) -> bool) {
        let started = Instant::now();
        loop {
            let has_ended = self.child.try_wait().unwrap().is_some();
            if condition(self) {
                return;
            }
            assert!(!has_ended && started.elapsed() < PATIENCE, "waited in vain:\n{}", self.stderr());
            thread::sleep(Duration::from_millis(10));
        }
    }

    /// Sends it a signal, such as `-TERM`.
    #[cfg(unix)]
    pub fn signal(&self, signal: &str) {
        assert!(
            std::process::Command::new("kill").args([signal, &self.child.id().to_string()]).status().unwrap().success()
        );
    }

    /// Sends it a signal, and waits for it to end.
    #[cfg(unix)]
    #[track_caller]
    pub fn stop(self, signal: &str) -> Outcome {
        self.signal(signal);
        self.outcome()
    }

    /// Waits for it to end.
    #[track_caller]
    pub fn outcome(mut self) -> Outcome {
        let started = Instant::now();
        while self.child.try_wait().unwrap().is_none() {
            assert!(started.elapsed() < PATIENCE, "it hangs:\n{}", self.stderr());
            thread::sleep(Duration::from_millis(5));
        }
        Outcome { status: self.child.wait().unwrap().code(), stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// An address on loopback that was free a moment ago.
pub fn free_address() -> String {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}

/// The lines of a text, sorted.
pub fn sorted(text: &str) -> Vec<&str> {
    let mut lines: Vec<&str> = text.lines().collect();
    lines.sort_unstable();
    lines
}
