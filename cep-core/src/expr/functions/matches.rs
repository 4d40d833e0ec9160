//! `matches(s, "regex")`: whether a regular expression matches anywhere in a text.
//!
//! It is checked at once, but compiled only when it is first needed. Compiling takes far longer than parsing, and
//! tens of kilobytes, and most expressions of a large rulebook are never run.

use std::sync::OnceLock;

use regex::Regex;
use regex_automata::meta;
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Look};

use super::{Arguments, Definition, Kinds, OnLists, Returns, ScalarFunction, Signature};
use crate::{
    Value,
    expr::{
        Expr,
        need::{END, Need, Probe, START, fold_char},
    },
};

pub const MATCHES: Definition = Definition {
    name: "matches",
    signature: Signature::new(2..=2, &[Kinds::TEXT], Returns::Always(Kinds::BOOL))
        .fixed_from(1, "regular expression")
        .on_lists(OnLists::Takes),
    prepare: |fixed| Ok(Box::new(fixed.parse(0, Regexp::new)?)),
};

/// One of up to this [`size`] is sure to compile within the limit of the `regex` crate.
const SAFE_SIZE: usize = 20_000;
/// Ignoring case makes a [`size`] at most so many times as large, as from `[k-s]`.
const GROWTH_BY_FOLDING: usize = 8;
/// Past so many affixes, an automaton is quicker than trying each.
const MOST_AFFIXES: usize = 64;
/// How far choices are multiplied out to make their literals longer.
const MOST_RUNS: usize = 16;
const MOST_BYTES_COPIED: usize = 128;

struct Regexp {
    source: Box<str>,
    /// What a text needs in order to match.
    need: Need<Probe>,
    /// If it is just a choice of prefixes and suffixes, those. They decide a text in ASCII with no automaton.
    affixes: Option<Vec<Affix>>,
    /// Whether the affixes fit in any case, though they are spelled in one.
    ignores_case: bool,
    /// For other texts in ASCII. Without the rest of Unicode, `\w` and `.` compile many times as quickly.
    compiled_for_ascii: OnceLock<Option<meta::Regex>>,
    compiled: OnceLock<Option<Regex>>,
}

/// For each byte of a text, and the marks of one or both of its ends, the two values that it may have.
type Affix = Vec<[u8; 2]>;

impl Regexp {
    /// Parses one, or says why it cannot be compiled.
    fn new(source: &str) -> Result<Self, String> {
        let (hir, ignores_case) = match parse_without_case(source) {
            Some(hir) => (hir, true),
            None => (regex_syntax::parse(source).map_err(|error| last_line(error.to_string()))?, false),
        };
        let compiled = OnceLock::new();
        if size(&hir) > SAFE_SIZE {
            _ = compiled.set(Some(Regex::new(source).map_err(|error| last_line(error.to_string()))?));
        }
        let affixes = spell_out(&hir, vec![Vec::new()]).filter(|all| all.iter().all(|it| is_affix(it)));
        let mut literals = Literals { runs: vec![Vec::new()], parts: Vec::new() };
        literals.read(&hir);
        Ok(Self {
            source: source.into(),
            need: literals.need(),
            affixes,
            ignores_case,
            compiled_for_ascii: OnceLock::new(),
            compiled,
        })
    }

    fn is_match(&self, text: &str) -> Option<bool> {
        if !text.is_ascii() {
            return Some(self.compiled.get_or_init(|| Regex::new(&self.source).ok()).as_ref()?.is_match(text));
        }
        if let Some(affixes) = &self.affixes {
            return Some(affixes.iter().any(|affix| has_affix(text.as_bytes(), affix, self.ignores_case)));
        }
        let compile = || meta::Builder::new().build_from_hir(&for_ascii(&regex_syntax::parse(&self.source).ok()?)).ok();
        Some(self.compiled_for_ascii.get_or_init(compile).as_ref()?.is_match(text))
    }
}

impl ScalarFunction for Regexp {
    fn call(&self, arguments: Arguments<'_>) -> Option<Value> {
        arguments.get(0).any_item(|item| self.is_match(&item.spelling()?)).map(Value::Bool)
    }

