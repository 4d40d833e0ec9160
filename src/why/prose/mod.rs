//! Puts an explanation into words.

mod misses;
pub(crate) mod phrases;

use std::{
    cmp::Reverse,
    fmt::{self, Display, Formatter},
};

use self::phrases::{PART_WIDTH, STEP_WIDTH, Table, awaited, counted, grouped, quoted, shortened, value};
use super::explanation::{Ending, Explanation, NamedValues, Outcome, PartCounts, StepCounts};
use crate::Time;

impl Display for Explanation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut paragraphs = vec![self.headline()];
        if self.events == 0 && self.attempts() == 0 {
            paragraphs.push(self.lack_of_events());
        }
        if self.events > 0 || self.steps.iter().any(|step| step.no_key > 0) {
            paragraphs.push(self.step_table());
            paragraphs.push(self.steps.iter().flat_map(|step| self.remarks(step)).collect::<Vec<_>>().join("\n"));
        }
        paragraphs.push(self.census());
        paragraphs.extend(self.misses.iter().enumerate().map(|(place, miss)| self.miss(place, miss)));
        paragraphs.extend(self.first_match.iter().filter(|_| self.misses.is_empty()).map(|found| self.example(found)));
        paragraphs.push(self.caveats());
        paragraphs.retain(|paragraph| !paragraph.is_empty());
        f.write_str(&paragraphs.join("\n\n"))
    }
}

impl Explanation {
    fn time(&self, time: Time) -> String {
        self.wording.origin.map_or_else(|| time.to_string(), |origin| (time - origin).to_string())
    }

    fn attempt_word(&self, count: u64) -> String {
        if self.wording.is_window { counted(count, "window", "windows") } else { counted(count, "attempt", "attempts") }
    }

    fn headline(&self) -> String {
        let verdict = match self.matches {
            0 => "did not match".into(),
            1 => "matched once".into(),
            count => format!("matched {} times", grouped(count)),
        };
        let key = if self.key.0.is_empty() { String::new() } else { format!(" for {}", self.key) };
        let period = self.period.map(|(from, to)| format!(" between {} and {}", self.time(from), self.time(to)));
        format!("{} {verdict}{key}{}.", self.pattern, period.unwrap_or_default())
    }

    fn lack_of_events(&self) -> String {
        let whose = if self.key.0.is_empty() { "Its" } else { "That key's" };
        match (self.extent, &self.other_keys[..]) {
            (Some((first, last)), _) => {
                format!("It saw no event then. {whose} events run from {} to {}.", self.time(first), self.time(last))
            }
            (None, []) if self.steps.iter().any(|step| step.no_key > 0) => String::new(),
            (None, []) => {
                let beneath = self.steps.iter().filter(|step| step.is_pattern).find_map(|it| it.event_type.as_ref());
                beneath.map_or_else(
                    || "It saw no event.".into(),
                    |name| format!("`{name}` never matched, so it saw no event."),
                )
            }
            (None, others) => {
                let others: Vec<_> = others.iter().map(NamedValues::to_string).collect();
                format!("No event has that key. Others have {}.", others.join("; "))
            }
        }
    }

    fn step_table(&self) -> String {
        let has_keys = !self.wording.key.is_empty();
        let mut table = Table::new("  ", if has_keys { "<>>>>" } else { "<>>>" });
        let row =
            |cells: [String; 5]| (0..).zip(cells).filter(move |(at, _)| *at != 2 || has_keys).map(|(_, cell)| cell);
        table.row(row(["step", "events", "no key", "accepted", "taken"].map(String::from)));
        let width = self.steps.len().to_string().len();
        for step in &self.steps {
            let [events, no_key, accepted, taken] = [step.events, step.no_key, step.accepted, step.taken].map(grouped);
            let (number, taken) = step.number.map(|number| (number.to_string(), taken)).unwrap_or_default();
            let text = format!("{number:>width$}  {}", shortened(&step.text, STEP_WIDTH));
            table.row(row([text, events, no_key, accepted, taken]));
        }
        table.to_string()
    }

    /// What stands out in a step's counts.
    fn remarks(&self, step: &StepCounts) -> Vec<String> {
        let Some(number) = step.number else { return Vec::new() };
        let name = step.event_type.as_ref().map(|name| format!("`{name}` ")).unwrap_or_default();
        let key = self.wording.key.iter().map(|field| format!("`{field}`")).collect::<Vec<_>>().join(" or ");
        let is_tested = |part: &&PartCounts| part.tested > 0;
        let never: Vec<_> = step.parts.iter().filter(is_tested).filter(|part| part.held == 0).collect();
        let remarks = match step {
            StepCounts { events: 0, no_key: 1.., .. } => {
                let events = counted(step.no_key, &format!("{name}event"), &format!("{name}events"));
                vec![format!("{events} had no {key}, and so belonged to no key.")]
            }
            StepCounts { events: 0, is_pattern: true, .. } => {
                vec![format!("no match of {name}came; ask why of that pattern.")]
            }
            StepCounts { events: 0, .. } => vec![format!("no {name}event came.")],
            StepCounts { taken: 1.., .. }
                if self.wording.is_window && self.attempts() == 0 && self.period.is_none() =>
            {
                vec!["its events fell between the windows, whose `length` is less than their `every`.".into()]
            }
            StepCounts { is_pattern: true, .. }
                if self.matches == 0 && self.outcomes.iter().any(|it| it.nearest.awaited.contains(&number)) =>
            {
                vec![format!("if more matches of {name}should have come, ask why of that pattern.")]
            }
            StepCounts { taken: 1.., .. } => Vec::new(),
            _ if !never.is_empty() => never.into_iter().map(never_true).collect(),
            StepCounts { accepted: 0, parts, .. } if parts.iter().all(|part| part.held > 0) => {
                let counts = parts.iter().map(|part| {
                    let (text, held, tested) =
                        (quoted(&part.text, PART_WIDTH), grouped(part.held), grouped(part.tested));
                    format!("{text} was true in {held} of {tested} tests.")
                });
                ["the parts of its condition were never all true at once.".into()].into_iter().chain(counts).collect()
            }
            _ if self.unfollowed > 0 || self.attempts() == 0 => Vec::new(),
            _ => vec!["no event that fits it came while an attempt was waiting there.".into()],
        };
        let indent =
            |at: usize| if at == 0 { format!("  Step {number}: ") } else { " ".repeat(number.ilog10() as usize + 10) };
        remarks.into_iter().enumerate().map(|(at, remark)| indent(at) + &remark).collect()
    }

