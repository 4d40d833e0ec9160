//! Turns a firing sequence into real events.
//!
//! Where the net is exact, its symbols' examples will do. Where it over-approximates, the solver finds the values that
//! it left open. A deployment's fault may also need more events than the net shows, and those are guessed.

use cep_core::{Event, Span, Time, Value, expr::Expr};
use rand::{RngExt, rngs::Xoshiro256PlusPlus};

use super::{
    Intake, Split, Witness,
    alphabet::{AlphabetSymbol, SymbolId, SymbolOrigin},
    model::SystemModel,
    open_values,
    reach::SignalPath,
    replay::Replay,
    solver::Budget,
    stages::{DeliveredEvent, IDEAL, Signal},
    values,
};

/// Random variations tried on each firing sequence.
const GUESSES: usize = 150;
/// The most copies of an event that a variation adds.
const MAX_COPIES: i64 = 200;

/// Each event's symbol and tick, in order of arrival.
pub fn arrivals(
    rounds: &[SignalPath],
    model: &SystemModel,
    disorder_stage: Option<usize>,
    tick: Span,
) -> Vec<(SymbolId, i64)> {
    let max_delay = match model.deployment.disorder {
        Some((_, Intake::MaxDelay(delay))) => Some(delay.as_nanos() / tick.as_nanos()),
        _ => None,
    };
    let (mut now, mut arrived, mut delayed) = (0, Vec::new(), Vec::new());
    for round in rounds {
        let fate = round.iter().find(|(stage, _)| Some(*stage) == disorder_stage).map(|&(_, signal)| signal);
        match (round[0].1, fate) {
            (Signal::Tick { .. }, _) => now += 1,
            (Signal::Event(event), Some(Signal::Held | Signal::Event(DeliveredEvent { seen_by: IDEAL, .. }))) => {
                delayed.push((event.symbol, now));
            }
            (Signal::Event(event), _) => {
                arrived.push((event.symbol, now));
                // A dropped event comes as soon as it is late enough.
                arrived.extend(delayed.extract_if(.., |(_, time)| max_delay.is_some_and(|delay| now - *time > delay)));
            }
            (Signal::Poll(_), Some(Signal::Event(DeliveredEvent { symbol, late, .. }))) => {
                let is_it = |it: &(SymbolId, i64)| {
                    it.0 == symbol && (late == DeliveredEvent::SOME_TICKS || now - it.1 == i64::from(late))
                };
                arrived.extend(delayed.iter().position(is_it).map(|index| delayed.remove(index)));
            }
            _ => {}
        }
    }
    arrived.append(&mut delayed);
    arrived
}

pub struct Realiser<'a> {
    pub model: &'a SystemModel,
    pub replay: &'a Replay,
    pub tick: Span,
    pub max_events: Option<usize>,
    pub random: Xoshiro256PlusPlus,
    pub budget: Budget,
}

