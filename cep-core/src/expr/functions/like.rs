//! `s like ("a*", "b?c")` and `ilike`: whether the whole text fits one of some patterns.

use super::{BoxedFunction, CallError, Definition, FixedArguments, Kinds, OnLists, Returns, Signature, Test, Testing};
use crate::{
    Value,
    expr::need::{END, Need, Probe, START, fold},
};

pub const LIKE: Definition = Definition {
    name: "like",
    signature: Signature::new(2..=usize::MAX, &[Kinds::TEXT], Returns::Always(Kinds::BOOL))
        .fixed_from(1, "pattern")
        .on_lists(OnLists::Takes),
    prepare: |fixed| prepare(fixed, false),
};

pub const ILIKE: Definition = Definition { name: "ilike", prepare: |fixed| prepare(fixed, true), ..LIKE };

fn prepare(fixed: FixedArguments<'_>, ignores_case: bool) -> Result<BoxedFunction, CallError> {
    let parse = |text: &str| if ignores_case { Glob::new(&text.to_lowercase()) } else { Glob::new(text) };
    let globs = (0..fixed.texts.len()).map(|nth| fixed.parse(nth, parse)).collect::<Result<_, _>>()?;
    Ok(Box::new(Testing(Like { globs, ignores_case })))
}

struct Like {
    globs: Vec<Glob>,
    ignores_case: bool,
}

impl Test for Like {
    fn accepts(&self, value: &Value) -> Option<bool> {
        let mut text = value.spelling()?;
        if self.ignores_case && text.bytes().any(|byte| !byte.is_ascii() || byte.is_ascii_uppercase()) {
            text = text.to_lowercase().into();
        }
        Some(self.globs.iter().any(|glob| glob.fit(&text).is_some()))
    }

    fn need(&self) -> Need<Probe> {
        Need::any(self.globs.iter().map(Glob::need))
    }
}

/// What stands between the stars of a pattern; one more than it has stars.
struct Glob(Vec<Segment>);

/// What stands between the question marks of a stretch; one more than it has of those.
struct Segment(Vec<String>);

impl Glob {
    fn new(mut rest: &str) -> Result<Self, String> {
        let (mut segments, mut literals, mut literal) = (Vec::new(), Vec::new(), String::new());
        while let Some(c) = rest.chars().next() {
            let mut length = c.len_utf8();
            match (c, rest.as_bytes()) {
                ('*' | '?', _) => literals.push(std::mem::take(&mut literal)),
                ('[', &[_, plain @ (b'*' | b'?' | b'['), b']', ..]) => {
                    literal.push(plain.into());
                    length = "[*]".len();
                }
                ('[', _) => return Err("write `[[]` for a bracket; for a class of characters, use `matches`".into()),
                _ => literal.push(c),
            }
            segments.extend((c == '*').then(|| Segment(std::mem::take(&mut literals))));
            rest = &rest[length..];
        }
        literals.push(literal);
        segments.push(Segment(literals));
        Ok(Self(segments))
    }

    /// Each inner segment is taken as early as it can be, which leaves the most for the others.
    fn fit(&self, text: &str) -> Option<()> {
        let (first, others) = self.0.split_first()?;
        let rest = first.after(text)?;
        let Some((last, inner)) = others.split_last() else { return rest.is_empty().then_some(()) };
        inner.iter().try_fold(last.before(rest)?, |rest, segment| segment.find(rest)).map(drop)
    }

    fn need(&self) -> Need<Probe> {
        let literals: Vec<_> = self.0.iter().flat_map(|segment| &segment.0).collect();
        Need::all(literals.iter().enumerate().map(|(index, literal)| {
            let mut folded = Vec::from_iter((index == 0).then_some(START));
            fold(literal, &mut folded);
            folded.extend((index + 1 == literals.len()).then_some(END));
            Need::substring(folded)
        }))
    }
}

impl Segment {
    /// The rest of a text that starts with it.
    fn after<'a>(&self, text: &'a str) -> Option<&'a str> {
        self.0[1..]
            .iter()
            .try_fold(text.strip_prefix(&*self.0[0])?, |rest, it| rest.strip_prefix(|_| true)?.strip_prefix(&**it))
    }

    /// The rest of a text that ends with it.
    fn before<'a>(&self, text: &'a str) -> Option<&'a str> {
        let (last, others) = self.0.split_last()?;
        others
            .iter()
            .try_rfold(text.strip_suffix(&**last)?, |rest, it| rest.strip_suffix(|_| true)?.strip_suffix(&**it))
    }

    /// What follows its first place in a text.
    fn find<'a>(&self, mut text: &'a str) -> Option<&'a str> {
        loop {
            text = &text[text.find(&*self.0[0])?..];
            match self.after(text) {
                Some(rest) => return Some(rest),
                None => text = text.strip_prefix(|_| true)?,
            }
        }
    }
}

#[test]
fn it_agrees_with_trying_every_split() {
    fn fits(pattern: &[char], text: &[char]) -> bool {
        match pattern {
            [] => text.is_empty(),
            ['*', rest @ ..] => (0..=text.len()).any(|taken| fits(rest, &text[taken..])),
            [c, rest @ ..] => text.first().is_some_and(|first| [*first, '?'].contains(c)) && fits(rest, &text[1..]),
        }
    }
    let words = |letters: &'static [char]| {
        let word =
            move |length, n: usize| (0..length).map(|at| letters[n / letters.len().pow(at) % letters.len()]).collect();
        (0..=5).flat_map(move |length| (0..letters.len().pow(length)).map(move |n| -> Vec<char> { word(length, n) }))
    };
    for pattern in words(&['a', 'é', '*', '?']) {
        let glob = Glob::new(&String::from_iter(&pattern)).unwrap();
        for text in words(&['a', 'é']) {
            assert_eq!(glob.fit(&String::from_iter(&text)).is_some(), fits(&pattern, &text), "{pattern:?} {text:?}");
        }
    }
}
