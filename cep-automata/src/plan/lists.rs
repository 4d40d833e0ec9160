//! A plan takes each field to hold one value, so that `x < 5` and `x > 10` exclude each other. That fails for a list, but
//! most streams have none. So a pattern goes by its usual plan until a list comes, and by a more careful one from then on.

use cep_core::{
    Schema, Text,
    expr::{Expr, Op},
};

use super::Plan;

impl Plan {
    /// The fields in which a list would make it wrong.
    pub fn single_fields(&self) -> Vec<Text> {
        let (pattern, mut terms) = (&*self.pattern, Vec::new());
        if self.settings.has_lists || pattern.positions.len() == 1 && pattern.links().next().is_none() {
            return Vec::new();
        }
        for step in &pattern.steps {
            step.guard.condition.walk(&mut |part| match part {
                Expr::Apply(Op::Compare(_), sides) if sides.iter().any(|side| side.constant().is_some()) => {
                    terms.push(part)
                }
                _ => {}
            });
        }
        terms.extend(
            self.joins.partition.iter().flatten().filter(|_| self.way == super::Way::Search).map(|probe| &probe.value),
        );
        let mut fields = Vec::new();
        while let Some(term) = terms.pop() {
            term.walk(&mut |part| match part {
                Expr::Field(field) if field.name != Schema::TYPE => fields.push(field.name.clone()),
                Expr::Slot(slot) => terms.push(&pattern.slots[slot.index].argument),
                _ => {}
            });
        }
        fields.sort_unstable();
        fields.dedup();
        fields
    }
}
