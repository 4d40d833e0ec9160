//! Minterms: the combinations of truth values that some conditions can have on one event.

use cep_core::expr::{Expr, Op, Scope};
use foldhash::HashMap;

use super::{
    SizeError,
    formula::{Formula, Values, translate},
    solver::{Knowledge, QUESTION_BUDGET, satisfiable},
};

/// Up to this many conditions, every mask has an entry in a table.
const DENSE_CONDITIONS: usize = 12;
/// The solver's work for all minterms together. Past it, only plain contradictions are pruned.
const TOTAL_BUDGET: usize = 50 * QUESTION_BUDGET;

/// The classes into which some conditions sort events. Impossible classes are left out.
///
/// Bit `i` of a mask says that condition `i` is true, rather than false or missing.
///
/// ```
/// use cep_automata::dfa::Minterms;
/// use cep_core::expr::{Comparison, Expr};
///
/// let above = |n: i64| Expr::compare(Expr::field("x"), Comparison::Greater, Expr::Literal(n.into()));
/// let minterms = Minterms::new(&[above(5), above(10)], 100)?;
/// assert_eq!(minterms.len(), 3);
/// assert_eq!(minterms.describe(minterms.classify(0b11)), "x > 10");
/// # Ok::<(), cep_automata::dfa::SizeError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Minterms {
    pub(super) conditions: Vec<Expr>,
    /// In ascending order.
    masks: Vec<u64>,
    /// Indexed by mask; empty if there are too many conditions for that, and `sparse` serves.
    pub(super) dense: Vec<u16>,
    sparse: HashMap<u64, usize>,
}

impl Minterms {
    /// The most conditions that minterms can combine.
    pub const MAX_CONDITIONS: usize = 63;

    /// Finds the minterms of some conditions, unless there are more than `limit`.
    pub fn new(conditions: &[Expr], limit: usize) -> Result<Self, SizeError> {
        Self::find(conditions, limit, Values::Single)
    }

    /// The same, where a field may hold a list.
    pub fn of_lists(conditions: &[Expr], limit: usize) -> Result<Self, SizeError> {
        Self::find(conditions, limit, Values::Lists)
    }

    pub(super) fn find(conditions: &[Expr], limit: usize, values: Values) -> Result<Self, SizeError> {
        if conditions.len() > Self::MAX_CONDITIONS {
            return Err(SizeError::Conditions { count: conditions.len(), limit: Self::MAX_CONDITIONS });
        }
        let (formulas, terms) = translate(conditions.iter(), values);
        let formulas: Vec<[Formula; 2]> = formulas.into_iter().map(|is_true| [is_true.negated(), is_true]).collect();
        let mut total_budget = TOTAL_BUDGET;
        let mut masks = Vec::new();
        // Depth first from the highest bit, so that masks come out in order.
        let mut stack = vec![(0_u64, formulas.len(), Knowledge::new(terms))];
        while let Some((mask, undecided, known)) = stack.pop() {
            let Some(bit) = undecided.checked_sub(1) else {
                if masks.len() == limit {
                    return Err(SizeError::Minterms { limit });
                }
                masks.push(mask);
                continue;
            };
            for truth in [1, 0] {
                let granted = total_budget.min(QUESTION_BUDGET);
                let mut budget = granted;
                if let Some(known) = known.and(&formulas[bit][truth], &mut budget) {
                    stack.push((mask | (truth as u64) << bit, bit, known));
                }
                total_budget -= granted - budget;
            }
        }

        let (mut dense, mut sparse) = (Vec::new(), HashMap::default());
        if conditions.len() <= DENSE_CONDITIONS {
            dense.resize(1 << conditions.len(), 0);
            masks.iter().zip(0..).for_each(|(&mask, id)| dense[mask as usize] = id);
        } else {
            sparse.extend(masks.iter().copied().zip(0..));
        }
        Ok(Self { conditions: conditions.to_vec(), masks, dense, sparse })
    }

    /// The conditions, in the order of a mask's bits.
    pub fn conditions(&self) -> &[Expr] {
        &self.conditions
    }

    /// How many minterms there are; their ids count from 0, in the order of their masks.
    #[allow(clippy::len_without_is_empty, reason = "every event has a minterm")]
    #[inline]
    pub fn len(&self) -> usize {
        self.masks.len()
    }

    /// Which conditions are true in a minterm.
    #[inline]
    pub fn mask(&self, id: usize) -> u64 {
        self.masks[id]
    }

    /// The minterm with this mask. A mask that no event can have gives some other.
    #[inline]
    pub fn classify(&self, mask: u64) -> usize {
        match usize::try_from(mask).ok().and_then(|index| self.dense.get(index)) {
            Some(&id) => id.into(),
            None => self.sparse.get(&mask).copied().unwrap_or_else(|| self.nearest(mask)),
        }
    }

    /// The minterm that differs from a mask in the fewest conditions, and of those keeps the most true ones.
    #[cold]
    pub(super) fn nearest(&self, mask: u64) -> usize {
        let distance = |&id: &usize| ((mask ^ self.masks[id]).count_ones(), (mask & !self.masks[id]).count_ones());
        (0..self.len()).min_by_key(distance).unwrap_or(0)
    }

    /// The minterm of one event.
    pub fn of(&self, event: &impl Scope) -> usize {
        let bits = self.conditions.iter().enumerate().map(|(bit, condition)| u64::from(condition.holds(event)) << bit);
        self.classify(bits.sum())
    }

    /// A minterm in words, without the conditions that follow from the others.
    pub fn describe(&self, id: usize) -> String {
        let is_true = |bit: usize| self.masks[id] >> bit & 1 == 1;
        let mut facts: Vec<_> = self.conditions.iter().enumerate().map(|(bit, it)| (it, is_true(bit))).collect();
        facts.sort_by_key(|(_, truth)| !truth);
        for index in (0..facts.len()).rev() {
            facts[index].1 ^= true;
            if satisfiable(&facts) {
                facts[index].1 ^= true;
            } else {
                facts.remove(index);
            }
        }
        let holding = facts.iter().take_while(|(_, truth)| *truth).count();
        let [holds, fails] =
            [(Op::And, &facts[..holding]), (Op::Or, &facts[holding..])].map(|(op, facts)| match facts {
                [] => None,
                [(only, _)] => Some((*only).clone()),
                several => Some(Expr::Apply(op, several.iter().map(|(it, _)| (*it).clone()).collect())),
            });
        match (holds, fails) {
            (None, None) => "any event".to_owned(),
            (None, Some(_)) => "anything else".to_owned(),
            (Some(holds), None) => holds.to_string(),
            (Some(holds), Some(fails)) => format!("{holds}, but not {fails}"),
        }
    }
}