impl<'a> Realiser<'a> {
    fn inputs(&self) -> Vec<&'a AlphabetSymbol> {
        self.model.alphabet.symbols.iter().filter(|it| it.origin == SymbolOrigin::Input && it.is_realised).collect()
    }

    pub fn realise(&mut self, arrivals: &[(SymbolId, i64)]) -> Option<Witness> {
        let (symbols, times): (Vec<_>, Vec<_>) = arrivals.iter().copied().unzip();
        let timed = |times: Vec<i64>| symbols.iter().copied().zip(times).collect::<Vec<_>>();
        self.model.scale.stretched(&times).into_iter().find_map(|times| self.with_values(&timed(times)))
    }

    fn with_values(&mut self, arrivals: &[(SymbolId, i64)]) -> Option<Witness> {
        let symbols: Vec<&AlphabetSymbol> =
            arrivals.iter().map(|it| &self.model.alphabet.symbols[it.0 as usize]).collect();
        let has_bystander = symbols.iter().any(|symbol| symbol.origin == SymbolOrigin::Bystander);
        // The last symbols are those that the fewest conditions accept.
        let mut stand_ins = self.inputs().into_iter().rev().take(if has_bystander { 16 } else { 1 });
        let first = stand_ins.clone().next()?;
        let plain = stand_ins.find_map(|stand_in| {
            let events = self.events(arrivals, stand_in);
            self.replay.judge(&self.spread(&events)).or_else(|| self.replay.judge(&events))
        });
        if plain.is_some() || !self.model.is_approximate() {
            return plain;
        }
        let events = self.events(arrivals, first);
        let solved = [self.spread(&events), events.clone()].into_iter().find_map(|events| {
            self.replay.judge_stream(&open_values::solve(self.model, self.replay, &events, &symbols, &self.budget)?)
        });
        if solved.is_some() {
            return solved;
        }
        let events: Vec<_> = events.into_iter().zip(symbols).collect();
        if let Some(witness) = self.at_another_hour(&events) {
            return Some(witness);
        }
        (0..GUESSES).find_map(|guess| {
            let varied = self.vary(events.clone(), guess >= GUESSES / 3);
            let witness = self.without_needless_guesses(self.replay.shrink(self.replay.judge(&varied)?));
            self.max_events.is_none_or(|most| witness.events.len() <= most).then_some(witness)
        })
    }

    /// Tries each hour of the week, if conditions read the time.
    fn at_another_hour(&self, events: &[(Event, &AlphabetSymbol)]) -> Option<Witness> {
        let reads_time = |it: &&Expr| it.is_local() && it.contains(|part| *part == Expr::Time);
        self.model.alphabet.approximated.iter().find(reads_time)?;
        (1..7 * 24).find_map(|hours| {
            let later = |(event, _): &(Event, &AlphabetSymbol)| {
                event.clone().with_time(event.time() + Span::from_secs(3600 * hours))
            };
            self.replay.judge(&events.iter().map(later).collect::<Vec<_>>())
        })
    }

    /// The symbols' examples. A bystander becomes `stand_in` with a key that no other event has.
    fn events(&self, arrivals: &[(SymbolId, i64)], stand_in: &AlphabetSymbol) -> Vec<Event> {
        let (alphabet, epoch) = (&self.model.alphabet, values::EPOCH.as_nanos());
        let start = match self.replay.deployment.split {
            Some(Split::Slices { length, .. }) => epoch - epoch % length.as_nanos(),
            _ => epoch,
        };
        let mut unused = 1..;
        let event = |&(symbol, ticks): &(SymbolId, i64)| {
            let mut event = alphabet.symbols[symbol as usize].example.clone();
            if *alphabet.origin(symbol) == SymbolOrigin::Bystander {
                event = stand_in.example.clone();
                for field in &self.model.key_fields {
                    let is_free = |key: &Value| {
                        arrivals.iter().all(|it| alphabet.symbols[it.0 as usize].example.get(field) != key)
                    };
                    let keys =
                        unused.by_ref().take(8).map(|n| values::key(field, stand_in.example.get(field).kind(), n));
                    event.set(field, keys.into_iter().find(is_free));
                }
            }
            event.with_time(Time::from_nanos(start.saturating_add(ticks.saturating_mul(self.tick.as_nanos()))))
        };
        arrivals.iter().map(event).collect()
    }

    /// The events with no two in one tick, which reads better if it works too.
    fn spread(&self, events: &[Event]) -> Vec<Event> {
        let mut order: Vec<usize> = (0..events.len()).collect();
        order.sort_by_key(|&index| events[index].time());
        let (mut spread, mut earliest) = (events.to_vec(), Time::MIN);
        for index in order {
            spread[index] = events[index].clone().with_time(events[index].time().max(earliest));
            earliest = spread[index].time() + self.tick;
        }
        spread
    }

    /// Guesses the fields that approximated conditions read, as far as the event stays in its class.
    fn fill(&mut self, event: &mut Event, symbol: &AlphabetSymbol) {
        let alphabet = &self.model.alphabet;
        for (field, constants) in alphabet.hints.0.iter().filter(|_| symbol.origin == SymbolOrigin::Input) {
            let kind =
                alphabet.kind_of(event.event_type(), field, false).or_else(|| alphabet.kind_of(None, field, true));
            let changed = event.clone().with(field, values::guess(kind, constants, &mut self.random));
            if alphabet.fits(symbol, &changed) {
                *event = changed;
            }
        }
    }

    /// Random values, and if `reshapes` also more events, longer gaps or another time of the week.
    fn vary(&mut self, mut events: Vec<(Event, &'a AlphabetSymbol)>, reshapes: bool) -> Vec<Event> {
        let mut constants: Vec<Value> = self.model.alphabet.approximated.iter().flat_map(values::constants).collect();
        constants.extend([Value::Int(1), Value::Duration(self.tick)]);
        let inputs = self.inputs();
        for _ in 0..if reshapes { self.random.random_range(1..=3) } else { 0 } {
            let at = self.random.random_range(0..events.len());
            let (time, extra) = (events[at].0.time(), self.random.random_range(0..=1));
            let mut delay = |from: Time, span: Span| {
                for (event, _) in events.iter_mut().filter(|(event, _)| event.time() >= from) {
                    *event = event.clone().with_time(event.time() + span);
                }
            };
            match (&constants[self.random.random_range(0..constants.len())], self.random.random_range(0..5)) {
                (_, 0) => delay(Time::MIN, Span::from_secs(3600 * self.random.random_range(0..7 * 24))),
                (&Value::Duration(span), _) => {
                    events[at..]
                        .iter_mut()
                        .for_each(|it| it.0 = it.0.clone().with_time(it.0.time() + span + Span::from_secs(extra)));
                }
                (count, way) => {
                    let other = inputs[self.random.random_range(0..inputs.len())];
                    let copy =
                        if way < 3 { events[at].clone() } else { (other.example.clone().with_time(time), other) };
                    let copies = count.as_i64().filter(|count| (1..=MAX_COPIES).contains(count)).unwrap_or(1) + extra;
                    events.splice(at..at, std::iter::repeat_n(copy, copies as usize));
                }
            }
        }
        for (event, symbol) in &mut events {
            self.fill(event, symbol);
        }
        events.into_iter().map(|(event, _)| event).collect()
    }

    /// Every event is given every guessed field, which is mostly noise to whoever reads the witness.
    fn without_needless_guesses(&self, mut witness: Witness) -> Witness {
        for index in 0..witness.events.len() {
            for guessed in self.model.alphabet.hints.0.keys() {
                let mut events = witness.events.clone();
                let kept = witness.events[index].fields().filter(|(name, _)| guessed != name);
                events[index] =
                    kept.fold(Event::new(events[index].time()), |event, (name, value)| event.with(name, value.clone()));
                witness = self.replay.judge(&events).unwrap_or(witness);
            }
        }
        witness
    }
}