    fn census(&self) -> String {
        if self.outcomes.is_empty() && self.unfollowed == 0 {
            return String::new();
        }
        let mut table = Table::new("  ", "><");
        let mut row = |count: u64, text: String| table.row([grouped(count), text]);
        (self.matched > 0).then(|| row(self.matched, "matched".into()));
        let mut outcomes: Vec<_> = self.outcomes.iter().collect();
        outcomes.sort_by_key(|outcome| Reverse(outcome.attempts));
        outcomes.into_iter().for_each(|outcome| row(outcome.attempts, self.outcome(outcome)));
        (self.unfollowed > 0).then(|| row(self.unfollowed, "not followed to the end".into()));
        let begun = match (self.wording.is_window, self.attempts()) {
            (true, _) => "",
            (false, 1) => " began",
            (false, _) => " began, one at each event that a first step took",
        };
        format!("{}{begun}:\n{table}", self.attempt_word(self.attempts()))
    }

    fn outcome(&self, Outcome { attempts, with_any, nearest }: &Outcome) -> String {
        let (words, awaited) = (&self.wording, awaited(nearest));
        let text = match &nearest.ending {
            Ending::Window { .. } => format!("waited for {awaited} until `{}` ran out", words.within),
            Ending::Strict { .. } => format!("needed {awaited} at the very next event"),
            Ending::Until { .. } => {
                format!("waited for {awaited} until the key ended, by {}", quoted(&words.until, STEP_WIDTH))
            }
            Ending::Idle { .. } => format!("waited for {awaited} until the key ended, by `{}`", words.idle),
            Ending::Pending { .. } if words.is_window => "still open when the input ended".into(),
            Ending::Open | Ending::Refused => format!("still waited for {awaited} when the input ended"),
            Ending::Having => "failed `having`".into(),
            Ending::Absence { absence, .. } => format!("ruled out by {}", quoted(absence, STEP_WIDTH)),
            Ending::Pending { .. } => "still waited for a deadline when the input ended".into(),
            Ending::Report { .. } => format!("gave way to another match under `{}`", words.report),
            Ending::Throttle { .. } => format!("held back by `{}`", words.throttle),
        };
        match *with_any {
            0 => text,
            all if all == *attempts => format!("{text}; `select any` would have matched"),
            some => format!("{text}; `select any` would have matched {}", grouped(some)),
        }
    }

    fn caveats(&self) -> String {
        let mut caveats = Vec::new();
        if !self.is_whole {
            caveats.push("The engine reached a limit, so matches may be missing for that reason alone.".to_owned());
        }
        if self.keys_sampled > 1 {
            caveats.push(format!(
                "To save memory, only one key in {} was followed to the end.",
                grouped(self.keys_sampled)
            ));
        }
        if !self.is_any_exhausted && !self.outcomes.is_empty() {
            caveats.push("There were too many combinations to try all that `select any` might match.".into());
        }
        if self.unfollowed > 0 || self.keys_sampled > 1 {
            caveats.push(
                "The count of matches is exact. Ask about one key or one time to have fewer attempts to follow.".into(),
            );
        }
        caveats.join("\n")
    }
}

fn never_true(part: &PartCounts) -> String {
    let values: Vec<_> = part.values.iter().map(value).collect();
    let seen = match (&part.range, &values[..]) {
        (Some((least, greatest)), _) if least != greatest => {
            format!("ran from {} to {}", value(least), value(greatest))
        }
        (_, [only]) if part.tested > 1 => format!("was always {only}"),
        _ if part.has_more => format!("was {}, …", values.join(", ")),
        _ => format!("was {}", values.join(" or ")),
    };
    let seen = part.subject.as_ref().map(|subject| format!("; {} {seen}", shortened(subject, STEP_WIDTH)));
    let text = format!("{} was never true{}", quoted(&part.text, PART_WIDTH), seen.unwrap_or_default());
    if text.ends_with('…') { text } else { text + "." }
}

impl Display for NamedValues {
    /// `user = "ada", amount is missing`
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (place, (name, it)) in self.0.iter().enumerate() {
            let (comma, verb) = (if place == 0 { "" } else { ", " }, if it.is_missing() { "is" } else { "=" });
            write!(f, "{comma}{} {verb} {}", shortened(name, STEP_WIDTH), value(it))?;
        }
        Ok(())
    }
}
