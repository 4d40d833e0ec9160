//! Cuts history into traces, in the ways of the paper's Figure 1.

use std::ops::Range;

use cep_automata::{Rules, syntax::did_you_mean};
use cep_core::{Batch, Column, Span, Text, Time, Value, expr::Expr};
use foldhash::HashMap;

use super::{Attribute, Trace, Traces, contents::has_lists};
use crate::DiscoveryError;

/// How history becomes traces. A label is a condition on one event, in the pattern language.
///
/// ```
/// # use cep_core::{Batch, Column, Span, Time};
/// # use cep_discovery::Cut;
/// let history = Batch::new([1, 2, 5, 10, 13, 15, 16].map(Time::from_secs).to_vec())
///     .with_column("status", Column::from_iter(["S", "F", "S", "S", "T", "E", "F"]))?;
///
/// let traces = Cut::before(r#"status = "F""#, Span::from_secs(6)).traces(&history, ["status"])?;
/// assert_eq!((traces.positives(), traces.negatives()), (2, 1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Cut {
    rule: CutRule<String>,
    by: Vec<Text>,
    keep_label: bool,
    other_keys_only: bool,
}

/// The ways to cut, with their labels as text or compiled.
#[derive(Clone, Debug)]
enum CutRule<L> {
    Whole,
    Containing(L),
    After(L),
    Before(L, Span),
}

/// What a pattern must say besides its steps, so that its matches stay inside traces.
#[derive(Clone, Debug, Default)]
pub(crate) struct TraceBounds {
    pub by: Vec<Text>,
    /// The label, if it ends a trace.
    pub until: Option<Expr>,
    /// The label, if no trace holds one.
    pub left_out: Option<Expr>,
    /// No trace lasts longer.
    pub within: Option<Span>,
    pub ending: Ending,
}

/// How a pattern can tell where a trace ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Ending {
    /// Its key has no more events, or a label comes that is not part of it.
    #[default]
    Marked,
    /// It cannot, so no rule may end in an absence.
    Unmarked,
}

impl Cut {
    fn new(rule: CutRule<String>) -> Self {
        Self { rule, by: Vec::new(), keep_label: false, other_keys_only: false }
    }

    /// Each key's events are one positive trace.
    pub fn whole() -> Self {
        Self::new(CutRule::Whole)
    }

    /// Each key's events are one trace, which is positive if one of them is labelled.
    pub fn containing(label: &str) -> Self {
        Self::new(CutRule::Containing(label.to_owned()))
    }

    /// Each labelled event ends a positive trace. What follows a key's last label is a negative.
    pub fn after(label: &str) -> Self {
        Self::new(CutRule::After(label.to_owned()))
    }

    /// The events up to `window` before each labelled event are a positive trace, earlier labelled ones too.
    /// The events that are in none are cut into negatives that last at most as long.
    pub fn before(label: &str, window: impl Into<Span>) -> Self {
        Self::new(CutRule::Before(label.to_owned(), window.into()))
    }

    /// Cuts the events of each key on their own. Without this there is one key.
    pub fn by(self, fields: impl IntoIterator<Item = impl Into<Text>>) -> Self {
        Self { by: fields.into_iter().map(Into::into).collect(), ..self }
    }

    /// Keeps a labelled event in its trace. By default it is left out, so that queries predict it.
    pub fn keep_label(self, keep_label: bool) -> Self {
        Self { keep_label, ..self }
    }

    /// Takes negatives only from the keys that never have a label.
    pub fn other_keys_only(self, other_keys_only: bool) -> Self {
        Self { other_keys_only, ..self }
    }

    /// Every field of `history` but those of the key and those with lists, for use as attributes.
    pub fn other_fields(&self, history: &Batch) -> Vec<Attribute> {
        let fields = history.schema().names().iter().zip(history.columns());
        let fields = fields.filter(|(name, column)| !self.by.contains(name) && !has_lists(column));
        fields.map(|(name, _)| Attribute::new(name.clone())).collect()
    }

