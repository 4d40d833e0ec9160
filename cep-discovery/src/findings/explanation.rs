//! What the search for an explanation returns: a few rules, and the evidence for them.

use std::fmt;

use cep_automata::{Rules, RulesError};
use cep_core::{Event, Schema, Text, Value};

use super::{Coverage, RuleText};
use crate::{DiscoveryLimit, Traces};

/// The answer to [`Discovery::explain`](crate::Discovery::explain): rules of which a positive trace tends to match
/// one, and a negative trace none. There are no rules if nothing beats chance.
#[derive(Clone, Debug)]
pub struct Explanation {
    pub(crate) rules: Vec<DiscoveredRule>,
    pub(crate) other_outcome: Option<String>,
    pub(crate) limit: Option<DiscoveryLimit>,
    pub(crate) tested: u64,
}

impl Explanation {
    /// The rules, each being the one that adds most to those before it.
    pub fn rules(&self) -> &[DiscoveredRule] {
        &self.rules
    }

    /// The traces that any of the rules matches, if there are rules.
    pub fn coverage(&self) -> Option<Split> {
        self.rules.last().map(DiscoveredRule::together)
    }

    /// The rules as patterns called `{name}1`, `{name}2` and so on. See [`DiscoveredRule::to_pattern`].
    ///
    /// # Errors
    ///
    /// If there are no rules, or no pattern can have such a name.
    pub fn to_rules(&self, name: &str) -> Result<Rules, RulesError> {
        let patterns = (1..).zip(&self.rules).map(|(rank, rule)| rule.to_pattern(&format!("{name}{rank}")));
        Rules::parse(&patterns.collect::<Vec<_>>().join("\n"))
    }

    /// The condition, such as `status = "finish"`, that marks how the negatives end, if that kept the rules from
    /// ending in absences. See [`Absences::Auto`](crate::Absences::Auto).
    pub fn other_outcome(&self) -> Option<&str> {
        self.other_outcome.as_deref()
    }

    /// The limit that ended the search early. The counts are exact all the same, but there may be better rules.
    pub fn limit(&self) -> Option<DiscoveryLimit> {
        self.limit
    }

    /// The number of candidates that were matched against the traces.
    pub fn tested(&self) -> u64 {
        self.tested
    }
}

/// Traces matched, among those that the rules were learned from and among the others.
///
/// It displays as `9 of 10 positive and 2 of 50 negative traces; held out, 4 of 4 positive and 0 of 20 negative traces`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Split {
    /// Among the traces that the search saw.
    pub training: Coverage,
    /// Among the rest, if there are any.
    pub held_out: Option<Coverage>,
}

impl Split {
    /// Among all traces.
    pub fn overall(self) -> Coverage {
        self.training.plus(self.held_out.unwrap_or_default())
    }
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.training)?;
        self.held_out.map_or(Ok(()), |held_out| write!(f, "; held out, {held_out}"))
    }
}

/// One rule of an [`Explanation`].
///
/// It displays on one line, as in `e1: Evict then no Repair then Schedule(host = e1.host) within 5m`. There an absence
/// without `for` reaches to the start or the end of the trace.
#[derive(Clone, Debug)]
pub struct DiscoveredRule {
    pub(crate) text: RuleText,
    pub(crate) coverage: Split,
    pub(crate) added: Split,
    pub(crate) together: Split,
    pub(crate) positive: Option<ExampleTrace>,
    pub(crate) negative: Option<ExampleTrace>,
}

impl DiscoveredRule {
    /// The names of the attributes that it speaks of.
    pub fn attributes(&self) -> impl Iterator<Item = &str> {
        self.text.attributes()
    }

    /// The traces that it matches.
    pub fn coverage(&self) -> Split {
        self.coverage
    }

    /// Those of them that no earlier rule matches.
    pub fn added(&self) -> Split {
        self.added
    }

    /// The traces that it or an earlier rule matches.
    pub fn together(&self) -> Split {
        self.together
    }

    /// A positive trace that it adds.
    pub fn positive(&self) -> Option<&ExampleTrace> {
        self.positive.as_ref()
    }

    /// A negative trace that no rule matches, but that comes close to this one.
    pub fn near_miss(&self) -> Option<&ExampleTrace> {
        self.negative.as_ref()
    }

    /// The text of a pattern of this name. Its `by`, `until` and `within` clauses repeat the [`Cut`](crate::Cut), so
    /// an engine that is closed after the uncut history matches inside exactly the traces that were counted.
    pub fn to_pattern(&self, name: &str) -> String {
        self.text.pattern(name)
    }
}

impl fmt::Display for DiscoveredRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

/// A whole trace, and a match in it.
#[derive(Clone, Debug)]
pub struct ExampleTrace {
    key: Vec<(Text, Value)>,
    events: Vec<Event>,
    taken: Vec<usize>,
    matched: String,
}

impl ExampleTrace {
    pub(crate) fn new(traces: &Traces, trace: usize, taken: Vec<usize>, matched: String) -> Self {
        let schema = Schema::new((0..traces.width()).map(|attribute| traces.name(attribute).clone()));
        let event = |event: usize| {
            let values = (0..traces.width()).map(|attribute| traces.value(event, attribute));
            Event::from_values(traces.times()[event], &schema, values).with_row(traces.row(event))
        };
        Self { key: traces.key(trace), events: traces.events(trace).map(event).collect(), taken, matched }
    }

    /// The key fields of the trace.
    pub fn key(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.key.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// Its events, with their input rows and the attributes as fields.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// Where among them the events of the match are.
    pub fn taken(&self) -> &[usize] {
        &self.taken
    }

    /// What they match, on one line: the rule, or in a near miss a part of it.
    pub fn matched(&self) -> &str {
        &self.matched
    }
}
