//! One worker's part of one stage.

use std::collections::BTreeMap;

use cep_core::{Event, Time};

use super::{
    Evaluator, Fault, Outbox, Round,
    causal_timestamp::CausalTimestamp,
    parcel::{EventShare, Parcel, ParcelBody, StageResults, Tick},
    plan::StagePlan,
    shares::worker_of,
};

/// What a stage gets in one round.
#[derive(Default)]
pub(super) struct StageInput {
    pub shares: Vec<EventShare>,
    pub matches: Vec<(CausalTimestamp, Event)>,
}

pub(super) struct StageRunner {
    evaluator: Box<dyn Evaluator>,
    outbox: Outbox,
    /// Only if other stages take its matches.
    feeder: Option<Feeder>,
    closes: bool,
    has_failed: bool,
}

/// Gives matches their causal timestamps. To know the cause of each, it has the evaluator take one event or timer at a time.
struct Feeder {
    rank: usize,
    /// By number, what set each timer that has not fired.
    causes: BTreeMap<u64, CausalTimestamp>,
    timers_set: u64,
    timestamped: Vec<(CausalTimestamp, Event)>,
}

impl StageRunner {
    /// A `rank` makes it feed other stages.
    pub fn new(evaluator: Box<dyn Evaluator>, rank: Option<usize>, closes: bool) -> Self {
        let feeder = rank.map(|rank| Feeder { rank, causes: BTreeMap::new(), timers_set: 0, timestamped: Vec::new() });
        Self { evaluator, outbox: Outbox::default(), feeder, closes, has_failed: false }
    }

    /// Takes a round. After a fault it takes no more.
    pub fn run(&mut self, round: Round, delivery: StageInput, tick: Tick) -> Result<Option<Vec<u8>>, Fault> {
        if self.has_failed {
            return Ok(None);
        }
        let tally = self.take(round, delivery).and_then(|()| self.tick(tick));
        let tally = self.outbox.fault.take().map_or(tally, Err);
        self.has_failed = tally.is_err();
        tally
    }

    /// Sends on what a round has led to.
    pub fn send(
        &mut self,
        outcome: Result<Option<Vec<u8>>, Fault>,
        (plan, stage): (&StagePlan, usize),
        (worker, peers): (usize, usize),
        parcels: &mut Vec<Parcel>,
    ) {
        let timestamped =
            self.feeder.as_mut().map(|feeder| std::mem::take(&mut feeder.timestamped)).unwrap_or_default();
        for &fed in &plan.stages[stage].feeds {
            let mut parts = BTreeMap::<usize, Vec<_>>::new();
            for found in &timestamped {
                parts.entry(worker_of(&found.1, &plan.stages[fed], peers)).or_default().push(found.clone());
            }
            parcels.extend(parts.into_iter().map(|(to, events)| ParcelBody::Matches { stage: fed, events }.to(to)));
        }
        let records = std::mem::take(&mut self.outbox.records);
        let (tally, fault) = outcome.map_or_else(|fault| (None, Some(fault)), |tally| (tally, None));
        if !records.ends.is_empty() || tally.is_some() || fault.is_some() {
            parcels.push(ParcelBody::Findings(Box::new(StageResults { stage, worker, records, fault, tally })).to(0));
        }
    }

    /// Takes input events and other stages' matches, merged by their causal timestamps.
    fn take(&mut self, round: Round, StageInput { shares, mut matches }: StageInput) -> Result<(), Fault> {
        matches.sort_by(|a, b| a.0.cmp(&b.0));
        let mut matches = matches.into_iter().peekable();
        for share in &shares {
            let (times, mut next) = (share.batch.times(), 0);
            while next < times.len() {
                let end = matches.peek().map_or(times.len(), |(timestamp, _)| {
                    let is_later = |&index: &usize| !timestamp.follows_event(times[index], round, share.places[index]);
                    (next..times.len()).find(is_later).unwrap_or(times.len())
                });
                self.take_events(round, share, next..end)?;
                matches.next_if(|_| end < times.len()).map_or(Ok(()), |found| self.take_match(found))?;
                next = end;
            }
        }
        matches.try_for_each(|found| self.take_match(found))
    }

    fn take_events(&mut self, round: Round, share: &EventShare, range: std::ops::Range<usize>) -> Result<(), Fault> {
        if self.feeder.is_none() {
            return self.evaluator.push(&share.batch, range, &mut self.outbox);
        }
        for index in range {
            let time = share.batch.times()[index];
            self.ring_alarms_before(time)?;
            self.evaluator.push(&share.batch, index..index + 1, &mut self.outbox)?;
            self.account_for(|| CausalTimestamp::of_event(time, round, share.places[index]));
        }
        Ok(())
    }

    fn take_match(&mut self, (timestamp, event): (CausalTimestamp, Event)) -> Result<(), Fault> {
        self.ring_alarms_before(event.time())?;
        self.evaluator.push_match(event, &mut self.outbox)?;
        self.account_for(|| timestamp);
        Ok(())
    }

    fn ring_alarms_before(&mut self, time: Time) -> Result<(), Fault> {
        while let Some(feeder) = &mut self.feeder
            && let Some((deadline, number)) = self.evaluator.next_timer().filter(|(deadline, _)| *deadline < time)
        {
            let cause = feeder.causes.remove(&number).unwrap_or_default();
            self.evaluator.fire_next_timer(&mut self.outbox)?;
            feeder
                .timestamp_matches(&mut self.outbox, &CausalTimestamp::of_alarm(deadline, feeder.rank, &cause, number));
            // A timer that another has set leads to no match of a feeder, so it needs no cause.
            feeder.timers_set = self.evaluator.timers_set();
        }
        Ok(())
    }

    /// Notes that the matches and timers since the last call follow from one event.
    fn account_for(&mut self, timestamp: impl FnOnce() -> CausalTimestamp) {
        let Some(feeder) = &mut self.feeder else { return };
        let timers = feeder.timers_set..self.evaluator.timers_set();
        if !timers.is_empty() || !self.outbox.fed.is_empty() {
            let timestamp = timestamp();
            feeder.timestamp_matches(&mut self.outbox, &timestamp);
            feeder.timers_set = timers.end;
            feeder.causes.extend(timers.map(|number| (number, timestamp.clone())));
        }
    }

    fn tick(&mut self, tick: Tick) -> Result<Option<Vec<u8>>, Fault> {
        if let Tick::Clock(time) = tick {
            self.ring_alarms_before(time)?;
            return self.evaluator.advance_to(time, &mut self.outbox).map(|()| None);
        }
        if self.closes {
            self.ring_alarms_before(Time::MAX)?;
        }
        self.evaluator.end(self.closes, &mut self.outbox)?;
        self.evaluator.tally().map(Some)
    }
}

impl Feeder {
    fn timestamp_matches(&mut self, outbox: &mut Outbox, cause: &CausalTimestamp) {
        let fed = outbox.fed.drain(..).enumerate();
        self.timestamped.extend(fed.map(|(index, event)| (cause.of_match(self.rank, index), event)));
    }
}
