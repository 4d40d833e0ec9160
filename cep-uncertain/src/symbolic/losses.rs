//! A pattern that is built on an exact one must not take a match that was lost at a limit for an absence.
//!
//! An exact pattern withholds each match that reaches back to when a lost one may have come. Here a probability may be
//! that of many partial matches together, so those are dropped at once, and no others start until that time is past.

use std::sync::{Arc, OnceLock};

use cep_automata::{
    automaton::Pattern,
    plan::{Plan, Settings},
};
use cep_core::{Event, Span, Time, Value};
use cep_runtime::{BlindSpots, Derived, Loss};

#[derive(Clone, Debug, Default)]
pub(crate) struct Losses {
    pub spots: Option<Box<BlindSpots>>,
    /// The plan of the pattern on exact values, which says how far back a match reaches.
    exact: OnceLock<Arc<Plan>>,
    /// When it last dropped the spots that no match can depend on, and how long the latest loss lasts.
    swept: Time,
    duration: Span,
}

fn plan_of<'a>(exact: &'a OnceLock<Arc<Plan>>, pattern: &Arc<Pattern>) -> &'a Plan {
    exact.get_or_init(|| Arc::new(Plan::new(pattern, Settings::default())))
}

impl Losses {
    /// Whether a match of this key that started now might depend on a lost one.
    #[inline]
    pub(super) fn hide(&mut self, pattern: &Arc<Pattern>, key: &[Value], now: Time) -> bool {
        let Some(spots) = &mut self.spots else { return false };
        let plan = plan_of(&self.exact, pattern);
        let is_hidden = spots.hide(plan, key, now);
        if now > self.swept + self.duration + plan.look_back + pattern.lifetime().unwrap_or_default() {
            self.swept = now;
            self.spots.take_if(|spots| !spots.outlast(plan, now));
        }
        is_hidden
    }

    /// Notes that matches like `lost` may be missing up to `until`, and says whether that could mislead the pattern.
    pub(super) fn note(&mut self, pattern: &Pattern, lost: &Event, until: Time) -> bool {
        self.duration = until - lost.time();
        BlindSpots::note(&mut self.spots, pattern, lost, until)
    }

    /// What the patterns that are built on this one must know of that.
    pub(super) fn passed_on(&self, pattern: &Arc<Pattern>, lost: &Event, until: Time) -> Derived {
        Loss::passed_on(plan_of(&self.exact, pattern), lost, until)
    }
}
