//! Evaluates many one-event expressions over the columns of a batch, each shared part once.

use std::ops::Range;

use foldhash::HashMap;

use super::{
    Expr, Op, kernels,
    lane::{Lane, Operand, TRUE},
    set,
};
use crate::{Batch, Column, Kind, Number, Text, Value};

/// Expressions compiled to run over columns.
///
/// ```
/// use cep_core::{Batch, Time, expr::{Comparison, Expr, Lanes, Program}};
///
/// let mut program = Program::default();
/// let fast = program.add(&Expr::compare(Expr::field("speed"), Comparison::Greater, Expr::Literal(10.into())));
/// let batch = Batch::new(vec![Time::default(); 2]).with_column("speed", vec![9.0, 14.0])?;
///
/// let mut lanes = Lanes::default();
/// program.run(&batch, 0..2, &mut lanes);
/// let mut masks = [0; 2];
/// lanes.mark_true(fast, &batch, 1, &mut masks);
/// assert_eq!(masks, [0, 1]);
/// # Ok::<(), cep_core::BatchError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// Operands come before what uses them.
    nodes: Vec<ProgramNode>,
    known: HashMap<ProgramNode, OutputId>,
}

/// Names the result of one expression of a [`Program`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OutputId(usize);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum ProgramNode {
    /// With its kind, since `1` and `1.0` are one key, but give sums of different kinds,
    /// and the length of its text, since `"1"` and `"1.0"` are one key too.
    Constant(Value, Option<Kind>, Option<usize>),
    Field(Text),
    Time,
    Apply(Op, Vec<OutputId>),
}

/// The results of a [`Program`] over a range of a batch. Reusing one avoids allocation.
#[derive(Clone, Debug, Default)]
pub struct Lanes {
    lanes: Vec<Lane>,
    range: Range<usize>,
}

impl Program {
    /// Adds an expression. Anything in it that reads another event is missing.
    pub fn add(&mut self, expr: &Expr) -> OutputId {
        let node = match expr {
            Expr::Literal(value) => ProgramNode::Constant(value.clone(), value.kind(), value.as_str().map(str::len)),
            Expr::Field(field) => ProgramNode::Field(field.name.clone()),
            Expr::Time => ProgramNode::Time,
            Expr::Slot(_) => ProgramNode::Constant(Value::Missing, None, None),
            Expr::Apply(op, operands) => {
                let gathered = (*op == Op::Or).then(|| set::gather(operands)).flatten();
                ProgramNode::Apply(
                    op.clone(),
                    gathered.as_deref().unwrap_or(operands).iter().map(|it| self.add(it)).collect(),
                )
            }
        };
        *self.known.entry(node).or_insert_with_key(|node| {
            self.nodes.push(node.clone());
            OutputId(self.nodes.len() - 1)
        })
    }

    /// Evaluates every expression on the events of `batch` in `range`. A field with no column is missing.
    pub fn run(&self, batch: &Batch, range: Range<usize>, results: &mut Lanes) {
        results.lanes.resize_with(self.nodes.len(), Lane::default);
        results.range = range.clone();
        for (index, node) in self.nodes.iter().enumerate() {
            let (earlier, [lane, ..]) = results.lanes.split_at_mut(index) else { break };
            match node {
                ProgramNode::Constant(value, ..) => *lane = Lane::Constant(value.clone()),
                ProgramNode::Field(name) => {
                    *lane = batch.schema().index_of(name).map_or_else(Lane::default, Lane::Column)
                }
                ProgramNode::Time => *lane = Lane::Times,
                ProgramNode::Apply(op, operands) => {
                    let operand = |index: usize| earlier[operands[index].0].operand(batch, range.clone());
                    kernels::apply(op, operands.len(), &operand, range.len(), lane);
                }
            }
        }
    }
}

impl Lanes {
    #[inline]
    fn operand<'a>(&'a self, id: OutputId, batch: &'a Batch) -> Operand<'a> {
        self.lanes[id.0].operand(batch, self.range.clone())
    }

    /// A result at an offset into the range that was run.
    #[inline]
    pub fn value(&self, id: OutputId, batch: &Batch, offset: usize) -> Value {
        self.operand(id, batch).value(offset)
    }

    /// A result over the range that was run.
    pub fn column(&self, id: OutputId, batch: &Batch) -> Column {
        match self.operand(id, batch) {
            Operand::Ints(values) => values.to_vec().into(),
            other => (0..self.range.len()).map(|offset| other.value(offset)).collect(),
        }
    }

    /// Sets `bit` in the mask of each event for which a condition is true. Masks are bytes so that the loop vectorises.
    pub fn mark_true(&self, id: OutputId, batch: &Batch, bit: u8, masks: &mut [u8]) {
        match self.operand(id, batch) {
            Operand::Truths(truths) => {
                masks.iter_mut().zip(truths).for_each(|(mask, &truth)| *mask |= if truth == TRUE { bit } else { 0 });
            }
            Operand::Constant(Value::Bool(true)) => masks.iter_mut().for_each(|mask| *mask |= bit),
            Operand::Constant(_) => {}
            other => {
                for (offset, mask) in masks.iter_mut().enumerate() {
                    *mask |= bit * u8::from(other.value(offset).as_bool() == Some(true));
                }
            }
        }
    }

    /// Writes a result to a cell for each event, as far as it is a number.
    #[inline]
    pub fn write_numbers<'a>(&self, id: OutputId, batch: &Batch, cells: impl Iterator<Item = &'a mut Option<Number>>) {
        match self.operand(id, batch) {
            Operand::Constant(value) => cells.for_each(|cell| *cell = Number::of(value)),
            Operand::Ints(values) => cells.zip(values).for_each(|(cell, &value)| *cell = Some(Number::Int(value))),
            Operand::Floats(values) => cells.zip(values).for_each(|(cell, &x)| *cell = Number::of(&Value::Float(x))),
            Operand::Texts(..) | Operand::Times(_) | Operand::Truths(_) => cells.for_each(|cell| *cell = None),
            other => cells.enumerate().for_each(|(offset, cell)| *cell = Number::of(&other.value(offset))),
        }
    }

    /// Appends a result as real numbers, by [`Value::to_number`].
    pub fn append_numbers(&self, id: OutputId, batch: &Batch, numbers: &mut Vec<f64>) {
        match self.operand(id, batch) {
            Operand::Floats(values) => numbers.extend_from_slice(values),
            Operand::Ints(values) => numbers.extend(values.iter().map(|&n| n as f64)),
            other => numbers.extend((0..self.range.len()).map(|offset| other.value(offset).to_number())),
        }
    }
}
