//! The Model Checking Contest's nets, against its published answers.

use std::thread;

use cep_petri::{Checker, Net};
use serde_json::{Value, json};

use crate::checker::{is_dead, play};

fn read(file: &str) -> String {
    let folder = std::env::var("PORTENT_DATA").expect("set PORTENT_DATA");
    std::fs::read_to_string(format!("{folder}/nets/{file}")).unwrap()
}

#[test]
#[ignore = "needs PORTENT_DATA"]
fn all_twelve_state_spaces_are_as_published() {
    let expected: Value = serde_json::from_str(&read("expected.json")).unwrap();
    let models = expected["models"].as_array().unwrap();
    assert_eq!(models.len(), 12);
    // The largest takes as long as the rest together.
    thread::scope(|scope| {
        let (largest, rest): (Vec<_>, Vec<_>) = models.iter().partition(|it| it["states"].as_u64() > Some(10_000_000));
        scope.spawn(|| largest.into_iter().for_each(check));
        rest.into_iter().for_each(check);
    });
}

fn check(model: &Value) {
    let net = Net::from_pnml(&read(model["file"].as_str().unwrap())).unwrap();
    let space = Checker::new(&net).explore().unwrap();
    let figures = json!({
        "places": net.places().len(),
        "transitions": net.transitions().len(),
        "states": space.states,
        "edges": space.edges,
        "max_tokens_in_place": space.max_tokens_in_place,
        "max_tokens_per_marking": space.max_tokens_per_marking,
        "deadlock": space.deadlock.is_some(),
    });
    for (name, figure) in figures.as_object().unwrap() {
        assert_eq!(figure, &model[name], "{name} of {}", net.name());
    }
    assert_eq!(model["own_bfs"]["dead_markings"], space.dead_markings);

    let reduced = Checker::new(&net).find_deadlock().unwrap();
    let length = reduced.witness.as_ref().map(Vec::len);
    assert_eq!(length, space.deadlock.as_ref().map(Vec::len), "{}", net.name());
    if let Some(shortest) = model["own_bfs"]["shortest_deadlock_length"].as_u64() {
        assert_eq!(length, Some(shortest as usize));
    }
    assert!(reduced.witness.is_none_or(|witness| is_dead(&net, &play(&net, &witness))));

    // The allowance for states is twice what LoLA 2.0 visits.
    let (bytes, visits) = match net.name() {
        "Kanban-PT-00005" => (24, 2 * 281),
        "Peterson-PT-3" => (48, 2 * 225_492),
        _ => return,
    };
    assert!(space.memory as u64 <= bytes * space.states, "{} bytes", space.memory);
    assert!(reduced.states <= visits, "{} visits {}", net.name(), reduced.states);
}
