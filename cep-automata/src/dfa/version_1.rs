//! The alphabets of release 0.1, to which no text was a number. Its models go on with the one that they learned.

use cep_core::{
    Fingerprint,
    expr::{Expr, Op},
    version_1::rounded,
};

use super::{Minterms, SizeError};

impl Minterms {
    /// The minterms that release 0.1 found for the pattern with this fingerprint.
    /// An event that it took to be impossible, such as `"05"` under `v = 5`, `v >= 5` and `v > 5`, gets the nearest.
    pub fn of_version_1(conditions: &[Expr], limit: usize, fingerprint: &str) -> Result<Self, SizeError> {
        let as_read: Vec<_> = conditions.iter().map(|condition| as_read(condition, fingerprint)).collect();
        let mut minterms = Self::find(&as_read, limit, super::Values::Plain)?;
        minterms.conditions = conditions.to_vec();
        minterms.dense = (0..minterms.dense.len() as u64).map(|mask| minterms.nearest(mask) as u16).collect();
        Ok(minterms)
    }
}

fn as_read(expr: &Expr, fingerprint: &str) -> Expr {
    match expr {
        // Digits that the fingerprint has as text were in quotes.
        Expr::Literal(value)
            if let Some(real) = rounded(value)
                && !fingerprint.contains(Fingerprint::default().expr(expr).as_str()) =>
        {
            Expr::Literal(real.into())
        }
        Expr::Apply(op, operands) => {
            let op = if let Op::CompareTexts(comparison) = op { Op::Compare(*comparison) } else { op.clone() };
            Expr::Apply(op, operands.iter().map(|operand| as_read(operand, fingerprint)).collect())
        }
        other => other.clone(),
    }
}
