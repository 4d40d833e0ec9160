//! Lists filed under the value of an equality join, so that an event meets only those with its value.

use std::{cmp::Ordering, collections::BTreeMap};

use cep_core::Value;
use serde::{Deserialize, Serialize};

/// A value with a total order. A tree is used rather than a hash table so that results and snapshots have one order.
#[derive(Clone, Debug, Eq, Serialize, Deserialize)]
pub(crate) struct JoinValue(pub Value);

impl JoinValue {
    /// Files text under the number that it equals. `"9.5"` and `"9.50"` thus share a list, and the join tells them apart.
    #[inline]
    pub fn new(value: Value) -> Self {
        Self(value.equal_number().unwrap_or(value))
    }
}

impl PartialEq for JoinValue {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Ord for JoinValue {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl PartialOrd for JoinValue {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Buckets<T> {
    /// What no join applies to.
    pub loose: Vec<T>,
    /// No list in here is empty.
    joined: BTreeMap<JoinValue, Vec<T>>,
}

impl<T> Default for Buckets<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<T> From<Vec<T>> for Buckets<T> {
    fn from(loose: Vec<T>) -> Self {
        Self { loose, joined: BTreeMap::new() }
    }
}

impl<T> Buckets<T> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.loose.is_empty() && self.joined.is_empty()
    }

    #[inline]
    fn has_joined(&self) -> bool {
        !self.joined.is_empty()
    }

    /// Files the items of other buckets here.
    pub fn append(&mut self, mut other: Self) {
        self.loose.append(&mut other.loose);
        other
            .joined
            .into_iter()
            .for_each(|(value, list)| self.joined.entry(JoinValue::new(value.0)).or_default().extend(list));
    }

    /// Makes every item loose, in order of rank.
    pub fn unfile_by(&mut self, rank: impl Fn(&T) -> u64) {
        self.loose.extend(std::mem::take(&mut self.joined).into_values().flatten());
        self.loose.sort_by_key(rank);
    }

    /// Works on one list, which may be empty before or after.
    #[inline]
    pub fn update<R>(&mut self, value: Option<&JoinValue>, work: impl FnOnce(&mut Vec<T>) -> R) -> R {
        let Some(value) = value else { return work(&mut self.loose) };
        let mut fresh = Vec::new();
        let list = self.joined.get_mut(value).unwrap_or(&mut fresh);
        let result = work(list);
        if list.is_empty() {
            self.joined.remove(value);
        } else if !fresh.is_empty() {
            self.joined.insert(value.clone(), fresh);
        }
        result
    }

    #[inline]
    pub fn update_all(&mut self, mut work: impl FnMut(&mut Vec<T>)) {
        work(&mut self.loose);
        if self.has_joined() {
            self.joined.retain(|_, list| {
                work(list);
                !list.is_empty()
            });
        }
    }

    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(&T)) {
        self.loose.iter().for_each(&mut visit);
        if self.has_joined() {
            self.joined.values().flatten().for_each(visit);
        }
    }

    pub fn all(&self, predicate: impl FnMut(&T) -> bool) -> bool {
        self.loose.iter().chain(self.joined.values().flatten()).all(predicate)
    }
}
