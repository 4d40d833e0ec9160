//! Matches by column, at little cost for each, and the tables and the report that are made of them.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
    sync::Arc,
};

use anyhow::Result;
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field};
use cep_automata::automaton::Pattern;
use portent::{
    Match, Rules, Statistics, TakenEvent, Text, Time,
    arrow::{
        RecordBatch,
        array::{Float64Array, Int64Array, LargeListArray},
    },
};

use super::{
    Page,
    columns::{NO_TIME, NamedColumns, Table, index, indices, texts, times},
};
use crate::report::matches::{self, Example, Tally, in_words};

/// The matches of some rules, in the order in which they were found.
pub struct Matches {
    rules: Rules,
    /// The patterns that have matched, and where each is.
    patterns: Vec<Matched>,
    places: HashMap<Text, u32>,
    /// From here on, one entry for each match.
    pattern: Vec<u32>,
    keys: NamedColumns,
    start: Vec<Time>,
    end: Vec<Time>,
    fields: NamedColumns,
    /// With its standard error. Empty unless the rules are uncertain.
    probability: Option<Vec<[Option<f64>; 2]>>,
    /// How many events this match and the earlier ones have.
    events_until: Vec<usize>,
    events: TakenEvents,
}

struct Matched {
    pattern: Arc<Pattern>,
    /// For each of its steps, the place of its name.
    steps: Vec<u32>,
    first: Example,
}

/// The input events beneath all the matches.
#[derive(Default)]
struct TakenEvents {
    step_names: Vec<String>,
    places: HashMap<String, u32>,
    step: Vec<u32>,
    row: Vec<u64>,
    time: Vec<Time>,
    /// If they are wanted.
    fields: Option<NamedColumns>,
}

impl TakenEvents {
    fn place_of(&mut self, step: String) -> u32 {
        *self.places.entry(step).or_insert_with_key(|step| {
            self.step_names.push(step.clone());
            self.step_names.len() as u32 - 1
        })
    }

    /// Adds the events of a match that may be built on others. The steps above an event are joined with dots.
    fn add_all(&mut self, taken: &[TakenEvent]) {
        let mut path = Vec::new();
        for (at, TakenEvent { depth, step, event, .. }) in taken.iter().enumerate() {
            path.truncate(usize::from(*depth));
            path.push(step.as_str());
            if taken.get(at + 1).is_some_and(|next| next.depth > *depth) {
                continue;
            }
            // Of a match that has not kept its events, only the rows are known.
            let (step, is_input) = (self.place_of(path.join(".")), event.row().is_some());
            if let Some(fields) = self.fields.as_mut().filter(|_| is_input) {
                fields.set(self.row.len(), event.fields());
            }
            self.row.extend(event.rows());
            self.step.resize(self.row.len(), step);
            self.time.resize(self.row.len(), if is_input { event.time() } else { NO_TIME });
        }
    }
}

impl Matches {
    pub(super) fn new(rules: &Rules, keeps_fields: bool) -> Self {
        let patterns = || rules.patterns().iter();
        Self {
            rules: rules.clone(),
            patterns: Vec::new(),
            places: HashMap::new(),
            pattern: Vec::new(),
            keys: NamedColumns::of(patterns().flat_map(|pattern| &pattern.key).map(|field| &field.name)),
            start: Vec::new(),
            end: Vec::new(),
            fields: NamedColumns::of(patterns().flat_map(|pattern| &pattern.emit).map(|(name, _)| name)),
            probability: rules.is_uncertain().then(Vec::new),
            events_until: Vec::new(),
            events: TakenEvents { fields: keeps_fields.then(NamedColumns::default), ..TakenEvents::default() },
        }
    }

    #[inline]
    fn place_of(&mut self, found: &Match<'_>) -> Option<u32> {
        let name = found.pattern();
        let last = self.pattern.last().filter(|&&last| self.patterns[last as usize].pattern.name == name);
        last.or_else(|| self.places.get(name)).copied().or_else(|| self.meet(found))
    }

    #[cold]
    fn meet(&mut self, found: &Match<'_>) -> Option<u32> {
        let name = found.pattern();
        let pattern =
            self.rules.pattern(name).or_else(|| self.rules.assumptions().iter().find(|it| it.name == name))?;
        let steps = (0..pattern.steps.len()).map(|step| self.events.place_of(pattern.step_name(step).into())).collect();
        let place = self.patterns.len() as u32;
        self.places.insert(name.into(), place);
        self.patterns.push(Matched { pattern: Arc::clone(pattern), steps, first: Example::of(found) });
        Some(place)
    }

