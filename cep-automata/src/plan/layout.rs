//! The choices of a plan that saved state depends on.

use cep_core::Fingerprint;

use super::{Plan, joins::Probe};

impl Plan {
    /// State holds masks of predicates, frames of registers and buckets by join, so it fits only a plan with the same of
    /// each. A release that plans a pattern otherwise must migrate its state, and this tells it so.
    pub fn layout(&self) -> Fingerprint {
        fn probe<'a>(out: &'a mut Fingerprint, probe: &Probe) -> &'a mut Fingerprint {
            out.number(probe.bit).expr(&probe.value)
        }
        fn register(out: &mut Fingerprint, register: Option<usize>) -> &mut Fingerprint {
            out.number(register.map_or(0, |register| register + 1))
        }
        Fingerprint::default()
            .list("tests", self.predicates.conditions(), Fingerprint::expr)
            .list("positions", &self.pattern.positions, |out, position| {
                out.number(position.step).list("to", &position.links, |out, link| out.number(link.to))
            })
            .list("registers", self.registers.of_slots().iter().copied(), register)
            .list("joins", self.joins.positions.iter().copied().chain([self.joins.pending]), register)
            .list("partition", self.joins.partition.iter().flatten(), probe)
            .number(self.absences.early.0)
            .number(self.absences.unlimited.0)
            .clone()
    }
}
