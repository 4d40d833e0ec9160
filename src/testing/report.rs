//! What running the tests has shown, as data and in words.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use crate::{
    Text,
    why::{
        Explanation,
        prose::phrases::{Table, counted, quoted},
    },
};

/// Of a pattern's actual matches, so many are listed.
const SHOWN_MATCHES: usize = 20;
const SHOWN_PATTERNS: usize = 20;

/// The results of some rules' tests. It displays as `portent test` prints it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[must_use = "a failure goes unnoticed unless the report is read; `assert_passed` does that"]
pub struct Report {
    /// In the order written.
    pub tests: Vec<TestResult>,
    /// The patterns of which some part is reached by no test.
    pub unreached: Vec<Unreached>,
}

/// The result of one test. It displays as what went wrong.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TestResult {
    /// Its name.
    pub name: Text,
    /// The name of the rules file.
    pub file: Text,
    /// The line that it starts on.
    pub line: usize,
    /// Each pattern whose matches are not those expected.
    pub differences: Vec<Difference>,
    /// Why it could not be run, such as a field of the wrong kind.
    pub error: Option<String>,
}

/// The expected and the actual matches of one pattern, each as it would be written after `expect`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// The pattern.
    pub pattern: Text,
    /// Each with whether it was met.
    pub expected: Vec<(String, bool)>,
    /// Each with whether the test allows it.
    pub actual: Vec<(String, bool)>,
    /// What `why` says of the key of the first that is wrong; none for uncertain rules.
    pub why: Option<Explanation>,
}

/// What no test has made a pattern do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Unreached {
    /// The pattern.
    pub pattern: Text,
    /// Whether some test expects something of it, or of a pattern built on it. If not, the lists are empty.
    pub is_tested: bool,
    /// Whether it matches in some test.
    pub has_matched: bool,
    /// The steps that take an event in no test, each with its number from 1.
    pub steps: Vec<(usize, String)>,
    /// The absences that rule out a match in no test.
    pub absences: Vec<String>,
}

impl TestResult {
    /// Whether it ran, and every match was as expected.
    pub fn has_passed(&self) -> bool {
        self.differences.is_empty() && self.error.is_none()
    }
}

impl Report {
    /// The tests that have not passed.
    pub fn failures(&self) -> impl Iterator<Item = &TestResult> {
        self.tests.iter().filter(|test| !test.has_passed())
    }

    /// For a host's own `#[test]`.
    ///
    /// # Panics
    ///
    /// With the whole report, if a test has failed or there is none.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(!self.tests.is_empty(), "the rules have no test");
        assert!(self.failures().next().is_none(), "\n{self}\n");
    }

    /// The paragraph on what is not reached; empty if all is.
    pub(super) fn gaps(&self) -> String {
        let (tested, untested): (Vec<_>, Vec<_>) = self.unreached.iter().partition(|it| it.is_tested);
        let mut lines = Vec::new();
        for Unreached { pattern, has_matched, steps, absences, .. } in tested {
            lines.extend((!has_matched).then(|| format!("{pattern} matches in no test")));
            let steps =
                steps.iter().map(|(number, text)| format!("step {number}, {}, takes no event", quoted(text, 80)));
            let absences = absences.iter().map(|text| format!("{} rules out no match", quoted(text, 80)));
            lines.extend(steps.chain(absences).map(|gap| format!("{pattern}: {gap}")));
        }
        let mut names: Vec<_> = untested.iter().take(SHOWN_PATTERNS).map(|it| it.pattern.to_string()).collect();
        names.extend((untested.len() > names.len()).then(|| format!("and {} more", untested.len() - names.len())));
        lines.extend((!names.is_empty()).then(|| format!("no test is about {}", names.join(", "))));
        if lines.is_empty() { String::new() } else { format!("Not reached:\n  {}", lines.join("\n  ")) }
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for test in &self.tests {
            writeln!(f, "{}  {}", if test.has_passed() { "ok    " } else { "FAILED" }, test.name)?;
        }
        for test in self.failures() {
            writeln!(f, "\n{}:{}: {}", test.file, test.line, test.name)?;
            for line in test.to_string().lines() {
                writeln!(f, "{}{line}", if line.is_empty() { "" } else { "  " })?;
            }
        }
        let (gaps, failed) = (self.gaps(), self.failures().count());
        (!gaps.is_empty()).then(|| writeln!(f, "\n{gaps}")).transpose()?;
        let tests = counted(self.tests.len() as u64, "test", "tests");
        write!(f, "\n{tests}: {} passed, {failed} failed", self.tests.len() - failed)
    }
}

impl Display for TestResult {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let paragraphs = self.error.iter().cloned().chain(self.differences.iter().map(Difference::to_string));
        f.write_str(&paragraphs.collect::<Vec<_>>().join("\n\n"))
    }
}

impl Display for Difference {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut table = Table::new("", "<<");
        for (mut title, lines) in [("expected", &self.expected), ("actual", &self.actual)] {
            let mut row = |text: String| table.row([std::mem::take(&mut title).into(), text]);
            // Those that are wrong must not be the ones left out.
            let is_shown = |(_, is_right): &&(String, bool)| lines.len() <= SHOWN_MATCHES || !is_right;
            let shown: Vec<_> = lines.iter().filter(is_shown).take(SHOWN_MATCHES).collect();
            shown.iter().for_each(|(text, is_right)| row(format!("{} {text}", if *is_right { '✓' } else { '✗' })));
            match lines.len() - shown.len() {
                0 if lines.is_empty() => row(format!("  no {}", self.pattern)),
                0 => {}
                more => row(format!("  and {more} more")),
            }
        }
        table.fmt(f)?;
        self.why.iter().try_for_each(|why| write!(f, "\n\n{why}"))
    }
}
