//! Tumbling and sliding sums beside the loops that a user would write for them.
//!
//! A loop finds its key in an array if the keys are small numbers, and otherwise in a map with a fast hash, which
//! borrows its texts. It adds floats as they come, though the engine's sums are exact. It hashes the times of each result
//! as [`recognise`] does, and the two must agree; but it gives a window's results in any order.

use std::{
    cell::LazyCell,
    collections::VecDeque,
    hash::Hash,
    hint::black_box,
    ops::{AddAssign, SubAssign},
};

use criterion::Criterion;
use foldhash::HashMap;
use portent::{Batch, Column, Rules, Time, Value};

use crate::{
    MILLION, group,
    handwritten::{E, Out, h},
    workload::{BATCH, events, recognise},
};

#[derive(Clone, Copy)]
struct Row<K, V> {
    time: u64,
    key: K,
    value: V,
}

/// Where a loop keeps the state of each key.
trait Keyed<K, S>: Default {
    fn of(&mut self, key: K) -> &mut S;
    fn take_all(&mut self) -> impl Iterator<Item = S>;
}

struct Array<S>(Vec<S>);

impl<S: Default> Default for Array<S> {
    fn default() -> Self {
        Self((0..1000).map(|_| S::default()).collect())
    }
}

impl<S: Default> Keyed<u32, S> for Array<S> {
    fn of(&mut self, key: u32) -> &mut S {
        &mut self.0[key as usize]
    }

    fn take_all(&mut self) -> impl Iterator<Item = S> {
        self.0.iter_mut().map(std::mem::take)
    }
}

impl<K: Hash + Eq, S: Default> Keyed<K, S> for HashMap<K, S> {
    fn of(&mut self, key: K) -> &mut S {
        self.entry(key).or_default()
    }

    fn take_all(&mut self) -> impl Iterator<Item = S> {
        self.drain().map(|(_, state)| state)
    }
}

/// What a loop works out from the values in a window.
trait Totals<V>: Default {
    /// The step, and the test of the totals, in which `~` stands for the events and `#` for the bound.
    const RULE: (&str, &str);

    fn accepts(_value: V) -> bool {
        true
    }
    fn add(&mut self, value: V);
    fn evict(&mut self, value: V);
    fn exceeds(&self, bound: V) -> bool;
}

#[derive(Default)]
struct Sum<V>(V);

impl<V: Default + AddAssign + SubAssign + PartialOrd> Totals<V> for Sum<V> {
    const RULE: (&str, &str) = ("event", "sum(~.value) > #");

    fn add(&mut self, value: V) {
        self.0 += value;
    }

    fn evict(&mut self, value: V) {
        self.0 -= value;
    }

    fn exceeds(&self, bound: V) -> bool {
        self.0 > bound
    }
}

/// Only a window that loses values needs to know which may yet be the greatest.
#[derive(Default)]
struct Several<const SLIDES: bool> {
    count: u32,
    sum: f64,
    max: f64,
    peaks: VecDeque<f64>,
}

impl<const SLIDES: bool> Totals<f64> for Several<SLIDES> {
    const RULE: (&str, &str) = ("event(value > 20)", "count(~) > 40 and max(~.value) > 95 and sum(~.value) > #");

    fn accepts(value: f64) -> bool {
        value > 20.0
    }

    fn add(&mut self, value: f64) {
        (self.count, self.sum) = (self.count + 1, self.sum + value);
        if SLIDES {
            while self.peaks.pop_back_if(|peak| *peak < value).is_some() {}
            self.peaks.push_back(value);
        } else {
            self.max = self.max.max(value);
        }
    }

    fn evict(&mut self, value: f64) {
        (self.count, self.sum) = (self.count - 1, self.sum - value);
        self.peaks.pop_front_if(|peak| *peak == value);
    }

    fn exceeds(&self, bound: f64) -> bool {
        self.count > 40 && (if SLIDES { self.peaks[0] } else { self.max }) > 95.0 && self.sum > bound
    }
}

/// The times of a window's first and last event, and its totals.
type Open<T> = (Option<u64>, u64, T);

fn tumbling<K: Copy, V: Copy, T: Totals<V>, M: Keyed<K, Open<T>>>(rows: &[Row<K, V>], length: u64, bound: V) -> Out {
    let (mut out, mut keys, mut end) = (Out::default(), M::default(), 0);
    for &Row { time, key, value } in rows {
        if time >= end {
            for (first, last, _) in keys.take_all().filter(|(.., totals)| totals.exceeds(bound)) {
                out.add(h(first.filter(|&first| first != last).map_or(1, |first| h(1, first)), last));
            }
            end = time - time % length + length;
        }
        if T::accepts(value) {
            let (first, last, totals) = keys.of(key);
            (*first, *last) = (first.or(Some(time)), time);
            totals.add(value);
        }
    }
    out
}

/// The values in a key's window with their times, and their totals.
type Held<V, T> = (VecDeque<(u64, V)>, T);

