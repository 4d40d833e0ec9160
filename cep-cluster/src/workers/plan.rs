//! Decides which patterns run together, and by which fields their events are shared out.
//!
//! Patterns that are built on each other form a family. If all of a family have some `by` fields in common, it is
//! shared out by those, and its matches never leave their worker. Otherwise each of its patterns is a stage of its own,
//! and matches are exchanged again on the way.

use cep_automata::{
    Rules,
    automaton::{Pattern, Report},
};
use cep_core::{
    Schema, Text,
    expr::{Expr, Op},
};

/// Patterns that one evaluator runs, on each worker that has a share of their events.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Stage {
    pub patterns: Vec<Text>,
    /// With none, worker 0 has all of the events.
    pub key: Vec<KeyPart>,
    pub sees_input: bool,
    /// How many exchanges of matches come before it.
    pub level: usize,
    /// The stages that take its matches.
    pub feeds: Vec<usize>,
    /// If it takes or gives matches: its one pattern's place in the order in which one thread runs them.
    pub rank: Option<usize>,
}

/// A field that events are shared out by.
#[derive(Debug, PartialEq)]
pub(super) struct KeyPart {
    pub name: Text,
    /// None if it is the event's own field.
    pub computed: Option<Expr>,
}

/// The parts of a pattern's key that come out the same wherever they are worked out.
fn key_of(pattern: &Pattern) -> impl Iterator<Item = KeyPart> {
    let is_volatile = |part: &Expr| matches!(part, Expr::Apply(Op::Call(function), _) if function.is_volatile());
    let parts =
        pattern.key.iter().map(|it| KeyPart { name: it.name.clone(), computed: pattern.computed(&it.name).cloned() });
    parts.filter(move |part| part.computed.as_ref().is_none_or(|computed| !computed.contains(is_volatile)))
}

impl Stage {
    /// How many workers run it. They are the first ones.
    pub fn workers(&self, peers: usize) -> usize {
        if self.key.is_empty() { 1 } else { peers }
    }
}

#[derive(Debug, Default)]
pub(super) struct StagePlan {
    pub stages: Vec<Stage>,
    pub notes: Vec<String>,
}

impl StagePlan {
    pub fn new(rules: &Rules, closes: bool, indivisible: Option<&str>) -> Self {
        let all: Vec<&Pattern> = rules.patterns().iter().chain(rules.assumptions()).map(|pattern| &**pattern).collect();
        let is_feeder = |pattern: &Pattern| all.iter().any(|other| other.inputs.contains(&pattern.name));
        // When such a match is released depends on the other keys, and the patterns that are built on it see that.
        let held_back = |patterns: &[&Pattern]| {
            let found = patterns.iter().find(|pattern| pattern.report == Report::Longest && is_feeder(pattern))?;
            Some(format!("other patterns are built on the longest matches of {}", found.name))
        };
        // Results that close together go by their last events, and only one worker knows the order of those.
        let windowed = |patterns: &[&Pattern]| {
            let found = patterns.iter().find(|pattern| pattern.windowing.is_some() && is_feeder(pattern))?;
            Some(format!("others are built on the window {} and have no key in common with it", found.name))
        };
        let mut plan = Self::default();
        if let Some(why) = indivisible.map(String::from).or_else(|| held_back(&all).filter(|_| closes)) {
            plan.notes.push(format!("all patterns run on one worker, as {why}"));
            plan.add_together(&all, Vec::new());
            return plan;
        }
        // Uncertain patterns weigh each other's matches by the readings beneath them.
        for family in if rules.is_uncertain() { vec![all.clone()] } else { families(&all) } {
            let key = common_key(&family, is_feeder);
            let uncertain = rules.is_uncertain().then(|| "they are uncertain and have no key in common".to_owned());
            if !key.is_empty() {
                plan.add_together(&family, key);
            } else if family.iter().all(|pattern| pattern.key.is_empty()) {
                family.iter().for_each(|pattern| plan.note_keyless(pattern));
                plan.add_together(&family, key);
            } else if let Some(why) = uncertain.or_else(|| held_back(&family)).or_else(|| windowed(&family)) {
                let names: Vec<&str> = family.iter().map(|pattern| pattern.name.as_str()).collect();
                plan.notes.push(format!("{} run on one worker, as {why}", names.join(", ")));
                plan.add_together(&family, key);
            } else {
                family.iter().for_each(|pattern| plan.add_alone(pattern, &all));
            }
        }
        plan
    }

    /// One more than the highest level.
    pub fn levels(&self) -> usize {
        self.stages.iter().map(|stage| stage.level + 1).max().unwrap_or(0)
    }

