//! Ties one forecaster to the adaptation loop.

use cep_core::{Span, Time};
use cep_pst::{Forecaster, Task, version_1::SavedKind};

use crate::{
    AdaptError, Adaptation, Entry, Outcome,
    adaptation::Placement,
    log::Detail,
    policy::Action,
    service::{
        self, Message,
        local::{LocalServices, SavedServices},
        reporter::ScoreReporter,
    },
};

const FORMAT: SavedKind = SavedKind("adapter");

/// Keeps one forecaster's model fresh: it reports on each period, runs the other parts unless they are
/// remote, and swaps in their models. Portent's `Engine` has one for each model.
#[derive(Debug)]
pub struct Adapter {
    task: Task,
    period: Span,
    window: Span,
    reporter: ScoreReporter,
    /// `None` if the services are remote.
    local: Option<LocalServices>,
    /// Messages for remote services.
    outbox: Vec<Message>,
}

impl Adapter {
    /// Starts to adapt a forecaster's model.
    pub fn new(adaptation: &Adaptation, forecaster: &mut Forecaster) -> Result<Self, AdaptError> {
        Self::assemble(adaptation, forecaster, (ScoreReporter::new(adaptation.start), None, Vec::new()))
    }

    /// Goes on from what [`snapshot`](Self::snapshot) returned, with the forecaster that was saved at the same moment.
    pub fn restore(adaptation: &Adaptation, forecaster: &mut Forecaster, saved: &[u8]) -> Result<Self, AdaptError> {
        let (period, window, state) = service::open(FORMAT, forecaster.model().task(), saved)?;
        Self::assemble(&adaptation.clone().or_saved(period, window), forecaster, state)
    }

    fn assemble(
        adaptation: &Adaptation,
        forecaster: &mut Forecaster,
        (reporter, saved, outbox): (ScoreReporter, Option<SavedServices>, Vec<Message>),
    ) -> Result<Self, AdaptError> {
        let model = forecaster.model();
        adaptation.check(model)?;
        let mut local = (adaptation.placement != Placement::Remote)
            .then(|| LocalServices::new(adaptation, model, saved))
            .transpose()?;
        if let (Some(local), Placement::Background) = (&mut local, adaptation.placement) {
            local.move_to_background()?;
        }
        let (period, window) = (adaptation.period_for(model), adaptation.window_for(model));
        let task = model.task().clone();
        forecaster.start_recording();
        Ok(Self { task, period, window, reporter, local, outbox })
    }

    /// The buckets, the detector's history and any training under way. It does not wait for that training.
    pub fn snapshot(&self) -> Result<Vec<u8>, AdaptError> {
        let local = self.local.as_ref().map(LocalServices::save).transpose()?;
        service::seal(FORMAT, &self.task, &(self.period, self.window, (&self.reporter, local, &self.outbox)))
    }

    /// The time from which [`advance`](Self::advance) has something to do: the end of the period,
    /// or at once if the background thread has news.
    #[inline]
    pub fn due(&self) -> Time {
        let has_messages = self.local.as_ref().is_some_and(LocalServices::has_messages);
        self.reporter.period_end().filter(|_| !has_messages).unwrap_or(Time::MIN)
    }

    /// Call this before the forecaster sees an event at `now`, if that is [`due`](Self::due). It ends the
    /// period if it is over, swaps in any model that is ready, and passes on new lines of the decision log.
    pub fn advance(&mut self, now: Time, forecaster: &mut Forecaster, mut log: impl FnMut(Entry)) {
        let messages = self.reporter.advance(now, self.period, forecaster);
        let Some(local) = &self.local else { return self.outbox.extend(messages) };
        if let Some(time) = messages.first().map(Message::time)
            && !local.post(messages)
        {
            log(self.failure(time, forecaster, "the thread that trains models has panicked".to_owned()));
        }
        if local.has_messages() {
            for message in local.collect() {
                match self.reporter.receive(&message, forecaster) {
                    Ok(()) => message.entry().cloned().into_iter().for_each(&mut log),
                    Err(error) => log(self.failure(message.time(), forecaster, error.to_string())),
                }
            }
        }
    }

    /// Trouble in the loop must not stop the forecasts, so it goes to the log.
    fn failure(&self, time: Time, forecaster: &Forecaster, reason: String) -> Entry {
        let detail = Detail::Training { outcome: Outcome::Failed, settings: *forecaster.model().settings() };
        Entry::new(&self.task, time, self.version(), Action::Noop, reason, detail)
    }

    /// The pattern that is forecast.
    pub fn pattern(&self) -> &str {
        self.task.pattern()
    }

    /// The version of the model in use, counting from 1.
    pub fn version(&self) -> u64 {
        self.reporter.version
    }

    /// The messages to publish for [`remote`](Adaptation::remote) services.
    pub fn take_messages(&mut self) -> Vec<Message> {
        std::mem::take(&mut self.outbox)
    }

    /// Takes a message from a remote service, and swaps in its model if it has a newer one for this pattern.
    pub fn receive(&mut self, message: &Message, forecaster: &mut Forecaster) -> Result<(), AdaptError> {
        self.reporter.receive(message, forecaster)
    }
}
