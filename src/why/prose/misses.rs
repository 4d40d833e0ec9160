//! Tells the story of one miss: its events, and what ended it.

use std::fmt::{self, Display, Formatter};

use cep_automata::syntax::written_event;

use super::phrases::{PART_WIDTH, Table, awaited, brief, lasting, quoted, rows};
use crate::{
    Event, Schema, Span,
    why::explanation::{Ending, Explanation, FalsePart, Miss, StepEvent, Trail},
};

/// Of a longer list of events, the middle is left out.
const SHOWN_EVENTS: usize = 9;

/// An event in a timeline.
struct Line<'a> {
    event: &'a Event,
    /// What became of it, such as `✓ 2`.
    mark: String,
    notes: Vec<String>,
}

impl<'a> Line<'a> {
    fn taken(taken: &'a StepEvent) -> Self {
        Self { event: &taken.event, mark: format!("✓ {}", taken.step), notes: Vec::new() }
    }

    fn other(event: &'a Event, step: Option<usize>, notes: impl IntoIterator<Item = String>) -> Self {
        let mark = step.map_or_else(|| "✗".into(), |step| format!("✗ {step}"));
        Self { event, mark, notes: notes.into_iter().collect() }
    }
}

impl Explanation {
    pub(super) fn example(&self, found: &Trail) -> String {
        let title = if self.matches == 1 { "The match" } else { "The first match" };
        format!("{title}{}:\n{}", self.whose(found), self.timeline(self.lines(found)))
    }

    /// `, for user = "ada"`, with a window's bounds.
    fn whose(&self, Trail { key, bounds, .. }: &Trail) -> String {
        let key = if key.0.len() > self.key.0.len() { format!(", for {key}") } else { String::new() };
        let bounds = bounds.map(|(start, end)| format!(", from {} to {}", self.time(start), self.time(end)));
        key + &bounds.unwrap_or_default()
    }