    fn note_keyless(&mut self, pattern: &Pattern) {
        let noun = if pattern.is_assumption { "" } else { "pattern " };
        self.notes.push(format!("{noun}{} has no `by`, so it runs on one worker", pattern.name));
    }

    /// Families with the same key share one exchange.
    fn add_together(&mut self, patterns: &[&Pattern], key: Vec<KeyPart>) {
        let names = patterns.iter().map(|pattern| pattern.name.clone());
        match self.stages.iter_mut().find(|stage| stage.rank.is_none() && stage.key == key) {
            Some(stage) => stage.patterns.extend(names),
            None => self.stages.push(Stage { patterns: names.collect(), key, sees_input: true, ..Stage::default() }),
        }
    }

    /// The patterns that it names have been added before.
    fn add_alone(&mut self, pattern: &Pattern, all: &[&Pattern]) {
        if pattern.key.is_empty() {
            self.note_keyless(pattern);
        }
        let (index, mut level) = (self.stages.len(), 0);
        for feeder in self.stages.iter_mut().filter(|stage| stage.patterns.iter().any(|it| pattern.inputs.contains(it)))
        {
            feeder.feeds.push(index);
            level = level.max(feeder.level + 1);
        }
        self.stages.push(Stage {
            patterns: vec![pattern.name.clone()],
            key: key_of(pattern).collect(),
            sees_input: pattern.sees_input,
            level,
            feeds: Vec::new(),
            rank: all.iter().position(|other| other.name == pattern.name),
        });
    }
}

/// Groups patterns that name each other, keeping their order.
fn families<'a>(all: &[&'a Pattern]) -> Vec<Vec<&'a Pattern>> {
    let mut eldest: Vec<usize> = (0..all.len()).collect();
    for (index, pattern) in all.iter().enumerate() {
        for named in pattern.inputs.iter().filter_map(|name| all.iter().position(|other| other.name == *name)) {
            let (kept, merged) = (eldest[named].min(eldest[index]), eldest[named].max(eldest[index]));
            eldest.iter_mut().filter(|it| **it == merged).for_each(|it| *it = kept);
        }
    }
    let mut families = vec![Vec::new(); all.len()];
    all.iter().zip(eldest).for_each(|(pattern, eldest)| families[eldest].push(*pattern));
    families.retain(|family| !family.is_empty());
    families
}

/// The `by` fields that every pattern has, and that have the same value in a match as in the events beneath it.
fn common_key(family: &[&Pattern], is_feeder: impl Fn(&Pattern) -> bool) -> Vec<KeyPart> {
    let keeps = |pattern: &Pattern, KeyPart { name, computed }: &KeyPart| {
        let is_replaced = name == Schema::TYPE || pattern.emit.iter().any(|(emitted, _)| emitted == name);
        let own = pattern.computed(name);
        pattern.key.iter().any(|field| field.name == *name)
            && !(is_replaced && is_feeder(pattern))
            && (!pattern.sees_input || own == computed.as_ref())
            && (pattern.inputs.is_empty() || own.is_none())
    };
    let candidates = family.iter().take(1).flat_map(|pattern| key_of(pattern));
    let mut key: Vec<_> = candidates.filter(|part| family.iter().all(|pattern| keeps(pattern, part))).collect();
    key.sort_by(|a, b| a.name.cmp(&b.name));
    key
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each stage as its patterns, its key and its level.
    fn stages(rules: &str) -> Vec<String> {
        let plan = StagePlan::new(&Rules::parse(rules).unwrap(), false, None);
        let key = |stage: &Stage| Vec::from_iter(stage.key.iter().map(|part| part.name.as_str())).join(" ");
        let line = |stage: &Stage| format!("{} by {} at {}", stage.patterns.join(" "), key(stage), stage.level);
        plan.stages.iter().map(line).collect()
    }

    #[test]
    fn matches_are_exchanged_again_only_where_the_key_changes() {
        let first = "pattern P { match A  by user, city }";
        assert_eq!(stages(&format!("{first} pattern Q {{ match P{{2}}  by city }}")), ["P Q by city at 0"]);
        assert_eq!(stages(&format!("{first} pattern Q {{ match B  by city, user }}")), ["P Q by city user at 0"]);
        assert_eq!(stages(&format!("{first} pattern Q {{ match P{{2}} }}")), ["P by user city at 0", "Q by  at 1"]);
        assert_eq!(
            stages("pattern P { match A  by user  emit shop = shop }  pattern Q { match P{2}  by shop }"),
            ["P by user at 0", "Q by shop at 1"]
        );
    }
}
