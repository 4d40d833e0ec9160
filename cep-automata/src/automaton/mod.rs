//! The one compiled form of a pattern: a position automaton (Glushkov's construction).
//!
//! The matcher, the forecaster, uncertainty and the verifier all work from it. It is meant for
//! Portent's own crates; hosts need only `Rules`.

use cep_core::{
    EventRef, Kind, Schema, Span, Text, Value,
    expr::{Comparison, Expr, Field},
};
pub use cep_core::{aggregates::Aggregate, windowing::Windowing};

/// An index into [`Pattern::steps`]. Steps are numbered in the order in which they are written.
pub type StepId = usize;
/// An index into [`Pattern::positions`].
pub type PositionId = usize;
/// An index into [`Pattern::names`].
pub type NameId = usize;

/// A compiled pattern or window, or the body of an `assume never`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pattern {
    /// Its name. Assumptions are called `assumption 1`, `assumption 2` and so on.
    pub name: Text,
    /// Whether it is the body of an `assume never`.
    pub is_assumption: bool,
    /// The same for two patterns that are written alike, whatever their layout, comments and `let` names.
    pub fingerprint: String,
    /// Every field that it reads; a [`Field::index`] points in here.
    pub fields: Vec<Text>,
    /// What it needs those fields to hold.
    pub expectations: Vec<Expectation>,
    /// The names given to steps.
    pub names: Vec<Text>,
    /// The steps.
    pub steps: Vec<Step>,
    /// The points: each step, once for each of its repetition counts and each set of `all` parts still to come.
    /// Every one can be reached from a start and can reach an exit.
    pub positions: Vec<Position>,
    /// The links that take a match's first event. Their selection is `Any` and their absences are leading ones.
    pub starts: Vec<Link>,
    /// The absences, at most 64.
    pub absences: Vec<Absence>,
    /// What its expressions know from other events; a `Slot::index` points in here.
    pub slots: Vec<SlotSource>,
    /// `by`
    pub key: Vec<Field>,
    /// What each of those is, if any is computed; otherwise empty.
    pub computed_key: Vec<Expr>,
    /// `every` or `gap`, which makes it a window. It then has one step, and its slots run over the window's events.
    pub windowing: Option<Windowing>,
    /// Whether it names a window with `every`, whose results another such counts just before their time.
    pub follows_window: bool,
    /// `throttle`
    pub throttle: Option<Span>,
    /// Whether the rules show that its steps may compare a list.
    pub compares_lists: bool,
    /// `within`
    pub window: Option<Window>,
    /// `having`, tested on the last event once that is taken.
    pub having: Option<Expr>,
    /// `report`
    pub report: Report,
    /// `emit`, computed like `having`.
    pub emit: Vec<(Text, Expr)>,
    /// `until`, which reads one event.
    pub until: Option<Expr>,
    /// `idle`
    pub idle: Option<Span>,
    /// `confidence`
    pub confidence: Option<f64>,
    /// The file that `network` names.
    pub network: Option<Text>,
    /// The patterns whose matches it sees.
    pub inputs: Vec<Text>,
    /// False if it names only patterns, and so sees no input event.
    pub sees_input: bool,
    /// Whether the events that its matches become have the field [`Pattern::CARRIED`].
    pub carries_events: bool,
}

/// The type and the condition that an event must have.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Guard {
    /// None stands for `event`: any type, or none.
    pub event_type: Option<Text>,
    /// [`Expr::TRUE`] if none is written.
    pub condition: Expr,
}

/// A step, which takes one event.
#[derive(Clone, Debug)]
pub struct Step {
    /// Its name, which several steps may share.
    pub name: Option<NameId>,
    /// What it accepts.
    pub guard: Guard,
}

/// Where a partial match stands after its step has taken an event.
#[derive(Clone, Debug)]
pub struct Position {
    /// The step that takes an event on the way in.
    pub step: StepId,
    /// The ways on, ordered by the step that they lead to.
    pub links: Vec<Link>,
    /// The ways to finish here, each with the trailing absences that it must pass. Empty if there is none.
    pub exits: Vec<AbsenceSet>,
}

/// A way to take one more event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Link {
    /// The position whose step takes it.
    pub to: PositionId,
    /// Which events may be passed over on the way.
    pub selection: Selection,
    /// The absences that must hold over those events.
    pub absences: AbsenceSet,
}

/// Which of a key's events a link may pass over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Selection {
    /// None.
    Strict,
    /// Those that no open link from the same position accepts.
    #[default]
    Next,
    /// Any.
    Any,
}

