//! A key's finished matches that cannot be reported yet.

use std::{borrow::Cow, collections::BTreeMap, slice};

use cep_automata::plan::{Plan, Start};
use cep_core::{Time, Value};
use serde::{Deserialize, Serialize};

use super::{
    buckets::Buckets,
    context::Context,
    join_index::{Index, Item},
};
use crate::state::{
    entry::{Entry, Taken},
    store::Store,
};

/// A finished match, with its `emit` fields. One that is held under a `throttle` has after those when it finished.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Finished {
    /// Never empty.
    pub path: Vec<Taken>,
    pub fields: Vec<Value>,
}

impl Finished {
    pub fn start(&self) -> Start {
        self.path[0].start()
    }

    pub fn end(&self) -> u64 {
        self.path[self.path.len() - 1].seq
    }

    /// Whether `report longest` prefers it: by start, then latest end, then as words.
    pub fn outranks(&self, other: &Self) -> bool {
        let by_span = self.start().seq.cmp(&other.start().seq).then(other.end().cmp(&self.end()));
        by_span
            .then_with(|| self.path.iter().map(|taken| taken.seq).cmp(other.path.iter().map(|taken| taken.seq)))
            .is_lt()
    }
}

/// A match whose trailing absences are still open.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pending {
    pub found: Finished,
    pub frame: Vec<Value>,
    /// Each absence, and the last time at which an event breaks it.
    pub absences: Vec<(usize, Time)>,
    /// Of the matches in one group, only the first that survives is reported.
    pub group: u64,
    /// How many matches it stands for: one, unless they are only counted.
    pub count: u128,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Waiting {
    pending: BTreeMap<u64, Pending>,
    /// Snapshots have a place for an index here. It is left empty, since `index` is built as it is needed.
    saved_index: Buckets<u64>,
    /// Under `report longest`, the best decided match from each start.
    pub held: BTreeMap<u64, Finished>,
    /// The deadline of the last `Release` timer set.
    pub release_at: Option<Time>,
    #[serde(skip)]
    index: PendingIndex,
}

/// The pending matches by what their absences join on. Those that have gone stay in it until they are the majority.
#[derive(Clone, Debug, Default)]
struct PendingIndex {
    items: Index<Indexed>,
    /// The first id that it has not been shown.
    next_id: u64,
    added: usize,
}

/// The id and the frame of a pending match.
#[derive(Clone, Debug)]
struct Indexed(u64, Vec<Value>);

impl Item<()> for Indexed {
    fn position(&self, _: Context<'_>) -> u32 {
        0
    }

    fn frame<'a>(&'a self, _: Context<'_>, (): &'a ()) -> Cow<'a, [Value]> {
        Cow::Borrowed(&self.1)
    }
}

impl Waiting {
    pub fn is_empty(&self) -> bool {
        self.pending.is_empty() && self.held.is_empty()
    }

    pub fn len(&self) -> usize {
        self.pending.len() + self.held.len()
    }

    /// The memory that it takes for its first match, since a tree makes room for many.
    pub fn first_bytes(&self) -> usize {
        const NODE_ITEMS: usize = 11;
        let pending = usize::from(!self.pending.is_empty()) * size_of::<(u64, Pending)>();
        let held = usize::from(!self.held.is_empty()) * size_of::<(u64, Finished)>();
        size_of::<Self>() + NODE_ITEMS * (pending + held)
    }

    pub fn matches(&self) -> u128 {
        let mut last_group = None;
        let rivals_once = self.pending().filter(|pending| last_group.replace(pending.group) != Some(pending.group));
        rivals_once.map(|pending| pending.count).fold(self.held.len() as u128, u128::saturating_add)
    }

    pub fn pending(&self) -> impl ExactSizeIterator<Item = &Pending> {
        self.pending.values()
    }

    pub fn all(&self) -> impl Iterator<Item = &Finished> {
        self.pending().map(|pending| &pending.found).chain(self.held.values())
    }

    pub fn all_mut(&mut self) -> impl Iterator<Item = &mut Finished> {
        self.pending.values_mut().map(|pending| &mut pending.found).chain(self.held.values_mut())
    }

    pub fn add(&mut self, id: u64, pending: Pending) {
        self.pending.insert(id, pending);
    }

    /// Takes the matches of another, whose ids may be older.
    pub fn append(&mut self, other: Self) {
        self.pending.extend(other.pending);
        self.held.extend(other.held.into_values().map(|found| (found.start().seq, found)));
        (self.release_at, self.index) = (other.release_at, PendingIndex::default());
    }

    /// Gives the pending matches other ids, in the same order.
    pub fn renumber(&mut self, new_id: impl Fn(u64) -> Option<u64>) {
        let mut groups = BTreeMap::new();
        let renumbered = std::mem::take(&mut self.pending).into_iter().filter_map(|(id, pending)| {
            let id = new_id(id)?;
            Some((id, Pending { group: *groups.entry(pending.group).or_insert(id), ..pending }))
        });
        (self.pending, self.index) = (renumbered.collect(), PendingIndex::default());
    }

    /// Takes a pending match whose absences have held, and drops the rest of its group.
    pub fn decide(&mut self, id: u64) -> Option<Pending> {
        let decided = self.pending.remove(&id)?;
        while let Some((&next, _)) = self.pending.range(id..).next().filter(|(_, next)| next.group == decided.group) {
            self.pending.remove(&next);
        }
        Some(decided)
    }

    /// Drops the pending matches whose absences an event breaks.
    pub fn drop_broken(&mut self, context: Context<'_>, entry: &Entry) {
        let plan = context.plan;
        let survives = |pending: &Pending| {
            let breaks = |&(absence, until): &(usize, Time)| {
                entry.time <= until && context.passes(&plan.checks.absences[absence], entry, &pending.frame)
            };
            !pending.absences.iter().any(breaks)
        };
        let Some(filing) = plan.joins.pending_filing.as_ref().filter(|filing| entry.mask & filing.scanned_by == 0)
        else {
            return self.pending.retain(|_, pending| survives(pending));
        };
        let index = &mut self.index;
        if index.added > 2 * self.pending.len() {
            *index = PendingIndex::default();
        }
        for (&id, pending) in self.pending.range(index.next_id..) {
            index.items.loose.push(Indexed(id, pending.frame.clone()));
            (index.next_id, index.added) = (id.saturating_add(1), index.added + 1);
        }
        index.items.wake(slice::from_ref(filing), context, *entry, &());
        index.items.loose.retain(|Indexed(id, _)| {
            let keep = self.pending.get(id).is_some_and(survives);
            if !keep {
                self.pending.remove(id);
            }
            keep
        });
    }

    /// Keeps the matches whose start passes a predicate.
    pub fn retain(&mut self, keep: impl Fn(Start) -> bool) {
        self.pending.retain(|_, pending| keep(pending.found.start()));
        self.held.retain(|_, found| keep(found.start()));
    }

    /// Whether state from a snapshot has the shape that the rest relies on.
    pub fn is_sound(&self, plan: &Plan, store: &Store) -> bool {
        let fits = |taken: &Taken| taken.is_sound(plan, store);
        let is_trailing = |&(absence, _): &(usize, Time)| plan.absences.trailing.iter().any(|known| known == absence);
        self.all().all(|found| {
            let extra = found.fields.len().checked_sub(plan.emitted_names.len());
            !found.path.is_empty()
                && found.path.iter().all(fits)
                && extra.is_some_and(|extra| extra <= plan.pattern.throttle.iter().len())
        }) && self
            .pending()
            .all(|pending| pending.frame.len() == plan.registers.width() && pending.absences.iter().all(is_trailing))
    }
}
