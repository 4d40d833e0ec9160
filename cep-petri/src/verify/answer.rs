//! Questions, verdicts and witnesses.

use std::{collections::BTreeSet, fmt};

use cep_core::{Event, Schema, Span, steers_terminal, write_fields};
use cep_runtime::Match;
use serde::{Serialize, Serializer, ser::SerializeMap};

use crate::SearchLimit;

/// What is asked about a pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Question {
    /// Can it match at all?
    Match,
    /// Can the deployment report a match that one engine, given the same stream in order, would not?
    FalsePositive,
    /// Can it miss one that that engine would report?
    FalseNegative,
    /// Can two schedules give different matches?
    Race,
}

/// The answer, in a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    /// Yes, and the engine has done it on the witness.
    Possible,
    /// No: every state within the scope was visited.
    Impossible,
    /// No, but only because the assumptions forbid every event of a kind that the pattern needs.
    Vacuous,
    /// Neither a proof nor a witness was found.
    Unknown,
}

/// A stream that keeps the assumptions and has been replayed through the engine.
///
/// It serialises as its events, each a flat object, and displays as a timeline.
#[derive(Clone, Debug, PartialEq)]
pub struct Witness {
    pub(super) events: Vec<Event>,
    /// What became of each event.
    pub(super) fates: Vec<String>,
    pub(super) expected: RunMatches,
    /// `None` if nothing is compared.
    pub(super) actual: Option<RunMatches>,
}

pub type Matches = BTreeSet<Vec<u64>>;

/// A match as a set of rows: one that takes the same events in another order is the same.
pub fn rows_of(found: &Match<'_>) -> Vec<u64> {
    BTreeSet::from_iter(found.rows()).into_iter().collect()
}

/// The matches of one run.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct RunMatches {
    pub label: String,
    /// Sorted, and so is each.
    pub matches: Vec<Vec<u64>>,
}

impl Witness {
    /// The events, in order of arrival.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// The matches of one engine that gets the events in time order, each as 1-based rows of [`events`](Self::events).
    pub fn expected(&self) -> &[Vec<u64>] {
        &self.expected.matches
    }

    /// The matches of the deployment, or of the other schedule.
    pub fn actual(&self) -> &[Vec<u64>] {
        &self.actual.as_ref().unwrap_or(&self.expected).matches
    }
}

/// What verification found out about one question.
///
/// It serialises and displays as `portent verify` prints it.
#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    pub(super) pattern: String,
    pub(super) question: Question,
    pub(super) verdict: Verdict,
    pub(super) scope: String,
    pub(super) reason: Option<String>,
    pub(super) limit: Option<SearchLimit>,
    pub(super) witness: Option<Witness>,
    pub(super) cure: Option<Span>,
    pub(super) states: u64,
}

impl Answer {
    /// The pattern's name.
    pub fn pattern(&self) -> &str {
        &self.pattern
    }

    /// What was asked.
    pub fn question(&self) -> Question {
        self.question
    }

    /// The verdict.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// The streams that were considered, in words. A proof says nothing of others.
    pub fn scope(&self) -> &str {
        &self.scope
    }

    /// Why the verdict is unknown or vacuous, or why the witness may not be the shortest.
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }

    /// The limit that left the verdict unknown, if one did.
    pub fn limit(&self) -> Option<SearchLimit> {
        self.limit
    }

    /// The witness of a [`Verdict::Possible`].
    pub fn witness(&self) -> Option<&Witness> {
        self.witness.as_ref()
    }

    /// The smallest `max_delay` that is proved to rule the fault out, if one does.
    pub fn cure(&self) -> Option<Span> {
        self.cure
    }

    /// How many markings were visited, over all the nets that were tried.
    pub fn states(&self) -> u64 {
        self.states
    }

    /// Whether it needs attention: all answers do but "it can match" and "that fault is impossible".
    pub fn needs_attention(&self) -> bool {
        self.verdict != if self.question == Question::Match { Verdict::Possible } else { Verdict::Impossible }
    }
}

impl Serialize for Answer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(10))?;
        map.serialize_entry("pattern", &self.pattern)?;
        map.serialize_entry("question", &self.question)?;
        map.serialize_entry("verdict", &self.verdict)?;
        map.serialize_entry("scope", &self.scope)?;
        map.serialize_entry("reason", &self.reason)?;
        map.serialize_entry("witness", &self.witness)?;
        map.serialize_entry("expected", &self.witness().map(Witness::expected))?;
        map.serialize_entry("actual", &self.witness().map(Witness::actual))?;
        map.serialize_entry("cure", &self.cure.map(|span| span.to_string()))?;
        map.serialize_entry("states", &self.states)?;
        map.end()
    }
}

impl Serialize for Witness {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(&self.events)
    }
}

impl fmt::Display for Question {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Match => "match",
            Self::FalsePositive => "false positive",
            Self::FalseNegative => "false negative",
            Self::Race => "race",
        })
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Possible => "possible",
            Self::Impossible => "impossible",
            Self::Vacuous => "vacuous",
            Self::Unknown => "unknown",
        })
    }
}

/// Text from the rules, made safe for one line of a terminal.
fn one_line(text: &str) -> String {
    text.chars().map(|c| if steers_terminal(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

impl fmt::Display for Witness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let start = self.events.iter().map(Event::time).min().unwrap_or_default();
        let mut rows = vec![["row", "time", "event", ""].map(str::to_owned)];
        for (row, (event, fate)) in (1_u64..).zip(self.events.iter().zip(&self.fates)) {
            let fields = fmt::from_fn(|f| write_fields(f, event.fields().filter(|(name, _)| *name != Schema::TYPE)));
            let event_text = one_line(&format!("{}{fields}", event.event_type().unwrap_or("event")));
            rows.push([row.to_string(), format!("+{}", event.time() - start), event_text, one_line(fate)]);
        }
        let [a, b, c] = [0, 1, 2].map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
        for [row, time, event, fate] in &rows {
            writeln!(f, "{}", format!("{row:>a$}  {time:b$}  {event:c$}  {fate}").trim_end())?;
        }
        let outputs = [Some(&self.expected), self.actual.as_ref()].into_iter().flatten();
        let lines = outputs.map(|RunMatches { label, matches }| {
            let matches: Vec<_> = matches.iter().map(|rows| format!("rows {rows:?}")).collect();
            format!(
                "{}: {}",
                one_line(label),
                if matches.is_empty() { "no match".to_owned() } else { matches.join(", ") }
            )
        });
        f.write_str(&lines.collect::<Vec<_>>().join("\n"))
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: a {} is {}", one_line(&self.pattern), self.question, self.verdict)?;
        match &self.witness {
            Some(witness) => witness.to_string().lines().try_for_each(|line| write!(f, "\n    {line}"))?,
            None => write!(f, "\n    scope: {}", one_line(&self.scope))?,
        }
        if let Some(reason) = &self.reason {
            write!(f, "\n    {}", one_line(reason))?;
        }
        self.cure.map_or(Ok(()), |cure| write!(f, "\n    cure: a max delay of {cure}"))
    }
}
