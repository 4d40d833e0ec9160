//! Questions, verdicts and witnesses.

use std::{collections::BTreeSet, fmt};

use cep_automata::syntax::Given;
use cep_core::{Event, Schema, Span, Text, Value, steers_terminal, write_fields};
use cep_runtime::Match;
use serde::{Serialize, Serializer, ser::SerializeMap};

use super::symbolic::{Stream, TableRow};
use crate::SearchLimit;

/// A timeline with more events than this leaves out its middle.
const MAX_SHOWN: usize = 40;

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
    /// Can it report a match that its namesake in the old rules would not, on the same stream?
    Added,
    /// Can it miss one that its namesake would report?
    Lost,
}

/// The answer, in a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    /// Yes, and the engine has done it on the witness.
    Possible,
    /// No, on any stream within the scope.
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
    /// What the tables must hold instead of their own rows.
    pub(super) rows: Vec<TableRow>,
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

    /// The rows that it needs in the place of a table's own, each as the table's name and some fields.
    pub fn table_rows(&self) -> impl Iterator<Item = (&str, &[(Text, Value)])> {
        self.rows.iter().map(|row| (row.table.as_str(), &row.fields[..]))
    }

    pub(super) fn stream(&self) -> Stream {
        Stream { events: self.events.clone(), rows: self.rows.clone() }
    }

    /// Each of those rows as a test would give it.
    fn given(&self) -> Vec<String> {
        self.rows.iter().map(|row| Given::Row(row.table.clone(), row.fields.clone()).to_string()).collect()
    }

    /// The matches of one engine that gets the events in time order, or of the old rules, each as 1-based rows of
    /// [`events`](Self::events).
    pub fn expected(&self) -> &[Vec<u64>] {
        &self.expected.matches
    }

    /// The matches of the deployment, of the other schedule, or of the new rules.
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
    pub(super) covered_by: Vec<String>,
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

    /// Why the verdict is unknown or vacuous, why a pattern cannot match, or what to know about the witness or the proof.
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

    /// For a pattern that can match: the others of its rules that are proved to report each of its matches too.
    pub fn covered_by(&self) -> &[String] {
        &self.covered_by
    }

    /// How many markings were visited, over all the nets that were tried.
    pub fn states(&self) -> u64 {
        self.states
    }

    /// Whether it shows a fault or a change, or that a pattern cannot match. An unknown answer shows nothing.
    pub fn is_finding(&self) -> bool {
        self.needs_attention() && self.verdict != Verdict::Unknown
    }

    /// Whether it needs attention: all answers do but "it can match" and "that fault is impossible".
    pub fn needs_attention(&self) -> bool {
        self.verdict != if self.question == Question::Match { Verdict::Possible } else { Verdict::Impossible }
    }
}

impl Serialize for Answer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(12))?;
        map.serialize_entry("pattern", &self.pattern)?;
        map.serialize_entry("question", &self.question)?;
        map.serialize_entry("verdict", &self.verdict)?;
        map.serialize_entry("scope", &self.scope)?;
        map.serialize_entry("reason", &self.reason)?;
        map.serialize_entry("witness", &self.witness)?;
        map.serialize_entry("expected", &self.witness().map(Witness::expected))?;
        map.serialize_entry("actual", &self.witness().map(Witness::actual))?;
        map.serialize_entry("cure", &self.cure.map(|span| span.to_string()))?;
        map.serialize_entry("given", &self.witness().map(Witness::given).filter(|rows| !rows.is_empty()))?;
        map.serialize_entry("covered_by", &Some(&self.covered_by).filter(|names| !names.is_empty()))?;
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
            Self::Added => "new match",
            Self::Lost => "lost match",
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
        self.given().iter().try_for_each(|row| writeln!(f, "given {}", one_line(row)))?;
        let left_out = if self.events.len() > MAX_SHOWN { MAX_SHOWN / 2..rows.len() - MAX_SHOWN / 4 } else { 0..0 };
        for (place, [row, time, event, fate]) in rows.iter().enumerate() {
            if !left_out.contains(&place) {
                writeln!(f, "{}", format!("{row:>a$}  {time:b$}  {event:c$}  {fate}").trim_end())?;
            } else if place == left_out.start {
                writeln!(f, "{:>a$}  {} more events", "…", left_out.len())?;
            }
        }
        let outputs = [Some(&self.expected), self.actual.as_ref()].into_iter().flatten();
        let lines = outputs.map(|RunMatches { label, matches }| {
            let listed = |rows: &Vec<u64>| match rows[..] {
                [first, .., last] if rows.len() > MAX_SHOWN => format!("{} rows from {first} to {last}", rows.len()),
                _ => format!("rows {rows:?}"),
            };
            let more = matches.len().checked_sub(MAX_SHOWN + 1).map(|more| format!("and {} more", more + 1));
            let matches: Vec<_> = matches.iter().take(MAX_SHOWN).map(listed).chain(more).collect();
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
        if let Some(witness) = &self.witness {
            witness.to_string().lines().try_for_each(|line| write!(f, "\n    {line}"))?;
        }
        if let Some(reason) = &self.reason {
            write!(f, "\n    {}", one_line(reason))?;
        }
        if self.witness.is_none() {
            write!(f, "\n    scope: {}", one_line(&self.scope))?;
        }
        if !self.covered_by.is_empty() {
            write!(
                f,
                "\n    redundant: each of its matches is also reported by {}",
                one_line(&self.covered_by.join(", "))
            )?;
        }
        self.cure.map_or(Ok(()), |cure| write!(f, "\n    cure: a max delay of {cure}"))
    }
}

/// How many answers there are of each sort. It displays as the last line of `portent verify`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// All of them.
    pub questions: usize,
    /// Those for which [`Answer::is_finding`] holds.
    pub findings: usize,
    /// Those that are [`Verdict::Unknown`].
    pub unknown: usize,
    /// Those about a pattern that [another covers](Answer::covered_by).
    pub redundant: usize,
}

impl Summary {
    /// Counts some answers.
    pub fn of(answers: &[Answer]) -> Self {
        let count = |is_it: fn(&Answer) -> bool| answers.iter().filter(|answer| is_it(answer)).count();
        Self {
            questions: answers.len(),
            findings: count(Answer::is_finding),
            unknown: count(|answer| answer.verdict == Verdict::Unknown),
            redundant: count(|answer| !answer.covered_by.is_empty()),
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counted = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let mut parts = vec![counted(self.questions, "question"), counted(self.findings, "finding")];
        parts.extend((self.unknown > 0).then(|| format!("{} unknown", self.unknown)));
        parts.extend((self.redundant > 0).then(|| counted(self.redundant, "redundant pattern")));
        f.write_str(&parts.join(", "))
    }
}
