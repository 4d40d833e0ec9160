//! Warnings about patterns that are legal but probably not what was meant.

use std::ops::Range;

use cep_core::{
    Schema,
    expr::{Comparison, Expr, Op},
};
use foldhash::HashMap;

use super::{glushkov::reachable, resolver::Resolver, shape::ShapeOrigin};
use crate::{
    automaton::{NameId, Pattern, Report, Selection, Window},
    dfa::{Values, satisfiable, satisfiable_by},
    syntax::{Body, Name, Shape, ShapeKind, did_you_mean},
};

/// Where the parts of a pattern are written.
pub(super) struct Origins<'a> {
    pub name: &'a Range<usize>,
    pub body: &'a Body,
    pub steps: Vec<ShapeOrigin>,
    pub absences: Vec<ShapeOrigin>,
}

impl Resolver<'_> {
    pub fn lint(&mut self, pattern: &Pattern, origins: &Origins<'_>) {
        self.lint_conditions(pattern, origins);
        self.lint_early_reads(pattern, origins);
        self.lint_emitted_names(pattern, origins.body);
        if let (Some(Window::Events(span)), Some(within)) = (pattern.window, &origins.body.within) {
            let shortest = shortest_match(pattern);
            if shortest > span {
                let message = format!("no match fits in this window: the shortest takes {shortest} events");
                self.warn(&within.range, message, "");
            }
        }
        if !pattern.is_assumption {
            self.lint_bounds(pattern, origins);
            if let Some(repeat) = leading_loop(&origins.body.shape).filter(|_| pattern.report == Report::All) {
                let message = "a repetition at the start gives one match for each event that it could start at";
                self.warn(repeat, message, "`report ends` is usually meant; or `report earliest` or `report longest`");
            }
        }
    }

    /// Finds a type that is one slip away from a declared one. Short names are all close to each other.
    pub fn lint_type(&mut self, name: &Name) {
        let definitions = self.definitions;
        let is_known =
            definitions.patterns.contains(&name.value) || definitions.fields.contains_key(&Some(name.value.clone()));
        if is_known || name.chars().count() < 4 {
            return;
        }
        if let Some(close) = did_you_mean(name, definitions.declared_types.iter().map(|it| it.as_str())) {
            let message = format!("`{}` is not declared; did you mean `{close}`?", name.value);
            self.warn(&name.range, message, "if it is a type of its own, declare it too");
        }
    }

    /// Finds a backslash in a literal that was probably meant as itself, as in `"C:\temp"`.
    pub fn lint_escapes(&mut self, range: &Range<usize>) {
        let Some((letter, meaning)) = self
            .source
            .text()
            .get(range.clone())
            .filter(|written| !written.trim_start_matches(['(', ' ']).starts_with('r'))
            .and_then(doubtful_escape)
        else {
            return;
        };
        let message = format!("`\\{letter}` in this text is {meaning}, not a backslash and `{letter}`");
        self.warn(
            range,
            message,
            "write `\\\\` for a backslash; if the character is meant, write its code, as in `\\u0009`",
        );
    }

    fn lint_conditions(&mut self, pattern: &Pattern, origins: &Origins<'_>) {
        let values = if self.compares_lists { Values::Lists } else { Values::Single };
        let is_impossible = |condition: &Expr| !satisfiable_by(values, &[(condition, true)]);
        for (step, origin) in pattern.steps.iter().zip(&origins.steps) {
            if is_impossible(&step.guard.to_expr()) {
                self.warn(&origin.range, "this step can never accept an event", "its condition cannot be true");
            }
        }
        for (absence, origin) in pattern.absences.iter().zip(&origins.absences) {
            if is_impossible(&absence.guard.to_expr()) {
                self.warn(&origin.range, "no event can break this absence", "its condition cannot be true");
            }
        }
        for (condition, written) in [(&pattern.having, &origins.body.having), (&pattern.until, &origins.body.until)] {
            if let Some((_, written)) = condition.as_ref().zip(written.as_ref()).filter(|it| is_impossible(it.0)) {
                self.warn(&written.range, "this condition can never be true", "");
            }
        }
        if let (Some(until), Some(written), false) = (&pattern.until, &origins.body.until, pattern.sees_input) {
            let is_type = |name| Expr::compare(Expr::field(Schema::TYPE), Comparison::Equal, Expr::Literal(name));
            let is_seen = Expr::Apply(Op::Or, pattern.inputs.iter().map(|name| is_type(name.clone().into())).collect());
            if !is_impossible(until) && !satisfiable(&[(until, true), (&is_seen, true)]) {
                let help = "a pattern that names only patterns sees only their matches";
                self.warn(&written.range, "this is true of no event that the pattern sees", help);
            }
        }
    }

    /// Finds steps that read what no partial match can have taken when they are tested.
    fn lint_early_reads(&mut self, pattern: &Pattern, origins: &Origins<'_>) {
        let mut steps_after: HashMap<Option<NameId>, Vec<bool>> = HashMap::default();
        for (step, origin) in origins.steps.iter().enumerate() {
            for index in origin.reads.clone() {
                let (name, range) = (self.reads[index].name, self.reads[index].range.clone());
                if steps_after.entry(name).or_insert_with(|| steps_that_follow(pattern, name))[step] {
                    continue;
                }
                let message = match name {
                    Some(name) => format!("`{}` cannot have taken an event yet", pattern.names[name]),
                    None => "`prev` is always missing here, where a match starts".to_owned(),
                };
                let help = "a step knows only the events taken before it; `having` and absences know the whole match";
                self.warn(&range, message, help);
            }
        }
    }

    /// Finds `having total > 5` beside `emit total = …`, where nothing else suggests a field of that name.
    fn lint_emitted_names(&mut self, pattern: &Pattern, body: &Body) {
        let Some(having) = &body.having else { return };
        for (name, _) in &pattern.emit {
            let mut uses = self.uses.iter().filter(|used| used.field.name == *name);
            let is_bare = pattern.having.iter().any(|it| it.contains(|part| *part == Expr::field(name)));
            if let Some(range) = uses.clone().next().map(|first| first.range.clone())
                && is_bare
                && uses.all(|used| having.range.contains(&used.range.start))
            {
                let message = format!("this reads the last event's field `{name}`, not the one that `emit` makes");
                self.warn(&range, message, "to use one expression in both, give it a name with `let`");
            }
        }
    }

    fn lint_bounds(&mut self, pattern: &Pattern, origins: &Origins<'_>) {
        if pattern.time_window().is_some() || pattern.idle.is_some() || pattern.until.is_some() {
            return;
        }
        let can_linger = pattern.links().any(|link| link.selection != Selection::Strict);
        let holds_back = pattern.report == Report::Longest
            && pattern.positions.iter().any(|position| !position.exits.is_empty() && !position.links.is_empty());
        let help = "give it a window, as in `within 1h`, or end its keys with `idle` or `until`";
        if pattern.window.is_none() && (can_linger || pattern.longest_match().is_none()) {
            let cause = if can_linger { "wait" } else { "grow" };
            let message =
                format!("the memory of `{}` is unbounded: its partial matches can {cause} for ever", pattern.name);
            self.warn(origins.name, message, help);
        } else if let Some(report) = origins.body.report.as_ref().filter(|_| holds_back) {
            self.warn(&report.range, "a match can wait for ever to see whether a longer one follows", help);
        }
    }
}

