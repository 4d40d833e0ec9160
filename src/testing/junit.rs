//! A report in JUnit's XML, which CI services show.

use std::fmt::Write;

use super::report::{Report, TestResult};

impl Report {
    /// The report as JUnit XML, with a suite for each rules file. What is not reached is the last suite's output.
    pub fn to_junit(&self) -> String {
        let mut xml = format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites{}>\n", counts(&self.tests));
        let mut suites = self.tests.chunk_by(|a, b| a.file == b.file).peekable();
        while let Some(suite) = suites.next() {
            let file = escaped(&suite[0].file);
            _ = writeln!(xml, "  <testsuite name=\"{file}\"{}>", counts(suite));
            for test in suite {
                let (name, line) = (escaped(&test.name), test.line);
                _ = write!(xml, "    <testcase name=\"{name}\" classname=\"{file}\" file=\"{file}\" line=\"{line}\"");
                let (tag, message) = match (&test.error, test.differences.first()) {
                    (Some(error), _) => ("error", escaped(error)),
                    (_, Some(difference)) => {
                        ("failure", escaped(&format!("{} did not match as expected", difference.pattern)))
                    }
                    _ => {
                        xml += "/>\n";
                        continue;
                    }
                };
                let text = escaped(&test.to_string());
                _ = writeln!(xml, ">\n      <{tag} message=\"{message}\">{text}</{tag}>\n    </testcase>");
            }
            if suites.peek().is_none() && !self.unreached.is_empty() {
                _ = writeln!(xml, "    <system-out>{}</system-out>", escaped(&self.gaps()));
            }
            xml += "  </testsuite>\n";
        }
        xml + "</testsuites>\n"
    }
}

fn counts(tests: &[TestResult]) -> String {
    let errors = tests.iter().filter(|test| test.error.is_some()).count();
    let failures = tests.iter().filter(|test| !test.differences.is_empty()).count();
    format!(" tests=\"{}\" failures=\"{failures}\" errors=\"{errors}\"", tests.len())
}

/// XML 1.0 has no way to write most control characters, so they are spelled out.
fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '&' => "&amp;".into(),
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '"' => "&quot;".into(),
        '\n' => c.to_string(),
        _ if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => c.escape_default().to_string(),
        _ => c.to_string(),
    };
    text.chars().map(escape).collect()
}
