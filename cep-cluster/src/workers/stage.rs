//! One worker's part of one stage.

use std::collections::BTreeMap;

use cep_core::Time;
use cep_runtime::{Feed, TimerOrder};

use super::{
    Ending, Evaluator, Fault, Moment, Outbox, Round,
    causal_timestamp::CausalTimestamp,
    parcel::{EventShare, Parcel, ParcelBody, Request, SavedShare, StageResults, Tick},
    plan::StagePlan,
    shares::worker_of_event,
};

/// What a stage gets in one round.
#[derive(Default)]
pub(super) struct StageInput {
    pub shares: Vec<EventShare>,
    pub matches: Vec<(CausalTimestamp, Feed)>,
}

pub(super) struct StageRunner {
    evaluator: Box<dyn Evaluator>,
    outbox: Outbox,
    /// Only if other stages take its matches.
    feeder: Option<Feeder>,
}

/// Gives matches their causal timestamps. To know the cause of each, it has the evaluator take one event or timer at a time.
struct Feeder {
    rank: usize,
    /// By number, what set each timer that has not fired.
    causes: BTreeMap<u64, CausalTimestamp>,
    timers_set: u64,
    timestamped: Vec<(CausalTimestamp, Feed)>,
}

impl StageRunner {
    /// A `rank` makes it feed other stages.
    pub fn new(evaluator: Box<dyn Evaluator>, rank: Option<usize>) -> Self {
        // Timers from a snapshot have no cause, so they fire first, by their numbers.
        let timers_set = evaluator.timers_set();
        let feeder = rank.map(|rank| Feeder { rank, causes: BTreeMap::new(), timers_set, timestamped: Vec::new() });
        Self { evaluator, outbox: Outbox::default(), feeder }
    }

    /// Takes a round, and sends on what it leads to. Once it has failed, it only answers requests.
    pub fn run(
        &mut self,
        (round, input, tick): (Round, StageInput, Tick),
        (plan, stage): (&StagePlan, usize),
        (worker, peers): (usize, usize),
        parcels: &mut Vec<Parcel>,
    ) {
        if !self.evaluator.has_failed() {
            self.evaluator.start_round();
            self.take(round, input);
            self.tick(tick);
        }
        let timestamped =
            self.feeder.as_mut().map(|feeder| std::mem::take(&mut feeder.timestamped)).unwrap_or_default();
        for &fed in &plan.stages[stage].feeds {
            let mut parts = BTreeMap::<usize, Vec<_>>::new();
            for found in &timestamped {
                let (first, count) = match &found.1 {
                    Feed::Match(event) => (worker_of_event(event, &plan.stages[fed], peers), 1),
                    // The lost matches could have gone to any key.
                    Feed::Loss(..) => (0, plan.stages[fed].workers(peers)),
                };
                (first..first + count).for_each(|to| parts.entry(to).or_default().push(found.clone()));
            }
            parcels.extend(parts.into_iter().map(|(to, events)| ParcelBody::Matches { stage: fed, events }.to(to)));
        }
        let (tally, saved) = self.answer(tick.request).unwrap_or_else(|fault| {
            self.outbox.fail(Ending::AFTER_ROUND, fault);
            (None, None)
        });
        let (records, faults) = (std::mem::take(&mut self.outbox.records), std::mem::take(&mut self.outbox.faults));
        if !records.ends.is_empty() || tally.is_some() || !faults.is_empty() {
            let results = StageResults { stage, worker, records, faults, tally, saved };
            parcels.push(ParcelBody::Findings(Box::new(results)).to(0));
        }
    }

    fn answer(&self, request: Request) -> Result<(Option<Vec<u8>>, Option<SavedShare>), Fault> {
        let tally = (request >= Request::Tally).then(|| self.evaluator.tally()).transpose()?;
        let state = (request == Request::Save).then(|| self.evaluator.save()).transpose()?;
        let timer_causes = || self.feeder.as_ref().map(|feeder| feeder.causes.clone()).unwrap_or_default();
        Ok((tally, state.map(|state| SavedShare { state, timer_causes: timer_causes() })))
    }

