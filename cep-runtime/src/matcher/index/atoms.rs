//! Finds which of the facts that any rule needs are true of an event, in one pass over each field.

use cep_core::{
    EventRef, LiteralSet, Schema, Text, Value,
    expr::{Probe, equality_key, fold_whole},
};
use foldhash::HashMap;

/// The number of one fact about one field.
pub(super) type Atom = u32;

/// The fact that is true of every event.
pub(super) const ALWAYS: Atom = 0;

const REMEMBERED_SCHEMAS: usize = 16;

/// The facts about one field.
#[derive(Clone, Debug, Default)]
struct Probes {
    present: Option<Atom>,
    numbers: HashMap<u64, Atom>,
    texts: HashMap<Box<[u8]>, Atom>,
    /// In ascending order. Upper bounds are negated, so that they are lower bounds of the negated value.
    bounds: [Vec<(f64, Atom)>; 2],
    literals: LiteralSet,
}

impl Probes {
    fn find(&self, value: &Value, folded: &mut Vec<u8>, mut visit: impl FnMut(Atom)) {
        self.present.into_iter().for_each(&mut visit);
        let Value::List(items) = value else { return self.find_in_one(value, folded, visit) };
        // `not x < 5` is true of a list that has no item within any bound.
        self.bounds.iter().flatten().for_each(|&(_, atom)| visit(atom));
        items.iter().for_each(|item| self.find_in_one(item, folded, &mut visit));
    }

    #[inline]
    fn find_in_one(&self, value: &Value, folded: &mut Vec<u8>, mut visit: impl FnMut(Atom)) {
        if !self.numbers.is_empty() {
            equality_key(value).and_then(|key| self.numbers.get(&key)).into_iter().for_each(|&atom| visit(atom));
        }
        for (bounds, sign) in self.bounds.iter().zip([1.0, -1.0]).filter(|(bounds, _)| !bounds.is_empty()) {
            let number = sign * value.to_number();
            bounds.iter().take_while(|(bound, _)| *bound <= number).for_each(|&(_, atom)| visit(atom));
        }
        let has_texts = !self.texts.is_empty() || !self.literals.is_empty();
        let Some(text) = has_texts.then(|| value.spelling()).flatten() else { return };
        fold_whole(&text, folded);
        self.texts.get(&folded[..]).into_iter().for_each(|&atom| visit(atom));
        self.literals.find(folded, &mut visit);
    }
}

/// Numbers the distinct facts, and counts how often each is needed.
#[derive(Default)]
pub(super) struct AtomsBuilder {
    numbers: HashMap<(Text, Probe), Atom>,
    /// By atom but for [`ALWAYS`]: its uses, and a guess at the share of events of which it is true.
    uses: Vec<(f64, f64)>,
}

impl AtomsBuilder {
    pub fn add(&mut self, field: &Text, probe: &Probe) -> Atom {
        let share = match probe {
            _ if field == Schema::TYPE => 1.0,
            Probe::Present => 0.9,
            Probe::AtLeast(_) | Probe::AtMost(_) => 0.3,
            Probe::Substring(literal) => 0.25_f64.powi(literal.len() as i32).max(0.002),
            Probe::Number(_) | Probe::Text(_) => 0.001,
        };
        let atom = *self.numbers.entry((field.clone(), probe.clone())).or_insert_with(|| {
            self.uses.push((0.0, share));
            self.uses.len() as Atom
        });
        self.uses[atom as usize - 1].0 += 1.0;
        atom
    }

    /// How much work it would make to trigger a rule by this atom. What many rules name, many events tend to have.
    pub fn cost(&self, atom: Atom) -> f64 {
        let (uses, share) = self.uses[atom as usize - 1];
        uses * uses * share
    }

    pub fn build(self) -> Atoms {
        let mut atoms = Atoms { is_true: vec![false; self.uses.len() + 1], ..Atoms::default() };
        let mut substrings: HashMap<usize, Vec<_>> = HashMap::default();
        for ((field, probe), atom) in self.numbers {
            let next = atoms.fields.len();
            let field = *atoms.fields.entry(field).or_insert(next);
            atoms.probes.resize_with(atoms.fields.len(), Probes::default);
            let probes = &mut atoms.probes[field];
            match probe {
                Probe::Present => probes.present = Some(atom),
                Probe::Number(key) => _ = probes.numbers.insert(key, atom),
                Probe::AtLeast(bound) => probes.bounds[0].push((f64::from_bits(bound), atom)),
                Probe::AtMost(bound) => probes.bounds[1].push((-f64::from_bits(bound), atom)),
                Probe::Text(text) => _ = probes.texts.insert(text, atom),
                Probe::Substring(literal) => substrings.entry(field).or_default().push((literal, atom)),
            }
        }
        for probes in &mut atoms.probes {
            probes.bounds.iter_mut().for_each(|bounds| bounds.sort_by(|a, b| a.0.total_cmp(&b.0)));
        }
        substrings.into_iter().for_each(|(field, all)| atoms.probes[field].literals = LiteralSet::new(all));
        atoms
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Atoms {
    fields: HashMap<Text, usize>,
    probes: Vec<Probes>,
    /// For each schema seen of late, the columns about which there are facts, each with its place in `probes`.
    bindings: Vec<(Schema, Vec<(usize, usize)>)>,
    /// The atoms that are true of the last event: as a list, and by number.
    pub found: Vec<Atom>,
    pub is_true: Vec<bool>,
    folded: Vec<u8>,
}

impl Atoms {
    pub fn find(&mut self, event: EventRef<'_>) {
        let known = self.bindings.iter().position(|(schema, _)| schema.is_clone_of(event.schema()));
        let binding = known.unwrap_or_else(|| self.bind(event.schema()));
        self.found.drain(..).for_each(|atom| self.is_true[atom as usize] = false);
        self.found.push(ALWAYS);
        for &(column, field) in &self.bindings[binding].1 {
            let value = event.value(column);
            if !value.is_missing() {
                self.probes[field].find(&value, &mut self.folded, |atom| {
                    if !std::mem::replace(&mut self.is_true[atom as usize], true) {
                        self.found.push(atom);
                    }
                });
            }
        }
    }

    fn bind(&mut self, schema: &Schema) -> usize {
        let columns = (0..).zip(schema.names()).filter_map(|(column, name)| Some((column, *self.fields.get(name)?)));
        self.bindings.truncate(REMEMBERED_SCHEMAS - 1);
        self.bindings.insert(0, (schema.clone(), columns.collect()));
        0
    }
}
