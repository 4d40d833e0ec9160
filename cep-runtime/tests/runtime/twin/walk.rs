//! Walks a shape: from one point, every step that could come next and every way to finish.

use cep_automata::syntax::{Selection, Shape, ShapeKind};

/// Where a partial match stands: what is left to do in each shape around its last step, outermost first.
/// Each comes with the selection that holds in that shape.
pub type Point<'a> = Vec<(Rest<'a>, Selection)>;

#[derive(Clone, Copy)]
pub enum Rest<'a> {
    Sequence(&'a [Shape]),
    /// The parts, and one bit for each that is done.
    All(&'a [Shape], u32),
    Repeat {
        shape: &'a Shape,
        min: u32,
        max: Option<u32>,
    },
    /// A whole `complement(P)`, its `P`, and how many events had been taken before it.
    Complement(&'a Shape, &'a Shape, usize),
}

/// One way on from a point.
#[derive(Clone, Default)]
pub struct Move<'a> {
    /// The step, or the `complement`, that takes the next event; none if the match finishes.
    pub step: Option<&'a Shape>,
    pub point: Point<'a>,
    /// That of the shape where the walk turned from going out to going in, the smallest that holds both ends.
    pub selection: Option<Selection>,
    /// The absences that were crossed.
    pub absences: Vec<&'a Shape>,
    /// How many shapes of the point hold the step that the walk came from.
    outer: usize,
}

pub struct Walk<'a, 'b> {
    /// How many events have been taken.
    pub taken: usize,
    /// Whether a shape describes the events taken from this one on.
    pub describes: &'b dyn Fn(&'a Shape, usize) -> bool,
    pub moves: Vec<Move<'a>>,
}

impl<'a> Walk<'a, '_> {
    pub fn start(mut self, shape: &'a Shape, selection: Selection) -> Vec<Move<'a>> {
        self.enter(shape, selection, Move::default());
        self.moves
    }

    pub fn resume(mut self, point: &Point<'a>) -> Vec<Move<'a>> {
        self.leave(Move { point: point.clone(), outer: point.len(), ..Move::default() });
        self.moves
    }

    fn enter(&mut self, shape: &'a Shape, selection: Selection, mut way: Move<'a>) {
        match &shape.value {
            ShapeKind::Step { .. } => self.moves.push(Move { step: Some(shape), ..way }),
            ShapeKind::Absence { .. } => {
                way.absences.push(shape);
                self.leave(way);
            }
            ShapeKind::Choice(parts) => parts.iter().for_each(|part| self.enter(part, selection, way.clone())),
            ShapeKind::Select(selection, inner) => self.enter(inner, *selection, way),
            ShapeKind::Sequence(parts) => self.go_on(Rest::Sequence(parts), selection, way),
            ShapeKind::All(parts) => self.go_on(Rest::All(parts, 0), selection, way),
            ShapeKind::Repeat { shape, min, max } => {
                self.go_on(Rest::Repeat { shape, min: *min, max: *max }, selection, way);
            }
            ShapeKind::Complement(inner) => self.go_on(Rest::Complement(shape, inner, self.taken), selection, way),
            other => panic!("the twin does not know {other}"),
        }
    }

    /// Goes on after a shape has been finished.
    fn leave(&mut self, mut way: Move<'a>) {
        let Some((rest, selection)) = way.point.pop() else { return self.moves.push(way) };
        if way.point.len() < way.outer {
            way.outer = way.point.len();
            way.selection = Some(selection);
        } else if let Rest::All(..) | Rest::Repeat { .. } = rest {
            // Parts and rounds that take nothing come last: see `skip`.
            return;
        }
        self.go_on(rest, selection, way);
    }

    /// Leaves a shape, if what is left of it can all take nothing.
    fn skip(&mut self, left: &[&'a Shape], selection: Selection, way: Move<'a>) {
        let Some((part, others)) = left.split_first() else { return self.leave(way) };
        let alone = Walk { moves: Vec::new(), ..*self }.start(part, selection);
        for empty in alone.into_iter().filter(|way| way.step.is_none()) {
            self.skip(others, selection, Move { absences: [&*way.absences, &empty.absences].concat(), ..way.clone() });
        }
    }

    fn go_on(&mut self, rest: Rest<'a>, selection: Selection, way: Move<'a>) {
        let with = |rest| {
            let mut way = way.clone();
            way.point.push((rest, selection));
            way
        };
        match rest {
            Rest::Sequence([]) => self.leave(way),
            Rest::Sequence([first, others @ ..]) => self.enter(first, selection, with(Rest::Sequence(others))),
            Rest::All(parts, done) => {
                let left = (0..parts.len()).filter(|index| done >> index & 1 == 0);
                left.clone().for_each(|at| self.enter(&parts[at], selection, with(Rest::All(parts, done | 1 << at))));
                self.skip(&left.map(|at| &parts[at]).collect::<Vec<_>>(), selection, way);
            }
            Rest::Repeat { shape, min, max } => {
                if max != Some(0) {
                    let again = Rest::Repeat { shape, min: min.saturating_sub(1), max: max.map(|max| max - 1) };
                    self.enter(shape, selection, with(again));
                }
                self.skip(&vec![shape; min as usize], selection, way);
            }
            Rest::Complement(whole, inner, from) => {
                self.moves.push(Move { step: Some(whole), ..with(rest) });
                if !(self.describes)(inner, from) {
                    self.leave(way);
                }
            }
        }
    }
}