/// The first escape of a written text that seems to be a slip, and what it stands for.
fn doubtful_escape(written: &str) -> Option<(char, &'static str)> {
    let text = written.trim_matches(['(', ')', ' ', '"']);
    let (head, _) = text.split_once('\\')?;
    let starts_with_word = |text: &str| text.chars().take(2).filter(|c| c.is_alphabetic()).count() == 2;
    let is_extension = |end: &str| (2..=4).contains(&end.len()) && end.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let has_drive =
        head.strip_suffix(':').is_some_and(|head| head.rsplit([' ', '"', '=']).next().is_some_and(|it| it.len() == 1));
    // A path has a drive, a variable, other backslashes or an extension, and an account has a domain in capitals.
    let is_path = has_drive
        || head.ends_with(['%', '~'])
        || ["", ".", ".."].contains(&head) && !text.starts_with("\\\\")
        || head.len() > 1 && head.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit())
        || text.split("\\\\").skip(1).any(starts_with_word)
        || text.rsplit_once('.').is_some_and(|(_, end)| is_extension(end));
    let mut rest = text;
    while let Some((_, escaped)) = rest.split_once('\\') {
        let letter = escaped.chars().next()?;
        let is_name = has_drive || is_path && starts_with_word(escaped);
        match letter {
            // Hardly anyone means these two, and `\b` is a regular expression's word boundary.
            'b' => return Some((letter, "a backspace")),
            'f' => return Some((letter, "a form feed")),
            'n' if is_name => return Some((letter, "a line break")),
            'r' if is_name => return Some((letter, "a carriage return")),
            't' if is_name => return Some((letter, "a tab")),
            _ => rest = &escaped[letter.len_utf8()..],
        }
    }
    None
}

/// For each step, whether it can come at some point after one with this name (or after any, without a name).
fn steps_that_follow(pattern: &Pattern, name: Option<NameId>) -> Vec<bool> {
    let next = |position: usize| pattern.positions[position].links.iter().map(|link| link.to);
    let count = pattern.positions.len();
    let named = (0..count).filter(|&at| name.is_none() || pattern.steps[pattern.positions[at].step].name == name);
    let mut follows = vec![false; pattern.steps.len()];
    for (position, is_reached) in pattern.positions.iter().zip(reachable(count, named.flat_map(next), next)) {
        follows[position.step] |= is_reached;
    }
    follows
}

fn shortest_match(pattern: &Pattern) -> u64 {
    let mut length = vec![u64::MAX; pattern.positions.len()];
    pattern.starts.iter().for_each(|link| length[link.to] = 1);
    // Positions are numbered breadth first, so the first exit is the nearest.
    for (index, position) in pattern.positions.iter().enumerate() {
        if !position.exits.is_empty() {
            return length[index];
        }
        position.links.iter().for_each(|link| length[link.to] = length[link.to].min(length[index].saturating_add(1)));
    }
    0
}

/// A repetition without a maximum that a shape begins with.
fn leading_loop(shape: &Shape) -> Option<&Range<usize>> {
    match &shape.value {
        ShapeKind::Repeat { max: None, .. } => Some(&shape.range),
        ShapeKind::Repeat { shape, .. } | ShapeKind::Select(_, shape) => leading_loop(shape),
        ShapeKind::Sequence(parts) => {
            leading_loop(parts.iter().find(|part| !matches!(part.value, ShapeKind::Absence { .. }))?)
        }
        ShapeKind::Choice(parts) | ShapeKind::All(parts) => parts.iter().find_map(leading_loop),
        ShapeKind::Step { .. } | ShapeKind::Absence { .. } | ShapeKind::Complement(_) => None,
    }
}
