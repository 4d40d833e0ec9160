//! Champion against challenger: a new model must beat the one in use on recent data that neither was fitted on.

use cep_core::{Span, Time};
use cep_pst::{Goal, Model, Recording, Study, TrainError};

use super::message::Dataset;
use crate::{
    Outcome,
    measure::{measure, why_unmeasured},
};

/// The held-out data grows back, a period at a time, until it has this many matches.
const ENOUGH_MATCHES: usize = 20;
/// With fewer matches than this to judge on, the champion stays.
const FEWEST_MATCHES: usize = 3;

/// A challenger that has next to none of the champion's history must lead by this, over the root of the matches that it is judged on.
const LEAD_OF_NEWCOMER: f64 = 2.0;

/// Why the champion stays.
pub(super) struct WhyChampionStays {
    pub(super) outcome: Outcome,
    pub(super) reason: String,
}

impl WhyChampionStays {
    fn kept(reason: String) -> Self {
        Self { outcome: Outcome::Kept, reason }
    }

    pub(super) fn failed(reason: impl ToString) -> Self {
        Self { outcome: Outcome::Failed, reason: reason.to_string() }
    }
}

impl From<TrainError> for WhyChampionStays {
    fn from(error: TrainError) -> Self {
        Self::failed(error)
    }
}

/// A dataset cut in two: challengers learn from the first part, and are judged on the second.
pub(super) struct Contest {
    recording: Recording,
    cut: Time,
    /// Those after it.
    matches: usize,
    pub(super) study: Study,
}

impl Contest {
    /// Holds out the last period, but no more than half of what came after `champion_fitted_until`:
    /// a challenger that has seen nothing new is the champion over again.
    pub(super) fn new(
        champion: &Model,
        dataset: &Dataset,
        champion_fitted_until: Time,
    ) -> Result<Self, WhyChampionStays> {
        let recording = dataset.assemble();
        let (Some(start), Some(end)) = (recording.start(), dataset.end()) else {
            return Err(WhyChampionStays::kept("there are no events to learn from".to_owned()));
        };
        let unseen = (end - start.max(champion_fitted_until)).max(Span::ZERO);
        let earliest = end - Span::from_nanos(unseen.as_nanos() / 2);
        let mut matches = 0;
        let enough = dataset.buckets.iter().rev().find(|bucket| {
            matches += bucket.recording.matches();
            matches >= ENOUGH_MATCHES
        });
        let cut = enough.map_or(earliest, |bucket| bucket.start.max(earliest));
        let matches = recording.between(cut..Time::MAX).matches();
        if matches < FEWEST_MATCHES {
            return Err(WhyChampionStays::kept(format!(
                "too few matches since {cut} to compare models on ({matches})"
            )));
        }
        let study = Study::new(champion.task(), &recording.between(Time::MIN..cut), champion.approach())?;
        Ok(Self { recording, cut, matches, study })
    }

    /// The model that replaces the champion, and why. It is refitted on the held-out data too, or it would start stale.
    pub(super) fn challenge(&self, champion: &Model, challenger: &Model) -> Result<(Model, String), WhyChampionStays> {
        let (task, cut) = (champion.task(), self.cut);
        let [old, new] = [champion, challenger].map(|model| model.score(&self.recording, cut).settled());
        let Some((old_value, new_value)) = measure(&old, task.goal()).zip(measure(&new, task.goal())) else {
            return Err(WhyChampionStays::kept(format!("since {cut}, {}", why_unmeasured(&old))));
        };
        let name = match task.goal() {
            Goal::Mcc => "MCC",
            Goal::F1 => "F1",
            _ => "score",
        };
        let mut reason = format!("since {cut}, the challenger's {name} is {new_value:.3} against {old_value:.3}");
        // Two models that give the same answers are told apart by their probabilities.
        let wins_tie = new_value == old_value && new.brier() < old.brier();
        if wins_tie {
            reason.push_str(", with a better Brier score");
        }
        // A short window, as at the start, holds one time of day or one mood, and what fits that may fit nothing else.
        let lacking = (1.0 - 2.0 * self.recording.length().as_secs_f64() / champion.history().as_secs_f64()).max(0.0);
        let needed = lacking * LEAD_OF_NEWCOMER / (self.matches as f64).sqrt();
        if new_value <= 0.0 && task.goal() == Goal::Mcc {
            Err(WhyChampionStays::kept(format!("{reason}, and no better than chance")))
        } else if needed > 0.0 && new_value < old_value + needed {
            Err(WhyChampionStays::kept(format!("{reason}, and on so little data it must lead by {needed:.3}")))
        } else if new_value > old_value || wins_tie {
            let winner = Study::new(task, &self.recording, champion.approach())?;
            let winner = winner.refit(challenger.settings(), &mut |_| Ok(()))?;
            Ok((winner.with_samples(challenger.samples().to_vec()), reason))
        } else {
            Err(WhyChampionStays::kept(reason))
        }
    }
}
