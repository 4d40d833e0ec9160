//! The same parts behind a broker that is unkind to them.

use std::collections::VecDeque;

use cep_adapt::{
    Adaptation, Entry, Outcome,
    policy::{Action, Decision, Past, Policy},
    service::{ChangeDetector, Channel, Collector, Controller, Message, ModelFactory, Service},
};
use portent::{
    Engine,
    forecast::{Horizon, Model},
};
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus, seq::IndexedMutRandom};

use crate::drift::{Run, Sign, adaptation, builder, drifting, model, model_of, pieces};

pub fn services(adaptation: &Adaptation, model: &Model) -> [Box<dyn Service>; 4] {
    [
        Box::new(Collector::new(adaptation, model)),
        Box::new(ChangeDetector::new(adaptation, model)),
        Box::new(Controller::new(adaptation, model)),
        Box::new(ModelFactory::new(adaptation, model)),
    ]
}

/// An engine and four services, with a queue of bytes for each channel.
struct Deployment {
    engine: Engine,
    services: [Box<dyn Service>; 4],
    channels: Vec<(Channel, VecDeque<Vec<u8>>)>,
    rng: Xoshiro256PlusPlus,
    run: Run,
}

impl Deployment {
    fn new(adaptation: &Adaptation, model: &Model) -> Self {
        Self {
            engine: builder(model).adapt(adaptation.clone().remote()).build().unwrap(),
            services: services(adaptation, model),
            channels: Channel::ALL.iter().map(|&channel| (channel, VecDeque::new())).collect(),
            rng: Xoshiro256PlusPlus::seed_from_u64(9),
            run: Run::default(),
        }
    }

    fn publish(&mut self, messages: Vec<Message>) {
        for message in messages {
            let (_, queue) = self.channels.iter_mut().find(|(channel, _)| *channel == message.channel()).unwrap();
            queue.push_back(message.to_bytes().unwrap());
        }
    }

    /// Ends a period.
    fn push(&mut self, events: &portent::Batch) {
        self.run.push(&mut self.engine, events);
        let end = *events.times().last().unwrap() + portent::Span::from_secs(1);
        assert_eq!(self.engine.advance_to(end).unwrap().count(), 0);
        let messages = self.engine.take_messages();
        self.publish(messages);
    }

    /// The oldest message of some channel.
    fn next(&mut self) -> Option<Message> {
        let mut waiting: Vec<_> = self.channels.iter_mut().filter(|(_, queue)| !queue.is_empty()).collect();
        let bytes = waiting.choose_mut(&mut self.rng)?.1.pop_front()?;
        Some(Message::from_bytes(&bytes).unwrap())
    }

    fn deliver(&mut self, message: &Message) {
        self.engine.receive_message(message).unwrap();
        let readers = self.services.iter_mut().filter(|service| service.reads().contains(&message.channel()));
        let answer = |service: &mut Box<dyn Service>| {
            let answers = service.handle(message);
            assert!(answers.iter().all(|answer| service.writes().contains(&answer.channel())));
            answers
        };
        let answers = readers.flat_map(answer).collect();
        self.publish(answers);
    }

    fn settle(&mut self) {
        while let Some(message) = self.next() {
            self.deliver(&message);
            self.run.log.extend(message.entry().cloned());
        }
    }
}

#[test]
fn repeats_overtaking_and_restarts_change_nothing() {
    let (model, events) = (model(), drifting());
    let mut deployment = Deployment::new(&adaptation(), &model);
    for period in pieces(&events, 800) {
        deployment.push(&period);
        while let Some(message) = deployment.next() {
            deployment.run.log.extend(message.entry().cloned());
            for _ in 0..2 {
                deployment.deliver(&message);
                let saved = deployment.services.each_ref().map(|service| service.snapshot().unwrap());
                deployment.services = services(&adaptation(), &model);
                deployment.services.iter_mut().zip(saved).for_each(|(service, saved)| service.restore(&saved).unwrap());
            }
        }
    }
    let embedded = Run::of(&model, adaptation(), &events);
    let optimised = |entry: &Entry| entry.action() == Action::Optimise && entry.outcome() == Some(Outcome::Deployed);
    assert!(embedded.log.iter().any(optimised));
    assert!(deployment.run.log.starts_with(&embedded.log));
    assert!(deployment.run.forecasts == embedded.forecasts);
}

