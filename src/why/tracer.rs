//! Looks into one pattern: splits its events into keys, and keeps those within a bound on memory.

use std::{
    collections::HashMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::Arc,
};

use cep_automata::automaton::{Over, Pattern, Window};
use cep_core::expr::{Expr, Slot};

use super::{
    conditions::written,
    explanation::{Explanation, NamedValues, Sighting, Trail, Wording},
    key::{Key, Ledger},
    misses::{Misses, named_key, trail},
    outline::{Outline, slots_of},
    path::Path,
    question::Focus,
    steps::Steps,
};
use crate::{Event, Match, Text, Time, Value};

/// A sweep is not worth starting for fewer new things than this.
const MIN_GROWTH: usize = 4096;
/// What a key costs besides the things that it holds.
const KEY_SIZE: usize = 3;
const OTHER_KEYS: usize = 3;

/// The same in every run, and so is the answer.
type FixedHasher = BuildHasherDefault<DefaultHasher>;

pub(super) struct Tracer {
    ledger: Ledger,
    keys: HashMap<Vec<Value>, Key, FixedHasher>,
    /// How many events, partial matches and keys it may hold.
    capacity: usize,
    /// The growth at which the next sweep is due.
    next_sweep: u64,
    /// Only the keys whose hashes end in so many zero bits are followed.
    sampled_bits: u32,
    events: u64,
    extent: Option<(Time, Time)>,
    other_keys: Vec<Vec<Value>>,
    matches: u64,
    first_match: Option<Trail>,
}

impl Tracer {
    pub fn new(pattern: &Arc<Pattern>, focus: Focus, misses: usize, capacity: usize) -> Self {
        let outline = Outline::new(pattern);
        let (steps, misses) = (Steps::new(&outline), Misses::new(misses));
        Self {
            ledger: Ledger {
                outline,
                focus,
                steps,
                misses,
                matched: 0,
                unfollowed: 0,
                is_any_exhausted: true,
                events: 0,
                work: 0,
                growth: 0,
            },
            keys: HashMap::default(),
            capacity,
            next_sweep: 0,
            sampled_bits: 0,
            events: 0,
            extent: None,
            other_keys: Vec::new(),
            matches: 0,
            first_match: None,
        }
    }

    fn key_of(&self, event: &Event) -> Option<Vec<Value>> {
        let values = self.ledger.outline.pattern.key_of(event.into());
        values.map(|value| Some(value).filter(|value| !value.is_missing())).collect()
    }

    fn is_followed(&self, key: &[Value]) -> bool {
        self.sampled_bits == 0 || FixedHasher::new().hash_one(key).trailing_zeros() >= self.sampled_bits
    }

    /// Takes the next event that the pattern sees, before any match on it.
    pub fn push(&mut self, event: &Event) {
        let (time, key) = (event.time(), self.key_of(event));
        self.ledger.events += 1;
        self.ledger.steps.is_counted = self.ledger.focus.meets(time, time);
        let Some(key) = key else { return self.ledger.steps.count(event, false) };
        if !self.ledger.focus.has_key(&key) {
            let place = if self.ledger.focus.is_slip_for(&key) { 0 } else { self.other_keys.len() };
            if place < OTHER_KEYS && !self.other_keys.contains(&key) {
                self.other_keys.insert(place, key);
                self.other_keys.truncate(OTHER_KEYS);
            }
            return;
        }
        self.extent = Some((self.extent.map_or(time, |(first, _)| first), time));
        self.events += u64::from(self.ledger.steps.is_counted);
        self.ledger.steps.count(event, true);
        if self.ledger.growth >= self.next_sweep {
            self.sweep(time);
        }
        let sighting = Sighting { event: Arc::new(event.clone()), seq: self.ledger.events };
        if let Some(state) = self.keys.get_mut(&key) {
            state.push(&key, sighting, true, &mut self.ledger);
        } else if self.is_followed(&key) {
            let mut state = Key::default();
            state.push(&key, sighting, true, &mut self.ledger);
            self.keys.extend((state.len() > 0).then_some((key, state)));
        } else if !self.ledger.outline.pattern.slots.iter().any(|slot| matches!(slot.over, Over::Recent(..))) {
            Key::default().push(&key, sighting, false, &mut self.ledger);
        }
    }

    /// The key of a match, if that is asked about.
    fn key_of_match(&self, found: &Match<'_>) -> Option<Vec<Value>> {
        Some(found.key().map(|(_, value)| value.clone()).collect::<Vec<_>>())
            .filter(|key| self.ledger.focus.has_key(key))
    }

    /// Takes a match of the pattern.
    pub fn push_match(&mut self, found: &Match<'_>) {
        let (Some(key), pattern) = (self.key_of_match(found), &self.ledger.outline.pattern) else { return };
        if self.ledger.focus.meets(found.start(), found.time()) {
            self.matches += 1;
            self.first_match.get_or_insert_with(|| Trail {
                bounds: pattern.windowing.as_ref().map(|_| (found.start(), found.end())),
                ..trail(pattern, &key, Path::of_match(found).as_deref())
            });
        }
        if self.is_followed(&key) {
            self.keys.entry(key).or_default().report(found, &mut self.ledger);
        }
    }

