//! `contains(s, part)` and `starts_with(s, part)`.

use std::marker::PhantomData;

use super::{Arguments, BoxedFunction, Definition, Kinds, Returns, ScalarFunction, Signature};
use crate::{
    Text, Value,
    expr::{
        Expr, Need, Probe,
        kernels::{Lane, Operand},
        need::{START, fold},
    },
};

pub const CONTAINS: Definition = Definition {
    name: "contains",
    signature: Signature::new(2..=2, &[Kinds::TEXT], Returns::Always(Kinds::BOOL)),
    prepare: |_| Ok(Box::new(HasPart::<Anywhere>(PhantomData))),
};

pub const STARTS_WITH: Definition =
    Definition { name: "starts_with", prepare: |_| Ok(Box::new(HasPart::<AtStart>(PhantomData))), ..CONTAINS };

/// The standard library looks for up to so many bytes with vector instructions.
const LONGEST_QUICK_PART: usize = 32;

/// Where in a text a part must stand. It is a type so that the loop over many parts is compiled for each.
trait Anchor: Send + Sync + 'static {
    /// The marks that stand before and after the part in the folded text.
    const MARKS: [&[u8]; 2];

    fn has(text: &str, part: &str) -> bool;
}

struct Anywhere;

impl Anchor for Anywhere {
    const MARKS: [&[u8]; 2] = [&[], &[]];

    fn has(text: &str, part: &str) -> bool {
        // The search for a longer part takes longer to set up than that for its head takes to fail.
        let head = &part[..part.floor_char_boundary(LONGEST_QUICK_PART)];
        text.contains(head) && (head.len() == part.len() || text.contains(part))
    }
}

struct AtStart;

impl Anchor for AtStart {
    const MARKS: [&[u8]; 2] = [&[START], &[]];

    fn has(text: &str, part: &str) -> bool {
        text.starts_with(part)
    }
}

struct HasPart<P>(PhantomData<P>);

impl<P: Anchor> ScalarFunction for HasPart<P> {
    fn call(&self, arguments: Arguments<'_>) -> Option<Value> {
        Some(P::has(&arguments.get(0).spelling()?, &arguments.get(1).spelling()?).into())
    }

    fn need(&self, others: &[Expr], truth: bool) -> Option<Need<Probe>> {
        let ([Expr::Literal(Value::Text(part))], true) = (others, truth) else {
            return Some(Need::Atom(Probe::Present));
        };
        let mut folded = P::MARKS[0].to_vec();
        fold(part, &mut folded);
        folded.extend(P::MARKS[1]);
        Some(Need::substring(folded))
    }

    fn any_of(&self) -> Option<fn(Vec<Text>) -> BoxedFunction> {
        Some(|parts| Box::new(HasAnyPart::<P>(parts, PhantomData)))
    }
}

struct HasAnyPart<P>(Vec<Text>, PhantomData<P>);

impl<P: Anchor> HasAnyPart<P> {
    fn accepts(&self, value: &Value) -> Option<bool> {
        value.spelling().map(|text| self.0.iter().any(|part| P::has(&text, part)))
    }
}

impl<P: Anchor> ScalarFunction for HasAnyPart<P> {
    fn call(&self, arguments: Arguments<'_>) -> Option<Value> {
        self.accepts(&arguments.get(0)).map(Value::Bool)
    }

    fn call_on_columns<'a>(&self, argument: &dyn Fn(usize) -> Operand<'a>, len: usize, out: &mut Lane) -> bool {
        out.set_tested(argument(0), len, |value| self.accepts(value));
        true
    }
}

#[test]
fn each_looks_in_its_own_place() {
    use super::tests::check;
    check("contains", &["error 5".into(), "or".into()], true);
    check("starts_with", &["error 5".into(), "or".into()], false);
    check("starts_with", &["error 5".into(), "err".into()], true);
    let long = "€".repeat(20);
    check("contains", &[format!("a{long}b").into(), format!("{long}b").into()], true);
    check("contains", &[format!("a{long}b").into(), format!("{long}c").into()], false);
    check("contains", &[Value::Missing, "".into()], Value::Missing);
}
