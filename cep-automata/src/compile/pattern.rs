//! Compiles one pattern or assumption, clause by clause.

use cep_core::{
    Schema, Text,
    expr::{Field, Kinds},
};

use super::{
    Declaration,
    definitions::EventType,
    form::{Form, Graph},
    glushkov::SizeLimits,
    lints::Origins,
    list_origin::EmittedList,
    order::Mentions,
    resolver::{ExprContext, Resolver, Typed},
    shape::PatternParts,
};
use crate::{
    automaton::Pattern,
    syntax::{Body, Name, Node},
};

/// A compiled pattern, and the fields that its matches have as events. It is of no use if there was a mistake.
pub(super) struct Compiled {
    pub pattern: Pattern,
    pub match_fields: Vec<(Text, Kinds)>,
    pub emitted_lists: Vec<(Text, EmittedList)>,
    /// The fields that its key is made of.
    pub key_sources: Vec<Field>,
}

impl Resolver<'_> {
    pub fn pattern(
        &mut self,
        name: &Name,
        body: &Body,
        is_assumption: bool,
        declarations: &[Declaration],
        limits: SizeLimits,
    ) -> Compiled {
        self.is_window = body.windowing.is_some();
        self.name_steps(body);
        let mut parts = PatternParts::new(self, limits);
        let form = parts.form(&body.shape, plain(&body.select).unwrap_or_default());
        let PatternParts { steps, absences: written_absences, is_incomplete, .. } = parts;
        let compares_lists = self.compares_lists;
        let (steps, step_origins): (Vec<_>, Vec<_>) = steps.into_iter().unzip();
        let graph = if is_incomplete { None } else { self.graph(&form, body, limits) };
        let window = plain(&body.within);
        let absences = graph.as_ref().map(|graph| self.place_absences(&written_absences, graph, window));
        let (positions, starts) = graph.map(|graph| (graph.positions, graph.starts)).unwrap_or_default();

        let exits = positions.iter().filter(|position| !position.exits.is_empty());
        let mut last_types: Vec<EventType> = exits.map(|exit| steps[exit.step].guard.event_type.clone()).collect();
        last_types.sort_unstable();
        last_types.dedup();
        self.setting = ExprContext { subject: last_types, ..ExprContext::default() };
        let having = body.having.as_ref().map(|having| self.condition(having));
        let emitted = self.emit(body);
        let emitted_lists =
            emitted.iter().map(|(field, typed)| (field.clone(), self.emitted_list(name, typed))).collect();
        let (emit, emitted): (Vec<_>, Vec<_>) =
            emitted.into_iter().map(|(name, typed)| ((name.clone(), typed.expr), (name, typed.kinds))).unzip();
        let named = self.types.items.iter().cloned();
        let (inputs, others): (Vec<_>, Vec<_>) = named.partition(|it| self.definitions.is_pattern(it));
        let sees_input = !others.is_empty();
        // A complement takes events of any type, but only from those that the pattern sees anyway.
        if sees_input && steps.iter().any(|step| step.guard.event_type.is_none()) {
            self.types.number(&None);
        }
        let types = self.types.items.clone();
        let seen = if sees_input { vec![None] } else { inputs.clone() };
        self.setting = ExprContext { subject: seen, one_event: Some("`until`"), ..ExprContext::default() };
        let until = body.until.as_ref().map(|until| self.condition(until));
        let key = self.key(body, &types);
        let windowing = body.windowing.as_ref().map(|written| self.windowing(written));
        let follows_window = inputs.iter().flatten().any(|input| self.definitions.fixed_windows.contains(input));
        if is_assumption {
            self.refuse_outputs(body);
        }

        let mut pattern = Pattern {
            name: name.value.clone(),
            is_assumption,
            fingerprint: String::new(),
            expectations: self.expectations(declarations),
            fields: self.fields.items.clone(),
            names: self.names.iter().map(|(name, _)| name.clone()).collect(),
            steps,
            positions,
            starts,
            absences: absences.unwrap_or_default(),
            slots: self.slots.items.clone(),
            key: key.fields,
            computed_key: key.computed,
            windowing,
            follows_window,
            throttle: plain(&body.throttle),
            compares_lists,
            window,
            having,
            report: plain(&body.report).unwrap_or_default(),
            emit,
            until,
            idle: plain(&body.idle),
            confidence: plain(&body.confidence),
            network: plain(&body.network),
            inputs: inputs.into_iter().flatten().collect(),
            sees_input,
            carries_events: false,
        };
        if self.mistakes() == 0 {
            pattern.fingerprint = super::fingerprint::of(&pattern, &form);
            let absences = written_absences.into_iter().map(|absence| absence.origin).collect();
            self.lint(&pattern, &Origins { name: &name.range, body, steps: step_origins, absences });
        }
        Compiled { pattern, match_fields: [key.kinds, emitted].concat(), emitted_lists, key_sources: key.sources }
    }

    /// Learns the steps' names first, because absences may read later ones.
    fn name_steps(&mut self, body: &Body) {
        fn include(types: &mut Vec<EventType>, event_type: &EventType) {
            if !types.contains(event_type) {
                types.push(event_type.clone());
            }
        }
        let mentions = Mentions::of_body(body);
        if mentions.has_complement {
            self.step_types.push(None);
        }
        for (name, test) in mentions.steps {
            let event_type = plain(&test.event_type);
            include(&mut self.step_types, &event_type);
            if let Some(name) = name {
                match self.name_id(name) {
                    Some(id) => include(&mut self.names[id].1, &event_type),
                    None => self.names.push((name.value.clone(), vec![event_type])),
                }
            }
        }
    }

    fn graph(&mut self, form: &Form, body: &Body, limits: SizeLimits) -> Option<Graph> {
        let range = &body.shape.range;
        match Graph::new(form, limits) {
            Ok(graph) if !graph.starts.is_empty() => return Some(graph),
            Ok(_) if self.step_types.is_empty() => {
                let help = "add a step for the absence to follow, as in `Ping then no Ping for 5m`";
                self.refuse(range, "a match must take at least one event, and an absence takes none", help);
            }
            Ok(_) => self.refuse(range, "no list of events can match this", "the complement leaves nothing to match"),
            Err(error) => {
                let help = "each round of a repetition is a copy, and each part of `all` doubles the copies; \
                            for a large count, write `a: A+` with `having count(a) >= …`";
                self.refuse(range, error.to_string(), help);
            }
        }
        None
    }

    fn emit(&mut self, body: &Body) -> Vec<(Text, Typed)> {
        let fields = body.emit.iter().enumerate().map(|(index, field)| {
            let Node { value: name, range } = &field.name;
            if name == "time" || name == Schema::TYPE {
                self.refuse(range, format!("a match has a `{name}` of its own"), "choose another name");
            } else if body.by.iter().any(|key| key.name == field.name) {
                self.refuse(range, format!("the field `{name}` is emitted twice"), "the `by` fields come along anyway");
            } else if body.emit[..index].iter().any(|earlier| earlier.name == field.name) {
                self.refuse(range, format!("the field `{name}` is emitted twice"), "");
            }
            (name.clone(), self.value(&field.value))
        });
        fields.collect()
    }

    /// An assumption has no matches to give fields or chances to.
    fn refuse_outputs(&mut self, body: &Body) {
        let clauses = [
            ("emit", body.emit.first().map(|field| &field.name.range)),
            ("throttle", body.throttle.as_ref().map(|clause| &clause.range)),
            ("confidence", body.confidence.as_ref().map(|clause| &clause.range)),
            ("network", body.network.as_ref().map(|clause| &clause.range)),
        ];
        for (word, range) in clauses {
            if let Some(range) = range {
                self.refuse(range, format!("an assumption cannot have `{word}`"), "it only says what never happens");
            }
        }
    }
}

fn plain<T: Clone>(clause: &Option<Node<T>>) -> Option<T> {
    clause.as_ref().map(|clause| clause.value.clone())
}
