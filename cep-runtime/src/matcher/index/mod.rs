//! The index across rules: it wakes only the patterns whose necessary conditions an event meets.
//!
//! Each pattern has two gates. One stands for the unary predicates that matter to a key with no state, and is always
//! open. The other stands for the rest, and is open only while a match that the first let in could still be under way.
//! A gate is filed under its triggers: a few rare atoms, of which any event that passes it has one.

mod atoms;
#[cfg(test)]
mod tests;

use std::ops::Range;

use cep_automata::plan::EVERY;
use cep_core::{
    EventRef, Schema, Span, Text, Time,
    expr::{Need, Probe},
    prefetch,
};

use self::atoms::{ALWAYS, Atom, Atoms, AtomsBuilder};
use super::Node;

/// Fewer patterns on one type of event are as quick to try one by one.
pub(super) const LEAST_INDEXED: usize = 8;
const LONGEST_LIST: usize = 128;

/// What an event needs in order to matter to a pattern.
pub(super) struct Needs {
    opening: Need<(Text, Probe)>,
    continuing: Need<(Text, Probe)>,
}

impl Needs {
    /// None if the index could tell no more than the routes do.
    pub fn of(node: &Node) -> Option<Self> {
        let plan = node.operator.plan()?;
        let predicates = plan.predicates.conditions();
        // Once the bits of a mask run out, further conditions are not among the predicates.
        if node.operator.sees_every_type() || !plan.pattern.sees_input || predicates.len() >= EVERY.ilog2() as usize {
            return None;
        }
        // The matches of other patterns go past the index, and may start something that it knows nothing of.
        let opens = |bit: usize| plan.bits.waking >> bit & 1 == 1 || !plan.pattern.inputs.is_empty();
        let [opening, continuing] = [true, false].map(|wanted| {
            Need::any((0..predicates.len()).filter(|&bit| opens(bit) == wanted).map(|bit| predicates[bit].need(true)))
        });
        (!opening.holds(&|(field, _)| field == Schema::TYPE)).then_some(Self { opening, continuing })
    }
}

#[derive(Clone, Debug)]
struct Gate {
    need: Need<Atom>,
    /// Its place in [`Index::triggers`].
    triggers: Range<usize>,
    /// The last time at which an event can matter by passing it.
    open_until: Time,
    /// The number of the last event for which it was tried.
    tried: u64,
}

#[derive(Clone, Debug)]
struct Entry {
    node: usize,
    /// How long after its first event a match can be affected by another, if there is a limit.
    lifetime: Option<Span>,
    /// The opening gate and the continuing one.
    gates: [Gate; 2],
}