/// A set of indices into [`Pattern::absences`], one bit each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct AbsenceSet(pub u64);

/// `no X`: a filter on finished matches.
#[derive(Clone, Debug)]
pub struct Absence {
    /// The events that break it. Its slots are those of the finished match.
    pub guard: Guard,
    /// Where it stands.
    pub place: Place,
    /// `for`, which an inner absence never has.
    pub duration: Option<Span>,
}

/// Where an absence stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// Before the first event; it is only on [`Pattern::starts`].
    Leading,
    /// Between two events; it is only on [`Position::links`].
    Inner,
    /// After the last event; it is only on [`Position::exits`].
    Trailing,
}

/// A value that is summed up from other events.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SlotSource {
    /// Which events.
    pub over: Over,
    /// What is read from each; it reads only that event. `count(a)` counts [`Expr::TRUE`].
    pub argument: Expr,
    /// How the readings are summed up.
    pub aggregate: Aggregate,
}

/// The events behind a slot.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Over {
    /// Those that the steps with this name have taken so far.
    Named(NameId),
    /// Those that any step has taken so far: `prev`.
    Taken,
    /// The key's latest events that a guard accepts. Slots inside the guard come earlier in [`Pattern::slots`].
    Recent(Guard, Reach),
    /// The two bounds of a window, of which the `First` is `window.start` and the `Last` is `window.end`.
    Bounds,
}

/// How far a look-back goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reach {
    /// Back to so much before the event being tested, or over so many of the events that it accepts.
    pub extent: Window,
    /// Whether the event being tested is among them.
    pub is_trailing: bool,
}

impl Reach {
    /// How much time it goes back, unless it goes by events.
    pub fn span(self) -> Option<Span> {
        if let Window::Time(span) = self.extent { Some(span) } else { None }
    }
}

/// How far a match may stretch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Window {
    /// Last time minus first time is at most this.
    Time(Span),
    /// It spans at most this many of its key's events.
    Events(u64),
}

/// Which of a key's matches are reported.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Report {
    /// Every match.
    #[default]
    All,
    /// For each event that ends a match, the first such match.
    Ends,
    /// No overlaps; the first to finish wins.
    Earliest,
    /// No overlaps; the earliest start wins, then the latest end.
    Longest,
}

/// What a field must hold, if it is not missing, because it is declared so or because of how it is used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expectation {
    /// The type of the events meant; none for every event.
    pub event_type: Option<Text>,
    /// The field.
    pub field: Field,
    /// `Float` stands for any number, and `Time` also admits text that is a time. Each admits a list of itself.
    /// None stands for a value of any kind, but no list.
    pub kind: Option<Kind>,
    /// Why, in words that can follow "but": ``it is declared `int` `` or ``it is used in `speed > 10` ``.
    pub reason: String,
}

impl Guard {
    /// The type and the condition as one condition.
    pub fn to_expr(&self) -> Expr {
        let type_test = self.event_type.iter().map(|name| {
            Expr::compare(Expr::field(Schema::TYPE), Comparison::Equal, Expr::Literal(name.clone().into()))
        });
        Expr::all(type_test.chain(self.condition.conjuncts().into_iter().cloned()))
    }
}

impl AbsenceSet {
    /// No absence.
    pub const EMPTY: Self = Self(0);

    /// Whether it holds no absence.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The indices that it holds.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = usize> {
        set_bits(self.0)
    }
}

/// The indices of the bits that are set, lowest first.
#[inline]
pub fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(lowest)
    })
}

impl Pattern {
    /// The field in which a match brings its own events to the patterns that take it.
    pub const CARRIED: &str = "\0events";

    /// The name of a step; for one without, its type or `event`.
    pub fn step_name(&self, step: StepId) -> &str {
        let step = &self.steps[step];
        step.name.map(|name| &self.names[name]).or(step.guard.event_type.as_ref()).map_or("event", Text::as_str)
    }

    /// The schema of the events that its matches become, if they have these fields.
    pub fn match_schema(&self, emitted: &[Text]) -> Schema {
        let key = self.key.iter().map(|field| &field.name);
        let carried = self.carries_events.then(|| Self::CARRIED.into());
        Schema::new([&Schema::TYPE.into()].into_iter().chain(emitted).chain(key).chain(&carried))
    }