    /// Takes input events and other stages' matches, merged by their causal timestamps.
    fn take(&mut self, round: Round, StageInput { shares, mut matches }: StageInput) {
        matches.sort_by(|a, b| a.0.cmp(&b.0));
        let mut matches = matches.into_iter().peekable();
        for share in &shares {
            let (times, mut next) = (share.batch.times(), 0);
            while next < times.len() {
                let end = matches.peek().map_or(times.len(), |(timestamp, _)| {
                    let is_later = |&index: &usize| !timestamp.follows_event(times[index], round, share.places[index]);
                    (next..times.len()).find(is_later).unwrap_or(times.len())
                });
                self.take_events(round, share, next..end);
                matches.next_if(|_| end < times.len()).into_iter().for_each(|found| self.take_match(found));
                next = end;
            }
        }
        matches.for_each(|found| self.take_match(found));
    }

    fn take_events(&mut self, round: Round, share: &EventShare, range: std::ops::Range<usize>) {
        if self.feeder.is_none() {
            return self.evaluator.push(&share.batch, range, &mut self.outbox);
        }
        for index in range {
            let moment = Moment::of_event(share.batch.event(index));
            self.ring_alarms_before(moment.time);
            self.evaluator.push(&share.batch, index..index + 1, &mut self.outbox);
            self.account_for(|| CausalTimestamp::of_event(moment, round, share.places[index]));
        }
    }

    fn take_match(&mut self, (timestamp, feed): (CausalTimestamp, Feed)) {
        self.ring_alarms_before(feed.time());
        self.evaluator.push_feed(feed, timestamp.moment(), &mut self.outbox);
        self.account_for(|| timestamp);
    }

    fn ring_alarms_before(&mut self, time: Time) {
        while let Some(feeder) = &mut self.feeder
            && let Some((deadline, number)) = self.evaluator.next_timer().filter(|(deadline, _)| *deadline < time)
        {
            let cause = feeder.causes.remove(&number).unwrap_or_default();
            self.evaluator.fire_next_timer(&mut self.outbox);
            self.outbox.fed.splice(..0, self.evaluator.take_losses());
            feeder
                .timestamp_matches(&mut self.outbox, &CausalTimestamp::of_alarm(deadline, feeder.rank, &cause, number));
            // A timer that another has set leads to no match of a feeder, so it needs no cause.
            feeder.timers_set = self.evaluator.timers_set();
        }
    }

    /// Notes that the matches and timers since the last call follow from one event.
    fn account_for(&mut self, timestamp: impl FnOnce() -> CausalTimestamp) {
        let Some(feeder) = &mut self.feeder else { return };
        self.outbox.fed.splice(..0, self.evaluator.take_losses());
        let timers = feeder.timers_set..self.evaluator.timers_set();
        if !timers.is_empty() || !self.outbox.fed.is_empty() {
            let timestamp = timestamp();
            feeder.timestamp_matches(&mut self.outbox, &timestamp);
            feeder.timers_set = timers.end;
            feeder.causes.extend(timers.map(|number| (number, timestamp.clone())));
        }
    }

    fn tick(&mut self, Tick { clock, request }: Tick) {
        self.ring_alarms_before(if request == Request::Close { Time::MAX } else { clock });
        self.evaluator.advance_to(clock, &mut self.outbox);
        if request >= Request::Finish {
            self.evaluator.end(request == Request::Close, &mut self.outbox);
        }
    }
}

/// Ranks the timers of a stage's workers by their causes. One with none stays behind the one before it.
pub(super) fn timer_order(causes: &[BTreeMap<u64, CausalTimestamp>]) -> Box<TimerOrder<'static>> {
    let mut all: Vec<_> = causes.iter().flat_map(BTreeMap::values).collect();
    all.sort();
    let rank = |(&number, cause)| (number, 1 + all.partition_point(|&other| other < cause));
    let ranks: Vec<BTreeMap<u64, usize>> = causes.iter().map(|own| own.iter().map(rank).collect()).collect();
    Box::new(move |worker, number| ranks[worker].range(..=number).next_back().map_or(0, |(_, &rank)| rank))
}

impl Feeder {
    fn timestamp_matches(&mut self, outbox: &mut Outbox, cause: &CausalTimestamp) {
        let fed = outbox.fed.drain(..).enumerate();
        self.timestamped.extend(fed.map(|(index, event)| (cause.of_match(self.rank, index), event)));
    }
}
