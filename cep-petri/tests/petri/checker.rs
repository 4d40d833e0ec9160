//! The checker against a slow twin, and at its limits.

use std::collections::{HashMap, VecDeque};
use std::ops::ControlFlow;

use cep_petri::{Checker, Net, SearchError, SearchLimit, TransitionId};
use proptest::collection::vec;
use proptest::prelude::*;

pub fn play(net: &Net, firings: &[TransitionId]) -> Vec<u32> {
    let initial = net.initial_marking().to_vec();
    firings.iter().fold(initial, |marking, &t| net.fire(&marking, t).expect("enabled"))
}

pub fn is_dead(net: &Net, marking: &[u32]) -> bool {
    net.transitions().all(|t| net.fire(marking, t).is_none())
}

/// Each reachable marking with its distance, unless there are more than 2000.
fn explore_slow(net: &Net) -> Option<HashMap<Vec<u32>, usize>> {
    let mut distances = HashMap::from([(net.initial_marking().to_vec(), 0)]);
    let mut queue = VecDeque::from([(net.initial_marking().to_vec(), 0)]);
    while let Some((marking, distance)) = queue.pop_front() {
        for next in net.transitions().filter_map(|t| net.fire(&marking, t)) {
            if !distances.contains_key(&next) {
                distances.insert(next.clone(), distance + 1);
                queue.push_back((next, distance + 1));
            }
        }
        if distances.len() > 2000 {
            return None;
        }
    }
    Some(distances)
}

/// Small nets, whose places are spread among idle ones so that fields meet the ends of words.
pub fn nets() -> impl Strategy<Value = Net> {
    let arcs = |count| vec((0..7usize, prop_oneof![4 => Just(1u32), 1 => 2..4u32]), count);
    (vec((0..4u32, 0..25usize), 7), vec((arcs(1..3), arcs(0..3)), 1..9)).prop_map(|(places, ts)| {
        let mut net = Net::new("random");
        let mut ids = Vec::new();
        for (p, (tokens, idle)) in places.into_iter().enumerate() {
            for i in 0..idle {
                net.add_place(format!("idle{p}_{i}"), i as u32 % 2);
            }
            ids.push(net.add_place(format!("p{p}"), tokens));
        }
        let join = |arcs: Vec<(usize, u32)>| arcs.iter().map(|&(p, w)| (ids[p], w)).collect::<Vec<_>>();
        for (t, (inputs, outputs)) in ts.into_iter().enumerate() {
            net.add_transition(format!("t{t}"), &join(inputs), &join(outputs)).unwrap();
        }
        net
    })
}

proptest! {
    #![proptest_config(crate::seeded(400))]

    #[test]
    fn agrees_with_a_plain_search(net in nets()) {
        let found = Checker::new(&net).max_states(200_000).explore();
        let Some(slow) = explore_slow(&net) else {
            if let Err(error) = found {
                let SearchError::Unbounded { place, stem, cycle, .. } = error else { panic!("{error}") };
                let (before, after) = (play(&net, &stem), play(&net, &[stem, cycle].concat()));
                let place = net.place(&place).unwrap().index();
                prop_assert!(before.iter().zip(&after).all(|(a, b)| a <= b));
                prop_assert!(before[place] < after[place]);
            }
            return Ok(());
        };
        let space = found.unwrap();
        let edges = slow.keys().flat_map(|m| net.transitions().filter_map(|t| net.fire(m, t)));
        prop_assert_eq!((space.states, space.edges), (slow.len() as u64, edges.count() as u64));
        prop_assert_eq!(Some(&space.max_tokens_in_place), slow.keys().flatten().max());
        let totals = slow.keys().map(|marking| u64::from(marking.iter().sum::<u32>()));
        prop_assert_eq!(Some(space.max_tokens_per_marking), totals.max());

        let dead = || slow.iter().filter(|(marking, _)| is_dead(&net, marking)).map(|(_, &d)| d);
        prop_assert_eq!(space.dead_markings, dead().count() as u64);
        for witness in [space.deadlock, Checker::new(&net).find_deadlock().unwrap().witness] {
            prop_assert_eq!(witness.as_ref().map(Vec::len), dead().min());
            prop_assert!(witness.is_none_or(|witness| is_dead(&net, &play(&net, &witness))));
        }
        let place = net.place("p0").unwrap();
        let nearest = slow.iter().filter(|(m, _)| m[place.index()] > 0).map(|(_, &d)| d).min();
        let witness = Checker::new(&net).find_marked(place).unwrap().witness;
        prop_assert_eq!(witness.map(|witness| witness.len()), nearest);
    }
}

/// Independent switches: 2 to the `count` markings.
fn switches(count: usize) -> Net {
    let mut net = Net::new("switches");
    for i in 0..count {
        let (off, on) = (net.add_place(format!("off{i}"), 1), net.add_place(format!("on{i}"), 0));
        net.add_transition(format!("press{i}"), &[(off, 1)], &[(on, 1)]).unwrap();
    }
    net
}

#[test]
fn stubborn_sets_try_one_order_of_independent_firings() {
    let finding = Checker::new(&switches(40)).find_deadlock().unwrap();
    assert_eq!((finding.states, finding.witness.unwrap().len()), (41, 40));
}

#[test]
fn limits_are_exact_and_named() {
    let net = switches(10);
    assert_eq!(Checker::new(&net).max_states(1024).explore().unwrap().states, 1024);
    let error = Checker::new(&net).max_states(1023).explore().unwrap_err();
    assert!(matches!(error, SearchError::LimitReached { limit: SearchLimit::States(1023), states: 1023, .. }));
    let error = Checker::new(&net).max_memory(5000).explore().unwrap_err();
    assert!(matches!(error, SearchError::LimitReached { limit: SearchLimit::Memory(5000), .. }));
}

#[test]
fn progress_can_cancel() {
    let net = switches(30);
    let checker = Checker::new(&net).on_progress(|progress| {
        assert!(progress.waiting < progress.states);
        ControlFlow::Break(())
    });
    assert_eq!(checker.explore(), Err(SearchError::Cancelled));
}

#[test]
fn overflow_is_reported() {
    let mut net = Net::new("brim");
    let (once, full) = (net.add_place("once", 1), net.add_place("full", u32::MAX));
    net.add_transition("pour", &[(once, 1)], &[(full, 1)]).unwrap();
    assert!(matches!(Checker::new(&net).explore(), Err(SearchError::TokenOverflow { place, .. }) if place == "full"));
}

#[test]
fn an_unbounded_net_still_gives_up_a_near_deadlock() {
    let mut net = Net::new("tap");
    let (open, bath) = (net.add_place("open", 1), net.add_place("bath", 0));
    net.add_transition("drip", &[(open, 1)], &[(open, 1), (bath, 1)]).unwrap();
    assert!(matches!(Checker::new(&net).find_deadlock(), Err(SearchError::Unbounded { .. })));
    net.add_transition("close", &[(open, 1), (bath, 9)], &[]).unwrap();
    assert!(matches!(Checker::new(&net).explore(), Err(SearchError::Unbounded { .. })));
    assert_eq!(Checker::new(&net).find_deadlock().unwrap().witness.unwrap().len(), 10);
}

#[test]
fn the_empty_net_is_one_dead_marking() {
    let space = Checker::new(&Net::new("empty")).explore().unwrap();
    assert_eq!((space.states, space.deadlock), (1, Some(vec![])));
}
