//! The paper's algorithm template (section 4.2), with one part for each dimension of its design space.
//!
//! | Phase | Here |
//! |---|---|
//! | candidate generation | [`walk`], by direction; [`Agenda`], by traversal |
//! | redundancy check | [`Phases::deduce`], which also merges the separated searches |
//! | matching | [`Judge::is_frequent`] |
//! | filtering | [`Phases::filter`] |

mod agenda;
mod parts;
mod walk;

use foldhash::HashMap;

use super::{Problem, Vocabulary, judge::Judge, refine};
use crate::{
    Design, Direction,
    budget::{Lease, Pulse, Searched},
    shape::{GridCell, QueryGrid},
};
use agenda::Agenda;
use parts::PartialAnswer;

/// Solves each separated part on its own, and then the whole with their answers in hand.
pub(super) fn search(problem: &Problem, design: Design) -> Searched {
    let mut parts = Vec::new();
    for vocabulary in parts::split(problem.vocabulary, design) {
        let mut strictest = Vec::new();
        Phases::new(problem, &vocabulary, design, Vec::new()).run(&mut |query| {
            strictest.push(query);
            Ok(())
        })?;
        parts.push(PartialAnswer::new(vocabulary, strictest, problem.budget)?);
    }
    Phases::new(problem, problem.vocabulary, design, parts).run(&mut |query| problem.budget.accept(query))
}

type Accept<'a> = dyn FnMut(QueryGrid) -> Searched + 'a;

/// One run of the template, over the queries of one vocabulary.
struct Phases<'a> {
    judge: Judge<'a>,
    vocabulary: &'a Vocabulary,
    design: Design,
    parts: Vec<PartialAnswer<'a>>,
    /// The paper's dictionary: whether each query tested is frequent.
    verdicts: HashMap<QueryGrid, bool>,
    strictest: Vec<QueryGrid>,
    memory: Lease<'a>,
}

impl<'a> Phases<'a> {
    fn new(
        problem: &'a Problem<'a>,
        vocabulary: &'a Vocabulary,
        design: Design,
        parts: Vec<PartialAnswer<'a>>,
    ) -> Self {
        let (judge, memory) = (Judge::new(problem), Lease::new(problem.budget));
        Self { judge, vocabulary, design, parts, verdicts: HashMap::default(), strictest: Vec::new(), memory }
    }

    fn run(mut self, accept: &mut Accept) -> Searched {
        let agenda = Agenda::new(self.design.traversal, self.judge.problem.budget);
        match self.design.direction {
            Direction::BottomUp => walk::bottom_up(&mut self, agenda, accept),
            Direction::TopDown => walk::top_down(&mut self, agenda, accept),
        }
    }

    /// Whether a candidate is frequent, by deduction if possible and by matching otherwise.
    fn test(&mut self, query: &QueryGrid) -> Searched<bool> {
        self.judge.matcher.pulse.spend(8 * query.len() + 1)?;
        let is_frequent = match self.deduce(query)? {
            Some(verdict) => verdict,
            None => self.judge.is_frequent(query)?,
        };
        if is_frequent {
            self.judge.problem.budget.count(query);
        }
        Ok(is_frequent)
    }

    /// What follows from earlier answers: a query is frequent if a stricter one is, and not if a laxer one is not.
    fn deduce(&mut self, query: &QueryGrid) -> Searched<Option<bool>> {
        let pulse = &mut self.judge.matcher.pulse;
        if let Some(verdict) = parts::deduce(&mut self.parts, query, pulse)? {
            return Ok(Some(verdict));
        }
        match self.design.direction {
            Direction::BottomUp => {
                let is_infrequent = &mut |laxer| Ok(self.verdicts.get(&laxer) == Some(&false));
                Ok(refine::any_shorter(query, is_infrequent)?.then_some(false))
            }
            Direction::TopDown => {
                for strictest in &self.strictest {
                    if query.generalises(strictest, pulse)? {
                        return Ok(Some(true));
                    }
                }
                Ok(None)
            }
        }
    }

    fn remember(&mut self, query: QueryGrid, is_frequent: bool) -> Searched {
        self.memory.grow(query.bytes())?;
        self.verdicts.insert(query, is_frequent);
        Ok(())
    }

    /// Passes a frequent query on if it is strictest. This needs no other result, so results stream.
    fn filter(&mut self, query: QueryGrid, accept: &mut Accept) -> Searched {
        if query.len() == 0 || !self.judge.is_strictest(&query, self.vocabulary)? {
            return Ok(());
        }
        self.memory.grow(query.bytes())?;
        self.strictest.push(query.clone());
        accept(query)
    }
}

impl QueryGrid {
    /// Whether every trace that matches `stricter` matches this too: whether this matches `stricter` read as a trace.
    fn generalises(&self, stricter: &Self, pulse: &mut Pulse) -> Searched<bool> {
        let mut places: Vec<usize> = Vec::with_capacity(self.len());
        let mut place = 0;
        while places.len() < self.len() {
            pulse.beat()?;
            let event = places.len();
            if place + (self.len() - event) > stricter.len() {
                let Some(earlier) = places.pop() else { return Ok(false) };
                place = earlier;
            } else {
                let fits = self.event(event).iter().enumerate().all(|(attribute, &term)| {
                    let there = stricter.get(place, attribute);
                    match term {
                        GridCell::Any => true,
                        GridCell::Constant(_) => there == term,
                        GridCell::Variable(first) => {
                            let bound = places.get(first as usize).map(|&at| stricter.get(at, attribute));
                            there != GridCell::Any && bound.is_none_or(|bound| bound == there)
                        }
                    }
                });
                if fits {
                    places.push(place);
                }
            }
            place += 1;
        }
        Ok(true)
    }
}
