//! Follows where a value may be a list, so that one where none can be is a mistake, or makes its event a bad row.

use std::{ops::Range, sync::Arc};

use cep_core::{Schema, Text, expr::Expr};

use super::{
    list_origin::{EmittedList, ListOrigin},
    resolver::{FieldUse, Resolver, Typed},
};
use crate::{
    automaton::{Expectation, Pattern},
    dfa::Minterms,
    numbering::Numbering,
};

impl<'a> Resolver<'a> {
    /// What the patterns among a use's types say of its field.
    fn emitted_lists<'u>(&self, used: &'u FieldUse) -> impl Iterator<Item = &'a EmittedList> + use<'a, 'u> {
        let (definitions, is_wide) = (self.definitions, used.types.contains(&None));
        let types = if is_wide {
            self.types.items.iter().chain(&self.step_types).cloned().collect()
        } else {
            used.types.clone()
        };
        types
            .into_iter()
            .flatten()
            .filter_map(move |name| definitions.emitted_lists.get(&(name, used.field.name.clone())))
    }

    /// That of the field of a use.
    pub fn list_origin(&self, index: usize) -> ListOrigin {
        let used = &self.uses[index];
        let is_sure = !used.types.contains(&None) && self.emitted_lists(used).any(|list| list.is_sure);
        let is_possible = self.emitted_lists(used).any(|list| list.is_possible);
        let mut cells: Vec<_> = self.emitted_lists(used).flat_map(|list| &list.cells).cloned().collect();
        cells.sort_unstable();
        cells.dedup();
        ListOrigin { is_sure, is_possible, uses: vec![index], cells }
    }

    /// Notes that a value goes to something, written at `range`, that takes no list.
    pub fn require_single(&mut self, typed: &mut Typed, taker: &str, range: &Range<usize>) {
        let ListOrigin { is_sure, uses, cells, .. } = std::mem::take(&mut typed.list);
        self.single_cells.extend(cells);
        if is_sure {
            self.refuse(
                range,
                format!("{taker} takes no list, but this gives it one"),
                "`length` counts a list's items, and a comparison tests each",
            );
        }
        uses.into_iter().for_each(|index| _ = self.uses[index].single_for.get_or_insert_with(|| range.clone()));
    }

    /// A complement is worked out from which of its conditions can hold together. If a list would change that, none may come.
    pub fn require_single_in_complement(&mut self, conditions: &[Expr], first_use: usize, range: &Range<usize>) {
        let mut distinct = Numbering::default();
        conditions.iter().for_each(|condition| _ = distinct.number(condition));
        let Ok(of_singles) = Minterms::new(&distinct.items, super::complement::MAX_MINTERMS) else { return };
        if Minterms::of_lists(&distinct.items, of_singles.len()).is_err() {
            for index in first_use..self.uses.len() {
                let mut typed = Typed { list: self.list_origin(index), ..Typed::broken() };
                self.require_single(&mut typed, "a complement whose conditions exclude each other", range);
            }
        }
    }

    /// That a use's field is no list, in each type of input event that it may read.
    fn single_in_input(&self, used: &FieldUse) -> Vec<Expectation> {
        let is_asked = !used.is_for_some_types && used.field.name != Schema::TYPE && self.reads_input(used);
        let types = used.types.iter().filter(|event_type| is_asked && !self.definitions.is_pattern(event_type));
        types
            .map(|it| Expectation {
                event_type: it.clone(),
                field: used.field.clone(),
                kind: None,
                reason: String::new(),
            })
            .collect()
    }

    fn why_single(&self, used: &FieldUse, range: &Range<usize>) -> String {
        if *range == used.range {
            "it must be one value".to_owned()
        } else {
            self.used_in(range) + ", which takes no list"
        }
    }

    /// The fields of the input that may be no lists.
    pub fn expected_singles(&self) -> Vec<Expectation> {
        let mut all: Vec<Expectation> = Vec::new();
        for (used, range) in self.uses.iter().filter_map(|used| Some((used, used.single_for.as_ref()?))) {
            for single in self.single_in_input(used) {
                if all.iter().all(|known| (&known.event_type, &known.field) != (&single.event_type, &single.field)) {
                    all.push(Expectation { reason: self.why_single(used, range), ..single });
                }
            }
        }
        all
    }

    /// Those that other patterns read and pass on to this one, each with the pattern.
    pub fn upstream_expectations(&self) -> Vec<(Text, Expectation)> {
        let mut all = Vec::new();
        for (used, range) in self.uses.iter().filter_map(|used| Some((used, used.single_for.as_ref()?))) {
            for (pattern, single) in self.emitted_lists(used).flat_map(|list| &list.sources) {
                let reason = format!("it is passed on as `{}`, and {}", used.field.name, self.why_single(used, range));
                all.push((pattern.clone(), Expectation { reason, ..single.clone() }));
            }
        }
        all
    }

    /// What may make a list of a value that a pattern emits.
    pub fn emitted_list(&self, pattern: &Text, typed: &Typed) -> EmittedList {
        let mut sources = Vec::new();
        for used in typed.list.uses.iter().map(|&index| &self.uses[index]) {
            let own = self.single_in_input(used).into_iter().map(|single| (pattern.clone(), single));
            for source in own.chain(self.emitted_lists(used).flat_map(|list| &list.sources).cloned()) {
                sources.extend((!sources.contains(&source)).then_some(source));
            }
        }
        EmittedList {
            is_sure: typed.list.is_sure,
            is_possible: typed.list.is_possible,
            sources,
            cells: typed.list.cells.clone(),
        }
    }
}

/// Has each pattern expect what those that are built on it need of its input.
pub(super) fn expect_upstream(patterns: &mut [Arc<Pattern>], expectations: Vec<(Text, Expectation)>) {
    for (name, expectation) in expectations {
        if let Some(pattern) = patterns.iter_mut().find(|it| it.name == name && !it.expectations.contains(&expectation))
        {
            Arc::make_mut(pattern).expectations.push(expectation);
        }
    }
}
