//! Evaluates conditions and terms in sampled worlds, a block of worlds at a time.

use std::sync::LazyLock;

use cep_core::Value;
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus, seq::SliceRandom};

use super::{
    Formula, Law, Solver, Term, Variable,
    formula::{Band, Node, Shape},
    mix, normal_quantile,
    tape::Tape,
    worlds::{BLOCK, Block, LANES, Worlds, vectorised},
};

const POOL: usize = 1 << 16;

type Column = [f32; BLOCK];

/// Evenly spaced quantiles in a random order. A variable's values in a block are a stretch of these, which costs
/// nothing to draw. The first come again at the end, so that each is as likely to be used.
fn pool(quantile: impl Fn(f64) -> f64) -> Vec<f32> {
    let mut values: Vec<_> = (0..POOL).map(|rank| quantile((rank as f64 + 0.5) / POOL as f64) as f32).collect();
    values.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(0));
    values.extend_from_within(..BLOCK);
    values
}

static NORMAL: LazyLock<Vec<f32>> = LazyLock::new(|| pool(normal_quantile));
static UNIFORM: LazyLock<Vec<f32>> = LazyLock::new(|| pool(|share| share));

impl Solver {
    /// A variable's values in one block of worlds.
    #[inline]
    fn column<'a>(&self, variable: &Variable, block: usize, room: &'a mut Option<Column>) -> &'a Column {
        draw(&variable.law, mix(mix(self.seed, variable.stream()), block as u64), room)
    }
}

#[inline]
fn draw<'a>(law: &Law, seed: u64, room: &'a mut Option<Column>) -> &'a Column {
    let stretch = |pool: &'static [f32]| pool[seed as usize % POOL..].first_chunk().unwrap_or(&[0.0; BLOCK]);
    match law {
        Law::Normal => stretch(&NORMAL),
        Law::Uniform => stretch(&UNIFORM),
        Law::Rounded(rounded) => {
            let unrounded = *draw(rounded.law(), seed, room);
            room.insert(unrounded.map(|value| rounded.of(|_| value.into()) as f32))
        }
        Law::Other(_) => {
            let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
            room.insert(std::array::from_fn(|_| law.draw(&mut random) as f32))
        }
    }
}

/// The worlds of a block that pass a test on two columns. The first row is in the highest bits.
#[inline(always)]
fn select(first: &Column, second: &Column, mut test: impl FnMut(f32, f32) -> bool) -> Block {
    let mut bits = [0; LANES];
    for (first, second) in first.as_chunks::<LANES>().0.iter().zip(second.as_chunks::<LANES>().0) {
        for lane in 0..LANES {
            bits[lane] = bits[lane] * 2 + u32::from(test(first[lane], second[lane]));
        }
    }
    bits
}

impl Worlds {
    /// Those in which a condition holds.
    pub fn of(condition: &Formula, solver: Solver) -> Self {
        let mut worlds = Self { solver, blocks: vec![[u32::MAX; LANES]; solver.blocks()] };
        worlds.keep(condition);
        worlds
    }

    /// Keeps those in which a condition holds.
    pub fn keep(&mut self, condition: &Formula) {
        for part in condition.conjuncts() {
            let Some(node) = part.node() else { return self.blocks.fill([0; LANES]) };
            let flip = if part.is_negated() { u32::MAX } else { 0 };
            let known = node.worlds.get_or_init(|| Box::new(Self::of_node(node, self.solver)));
            let own = (known.solver != self.solver).then(|| Self::of_node(node, self.solver));
            self.combine(own.as_ref().unwrap_or(known), |own, other| own & (other ^ flip));
        }
    }

    /// The values that a term has in them.
    pub(super) fn values(&self, term: &Term) -> Vec<Value> {
        let (mut tape, mut values) = (Tape::default(), Vec::new());
        let place = tape.add_term(term);
        self.run(&mut tape, |tape| {
            values.push(tape.value(place).clone());
            true
        });
        values
    }

