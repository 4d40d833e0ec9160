//! Finds an event for a class that computed terms define, or drops the class if the solver shows that it has none.

use cep_core::{Event, Schema, Text, Value, expr::Expr};

use super::{Alphabet, AlphabetSymbol, Truth};
use crate::verify::{
    solver::{Budget, Formula},
    symbolic::{Encoder, EventId, Purpose, Scope},
};

/// What the solver may spend on one class, and on all of them.
const CLASS_WORK: u64 = 100_000;
pub const WORK: u64 = 2_000_000;

impl Alphabet {
    /// That an event is of a symbol's class, and has the type and the key of a `model`, if there is one.
    pub fn encode(
        &self,
        encoder: &mut Encoder<'_>,
        event: EventId,
        symbol: &AlphabetSymbol,
        model: Option<&Event>,
    ) -> Formula {
        let mut settled: Vec<_> = self.conditions.iter().filter(|it| symbol.truths[*it.1] != Truth::Maybe).collect();
        settled.sort_by_key(|(_, index)| **index);
        let mut parts = Vec::new();
        for (condition, &index) in settled {
            // What it reads of other events does not matter, or its truth would be open.
            let own =
                condition.rewritten(&mut |part| matches!(part, Expr::Slot(_)).then_some(Expr::Literal(Value::Missing)));
            let holds = encoder.holds(&own, Scope::of(&self.patterns[0], event));
            parts.push(if symbol.truths[index] == Truth::Yes { holds } else { !holds });
        }
        for (field, model) in self.identities.iter().filter_map(|field| Some((field, model?))) {
            let term = encoder.field(event, field);
            parts.push(encoder.has_value(&term, model.get(field)));
        }
        encoder.solver.all(parts)
    }

    /// A symbol with an example that is in its class, or marked as having none yet; `None` if there can be none.
    pub(super) fn realised(
        &self,
        symbol: AlphabetSymbol,
        named_types: &[Value],
        seed: u64,
        budget: &Budget,
    ) -> Option<AlphabetSymbol> {
        let example = &symbol.example;
        let named = example.event_type().filter(|_| named_types.contains(example.get(Schema::TYPE))).map(Text::from);
        let encode = |purpose, model| {
            let mut encoder = Encoder::new(&self.vocabulary, purpose, seed);
            let event = encoder.append(&mut Vec::new(), &self.patterns[0], named.as_ref());
            let goal = self.encode(&mut encoder, event, &symbol, model);
            budget.spend(4 * encoder.solver.size() as u64);
            (encoder, event, [goal])
        };
        if !budget.is_spent() {
            let (mut encoder, event, goals) = encode(Purpose::Witness, Some(example));
            let stream = budget.lend(CLASS_WORK, |budget| encoder.realise(&goals, &[event], false, budget));
            if let Some(found) = stream.and_then(|mut it| it.events.pop()).filter(|event| self.fits(&symbol, event)) {
                return Some(AlphabetSymbol { example: found, ..symbol });
            }
            // The example's key stands for a whole range, so a refutation must leave it open.
            let (mut encoder, _, goals) = encode(Purpose::Proof, None);
            let is_sound = !encoder.is_unsound && !encoder.ignores_rounding;
            if is_sound && budget.lend(CLASS_WORK, |budget| encoder.solver.solve(&goals, None, budget)).is_refuted() {
                return None;
            }
        }
        Some(AlphabetSymbol { is_realised: false, ..symbol })
    }
}