    /// Cuts `history`, which need not be in time order, and keeps the `attributes` of its events.
    ///
    /// # Errors
    ///
    /// If the label or an attribute does not fit the events, or no positive trace is left.
    pub fn traces(
        &self,
        history: &Batch,
        attributes: impl IntoIterator<Item = impl Into<Attribute>>,
    ) -> Result<Traces, DiscoveryError> {
        let attributes: Vec<Attribute> = attributes.into_iter().map(Into::into).collect();
        DiscoveryError::check(!attributes.is_empty(), "the attributes", "at least one field", "none")?;
        if history.is_empty() {
            return Err(DiscoveryError::NoTraces("there are no events"));
        }
        let rule = self.compile(history)?;
        let mut keys = self.group(history)?;
        let unkeyed_events = history.len() - keys.iter().map(|(_, events)| events.len()).sum::<usize>();
        if keys.is_empty() {
            return Err(DiscoveryError::NoTraces("every event lacks a key field"));
        }

        let (mut events, mut traces, mut bare_labels) = (Vec::new(), Vec::new(), 0);
        let mut goes_on_after_label = false;
        for (key, (_, members)) in keys.iter_mut().enumerate() {
            let stretches = self.stretches(&rule, history, members);
            let has_label = stretches.iter().any(|&(_, is_positive)| is_positive);
            for (stretch, is_positive) in stretches {
                goes_on_after_label |= is_positive && stretch.end + usize::from(!self.keep_label) < members.len();
                if stretch.is_empty() {
                    bare_labels += usize::from(is_positive);
                } else if is_positive || !(has_label && self.other_keys_only) {
                    let events = events.len() + stretch.start..events.len() + stretch.end;
                    traces.push(Trace { events, key, is_positive });
                }
            }
            events.append(members);
        }
        if !traces.iter().any(|trace| trace.is_positive) {
            return Err(match rule.label() {
                Some(label) if bare_labels == 0 => DiscoveryError::NoLabel(label.to_string()),
                _ => DiscoveryError::NoTraces("no other event comes with any labelled one"),
            });
        }

        let rows: Vec<u64> = events.iter().map(|&event| history.row(event).unwrap_or(event as u64 + 1)).collect();
        let (mut domains, mut symbols) = (Vec::new(), Vec::new());
        let mut cells = vec![None; events.len() * attributes.len()];
        for (place, attribute) in attributes.iter().enumerate() {
            if attributes[..place].iter().any(|earlier| earlier.name() == attribute.name()) {
                return Err(attribute.error("is named twice"));
            }
            let reading = attribute.read(column(history, attribute.name())?, &events, &rows, symbols.len())?;
            cells[place..].iter_mut().step_by(attributes.len()).zip(reading.cells).for_each(|(to, from)| *to = from);
            symbols.extend(reading.meanings.into_iter().map(|meaning| (place, meaning)));
            domains.push(reading.domain);
        }
        Ok(Traces {
            domains,
            symbols,
            cells,
            times: events.iter().map(|&event| history.times()[event]).collect(),
            rows,
            traces,
            keys: keys.into_iter().map(|(key, _)| key).collect(),
            scope: self.scope(rule, goes_on_after_label),
            bare_labels,
            unkeyed_events,
        })
    }

    fn compile(&self, history: &Batch) -> Result<CutRule<Expr>, DiscoveryError> {
        let compile = |text: &str| {
            let label = Rules::default().expression(text).map_err(DiscoveryError::Label)?;
            let mut fields = Vec::new();
            label.walk(&mut |part| fields.extend(if let Expr::Field(field) = part { Some(&field.name) } else { None }));
            fields.into_iter().try_for_each(|name| column(history, name).map(drop))?;
            Ok(label)
        };
        Ok(match &self.rule {
            CutRule::Whole => CutRule::Whole,
            CutRule::Containing(label) => CutRule::Containing(compile(label)?),
            CutRule::After(label) => CutRule::After(compile(label)?),
            CutRule::Before(label, window) => {
                DiscoveryError::check(*window >= Span::ZERO, "the window before a label", "0s or more", window)?;
                CutRule::Before(compile(label)?, *window)
            }
        })
    }