    fn need(&self, _: &[Expr], truth: bool) -> Option<Need<Probe>> {
        Some(if truth { self.need.clone() } else { Need::Atom(Probe::Present) })
    }
}

/// The cause, out of an error of the `regex` crate.
pub(super) fn last_line(error: String) -> String {
    error.lines().last().unwrap_or_default().replace("error: ", "")
}

/// Parses one that ignores case throughout as if it did not, since making a class of each letter is most of the work.
/// None unless the two surely differ only in the case of letters in ASCII, and are both of a safe size.
fn parse_without_case(source: &str) -> Option<Hir> {
    /// Flags, the operations on classes that do not commute with folding, and ways to write other letters.
    const UNSURE: [&str; 11] = ["(?", "[^", "[:^", "&&", "--", "~~", r"\x", r"\u", r"\U", r"\p", r"\P"];
    let (flags, rest) = source.strip_prefix("(?")?.split_once(')')?;
    let without_backslashes = rest.replace(r"\\", "/");
    let is_plain = rest.is_ascii() && !UNSURE.iter().any(|unsure| without_backslashes.contains(unsure));
    let mut parser = regex_syntax::ParserBuilder::new();
    // The flags nest it one deeper, so near the usual limit the full parse must decide.
    parser.dot_matches_new_line(flags.contains('s')).nest_limit(100);
    let hir = (is_plain && matches!(flags, "i" | "is" | "si")).then(|| parser.build().parse(rest).ok())??;
    (size(&hir) <= SAFE_SIZE / GROWTH_BY_FOLDING).then_some(hir)
}

/// The same expression, with only the ASCII of each class.
fn for_ascii(hir: &Hir) -> Hir {
    match hir.kind() {
        HirKind::Class(Class::Unicode(class)) => {
            let mut ascii = ClassUnicode::new([ClassUnicodeRange::new('\0', '\x7f')]);
            ascii.intersect(class);
            Hir::class(Class::Unicode(ascii))
        }
        HirKind::Capture(capture) => for_ascii(&capture.sub),
        HirKind::Repetition(repetition) => Hir::repetition(repetition.with(for_ascii(&repetition.sub))),
        HirKind::Concat(parts) => Hir::concat(parts.iter().map(for_ascii).collect()),
        HirKind::Alternation(options) => Hir::alternation(options.iter().map(for_ascii).collect()),
        _ => hir.clone(),
    }
}

/// A bound on the states of its automaton, but for a small factor.
fn size(hir: &Hir) -> usize {
    let own = match hir.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Class(Class::Unicode(class)) => {
            class.iter().map(|range| range.end().len_utf8().pow(if range.len() == 1 { 1 } else { 2 })).sum()
        }
        HirKind::Class(Class::Bytes(class)) => class.ranges().len(),
        _ => 1,
    };
    let copies = if let HirKind::Repetition(it) = hir.kind() { it.max.unwrap_or(it.min).max(1) as usize } else { 1 };
    hir.kind().subs().iter().map(size).fold(own, usize::saturating_add).saturating_mul(copies)
}

/// Reads a regular expression from left to right, for the literals that every match has.
#[derive(Clone)]
struct Literals {
    /// The folded texts of which one stands just before the place reached.
    runs: Vec<Vec<u8>>,
    /// What was needed before those.
    parts: Vec<Need<Probe>>,
}

impl Literals {
    fn need(mut self) -> Need<Probe> {
        self.end_runs();
        if self.parts.is_empty() { Need::Atom(Probe::Present) } else { Need::all(self.parts) }
    }

    fn append(&mut self, folded: &[u8]) {
        self.runs.iter_mut().for_each(|run| run.extend_from_slice(folded));
    }

    fn end_runs(&mut self) {
        let runs = std::mem::replace(&mut self.runs, vec![Vec::new()]);
        if runs.iter().all(|run| run.iter().any(|&byte| byte < START)) {
            self.parts.push(Need::any(runs.into_iter().map(Need::substring)));
        }
    }