    #[inline]
    pub(super) fn add(&mut self, found: &Match<'_>) {
        let (Some(place), row) = (self.place_of(found), self.pattern.len()) else { return };
        self.pattern.push(place);
        self.keys.set(row, found.key());
        self.start.push(found.start());
        self.end.push(found.end());
        self.fields.set(row, found.fields());
        self.probability.iter_mut().for_each(|all| all.push([found.probability(), found.standard_error()]));

        let (matched, events) = (&self.patterns[place as usize], &mut self.events);
        match found.input_events().filter(|_| events.fields.is_none()) {
            Some(taken) => taken.for_each(|(step, row, time)| {
                events.step.push(matched.steps[step]);
                events.row.push(row);
                events.time.push(time);
            }),
            None => events.add_all(&found.taken()),
        }
        self.events_until.push(events.row.len());
    }

    /// Without a match, the keys get the types that they have in these events, so that the table still joins to the input.
    pub(super) fn type_keys_as(&mut self, events: &portent::Batch) {
        if self.pattern.is_empty() {
            self.keys.fill_from(events);
        }
    }

    fn matched(&self) -> impl Iterator<Item = &Matched> {
        self.pattern.iter().map(|&place| &self.patterns[place as usize])
    }

    /// Where the events of each match are.
    fn spans(&self) -> impl Iterator<Item = Range<usize>> {
        self.events_until.iter().scan(0, |start, &end| Some(std::mem::replace(start, end)..end))
    }

    /// A row for each match.
    pub fn table(&self) -> Result<RecordBatch> {
        let (mut rows, mut offsets) = (Vec::with_capacity(self.events.row.len()), vec![0]);
        for (matched, span) in self.matched().zip(self.spans()) {
            let beneath = self.events.row[span].iter().copied().map(index);
            if matched.pattern.inputs.is_empty() {
                rows.extend(beneath);
            } else {
                // The matches of other patterns may overlap and interleave.
                rows.extend(BTreeSet::from_iter(beneath));
            }
            offsets.push(rows.len() as i64);
        }
        let item = Field::new_list_field(DataType::Int64, true).into();
        let rows =
            LargeListArray::try_new(item, OffsetBuffer::new(offsets.into()), Arc::new(Int64Array::from(rows)), None)?;
        let mut table = Table::default()
            .own("pattern", texts(self.matched().map(|matched| &matched.pattern.name)))
            .group("key", &self.keys, self.pattern.len())
            .own("start", times(&self.start))
            .own("end", times(&self.end))
            .own("row_indices", Arc::new(rows))
            .group("fields", &self.fields, self.pattern.len());
        if let Some(all) = &self.probability {
            for (part, name) in ["probability", "standard_error"].into_iter().enumerate() {
                table = table.own(name, Arc::new(all.iter().map(|both| both[part]).collect::<Float64Array>()));
            }
        }
        table.finish()
    }

    /// A row for each match, step and input row.
    pub fn events(&self) -> Result<RecordBatch> {
        let TakenEvents { step_names, step, row, time, fields, .. } = &self.events;
        let above = || self.spans().enumerate().flat_map(|(place, span)| span.map(move |_| place));
        let name = |place: usize| &self.patterns[self.pattern[place] as usize].pattern.name;
        Table::default()
            .own("match_index", Arc::new(Int64Array::from(Vec::from_iter(above().map(|place| place as i64)))))
            .own("pattern", texts(Vec::from_iter(above().map(name))))
            .own("step", texts(step.iter().map(|&step| &step_names[step as usize])))
            .own("row_index", indices(row.iter().copied()))
            .own("time", times(time))
            .group("fields", fields.as_ref().unwrap_or(&NamedColumns::default()), row.len())
            .finish()
    }

    /// The report of `run --report`, with one example for each pattern.
    pub(super) fn page(&self, title: &str, events: u64, statistics: &[Statistics]) -> Result<Page> {
        let mut tally = Tally::new();
        for (row, (Matched { pattern, .. }, &end)) in self.matched().zip(&self.end).enumerate() {
            let key = Vec::from_iter(pattern.key.iter().map(|by| (by.name.as_str(), self.keys.get(row, &by.name))));
            tally.count(&pattern.name, in_words(key.iter().map(|(name, value)| (*name, value))), end, Example::default);
        }
        for Matched { pattern, first, .. } in &self.patterns {
            tally.patterns.entry(pattern.name.to_string()).or_default().examples = vec![first.clone()];
        }
        matches::page(title, &tally, events, statistics)
    }
}
