//! What it costs to explain a pattern, for all keys and for one, beside running it.

use criterion::Criterion;
use portent::{
    Batch, Engine, Rules,
    why::{Explainer, Question},
};

use crate::{
    MILLION, group,
    workload::{batches, events, recognise, rules},
};

fn explain(rules: &Rules, batches: &[Batch], question: &Question) -> u64 {
    let mut explainer = Explainer::new(Engine::builder(rules), question).unwrap();
    batches.iter().for_each(|batch| explainer.push_batch(batch).unwrap());
    let explanation = explainer.finish().unwrap().remove(0);
    assert_eq!(explanation.unfollowed, 0);
    explanation.matches
}

pub fn beside_the_engine(criterion: &mut Criterion) {
    let batches = std::cell::LazyCell::new(|| batches(&events(MILLION, 1000).collect::<Vec<_>>()));
    for name in ["W1", "W2", "W4"] {
        let (rules, mut group) = (rules(name), group(criterion, &format!("why/{name}")));
        group.bench_function("the engine", |bencher| bencher.iter(|| recognise(&rules, &batches).n));
        group.bench_function("all keys", |bencher| bencher.iter(|| explain(&rules, &batches, &Question::new())));
        let one_key = Question::new().key_value(7);
        group.bench_function("one key", |bencher| bencher.iter(|| explain(&rules, &batches, &one_key)));
    }
}
