//! Gives each value of a pattern's `by` fields a small id.

use std::{borrow::Cow, hash::BuildHasher, ops::Range};

use cep_automata::automaton::Pattern;
use cep_core::{Column, ColumnView, EventRef, Value};
use foldhash::{HashMap, fast::RandomState};
use hashbrown::HashTable;
use serde::{Deserialize, Serialize};

/// Stands for one key of one pattern, for as long as that key holds state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct KeyId(pub(crate) u32);

impl KeyId {
    /// Of events with a missing key field.
    pub(crate) const NONE: Self = Self(0);

    /// A small number, fit to index a table.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct KeyTable {
    /// The number of `by` fields.
    width: usize,
    /// `width` values for each id.
    values: Vec<Value>,
    /// False for freed ids, and for [`KeyId::NONE`].
    in_use: Vec<bool>,
    #[serde(skip)]
    index: Index,
}

#[derive(Clone, Debug, Default)]
struct Index {
    /// Keys that are one whole number, which need no second look to compare.
    numbers: HashMap<i64, KeyId>,
    /// The same again for small numbers, by value, as far as they have been needed.
    small: Vec<KeyId>,
    others: HashTable<KeyId>,
    hasher: RandomState,
    free: Vec<KeyId>,
    /// Whether some event has had a number of its key as text.
    has_met_numerals: bool,
    /// The key being looked up.
    wanted: Vec<Value>,
    /// The ids of a text column's dictionary, as far as they have been needed.
    of_code: Vec<KeyId>,
}

/// Numbers up to so many times the count of keys are worth a place in a table.
const SPARSEST_TABLE: usize = 16;

fn as_number(key: &[Value]) -> Option<i64> {
    if let [only @ (Value::Int(_) | Value::Float(_))] = key { only.as_i64() } else { None }
}

impl KeyTable {
    pub fn new(width: usize) -> Self {
        Self { width, values: vec![Value::Missing; width], in_use: vec![false], index: Index::default() }
    }

    /// The number of keys.
    #[inline]
    pub fn len(&self) -> usize {
        self.index.numbers.len() + self.index.others.len()
    }

    /// About how many bytes a key takes here, on average.
    pub fn bytes_per_key(&self) -> usize {
        let text = self.values.iter().map(|value| value.footprint() - size_of::<Value>()).sum::<usize>();
        // A hash table is between a third and seven eighths full.
        self.width * size_of::<Value>() + 2 * size_of::<(i64, KeyId)>() + text / self.len().max(1)
    }

    /// One more than the highest id.
    #[inline]
    pub fn id_limit(&self) -> usize {
        self.in_use.len()
    }

    pub fn contains(&self, id: KeyId) -> bool {
        self.in_use.get(id.index()) == Some(&true)
    }

    #[inline]
    pub fn values(&self, id: KeyId) -> &[Value] {
        &self.values[id.index() * self.width..][..self.width]
    }

    pub fn values_mut(&mut self, id: KeyId) -> &mut [Value] {
        &mut self.values[id.index() * self.width..][..self.width]
    }