    fn read(&mut self, hir: &Hir) {
        let mut folded = Vec::new();
        match hir.kind() {
            HirKind::Literal(literal) if let Ok(text) = str::from_utf8(&literal.0) => {
                text.chars().for_each(|c| fold_char(c, &mut folded));
                self.append(&folded);
            }
            HirKind::Class(Class::Unicode(class)) => {
                let mut members = class.iter().flat_map(|range| range.start()..=range.end());
                members.next().into_iter().for_each(|first| fold_char(first, &mut folded));
                let length = folded.len();
                let is_one_letter = members.all(|other| {
                    folded.truncate(length);
                    fold_char(other, &mut folded);
                    folded[..length] == folded[length..]
                });
                if is_one_letter { self.append(&folded[..length]) } else { self.end_runs() }
            }
            HirKind::Look(Look::Start) => {
                self.end_runs();
                self.append(&[START]);
            }
            HirKind::Look(Look::End) => {
                self.append(&[END]);
                self.end_runs();
            }
            HirKind::Empty | HirKind::Look(_) => {}
            HirKind::Capture(_) | HirKind::Concat(_) => hir.kind().subs().iter().for_each(|part| self.read(part)),
            HirKind::Alternation(options) => self.choose(options),
            HirKind::Repetition(repetition) if repetition.min > 0 => {
                self.read(&repetition.sub);
                self.end_runs();
            }
            _ => self.end_runs(),
        }
    }

    /// Each option goes on from each run, and if all are plain text then so does what follows them.
    fn choose(&mut self, options: &[Hir]) {
        let size: usize = self.runs.iter().map(Vec::len).sum();
        if size > MOST_BYTES_COPIED || self.runs.len() > 1 && self.runs.len() * options.len() > MOST_RUNS {
            self.end_runs();
        }
        let start = Self { runs: std::mem::replace(&mut self.runs, vec![Vec::new()]), parts: Vec::new() };
        let mut ends = vec![start; options.len()];
        ends.iter_mut().zip(options).for_each(|(end, option)| end.read(option));
        let runs: usize = ends.iter().map(|end| end.runs.len()).sum();
        if runs <= MOST_RUNS
            && ends.iter().all(|end| end.parts.is_empty() && end.runs.iter().all(|run| !run.is_empty()))
        {
            self.runs = ends.into_iter().flat_map(|end| end.runs).collect();
        } else {
            self.parts.push(Need::any(ends.into_iter().map(Self::need)));
        }
    }
}

/// Each head followed by each text in ASCII that `hir` matches, if those are few.
fn spell_out(hir: &Hir, mut heads: Vec<Affix>) -> Option<Vec<Affix>> {
    let mut append = |bytes: [u8; 2]| heads.iter_mut().for_each(|head| head.push(bytes));
    match hir.kind() {
        HirKind::Literal(literal) => literal.0.iter().for_each(|&byte| append([byte; 2])),
        HirKind::Class(Class::Unicode(class)) => {
            let members = class.iter().flat_map(|range| range.start()..=range.end());
            let mut ascii = members.take_while(char::is_ascii).map(|c| c as u8);
            let (first, second, None) = (ascii.next()?, ascii.next(), ascii.next()) else { return None };
            append([first, second.unwrap_or(first)]);
        }
        HirKind::Look(Look::Start) => append([START; 2]),
        HirKind::Look(Look::End) => append([END; 2]),
        HirKind::Capture(_) | HirKind::Concat(_) => {
            return hir.kind().subs().iter().try_fold(heads, |heads, part| spell_out(part, heads));
        }
        HirKind::Alternation(options) => {
            return options.iter().try_fold(Vec::new(), |mut all, option| {
                all.extend(spell_out(option, heads.clone())?);
                (all.len() <= MOST_AFFIXES).then_some(all)
            });
        }
        _ => return None,
    }
    Some(heads)
}

fn without_marks(affix: &[[u8; 2]]) -> (bool, &[[u8; 2]], bool) {
    let after_start = affix.strip_prefix(&[[START; 2]]);
    let before_end = after_start.unwrap_or(affix).strip_suffix(&[[END; 2]]);
    (after_start.is_some(), before_end.or(after_start).unwrap_or(affix), before_end.is_some())
}

