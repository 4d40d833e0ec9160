//! The timely dataflow: a chain of operators with an exchange before each.

use std::{collections::BTreeMap, sync::Arc};

use cep_core::{Value, expr::Field};
use timely::{
    container::CapacityContainerBuilder,
    dataflow::{
        InputHandleVec, ProbeHandle, StreamVec,
        channels::pact::Exchange,
        operators::{Operator, Probe},
    },
    worker::Worker,
};

use super::{
    Assignment, Fault, Job, Round,
    parcel::{Parcel, ParcelBody},
    plan::StagePlan,
    shares::worker_of,
    stage::{StageInput, StageRunner},
};

/// Takes all that a round has for one operator on this worker, and returns what goes on to the next.
pub(super) type RoundStep = Box<dyn FnMut(Round, Vec<Parcel>) -> Vec<Parcel>>;

/// Builds a chain of steps. The probe shows which rounds have passed the last step on every worker.
pub(super) fn build(worker: &mut Worker, steps: Vec<RoundStep>) -> (InputHandleVec<Round, Parcel>, ProbeHandle<Round>) {
    let (mut input, probe) = (InputHandleVec::new(), ProbeHandle::new());
    worker.dataflow(|scope| {
        steps.into_iter().fold(input.to_stream(scope), by_round).probe_with(&probe);
    });
    (input, probe)
}

/// Sends parcels to their workers, and there calls `step` for each round in turn once the frontier has passed it.
fn by_round(parcels: StreamVec<'_, Round, Parcel>, mut step: RoundStep) -> StreamVec<'_, Round, Parcel> {
    let exchange = Exchange::new(|parcel: &Parcel| parcel.to as u64);
    parcels.unary_frontier::<CapacityContainerBuilder<Vec<Parcel>>, _, _, _>(exchange, "Round", |_, _| {
        let mut waiting = BTreeMap::new();
        move |(input, frontier), output| {
            input.for_each(|timestamp, parcels| {
                if let Some(capability) = timestamp.retain_least(output.output_index()) {
                    waiting.entry(*capability.time()).or_insert((capability, Vec::new())).1.append(parcels);
                }
            });
            while let Some(first) = waiting.first_entry().filter(|first| !frontier.less_equal(first.key())) {
                let (round, (capability, parcels)) = first.remove_entry();
                output.session(&capability).give_container(&mut step(round, parcels));
            }
        }
    })
}

/// The step that runs this worker's stages of one level.
pub(super) fn level(
    (job, start): (&dyn Job, Option<&[u8]>),
    plan: &Arc<StagePlan>,
    level: usize,
    (worker, peers): (usize, usize),
) -> Result<RoundStep, Fault> {
    let mut runners = BTreeMap::new();
    for (index, stage) in plan.stages.iter().enumerate() {
        if stage.level == level && worker < stage.workers(peers) {
            let rank = stage.rank.filter(|_| !stage.feeds.is_empty());
            let is_own = |fields: &[Field], values: &[Value]| {
                let value_of = |name: &str| fields.iter().zip(values).find(|(field, _)| field.name == name);
                worker_of(|name| value_of(name).map_or(&Value::Missing, |(_, value)| value), stage, peers) == worker
            };
            let evaluator = job.evaluator(Assignment {
                patterns: &stage.patterns,
                feeds: rank.is_some(),
                start,
                keys: if stage.workers(peers) > 1 { Some(&is_own) } else { None },
                keeps_totals: worker == 0,
            })?;
            runners.insert(index, StageRunner::new(evaluator, rank));
        }
    }
    let plan = Arc::clone(plan);
    Ok(Box::new(move |round, parcels| {
        let (mut deliveries, mut onward, mut tick) = (BTreeMap::<usize, StageInput>::new(), Vec::new(), None);
        for Parcel { to, body } in parcels {
            match body {
                ParcelBody::Events { stage, shares } if runners.contains_key(&stage) => {
                    deliveries.entry(stage).or_default().shares = shares;
                }
                ParcelBody::Matches { stage, events } if runners.contains_key(&stage) => {
                    deliveries.entry(stage).or_default().matches.extend(events);
                }
                ParcelBody::Tick(own) => onward.push(ParcelBody::Tick(*tick.insert(own)).to(to)),
                other => onward.push(other.to(to)),
            }
        }
        let Some(tick) = tick else { return onward };
        for (&stage, runner) in &mut runners {
            let input = deliveries.remove(&stage).unwrap_or_default();
            runner.run((round, input, tick), (&plan, stage), (worker, peers), &mut onward);
        }
        onward
    }))
}