    /// A key as an event has it: `"12"` is filed as 12, but stays text in what is reported.
    #[inline]
    pub fn values_in(&self, id: KeyId, event: EventRef<'_>, pattern: &Pattern) -> Cow<'_, [Value]> {
        if self.index.has_met_numerals { self.spelled_as_in(id, event, pattern).into() } else { self.values(id).into() }
    }

    /// The same, however the key came to be known.
    pub fn spelled_as_in(&self, id: KeyId, event: EventRef<'_>, pattern: &Pattern) -> Vec<Value> {
        // A computed key may have come out otherwise since, by a table or a parameter.
        let spelling =
            |(kept, own): (&Value, Value)| if own.plain_number().as_ref() == Some(kept) { own } else { kept.clone() };
        self.values(id).iter().zip(pattern.key_of(event)).map(spelling).collect()
    }

    /// The id of a key of one field, if it is known in just this form. That needs no copy of it.
    #[inline(always)]
    pub fn known(&mut self, value: &Value) -> Option<KeyId> {
        match value {
            &Value::Int(number) => match usize::try_from(number).ok().and_then(|number| self.index.small.get(number)) {
                Some(&id) if id != KeyId::NONE => Some(id),
                _ => self.known_number(number),
            },
            Value::Text(_) => self.known_text(value),
            _ => None,
        }
    }

    #[inline(never)]
    fn known_number(&mut self, number: i64) -> Option<KeyId> {
        self.index.numbers.get(&number).copied().inspect(|&id| self.remember_small(number, id))
    }

    #[inline(never)]
    fn known_text(&self, text: &Value) -> Option<KeyId> {
        let hash = self.index.hasher.hash_one(std::slice::from_ref(text));
        self.index.others.find(hash, |id| self.values[id.index()].as_str() == text.as_str()).copied()
    }

    /// Finds an event's key, given where the pattern's fields are: [`KeyId::NONE`] if a part is missing, none if it is new.
    #[inline(never)]
    pub fn find(&mut self, event: EventRef<'_>, pattern: &Pattern, columns: &[usize]) -> Option<KeyId> {
        if pattern.computed_key.is_empty() {
            self.find_values(pattern.key.iter().map(|field| event.value(columns[field.index])))
        } else {
            self.find_values(pattern.key_of(event))
        }
    }

    #[inline]
    fn find_values(&mut self, values: impl Iterator<Item = Value>) -> Option<KeyId> {
        self.index.wanted.clear();
        self.index.wanted.extend(values);
        if let [Value::Int(number)] = self.index.wanted[..] {
            return self.index.numbers.get(&number).copied();
        }
        for value in &mut self.index.wanted {
            if let Some(number) = value.plain_number() {
                (*value, self.index.has_met_numerals) = (number, true);
            }
        }
        let Index { numbers, others, hasher, wanted, .. } = &self.index;
        if wanted.iter().any(|value| value.is_missing() || value.is_list()) {
            return Some(KeyId::NONE);
        }
        match as_number(wanted) {
            Some(number) => numbers.get(&number).copied(),
            None => others.find(hasher.hash_one(&wanted[..]), |&id| self.values(id) == wanted).copied(),
        }
    }

    /// Adds the key that [`find`](Self::find) did not find.
    pub fn insert_wanted(&mut self) -> KeyId {
        let id = self.index.free.pop().unwrap_or_else(|| {
            self.in_use.push(false);
            self.values.resize(self.values.len() + self.width, Value::Missing);
            KeyId(self.in_use.len() as u32 - 1)
        });
        // `4` and `4.0` are one key, which must read the same whichever came first since it was last freed.
        for (kept, value) in self.values[id.index() * self.width..].iter_mut().zip(&self.index.wanted) {
            *kept = value.as_i64().map_or_else(|| value.clone(), Value::Int);
        }
        self.in_use[id.index()] = true;
        self.enter(id);
        id
    }

    /// Adds a key of another table, which this one lacks.
    pub fn insert(&mut self, key: &[Value]) -> KeyId {
        key.clone_into(&mut self.index.wanted);
        self.insert_wanted()
    }

    fn enter(&mut self, id: KeyId) {
        let Index { numbers, others, hasher, .. } = &mut self.index;
        let key = |id: KeyId| &self.values[id.index() * self.width..][..self.width];
        if let Some(number) = as_number(key(id)) {
            numbers.insert(number, id);
        } else {
            others.insert_unique(hasher.hash_one(key(id)), id, |&id| hasher.hash_one(key(id)));
        }
    }

    /// Must be called before [`resolve`](Self::resolve), unless that is given the same columns as the last time.
    pub fn forget_codes(&mut self) {
        self.index.of_code.clear();
    }

    /// Finds or adds the key of each event in a range of the columns of its parts.
    pub fn resolve(&mut self, columns: &[Option<&Column>], range: Range<usize>, ids: &mut Vec<KeyId>) {
        let slowly = |table: &mut Self, index| {
            let values = columns.iter().map(|column| column.map_or(Value::Missing, |column| column.get(index)));
            table.find_values(values).unwrap_or_else(|| table.insert_wanted())
        };
        ids.clear();
        let only = if let [Some(only)] = columns { Some(only.view()) } else { None };
        match only {
            _ if columns.is_empty() => ids.resize(range.len(), slowly(self, range.start)),
            Some(ColumnView::Ints(numbers)) => {
                let (numbers, Index { small, numbers: large, .. }) = (&numbers[range.clone()], &self.index);
                let limit = SPARSEST_TABLE * self.len();
                ids.extend(numbers.iter().map(|number| {
                    let known = match usize::try_from(*number) {
                        Ok(number) if number < limit => small.get(number),
                        _ => large.get(number),
                    };
                    known.copied().unwrap_or(KeyId::NONE)
                }));
                if ids.iter().fold(false, |any, &id| any | (id == KeyId::NONE)) {
                    for ((id, &number), index) in
                        ids.iter_mut().zip(numbers).zip(range).filter(|((id, _), _)| **id == KeyId::NONE)
                    {
                        *id = self.index.numbers.get(&number).copied().unwrap_or_else(|| slowly(self, index));
                        self.remember_small(number, *id);
                    }
                }
            }
            Some(ColumnView::Texts { codes, texts }) if texts.len() <= 8 * range.len() => {
                let mut of_code = std::mem::take(&mut self.index.of_code);
                of_code.resize(texts.len(), KeyId::NONE);
                ids.extend(codes[range.clone()].iter().zip(range).map(|(&code, index)| {
                    let Some(id) = of_code.get_mut(code as usize) else { return KeyId::NONE };
                    if *id == KeyId::NONE {
                        *id = self
                            .known_text(&texts[code as usize].clone().into())
                            .unwrap_or_else(|| slowly(self, index));
                    }
                    *id
                }));
                self.index.of_code = of_code;
            }
            _ => ids.extend(range.map(|index| slowly(self, index))),
        }
    }

    #[inline]
    fn remember_small(&mut self, number: i64, id: KeyId) {
        if let Some(number) = usize::try_from(number).ok().filter(|&number| number < SPARSEST_TABLE * self.len()) {
            self.index.small.resize(self.index.small.len().max(number + 1), KeyId::NONE);
            self.index.small[number] = id;
        }
    }

    pub fn remove(&mut self, id: KeyId) {
        self.forget_codes();
        let Index { numbers, small, others, hasher, free, .. } = &mut self.index;
        let key = &mut self.values[id.index() * self.width..][..self.width];
        if let Some(number) = as_number(key) {
            numbers.remove(&number);
            usize::try_from(number)
                .ok()
                .and_then(|number| small.get_mut(number))
                .into_iter()
                .for_each(|id| *id = KeyId::NONE);
        } else if let Ok(entry) = others.find_entry(hasher.hash_one(&*key), |&other| other == id) {
            entry.remove();
        }
        key.fill(Value::Missing);
        self.in_use[id.index()] = false;
        free.push(id);
    }

    /// Frees every key that `keep` turns down.
    pub fn retain(&mut self, mut keep: impl FnMut(KeyId) -> bool) {
        self.forget_codes();
        self.index.numbers.clear();
        self.index.small.clear();
        self.index.others.clear();
        self.index.free.clear();
        for id in (1..self.id_limit() as u32).rev().map(KeyId) {
            if self.in_use[id.index()] && keep(id) {
                self.enter(id);
            } else {
                self.in_use[id.index()] = false;
                self.values[id.index() * self.width..][..self.width].fill(Value::Missing);
                self.index.free.push(id);
            }
        }
    }

    /// Whether a table from a snapshot has the shape that the rest relies on.
    pub fn is_sound(&self, width: usize) -> bool {
        self.width == width && self.in_use.first() == Some(&false) && self.values.len() == width * self.in_use.len()
    }
}