fn is_affix(affix: &[[u8; 2]]) -> bool {
    let (at_start, inner, at_end) = without_marks(affix);
    (at_start || at_end) && inner.iter().all(|bytes| bytes[0] < START)
}

fn has_affix(text: &[u8], affix: &[[u8; 2]], ignores_case: bool) -> bool {
    let (at_start, inner, at_end) = without_marks(affix);
    let Some(spare) = text.len().checked_sub(inner.len()) else { return false };
    let rest = &text[if at_start { 0 } else { spare }..];
    let fits = |a: &u8, b: &u8| a == b || ignores_case && a.eq_ignore_ascii_case(b);
    (spare == 0 || at_start != at_end) && rest.iter().zip(inner).all(|(byte, [a, b])| fits(byte, a) || fits(byte, b))
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

    use super::*;
    use crate::expr::{
        fold_whole,
        functions::tests::{call, check},
    };

    #[test]
    fn it_matches_anywhere_and_says_what_is_wrong() {
        check("matches", &["error 5".into(), r"\d$".into()], true);
        assert_eq!(call("matches", &["a".into(), "(".into()]), Err("not a regular expression: unclosed group".into()));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]
        #[test]
        fn it_agrees_with_the_regex_crate_and_needs_only_what_every_match_has(
            flags in select(vec!["", "(?i)", "(?i)^", "(?is)", "^", "(?m)", "(?i-u)"]),
            pieces in vec(select(vec![
                "a", "k", "S", "ß", "σ", "^", "$", "$", "$|", "|", "|^", ".", "[ak]", "[aA]", "(a|kS)", "(^a|k$|)", "a+",
                "(ak){2}", "k?", r"\b", "(^k)+", r"\W", "[^k]", "ſ", "[ßσ]*", "(a+)?", "[a-k]", "[k&&K]", r"\x{17f}", "(?-i)",
            ]), 0..5),
            texts in vec("[aAkKsS]{0,3}|[aksſ\u{212a}ßẞΣς\n]{0,4}", 40),
        ) {
            let source = format!("{flags}{}", pieces.concat());
            let (own, twin) = (Regexp::new(&source), Regex::new(&source));
            prop_assert_eq!(own.is_ok(), twin.is_ok(), "{}", source);
            let (Ok(own), Ok(twin)) = (own, twin) else { return Ok(()) };
            for text in texts {
                prop_assert_eq!(own.is_match(&text), Some(twin.is_match(&text)), "{} on {:?}", source, text);
                let mut folded = Vec::new();
                fold_whole(&text, &mut folded);
                let is_met = own.need.holds(&|probe| match probe {
                    Probe::Substring(part) => folded.windows(part.len()).any(|window| *window == **part),
                    _ => true,
                });
                prop_assert!(is_met || !twin.is_match(&text), "{} on {:?}", source, text);
            }
        }
    }

    #[test]
    fn it_is_compiled_only_when_a_text_needs_that() {
        let regexp = Regexp::new(r"(?i)\.exe$|^cmd").unwrap();
        assert_eq!((regexp.is_match("A.EXE"), regexp.compiled.get().is_some()), (Some(true), false));
        assert_eq!((regexp.is_match("é.exe"), regexp.compiled.get().is_some()), (Some(true), true));
        let regexp = Regexp::new(r"\w+\.exe").unwrap();
        assert_eq!((regexp.is_match("a.exe"), regexp.compiled.get().is_some()), (Some(true), false));
    }

    #[test]
    fn one_that_is_too_large_is_refused_at_once_and_one_that_waits_will_compile() {
        assert!(Regexp::new(r"(\w{1000}){1000}").is_err_and(|message| message.contains("size limit")));
        for unit in ["a", "(a?)", r"\w", "(?i:k)", "(?s:.)", r"(a|\bb)*"] {
            let copies = SAFE_SIZE / (size(&regex_syntax::parse(unit).unwrap()) + 1);
            assert!(Regex::new(&format!("(?:{unit}){{0,{copies}}}")).is_ok(), "{unit}");
        }
    }
}
