//! `contains(s, part)`, `starts_with(s, part)` and `ends_with(s, part)`.

use std::{marker::PhantomData, sync::OnceLock};

use super::{Arguments, BoxedFunction, Definition, Kinds, OnLists, Returns, ScalarFunction, Signature};
use crate::{
    LiteralSet, Text, Value,
    expr::{
        Expr, Need, Probe,
        lane::{Lane, Operand},
        need::{END, START, fold},
    },
};

pub const CONTAINS: Definition = Definition {
    name: "contains",
    signature: Signature::new(2..=2, &[Kinds::TEXT], Returns::Always(Kinds::BOOL)).on_lists(OnLists::Takes),
    prepare: |_| Ok(Box::new(HasPart::<Anywhere>(PhantomData))),
};

pub const STARTS_WITH: Definition =
    Definition { name: "starts_with", prepare: |_| Ok(Box::new(HasPart::<AtStart>(PhantomData))), ..CONTAINS };

pub const ENDS_WITH: Definition =
    Definition { name: "ends_with", prepare: |_| Ok(Box::new(HasPart::<AtEnd>(PhantomData))), ..CONTAINS };

/// The standard library looks for up to so many bytes with vector instructions.
const LONGEST_QUICK_PART: usize = 32;

/// Where in a text a part must stand. It is a type so that the loop over many parts is compiled for each.
trait Anchor: Send + Sync + 'static {
    /// The marks that stand before and after the part in the folded text.
    const MARKS: [&[u8]; 2];
    /// Past so many parts, one pass over a text is quicker than trying each.
    const MOST_TRIED: usize = 256;

    fn has(text: &str, part: &str) -> bool;
}

struct Anywhere;

impl Anchor for Anywhere {
    const MARKS: [&[u8]; 2] = [&[], &[]];
    const MOST_TRIED: usize = 32;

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

struct AtEnd;

impl Anchor for AtEnd {
    const MARKS: [&[u8]; 2] = [&[], &[END]];

    fn has(text: &str, part: &str) -> bool {
        text.ends_with(part)
    }
}

struct HasPart<P>(PhantomData<P>);

impl<P: Anchor> ScalarFunction for HasPart<P> {
    fn call(&self, arguments: Arguments<'_>) -> Option<Value> {
        let has = |text: &Value, part: &Value| Some(P::has(&text.spelling()?, &part.spelling()?));
        arguments.get(0).any_pair(&arguments.get(1), has).map(Value::Bool)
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
        Some(|parts| Box::new(HasAnyPart::<P> { parts, literals: OnceLock::new(), anchor: PhantomData }))
    }
}

struct HasAnyPart<P> {
    parts: Vec<Text>,
    /// None if the parts are tried one by one.
    literals: OnceLock<Option<LiteralSet>>,
    anchor: PhantomData<P>,
}

impl<P: Anchor> HasAnyPart<P> {
    fn accepts(&self, value: &Value) -> Option<bool> {
        if value.is_list() {
            return Some(value.items().iter().any(|item| self.accepts(item) == Some(true)));
        }
        let (text, parts) = (value.spelling()?, &self.parts);
        let build = || {
            let pays = parts.len() > P::MOST_TRIED && parts.iter().all(|part| !part.is_empty());
            pays.then(|| LiteralSet::new(parts.iter().map(|part| part.as_bytes().into()).zip(0..).collect()))
        };
        let Some(literals) = self.literals.get_or_init(build) else {
            return Some(parts.iter().any(|part| P::has(&text, part)));
        };
        let mut has_any = false;
        literals.find(text.as_bytes(), &mut |part| has_any = has_any || P::has(&text, &parts[part as usize]));
        Some(has_any)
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
fn a_long_list_gives_what_its_parts_do() {
    fn compare<P: Anchor>(parts: &[Text]) {
        let list = HasAnyPart::<P> { parts: parts.to_vec(), literals: OnceLock::new(), anchor: PhantomData };
        for text in (0..1500).step_by(7).flat_map(|number| [format!("{number}é."), format!("{number}.")]) {
            assert_eq!(
                list.accepts(&text.as_str().into()),
                Some(parts.iter().any(|part| P::has(&text, part))),
                "{text}"
            );
        }
    }
    let parts: Vec<Text> =
        (100..400).map(|number| format!("{}é", 3 * number).into()).chain([Text::default()]).collect();
    for parts in [&parts[..300], &parts] {
        compare::<Anywhere>(parts);
        compare::<AtStart>(parts);
        compare::<AtEnd>(parts);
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