    /// A window keeps only its first and its last event.
    fn lines<'a>(&self, trail: &'a Trail) -> Vec<Line<'a>> {
        let mut lines: Vec<_> = trail.events.iter().map(Line::taken).collect();
        if let (true, [first, last]) = (self.wording.is_window, &mut lines[..]) {
            (first.mark, last.mark) = ("first".into(), "last".into());
        }
        lines
    }

    pub(super) fn miss(&self, place: usize, miss: &Miss) -> String {
        let title = if place == 0 { "The nearest miss" } else { "Another miss" };
        let mut lines = self.lines(&miss.trail);
        let false_parts = miss.false_parts.iter().map(FalsePart::to_string);
        lines.extend(miss.refused.iter().map(|it| Line::other(&it.event, Some(it.step), false_parts.clone())));
        let is_refused = |event: &Event| miss.refused.as_ref().is_some_and(|refused| *refused.event == *event);
        match &miss.ending {
            Ending::Strict { by } if !is_refused(by) => lines.push(Line::other(by, None, [])),
            Ending::Until { by } if !is_refused(by) => lines.push(Line::other(by, None, ["ends the key".into()])),
            Ending::Absence { by, .. } => {
                let place = miss.trail.events.partition_point(|taken| taken.event.seq < by.seq);
                lines.insert(place, Line::other(by, None, []));
            }
            _ => {}
        }
        if let (Some(late), Ending::Window { at } | Ending::Idle { at }) = (&miss.late, &miss.ending) {
            let is_counted = self.wording.within.ends_with("events") && matches!(miss.ending, Ending::Window { .. });
            let by = if is_counted { String::new() } else { format!("{} ", lasting(late.event.time() - *at)) };
            lines.push(Line::other(&late.event, Some(late.step), [format!("fits the step, but came {by}too late")]));
        }
        let mut text = format!("{title}{}:\n{}", self.whose(&miss.trail), self.timeline(lines));
        for sentence in self.ending(miss) {
            text += &format!("\n  {sentence}");
        }
        if let Some(detour) = &miss.with_any {
            let (step, taken) = (detour.passed_over.step, rows(detour.passed_over.event.rows()));
            text += &format!("\n  Under `select next`, step {step} had to take {taken}, which led nowhere.");
            text += "\n  `select any` would have passed over it, and matched:\n";
            text += &self.timeline(detour.events.iter().map(Line::taken).collect());
        }
        text
    }

    fn ending(&self, miss: &Miss) -> Vec<String> {
        let (words, awaited) = (&self.wording, awaited(miss));
        let cure = if words.origin.is_some() { "`wait`" } else { "`--close-at-end`" };
        let sentence = match &miss.ending {
            Ending::Refused => return Vec::new(),
            Ending::Window { at } => {
                format!("It waited for {awaited} until `{}` ran out, at {}.", words.within, self.time(*at))
            }
            Ending::Strict { by } => {
                format!("The link to {awaited} is strict, and the key's next event was {}.", rows(by.rows()))
            }
            Ending::Until { by } => {
                format!(
                    "It waited for {awaited} until {} ended the key, by {}.",
                    rows(by.rows()),
                    quoted(&words.until, PART_WIDTH)
                )
            }
            Ending::Idle { at } => {
                format!("It waited for {awaited} until `{}` ended the key, at {}.", words.idle, self.time(*at))
            }
            Ending::Pending { deadline: Some(time) } if words.is_window => {
                let open =
                    format!("It closes at {}, and the input ended before. {cure} lets time run on.", self.time(*time));
                let so_far = miss.false_parts.iter().map(|part| format!("So far, in `having`, {part}."));
                return [open].into_iter().chain(so_far).collect();
            }
            Ending::Open => format!("It was still waiting for {awaited} when the input ended."),
            Ending::Having => return miss.false_parts.iter().map(|part| format!("In `having`, {part}.")).collect(),
            Ending::Absence { absence, by } => {
                format!("It had all its events, but {} broke {}.", rows(by.rows()), quoted(absence, PART_WIDTH))
            }
            Ending::Pending { deadline } => {
                let deadline = deadline.map_or_else(|| "the deadline of a rival".into(), |time| self.time(time));
                format!(
                    "It holds so far, but is decided only once time has passed {deadline}. {cure} lets time run on."
                )
            }
            Ending::Report { rows: rival } if words.report.ends_with("ends") => {
                format!("`report ends` gives one match for each last event, and chose {}.", rows(rival))
            }
            Ending::Report { rows: rival } => {
                format!("`{}` allows no overlap, and chose {}.", words.report, rows(rival))
            }
            Ending::Throttle { rows: kept, after } => {
                let when = if *after == Span::ZERO {
                    "at the same time".into()
                } else {
                    format!("{} before", lasting(*after))
                };
                format!("It matched, but `{}` held it back: {} had matched {when}.", words.throttle, rows(kept))
            }
        };
        vec![sentence]
    }

    /// Times after the first are relative to it, except in a test, where all are as the test has them.
    fn timeline(&self, lines: Vec<Line<'_>>) -> String {
        let mut table = Table::new("  ", "><<<");
        table.row(["row", "time", "step", "event"].map(String::from));
        let start = lines.first().map(|line| line.event.time()).unwrap_or_default();
        let left_out = if lines.len() > SHOWN_EVENTS { 3..lines.len() - 5 } else { 0..0 };
        for (place, Line { event, mark, notes }) in lines.into_iter().enumerate() {
            if left_out.contains(&place) && mark.starts_with('✓') {
                if place == left_out.start {
                    table.row(["…", "", "", ""].map(String::from));
                }
                continue;
            }
            let time = match (place, self.wording.origin) {
                (1.., None) => format!("+{}", lasting(event.time() - start)),
                _ => self.time(event.time()),
            };
            let row = match event.rows() {
                [first, .., last] => format!("{first}…{last}"),
                rows => rows.iter().map(u64::to_string).collect(),
            };
            table.row([row, time, mark, self.event(event)]);
            notes
                .into_iter()
                .for_each(|note| table.row([String::new(), String::new(), String::new(), format!("  {note}")]));
        }
        table.to_string()
    }

    /// With the fields that the pattern reads.
    fn event(&self, event: &Event) -> String {
        let is_shown = |name: &str| name == Schema::TYPE || self.wording.fields.iter().any(|field| field == name);
        let shown = event.fields().filter(|(name, _)| is_shown(name));
        let shown = shown.fold(Event::default(), |all, (name, it)| all.with(name, brief(it)));
        written_event(&shown).to_string()
    }
}

impl Display for FalsePart {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let verdict = if self.is_missing { "neither true nor false" } else { "false" };
        write!(f, "{} is {verdict}", quoted(&self.text, PART_WIDTH))?;
        match &self.values.0[..] {
            [] => Ok(()),
            [(name, value)] if *name == *self.text && !value.is_missing() => Ok(()),
            _ => write!(f, ": {}", self.values),
        }
    }
}