    /// The values of an event's key.
    pub fn key_of<'a>(&'a self, event: EventRef<'a>) -> impl Iterator<Item = Value> {
        self.key.iter().enumerate().map(move |(place, field)| match self.computed_key.get(place) {
            Some(computed) => computed.evaluate(&event),
            None => event.get(&field.name),
        })
    }

    /// What a field of its key is computed from, unless it is the event's own field of that name.
    pub fn computed(&self, key_field: &str) -> Option<&Expr> {
        let computed = self.computed_key.get(self.key.iter().position(|field| field.name == key_field)?)?;
        (*computed != Expr::field(key_field)).then_some(computed)
    }

    /// Whether it is a window that closes before the events at its end.
    #[inline]
    pub fn closes_early(&self) -> bool {
        self.windowing.as_ref().is_some_and(Windowing::is_fixed)
    }

    /// How long after its first event a match can be affected by another, if there is a limit.
    pub fn lifetime(&self) -> Option<Span> {
        let window = self.time_window().or(self.links().next().is_none().then_some(Span::ZERO))?;
        let trailing = self.absences.iter().filter(|absence| absence.place == Place::Trailing);
        Some(window + trailing.filter_map(|absence| absence.duration).max().unwrap_or_default())
    }

    /// Each of its look-backs.
    pub fn look_backs(&self) -> impl Iterator<Item = (&Guard, Reach)> {
        self.slots
            .iter()
            .filter_map(|slot| if let Over::Recent(guard, reach) = &slot.over { Some((guard, *reach)) } else { None })
    }

    /// Each of its expressions.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let conditions = self.guards().map(|guard| &guard.condition).chain(&self.having).chain(&self.until);
        let emitted = self.emit.iter().map(|(_, value)| value);
        conditions.chain(self.slots.iter().map(|slot| &slot.argument)).chain(emitted).chain(&self.computed_key)
    }

    /// The same pattern, with each of its expressions replaced.
    #[must_use]
    pub fn rewritten(&self, replace: impl Fn(&Expr) -> Expr) -> Self {
        let (mut copy, replace) = (self.clone(), |expr: &mut Expr| *expr = replace(expr));
        copy.steps.iter_mut().for_each(|step| replace(&mut step.guard.condition));
        copy.absences.iter_mut().for_each(|absence| replace(&mut absence.guard.condition));
        for slot in &mut copy.slots {
            replace(&mut slot.argument);
            if let Over::Recent(guard, _) = &mut slot.over {
                replace(&mut guard.condition);
            }
        }
        let emitted = copy.emit.iter_mut().map(|(_, value)| value);
        emitted.chain(&mut copy.having).chain(&mut copy.until).chain(&mut copy.computed_key).for_each(replace);
        copy
    }

    /// Has it refuse the events that hold a list in a field that it reads.
    pub fn refuse_lists(&mut self, reason: &str) {
        let fields = self.fields.iter().enumerate().filter(|(_, name)| *name != Schema::TYPE);
        self.expectations.extend(fields.map(|(index, name)| Expectation {
            event_type: None,
            field: Field { name: name.clone(), index },
            kind: None,
            reason: reason.to_owned(),
        }));
    }

    /// The guard that an event must pass to enter a position.
    pub fn guard_of(&self, position: PositionId) -> &Guard {
        &self.steps[self.positions[position].step].guard
    }

    /// Every guard: of the steps, the absences and the look-backs.
    pub fn guards(&self) -> impl Iterator<Item = &Guard> {
        self.steps
            .iter()
            .map(|step| &step.guard)
            .chain(self.absences.iter().map(|absence| &absence.guard))
            .chain(self.look_backs().map(|(guard, _)| guard))
    }

    /// Every link between two positions.
    pub fn links(&self) -> impl Iterator<Item = &Link> {
        self.positions.iter().flat_map(|position| &position.links)
    }

    /// The length of a time window.
    #[inline]
    pub fn time_window(&self) -> Option<Span> {
        if let Some(Window::Time(span)) = self.window { Some(span) } else { None }
    }

    /// The most events that a match can take, unless something repeats without limit.
    pub fn longest_match(&self) -> Option<usize> {
        // Kahn's topological order; a position that it never reaches lies on or behind a cycle.
        let mut links_in = vec![0_usize; self.positions.len()];
        self.links().for_each(|link| links_in[link.to] += 1);
        let mut ready: Vec<_> = (0..links_in.len()).filter(|&position| links_in[position] == 0).collect();
        let mut length = vec![1; links_in.len()];
        while let Some(from) = ready.pop() {
            for link in &self.positions[from].links {
                length[link.to] = length[link.to].max(length[from] + 1);
                links_in[link.to] -= 1;
                if links_in[link.to] == 0 {
                    ready.push(link.to);
                }
            }
        }
        links_in.iter().all(|&count| count == 0).then(|| length.into_iter().max().unwrap_or(0))
    }
}
