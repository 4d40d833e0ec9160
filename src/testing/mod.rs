//! Runs the `test` blocks that stand beside rules.
//!
//! ```
//! let rules = portent::Rules::parse(
//!     r#"pattern LeftOpen { match Open then no Close for 10m  by door }
//!
//!        test "nobody closes the back door" {
//!            0s  Open(door = "back")
//!            wait 10m
//!            expect LeftOpen(door = "back")
//!        }"#,
//! )?;
//! portent::testing::run(&rules).assert_passed();
//! # Ok::<(), portent::Error>(())
//! ```

mod coverage;
mod junit;
mod pairing;
mod report;

use std::collections::BTreeSet;

use cep_automata::syntax::{ExpectedMatch, TestCase};

use self::coverage::Reached;
pub use self::report::{Difference, Report, TestResult, Unreached};
use crate::{
    Engine, EngineBuilder, Error, Output, Rules, Span, Text, Time,
    why::{Explainer, Explanation, Question},
};

/// Runs every test of some rules, each on a new engine.
pub fn run(rules: &Rules) -> Report {
    run_with(Engine::builder(rules), |_| true)
}

/// Runs the tests whose names are wanted, on engines with these settings, such as the networks of uncertain rules.
pub fn run_with(settings: EngineBuilder, is_wanted: impl Fn(&str) -> bool) -> Report {
    let (settings, mut reached) = (settings.count_only(false).max_jump(Span::MAX), Reached::default());
    let tests = settings.rules().tests().filter(|(test, ..)| is_wanted(&test.name));
    let results = tests.map(|(test, file, line)| {
        let checked = check(test, &settings, &mut reached);
        let error = checked.as_ref().err().map(Error::to_string);
        TestResult {
            name: test.name.value.clone(),
            file: file.into(),
            line,
            differences: checked.unwrap_or_default(),
            error,
        }
    });
    Report { tests: results.collect(), unreached: reached.rest_of(settings.rules()) }
}

fn check(test: &TestCase, settings: &EngineBuilder, reached: &mut Reached) -> Result<Vec<Difference>, Error> {
    let names: BTreeSet<&Text> = test.expected.iter().map(|expected| &expected.pattern).collect();
    let rules = settings.rules().running(settings.rules().patterns_beneath(names.iter().copied())).given(test)?;
    if let Some((table, _)) = rules.tables().find(|(table, rows)| rows.is_none() && rules.reads(table.name())) {
        let file = table.file().map(|file| format!(", or provide {}", file.display())).unwrap_or_default();
        return Err(table
            .error(format_args!("it has no rows; add `given {}(…)` to the test{file}", table.name()))
            .into());
    }
    let settings = settings.clone().with_rules(&rules);
    let (mut engine, mut matches) = (settings.clone().build()?, Vec::new());
    let mut keep = |output: Output<'_>| {
        if let Output::Match(found) = output {
            matches.push(found.into_owned());
        }
    };
    test.events.iter().try_for_each(|event| engine.push_event(event, &mut keep))?;
    engine.advance_to(end(test))?.for_each(&mut keep);
    engine.end(false, keep)?;

    let all = rules.pattern_names().fold(Question::new().misses(0), Question::pattern);
    reached.note(&matches, &explain(test, &settings, &all));
    let differences = names.into_iter().filter_map(|name| {
        let expected: Vec<_> = test.expected.iter().map(|it| &it.value).filter(|it| it.pattern == *name).collect();
        let actual: Vec<_> = matches.iter().filter(|found| found.pattern() == name.as_str()).collect();
        let (mut difference, odd_one) = pairing::compare(&expected, &actual, test.start)?;
        difference.why = explain(test, &settings, &question(&odd_one, &rules)).pop();
        Some(difference)
    });
    Ok(differences.collect())
}

/// `wait` includes its end, and a deadline is decided once time has passed it.
fn end(test: &TestCase) -> Time {
    let last = test.events.last().map_or(test.start, |event| event.time());
    test.wait.map_or(last, |wait| last + wait + Span::from_nanos(1))
}

/// About the key of a match that is missing or should not be there.
fn question(odd_one: &ExpectedMatch, rules: &Rules) -> Question {
    let is_key =
        |name: &Text| rules.pattern(&odd_one.pattern).is_some_and(|it| it.key.iter().any(|by| by.name == *name));
    let key = odd_one.fields.iter().filter(|(name, _)| is_key(name));
    key.fold(Question::new().pattern(&odd_one.pattern), |question, (name, value)| question.key(name, value.clone()))
}

/// Nothing for uncertain rules.
fn explain(test: &TestCase, settings: &EngineBuilder, question: &Question) -> Vec<Explanation> {
    let explained = Explainer::new(settings.clone(), question).and_then(|mut explainer| {
        test.events.iter().try_for_each(|event| explainer.push_event(event))?;
        explainer.advance_to(end(test))?;
        explainer.finish()
    });
    let mut explanations = explained.unwrap_or_default();
    explanations.iter_mut().for_each(|explanation| explanation.wording.origin = Some(test.start));
    explanations
}