#[derive(Clone, Copy, Debug)]
struct Posting {
    entry: u32,
    trigger: u32,
    is_opening: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Index {
    atoms: Atoms,
    entries: Vec<Entry>,
    /// The gates' triggers, each with whether the gate is filed under it just now.
    triggers: Vec<(Atom, bool)>,
    /// By atom, the gates that it triggers. One that has closed is taken out when it is next met.
    postings: Vec<Vec<Posting>>,
    events: u64,
    /// The entries whose opening gate the last event passed.
    opened: Vec<u32>,
    /// The nodes that the last event woke, in no order, and maybe twice.
    woken: Vec<usize>,
    #[cfg(test)]
    postings_read: usize,
}

/// Adds atoms of which one is true wherever a formula holds, as cheap as may be, and gives their cost.
fn cover(need: &Need<Atom>, atoms: &AtomsBuilder, out: &mut Vec<Atom>) -> f64 {
    match need {
        Need::Atom(atom) => {
            out.push(*atom);
            atoms.cost(*atom)
        }
        // The longer a list, the rarer its nodes tend to be.
        Need::Any(parts) => {
            parts.iter().map(|part| cover(part, atoms, out)).sum::<f64>() / (parts.len().max(1) as f64).sqrt()
        }
        Need::All(parts) => {
            let covers = parts.iter().map(|part| {
                let mut own = Vec::new();
                (cover(part, atoms, &mut own), own)
            });
            let (cost, best) = covers.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((f64::INFINITY, vec![ALWAYS]));
            out.extend(best);
            cost
        }
    }
}

/// A weaker formula that is quick to check. The pattern itself looks a long list up, where this would scan it.
fn without_long_lists(need: Need<Atom>) -> Need<Atom> {
    match need {
        Need::Any(parts) if parts.len() > LONGEST_LIST => Need::NOTHING,
        Need::Any(parts) => Need::any(parts.into_iter().map(without_long_lists)),
        Need::All(parts) => Need::all(parts.into_iter().map(without_long_lists)),
        atom => atom,
    }
}

impl Index {
    /// An index of some nodes, given by their places.
    pub fn new(nodes: &[Node], indexed: Vec<(usize, Needs)>, clock: Time) -> Self {
        let (mut index, mut atoms) = (Self::default(), AtomsBuilder::default());
        for (node, Needs { opening, continuing }) in indexed {
            let gates = [(opening, Time::MAX), (continuing, Time::MIN)].map(|(need, open_until)| {
                let need = need.map(&mut |(field, probe)| atoms.add(field, probe));
                Gate { need, triggers: 0..0, open_until, tried: 0 }
            });
            index.entries.push(Entry { node, lifetime: nodes[node].pattern().lifetime(), gates });
        }
        for gate in index.entries.iter_mut().flat_map(|entry| &mut entry.gates) {
            let (start, mut triggers) = (index.triggers.len(), Vec::new());
            cover(&gate.need, &atoms, &mut triggers);
            gate.need = without_long_lists(std::mem::replace(&mut gate.need, Need::NOTHING));
            index.triggers.extend(triggers.into_iter().map(|atom| (atom, false)));
            gate.triggers = start..index.triggers.len();
        }
        index.atoms = atoms.build();
        index.postings.resize(index.atoms.is_true.len(), Vec::new());
        for entry in 0..index.entries.len() as u32 {
            index.file(entry, true);
            if nodes[index.entries[entry as usize].node].operator.statistics(clock).live_keys > 0 {
                index.prolong(entry, clock);
            }
        }
        index
    }

    fn file(&mut self, entry: u32, is_opening: bool) {
        for trigger in self.entries[entry as usize].gates[usize::from(!is_opening)].triggers.clone() {
            let (atom, is_filed) = &mut self.triggers[trigger];
            if !std::mem::replace(is_filed, true) {
                self.postings[*atom as usize].push(Posting { entry, trigger: trigger as u32, is_opening });
            }
        }
    }

    /// Keeps a continuing gate open for a match that may start at this time.
    fn prolong(&mut self, entry: u32, time: Time) {
        let Entry { lifetime, gates: [_, gate], .. } = &mut self.entries[entry as usize];
        gate.open_until = gate.open_until.max(lifetime.map_or(Time::MAX, |lifetime| time + lifetime));
        self.file(entry, false);
    }

    /// The nodes to which an event may matter, unless they need all events. No later event is older than `clock`.
    pub fn wake(&mut self, event: EventRef<'_>, clock: Time) -> &[usize] {
        let time = event.time();
        self.events += 1;
        self.woken.clear();
        self.atoms.find(event);
        self.atoms.found.iter().for_each(|&atom| prefetch(self.postings[atom as usize].as_ptr()));
        for &atom in &self.atoms.found {
            #[cfg(test)]
            {
                self.postings_read += self.postings[atom as usize].len();
            }
            self.postings[atom as usize].retain(|&Posting { entry, trigger, is_opening }| {
                let Entry { node, gates, .. } = &mut self.entries[entry as usize];
                let gate = &mut gates[usize::from(!is_opening)];
                if gate.open_until < clock {
                    self.triggers[trigger as usize].1 = false;
                    return false;
                }
                if std::mem::replace(&mut gate.tried, self.events) != self.events
                    && time <= gate.open_until
                    && gate.need.holds(&|&atom| self.atoms.is_true[atom as usize])
                {
                    self.woken.push(*node);
                    self.opened.extend(is_opening.then_some(entry));
                }
                true
            });
        }
        while let Some(entry) = self.opened.pop() {
            self.prolong(entry, time);
        }
        &self.woken
    }
}