    /// Takes a match of the pattern's [`lenient`] copy. If `is_open`, it came only after the input's end.
    pub fn push_lenient_match(&mut self, found: &Match<'_>, is_open: bool) {
        let Some(key) = self.key_of_match(found) else { return };
        let is_followed = self.is_followed(&key);
        match (self.ledger.outline.pattern.windowing.is_some(), self.keys.get_mut(&key)) {
            (true, Some(state)) => state.judge_window(&key, found, is_open, &mut self.ledger),
            // A key that has been left out may be throttled.
            (true, None) if self.ledger.outline.throttle.is_some() && !is_followed => {
                self.ledger.unfollowed += u64::from(self.ledger.focus.meets(found.start(), found.time()));
            }
            (true, None) => Key::default().judge_window(&key, found, is_open, &mut self.ledger),
            (false, Some(state)) if !is_open => state.report_unthrottled(found, &mut self.ledger),
            (false, _) => {}
        }
    }

    /// Drops what has run out. If too much is left, it gives up details first, and then half of the keys at a time.
    fn sweep(&mut self, time: Time) {
        let mut size = self.retain(|values, key, ledger| {
            key.pass_time(time, &ledger.outline);
            key.settle(values, time, ledger);
        });
        if size > self.capacity {
            size = self.retain(|values, key, ledger| {
                key.shed(values, ledger);
                key.settle(values, time, ledger);
            });
        }
        while size > self.capacity {
            self.sampled_bits += 1;
            let bits = self.sampled_bits;
            size = self.retain(|values, key, ledger| {
                if FixedHasher::new().hash_one(values).trailing_zeros() < bits {
                    ledger.unfollowed += std::mem::take(key).undecided();
                }
            });
        }
        self.keys.shrink_to(2 * self.keys.len());
        self.next_sweep = self.ledger.growth + (size / 2).max(MIN_GROWTH.min(self.capacity)) as u64;
    }

    /// Works on each key, drops the empty ones, and gives the size of the rest.
    fn retain(&mut self, work: impl Fn(&[Value], &mut Key, &mut Ledger)) -> usize {
        let mut size = 0;
        self.keys.retain(|values, key| {
            work(values, key, &mut self.ledger);
            let len = key.len();
            size += if len > 0 { len + KEY_SIZE } else { 0 };
            len > 0
        });
        size
    }

    /// The input has ended, and time has come this far.
    pub fn finish(mut self, time: Time, is_whole: bool) -> Explanation {
        self.retain(|values, key, ledger| key.finish(values, time, ledger));
        let Ledger { outline, focus, steps, misses, matched, unfollowed, is_any_exhausted, .. } = self.ledger;
        let pattern = &*outline.pattern;
        let (outcomes, misses) = misses.finish(pattern, matched + unfollowed > 0);
        let is_empty = self.events == 0;
        let other_keys = self.other_keys.iter().filter(|_| self.extent.is_none());
        Explanation {
            pattern: pattern.name.clone(),
            key: NamedValues(focus.key.into_iter().map(|(at, value)| (pattern.key[at].name.clone(), value)).collect()),
            period: focus.period.map(|period| period.into_inner()),
            events: self.events,
            extent: self.extent.filter(|_| is_empty),
            other_keys: other_keys.map(|key| named_key(pattern, key)).collect(),
            matches: self.matches,
            first_match: self.first_match,
            steps: steps.counts(pattern),
            matched,
            outcomes,
            unfollowed,
            keys_sampled: 1_u64.checked_shl(self.sampled_bits).unwrap_or(u64::MAX),
            is_any_exhausted,
            is_whole,
            misses,
            wording: wording(pattern),
        }
    }
}

/// A copy of a pattern that gives what its `throttle` holds back. That of a window gives every window, and emits what
/// `having` reads.
pub(super) fn lenient(pattern: &Pattern) -> Option<Pattern> {
    let mut copy = (pattern.throttle.is_some() || pattern.windowing.is_some()).then(|| pattern.clone())?;
    let having = copy.having.take_if(|_| pattern.windowing.is_some());
    let emitted = |index| (Text::from(format!("\0{index}")), Expr::Slot(Slot { label: "".into(), index }));
    (copy.throttle, copy.emit) = (None, having.iter().flat_map(slots_of).map(emitted).collect());
    Some(copy)
}

fn wording(pattern: &Pattern) -> Wording {
    let key: Vec<_> = pattern.key.iter().map(|field| field.name.clone()).collect();
    Wording {
        fields: pattern
            .fields
            .iter()
            .filter(|field| !key.contains(field) || pattern.computed(field).is_some())
            .cloned()
            .collect(),
        key: key.iter().map(|name| pattern.computed(name).map_or(name.clone(), |it| written(it).into())).collect(),
        within: match pattern.window {
            Some(Window::Time(span)) => format!("within {span}"),
            Some(Window::Events(count)) => format!("within {count} events"),
            None => String::new(),
        },
        report: format!("report {}", pattern.report),
        until: pattern.until.iter().map(|until| format!("until {}", written(until))).collect(),
        idle: pattern.idle.iter().map(|idle| format!("idle {idle}")).collect(),
        throttle: pattern.throttle.iter().map(|span| format!("throttle {span}")).collect(),
        is_window: pattern.windowing.is_some(),
        origin: None,
    }
}
