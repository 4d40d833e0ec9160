//! Stands between the ordinary matcher and the sink.

use cep_automata::matcher::{KeyId, Match, Observation, Sink};
use cep_core::Time;

use super::Weigher;
use crate::{
    Method,
    chance::{Chance, Formula, shared::Shared},
    readings::Seen,
    roles::{Role, TAP, reaches},
};

/// Receives the matcher's results, weighs them and passes them on.
pub(super) struct Relay<'a, 's> {
    pub weigher: &'a mut Weigher,
    pub sink: &'a mut (dyn Sink + 's),
    /// Matches from this time on follow an event that the symbolic patterns have yet to see.
    pub holds_from: Option<Time>,
}

impl Sink for Relay<'_, '_> {
    fn on_match(&mut self, found: Match<'_>) {
        let weigher = &mut *self.weigher;
        let name = if weigher.count_only { found.pattern().trim_start_matches(TAP) } else { found.pattern() };
        let Some(index) = weigher.member(name) else { return };
        if weigher.has_symbolic {
            weigher.ring_before(found.time(), self.sink);
        }
        let member = &mut weigher.members[index];
        let (mut chance, mut result) = (None, 1.0);
        if let Role::Direct(direct) = &mut member.role {
            result = member.reliability.of(found.taken_in_place().map(|(step, _)| step));
            let of_events = direct.chance(&found, &weigher.readings, &weigher.settings.solver);
            chance = Some(of_events.and(Chance::new(result, 1.0 - result)));
        }
        let is_reported = chance.is_none_or(|chance| reaches(chance.yes, member.audience.confidence));
        member.matches += u128::from(is_reported);
        let passed_on = member.feeds_symbolic.then(|| {
            let occurs = if weigher.settings.method == Method::Exact {
                Formula::coin(weigher.ids.next(), result)
            } else {
                is_reported.into()
            };
            Shared::new(Seen { event: found.to_event().with_type(name), occurs, uncertain: Default::default() })
        });
        match chance {
            _ if !is_reported || weigher.count_only => {}
            Some(chance) => {
                found.lend_weighed((chance.yes, chance.standard_error()), None, |found| self.sink.on_match(found))
            }
            None => self.sink.on_match(found),
        }
        if let Some(seen) = passed_on {
            let time = seen.event.time();
            weigher.derived.push((index, seen));
            if self.holds_from.is_none_or(|from| time < from) {
                weigher.show(None, 0, self.sink);
            }
        }
    }

    fn on_expired(&mut self, partial: Match<'_>) {
        self.sink.on_expired(partial);
    }

    fn on_broken_assumption(&mut self, found: Match<'_>) {
        if found.pattern().starts_with(TAP) { self.on_match(found) } else { self.sink.on_broken_assumption(found) }
    }

    fn on_observation(&mut self, observation: &Observation<'_>) {
        self.sink.on_observation(observation);
    }

    fn on_key_end(&mut self, pattern: &str, key: KeyId, time: Time) {
        self.sink.on_key_end(pattern, key, time);
    }
}