    fn of_node(node: &Node, solver: Solver) -> Self {
        let all = || Self::of(&Formula::True, solver);
        match &node.shape {
            Shape::Band(band) if fits_an_f32(band) => {
                let mut blocks = vec![[0; LANES]; solver.blocks()];
                vectorised(
                    #[inline(always)]
                    || {
                        for (block, bits) in blocks.iter_mut().enumerate() {
                            *bits = in_band(band, &solver, block);
                        }
                    },
                );
                Self { solver, blocks }
            }
            Shape::All(members) => members.iter().fold(all(), |mut worlds, member| {
                worlds.keep(member);
                worlds
            }),
            Shape::Tally { members, least, most } => {
                // By count, the worlds in which at least so many of the members so far hold.
                let top = if *most < members.len() { most + 1 } else { *least };
                let mut reached = vec![Self::of(&Formula::False, solver); top.min(members.len()) + 2];
                reached[0] = all();
                for member in members {
                    for count in (1..reached.len()).rev() {
                        let mut raised = reached[count - 1].clone();
                        raised.keep(member);
                        reached[count].unite(&raised);
                    }
                }
                let mut worlds = reached[(*least).min(reached.len() - 1)].clone();
                reached.get(most.saturating_add(1)).inspect(|over| worlds.combine(over, |own, over| own & !over));
                worlds
            }
            _ => {
                let mut tape = Tape::default();
                let place = tape.add_node(node);
                all().run(&mut tape, |tape| tape.holds((place, false)))
            }
        }
    }

    /// Runs a tape in each of them, and gives those that pass a test.
    fn run(&self, tape: &mut Tape, mut test: impl FnMut(&Tape) -> bool) -> Self {
        let (mut passed, mut point) = (self.clone(), vec![0.0; tape.variables.len()]);
        for (block, bits) in passed.blocks.iter_mut().enumerate() {
            let columns: Vec<_> = tape.variables.iter().map(|it| *self.solver.column(it, block, &mut None)).collect();
            for world in 0..BLOCK {
                let (word, bit) = (&mut bits[world % LANES], 1 << (31 - world / LANES));
                if *word & bit != 0 {
                    point.iter_mut().zip(&columns).for_each(|(value, column)| *value = column[world].into());
                    tape.run(&point);
                    *word ^= if test(tape) { 0 } else { bit };
                }
            }
        }
        passed
    }
}

/// Whether single precision tells a tie from a near miss, if the band's form can tie at all.
fn fits_an_f32(band: &Band) -> bool {
    band.form.tie() == 0.0 || band.form.0.iter().all(|(_, weight)| weight.fract() == 0.0)
}

#[inline(always)]
fn in_band(band: &Band, solver: &Solver, block: usize) -> Block {
    // Rounded outwards, so that a whole number stays on its side.
    let (low, high) = (band.low as f32, band.high as f32);
    let low = if f64::from(low) > band.low { low.next_down() } else { low };
    let high = if f64::from(high) < band.high { high.next_up() } else { high };
    let Some(((last, weight), others)) = band.form.0.split_last() else { return [0; LANES] };
    let (mut room, mut room_of_last, weight) = (None, None, *weight as f32);
    let sum = match others {
        [] => &[0.0; BLOCK],
        [(only, 1.0)] => solver.column(only, block, &mut room),
        _ => room.insert(others.iter().fold([0.0; BLOCK], |mut sum, (variable, weight)| {
            let column = solver.column(variable, block, &mut room_of_last);
            sum.iter_mut().zip(column).for_each(|(sum, value)| *sum += *weight as f32 * value);
            sum
        })),
    };
    let last = solver.column(last, block, &mut room_of_last);
    if band.low == f64::NEG_INFINITY {
        select(sum, last, |sum, last| sum + weight * last < high)
    } else {
        select(sum, last, |sum, last| (low < sum + weight * last) & (sum + weight * last < high))
    }
}
