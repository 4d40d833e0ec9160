//! What a partial match remembers of the events it has taken: a frame of running aggregates.

use std::collections::BTreeSet;

use cep_core::{Value, expr::Expr};

use crate::automaton::{Aggregate, Over, Pattern, SlotSource};

/// The layout of a pattern's frames.
#[derive(Clone, Debug)]
pub struct Registers {
    sources: Vec<SlotSource>,
    /// For each slot, its first register; none for a look-back.
    first_register: Vec<Option<usize>>,
    /// For each step, the slots that it changes.
    changed_by: Vec<Vec<(usize, usize)>>,
    /// The same for those that keep every reading and serve only `emit`. They are filled once a match is reported.
    filled_late: Vec<Vec<(usize, usize)>>,
    initial: Vec<Value>,
    significant: usize,
    has_hidden_state: bool,
}

/// The slots that an expression reads, itself or through a look-back's condition.
pub fn slots_read(pattern: &Pattern, expr: &Expr) -> BTreeSet<usize> {
    let (mut slots, mut queue) = (BTreeSet::new(), vec![expr]);
    while let Some(expr) = queue.pop() {
        expr.walk(&mut |part| {
            if let Expr::Slot(slot) = part
                && slots.insert(slot.index)
                && let Over::Recent(guard, _) = &pattern.slots[slot.index].over
            {
                queue.push(&guard.condition);
            }
        });
    }
    slots
}

impl Registers {
    /// With `holds_look_backs` each of those has a register too, which the strategy fills.
    pub fn new(pattern: &Pattern, holds_look_backs: bool) -> Self {
        let deciding =
            pattern.steps.iter().map(|step| &step.guard).chain(pattern.absences.iter().map(|absence| &absence.guard));
        let deciding = deciding.map(|guard| &guard.condition).chain(&pattern.having);
        let deciding: BTreeSet<usize> = deciding.flat_map(|condition| slots_read(pattern, condition)).collect();
        let mut registers = Self {
            sources: pattern.slots.clone(),
            first_register: vec![None; pattern.slots.len()],
            changed_by: vec![Vec::new(); pattern.steps.len()],
            filled_late: vec![Vec::new(); pattern.steps.len()],
            initial: Vec::new(),
            significant: 0,
            has_hidden_state: deciding.iter().any(|&slot| pattern.slots[slot].aggregate == Aggregate::CountDistinct),
        };
        if pattern.windowing.is_some() {
            // A window works the value of each slot out itself.
            registers.sources.iter_mut().for_each(|source| source.aggregate = Aggregate::Latest);
            registers.first_register = (0..pattern.slots.len()).map(Some).collect();
            registers.initial.resize(pattern.slots.len(), Value::Missing);
            return registers;
        }
        deciding.iter().for_each(|&slot| registers.allocate(pattern, slot, true));
        registers.significant = registers.initial.len();
        (0..pattern.slots.len())
            .filter(|slot| !deciding.contains(slot))
            .for_each(|slot| registers.allocate(pattern, slot, false));
        for (source, register) in registers.sources.iter_mut().zip(&mut registers.first_register) {
            if holds_look_backs && register.is_none() {
                (source.aggregate, *register) = (Aggregate::Latest, Some(registers.initial.len()));
                registers.initial.push(Value::Missing);
            }
        }
        registers
    }

    fn allocate(&mut self, pattern: &Pattern, slot: usize, decides: bool) {
        let (source, register) = (&pattern.slots[slot], self.initial.len());
        if matches!(source.over, Over::Recent(..)) {
            return;
        }
        self.first_register[slot] = Some(register);
        self.initial.extend_from_slice(source.aggregate.initial());
        let is_late = !decides && source.aggregate.keeps_readings() && !source.argument.may_change();
        for (step, changed) in
            pattern.steps.iter().zip(if is_late { &mut self.filled_late } else { &mut self.changed_by })
        {
            if !matches!(source.over, Over::Named(name) if step.name != Some(name)) {
                changed.push((slot, register));
            }
        }
    }

    /// For each slot, its first register.
    pub fn of_slots(&self) -> &[Option<usize>] {
        &self.first_register
    }

    /// The frame before any event is taken.
    #[inline]
    pub fn initial(&self) -> &[Value] {
        &self.initial
    }

    #[inline]
    pub fn width(&self) -> usize {
        self.initial.len()
    }

    /// How many registers, from the first, can decide whether there is a match. The rest serve only `emit`.
    #[inline]
    pub fn significant(&self) -> usize {
        self.significant
    }

    /// Whether partial matches with equal frames may still differ: `count(distinct …)` keeps its count but not its set.
    pub fn has_hidden_state(&self) -> bool {
        self.has_hidden_state
    }

    /// The register that holds a slot's very value.
    pub fn register_of(&self, slot: usize) -> Option<usize> {
        let aggregate = self.sources[slot].aggregate;
        self.first_register[slot].filter(|_| aggregate != Aggregate::Avg && !aggregate.keeps_readings())
    }

    /// The slot behind the result of [`register_of`](Self::register_of).
    pub fn source(&self, register: usize) -> &SlotSource {
        &self.sources[self.first_register.iter().position(|&first| first == Some(register)).unwrap_or(0)]
    }

    /// A slot's value, unless it is a look-back.
    #[inline]
    pub fn read(&self, slot: usize, frame: &[Value]) -> Option<Value> {
        Some(self.sources[slot].aggregate.result(&frame[self.first_register[slot]?..]))
    }

    /// The slots that a step's events fill only for `emit`, each with its register.
    pub fn filled_late(&self, step: u32) -> impl Iterator<Item = (&SlotSource, usize)> {
        self.filled_late[step as usize].iter().map(|&(slot, register)| (&self.sources[slot], register))
    }

    /// Whether there are any such.
    #[inline]
    pub fn fills_late(&self) -> bool {
        self.filled_late.iter().any(|slots| !slots.is_empty())
    }

    /// The slots that a step changes, each with its first register.
    #[inline]
    pub fn changed_by(&self, step: u32) -> impl Iterator<Item = (&SlotSource, usize)> {
        self.changed_by[step as usize].iter().map(|&(slot, register)| (&self.sources[slot], register))
    }
}

/// Which registers hold text. `12` and `"12"` are one key, but only the first equals `"12.0"`.
#[inline]
pub fn text_mask(frame: &[Value]) -> u64 {
    frame.iter().fold(0, |mask, value| mask.rotate_left(1) ^ u64::from(value.as_str().is_some()))
}
