//! What watches the patterns without changing them, such as a forecaster.

use std::{any::Any, fmt::Debug};

use cep_runtime::{KeyId, Observation, Sink};

use crate::{Error, Match, Output, Rules, SetAside, Time};

/// Receives outputs.
pub(super) trait Deliver: FnMut(Output<'_>) {}

impl<F: FnMut(Output<'_>)> Deliver for F {}

/// Sees the progress, the matches and the ends of keys of the patterns that are watched, and the passing of time.
pub(super) trait Observer: Any + Debug + Send + Sync {
    /// The builder's method that sets it up, and the feature that it needs. A snapshot holds its state under this.
    fn name(&self) -> &'static str;
    fn on_observation(&mut self, _: &Observation<'_>, _deliver: &mut dyn FnMut(Output<'_>)) {}
    fn on_match(&mut self, _: &Match<'_>) {}
    fn on_key_end(&mut self, _pattern: &str, _: KeyId, _: Time) {}
    /// [`advance`](Self::advance) is called before the first event at or after this time.
    fn due(&self) -> Time {
        Time::MAX
    }
    /// It may act on the observers that come before it.
    fn advance(&mut self, _now: Time, _earlier: &mut [Box<dyn Observer>], _deliver: &mut dyn FnMut(Output<'_>)) {}
    /// Refuses rules under which it could not go on.
    fn check_rules(&self, _: &Rules) -> Result<(), Error> {
        Ok(())
    }
    fn save(&self) -> Result<Vec<u8>, Error>;
    /// Forgets keys of a pattern that another worker goes on with. One worker keeps the totals.
    #[cfg(feature = "cluster")]
    fn drop_keys(&mut self, _pattern: &str, _: &[KeyId], _keeps_totals: bool) {}
    /// Takes over what another of its kind knows of a pattern: in the place of its own, or else for keys that have `moved`.
    #[cfg(feature = "cluster")]
    fn absorb(&mut self, _pattern: &str, _other: &mut dyn Any, _moved: Option<&[(KeyId, KeyId)]>) {}
}

#[derive(Debug)]
pub(super) struct Observers {
    pub all: Vec<Box<dyn Observer>>,
}

impl Observers {
    /// It is asked afresh, since an observer's own thread may bring it forward.
    #[inline]
    pub fn due(&self) -> Time {
        self.all.iter().map(|observer| observer.due()).min().unwrap_or(Time::MAX)
    }

    /// Lets those act whose time has come.
    #[inline]
    pub fn advance(&mut self, now: Time, deliver: &mut impl Deliver) {
        if now >= self.due() {
            self.advance_each(now, deliver);
        }
    }

    fn advance_each(&mut self, now: Time, deliver: &mut dyn FnMut(Output<'_>)) {
        for index in 0..self.all.len() {
            let (earlier, rest) = self.all.split_at_mut(index);
            rest[0].advance(now, earlier, deliver);
        }
    }

    /// Shows them what the matcher finds, and turns that into outputs.
    #[inline]
    pub fn sink<'a, D: Deliver>(&'a mut self, deliver: &'a mut D) -> impl Sink {
        Observed { observers: &mut self.all, deliver }
    }
}

struct Observed<'a, D> {
    observers: &'a mut Vec<Box<dyn Observer>>,
    deliver: &'a mut D,
}

impl<D: Deliver> Sink for Observed<'_, D> {
    #[inline]
    fn on_match(&mut self, found: Match<'_>) {
        self.observers.iter_mut().for_each(|observer| observer.on_match(&found));
        (self.deliver)(Output::Match(found));
    }

    fn on_expired(&mut self, partial: Match<'_>) {
        (self.deliver)(Output::Expired(partial));
    }

    fn on_broken_assumption(&mut self, found: Match<'_>) {
        (self.deliver)(Output::BrokenAssumption(found));
    }

    fn on_set_aside(&mut self, key: SetAside) {
        (self.deliver)(Output::SetAside(Box::new(key)));
    }

    #[inline]
    fn on_observation(&mut self, observation: &Observation<'_>) {
        self.observers.iter_mut().for_each(|observer| observer.on_observation(observation, self.deliver));
    }

    fn on_key_end(&mut self, pattern: &str, key: KeyId, time: Time) {
        self.observers.iter_mut().for_each(|observer| observer.on_key_end(pattern, key, time));
    }
}