/// Optimises once, after the third period, and retrains after each later one.
#[derive(Debug)]
pub struct Script;

impl Policy for Script {
    fn decide(&self, _: f64, earlier: &[Past]) -> Decision {
        Decision::new(
            *[Action::Noop, Action::Noop, Action::Optimise].get(earlier.len()).unwrap_or(&Action::Retrain),
            "as scripted",
        )
    }
}

/// A deployment whose factory has locked its dataset and answered two steps, with the next command in hand.
fn mid_optimisation(model: &Model) -> (Deployment, Message) {
    let mut deployment = Deployment::new(&adaptation().policy(Script), model);
    for period in pieces(&drifting(), 800).take(3) {
        deployment.settle();
        deployment.push(&period);
    }
    let mut commands = 0;
    loop {
        let message = deployment.next().unwrap();
        commands += usize::from(message.channel() == Channel::Commands);
        if commands == 4 {
            return (deployment, message);
        }
        deployment.deliver(&message);
    }
}

fn trainings(deployment: &Deployment) -> Vec<&Entry> {
    deployment.run.log.iter().filter(|entry| entry.outcome().is_some()).collect()
}

#[test]
fn an_optimisation_keeps_its_dataset_and_later_instructions_merge() {
    let model = model();
    let (mut undisturbed, command) = mid_optimisation(&model);
    undisturbed.deliver(&command);
    undisturbed.settle();

    // The command is lost; the next instruction makes the controller repeat it.
    let (mut overtaken, _) = mid_optimisation(&model);
    pieces(&drifting(), 800).skip(3).take(2).for_each(|period| overtaken.push(&period));
    overtaken.settle();
    let done = trainings(&overtaken);
    assert_eq!(done[0], trainings(&undisturbed)[0]);
    assert!(done[0].reason().ends_with("(dataset 3)"));
    assert_eq!(done.len(), 2);
    assert!(done[1].action() == Action::Retrain && done[1].reason().ends_with("(dataset 5)"), "{}", done[1]);
}

#[test]
fn a_factory_that_lost_its_state_fails_one_job_and_does_the_next() {
    let model = model();
    let (mut deployment, command) = mid_optimisation(&model);
    deployment.services[3] = Box::new(ModelFactory::new(&adaptation(), &model));
    deployment.deliver(&command);
    pieces(&drifting(), 800).skip(3).take(2).for_each(|period| deployment.push(&period));
    deployment.settle();
    let outcomes: Vec<_> = trainings(&deployment).iter().filter_map(|entry| entry.outcome()).collect();
    assert_eq!(outcomes[0], Outcome::Failed);
    assert!(outcomes.contains(&Outcome::Deployed));
    assert!(deployment.engine.model_version("Overload") > Some(1));
}

#[test]
fn old_buckets_are_dropped() {
    let mut deployment = Deployment::new(&adaptation().policy(cep_adapt::policy::Never), &model());
    let size_after = |period| {
        deployment.push(&period);
        deployment.settle();
        deployment.services[0].snapshot().unwrap().len() as f64
    };
    let sizes: Vec<f64> = pieces(&drifting(), 800).map(size_after).collect();
    assert!(sizes[3] > 3.5 * sizes[0] && sizes[9] < 1.05 * sizes[3], "{sizes:?}");
}

#[test]
fn state_that_is_damaged_or_of_another_part_or_model_is_refused() {
    let [collector, mut detector, ..] = services(&adaptation(), &model());
    let [_, foreign, ..] = services(&adaptation(), &model_of(Sign::Heat, Horizon::events(3)));
    let own = detector.snapshot().unwrap();
    let mut refusal = |saved: &[u8]| detector.restore(saved).unwrap_err().to_string();
    assert!(refusal(&collector.snapshot().unwrap()).contains("a Portent collector, not a detector"));
    assert!(refusal(&foreign.snapshot().unwrap()).contains("another model"));
    assert!(refusal(&own[..own.len() - 1]).contains("truncated"));
    assert!(Message::from_bytes(b"{}").unwrap_err().to_string().contains("not a Portent message"));
}