    /// Each key, in order of first appearance, with its events in time order.
    fn group(&self, history: &Batch) -> Result<Vec<KeyEvents>, DiscoveryError> {
        let columns = self.by.iter().map(|name| column(history, name)).collect::<Result<Vec<_>, _>>()?;
        let mut in_order: Vec<usize> = (0..history.len()).collect();
        in_order.sort_by_key(|&event| history.times()[event]);

        let (mut groups, mut known, mut key) = (Vec::<KeyEvents>::new(), HashMap::default(), Vec::new());
        for event in in_order {
            key.clear();
            key.extend(columns.iter().map(|column| column.get(event)));
            if key.iter().any(Value::is_missing) {
                continue;
            }
            let group = known.get(&key).copied().unwrap_or_else(|| {
                known.insert(key.clone(), groups.len());
                groups.push((key.clone(), Vec::new()));
                groups.len() - 1
            });
            groups[group].1.push(event);
        }
        Ok(groups)
    }

    /// The traces among one key's `events`, and whether each is positive. Some may be empty.
    fn stretches(&self, rule: &CutRule<Expr>, history: &Batch, events: &mut Vec<usize>) -> Vec<(Range<usize>, bool)> {
        let is_labelled = |event: usize| rule.label().is_some_and(|label| label.holds(&history.event(event)));
        let labels: Vec<usize> = (0..events.len()).filter(|&at| is_labelled(events[at])).collect();
        let kept = usize::from(self.keep_label);
        let (mut stretches, mut free) = (Vec::new(), 0);
        match *rule {
            CutRule::Whole => stretches.push((0..events.len(), true)),
            CutRule::Containing(_) => {
                events.retain(|&event| self.keep_label || !is_labelled(event));
                stretches.push((0..events.len(), !labels.is_empty()));
            }
            CutRule::After(_) => {
                for label in labels {
                    stretches.push((free..label + kept, true));
                    free = label + 1;
                }
                stretches.push((free..events.len(), false));
            }
            CutRule::Before(_, window) => {
                let times: Vec<Time> = events.iter().map(|&event| history.times()[event]).collect();
                let window_start = |last: usize| times[..last].partition_point(|&time| times[last] - time > window);
                let tile = |mut rest: Range<usize>, stretches: &mut Vec<_>| {
                    while !rest.is_empty() {
                        let start = window_start(rest.end - 1).max(rest.start);
                        stretches.push((start..rest.end, false));
                        rest.end = start;
                    }
                };
                for label in labels {
                    tile(free..window_start(label), &mut stretches);
                    stretches.push((window_start(label)..label + kept, true));
                    free = label + 1;
                }
                tile(free..events.len(), &mut stretches);
            }
        }
        stretches
    }

    fn scope(&self, rule: CutRule<Expr>, goes_on_after_label: bool) -> TraceBounds {
        let scope = TraceBounds { by: self.by.clone(), ..TraceBounds::default() };
        let left_out = rule.label().filter(|_| !self.keep_label).cloned();
        match rule {
            CutRule::Whole | CutRule::Containing(_) => TraceBounds { left_out, ..scope },
            CutRule::After(label) => {
                let ending = if goes_on_after_label && self.keep_label { Ending::Unmarked } else { Ending::Marked };
                TraceBounds { until: Some(label), left_out, ending, ..scope }
            }
            CutRule::Before(_, window) => TraceBounds { within: Some(window), ending: Ending::Unmarked, ..scope },
        }
    }
}

/// A key and its events.
type KeyEvents = (Vec<Value>, Vec<usize>);

impl<L> CutRule<L> {
    fn label(&self) -> Option<&L> {
        match self {
            Self::Whole => None,
            Self::Containing(label) | Self::After(label) | Self::Before(label, _) => Some(label),
        }
    }
}

fn column<'a>(history: &'a Batch, name: &str) -> Result<&'a Column, DiscoveryError> {
    history.column(name).ok_or_else(|| {
        let known = history.schema().names().iter().map(Text::as_str);
        let quoted = |name: &str| format!("`{}`", name.escape_debug());
        let help = match did_you_mean(name, known.clone()) {
            Some(near) => format!("did you mean {}?", quoted(near)),
            None => format!("the events have {}", known.map(quoted).collect::<Vec<_>>().join(", ")),
        };
        DiscoveryError::UnknownField { name: name.into(), help }
    })
}