fn sliding<K: Copy, V: Copy, T: Totals<V>, M: Keyed<K, Held<V, T>>>(rows: &[Row<K, V>], length: u64, bound: V) -> Out {
    let (mut out, mut keys) = (Out::default(), M::default());
    for &Row { time, key, value } in rows.iter().filter(|row| T::accepts(row.value)) {
        let (held, totals) = keys.of(key);
        held.push_back((time, value));
        totals.add(value);
        while let Some((_, old)) = held.pop_front_if(|(then, _)| time - *then > length) {
            totals.evict(old);
        }
        if totals.exceeds(bound) {
            out.add(h(1, time));
        }
    }
    out
}

/// A stream of a million events, one a millisecond, and the length of its windows in milliseconds.
struct Stream<'a, K, V> {
    name: &'a str,
    keys: u64,
    key: &'a dyn Fn(u32) -> K,
    value: fn(&E) -> V,
    length: u64,
}

type Loop<K, V> = fn(&[Row<K, V>], u64, V) -> Out;

impl<K: Copy + Into<Value>, V: Copy + Into<Value>> Stream<'_, K, V> {
    /// Each loop comes with its bound: first the tumbling one, then the sliding one.
    fn compare(&self, criterion: &mut Criterion, (step, test): (&str, &str), loops: [(Loop<K, V>, V); 2]) {
        let row = |event: E| Row { time: event.ts, key: (self.key)(event.key), value: (self.value)(&event) };
        let rows = LazyCell::new(|| Vec::from_iter(events(MILLION, self.keys).map(row)));
        let batch = |rows: &[Row<K, V>]| {
            Batch::new(rows.iter().map(|row| Time::from_millis(row.time as i64)).collect())
                .with_column("key", Column::from_iter(rows.iter().map(|row| row.key)))
                .and_then(|batch| batch.with_column("value", Column::from_iter(rows.iter().map(|row| row.value))))
                .unwrap()
        };
        let (batches, length) = (LazyCell::new(|| Vec::from_iter(rows.chunks(BATCH).map(batch))), self.length);
        let window =
            format!("window W {{ of e: {step}  by key  every {length}ms  having {} }}", test.replace('~', "e"));
        let test = test.replace('~', &format!("trailing({step}, {length}ms)"));
        let condition = step.strip_suffix(')').map_or_else(|| "event(".to_owned(), |own| format!("{own} and "));
        let pattern = format!("pattern P {{ match {condition}{test})  by key }}");
        for ((kind, text), (by_hand, bound)) in [("tumbling", window), ("sliding", pattern)].into_iter().zip(loops) {
            let rules = Rules::parse(&text.replace('#', &bound.into().to_string())).unwrap();
            let mut group = group(criterion, &format!("language/{kind} sum/{}", self.name));
            group.bench_function("handwritten", |bencher| {
                LazyCell::force(&rows);
                bencher.iter(|| by_hand(black_box(&rows), length, bound));
            });
            group.bench_function("batches", |bencher| {
                let (expected, batches) = (by_hand(&rows, length, bound), &*batches);
                assert!(expected.n > 0);
                bencher.iter(|| assert_eq!(recognise(&rules, batches).sum, expected.sum));
            });
        }
    }

    fn compare_sums(&self, criterion: &mut Criterion, [of_window, of_trailing]: [V; 2])
    where
        K: Hash + Eq,
        Sum<V>: Totals<V>,
    {
        let (tumbling, sliding) = (tumbling::<K, V, Sum<V>, HashMap<_, _>>, sliding::<K, V, Sum<V>, HashMap<_, _>>);
        self.compare(criterion, Sum::<V>::RULE, [(tumbling, of_window), (sliding, of_trailing)]);
    }
}

pub fn beside_handwritten(criterion: &mut Criterion) {
    let (whole, length): (fn(&E) -> i64, _) = (|event| event.v.into(), 60_000);
    Stream { name: "keys 0 to 999", keys: 1000, key: &|key| key, value: whole, length }.compare(
        criterion,
        Sum::<i64>::RULE,
        [(tumbling::<_, _, Sum<_>, Array<_>>, 3500), (sliding::<_, _, Sum<_>, Array<_>>, 4000)],
    );

    let id = |key: u32| (h(1, key.into()) >> 1) as i64;
    let ids = |name, keys, length| Stream { name, keys, key: &id, value: whole, length };
    ids("10 ids", 10, length).compare_sums(criterion, [302_000, 307_000]);
    ids("1,000 ids", 1000, length).compare_sums(criterion, [3500, 4000]);
    ids("100,000 ids", 100_000, 300_000).compare_sums(criterion, [260, 450]);

    // No sum of cents is so near these bounds that rounding decides.
    let names = Vec::from_iter((0..1000).map(|key| format!("card-{:08}", id(key) % 100_000_000)));
    let amount: fn(&E) -> f64 = |event| (u64::from(event.v) * 100 + h(2, event.ts) % 100) as f64 / 100.0;
    let texts =
        Stream { name: "1,000 texts, floats", keys: 1000, key: &|key| &*names[key as usize], value: amount, length };
    texts.compare_sums(criterion, [3500.005, 4000.005]);
    Stream { name: "with a condition, count and max", ..texts }.compare(
        criterion,
        Several::<true>::RULE,
        [
            (tumbling::<_, _, Several<false>, HashMap<_, _>>, 3400.005),
            (sliding::<_, _, Several<true>, HashMap<_, _>>, 3900.005),
        ],
    );
}
