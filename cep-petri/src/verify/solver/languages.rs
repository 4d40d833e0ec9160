//! Makes texts that pass some tests and fail others, or shows that there are none.
//!
//! `matches`, `like`, `contains` and their kin each accept a regular language, so a search of the product of their
//! automata decides. For `in_network` it is enough to try the edges of the networks.

use std::{
    collections::VecDeque,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
};

use cep_core::{
    Event, Text, Value,
    expr::{Builtin, Comparison, Expr, Op},
};
use foldhash::{HashMap, HashSet};
use regex_automata::{
    Anchored,
    hybrid::{
        LazyStateID,
        dfa::{Cache, DFA},
    },
    util::start,
};
use regex_syntax::escape;

use crate::verify::values;

/// The field by which a test reads its text.
pub const PROBE: &str = "x";
/// The most moves that one search of a product may make.
const MAX_MOVES: u64 = 400_000;
/// The longest length that a test of `length` is spelled out for.
const MAX_LENGTH: i64 = 2000;
const ANY_TEXT: &str = r"\A(?s:.)*\z";

/// `None` if it is proved that there are none.
pub type Examples = Option<Vec<Text>>;

pub fn passes(text: &Text, test: &Expr) -> bool {
    test.holds(&Event::default().with(PROBE, text.clone()))
}

/// Whether a test is true or false of every text.
pub fn is_total(test: &Expr) -> bool {
    language(test).is_some() || networks(test).is_some()
}

fn call(expr: &Expr) -> Option<(Builtin, &[Expr])> {
    let Expr::Apply(Op::Call(function), arguments) = expr else { return None };
    Some((function.builtin()?, arguments))
}

fn literal(expr: &Expr) -> Option<&str> {
    if let Expr::Literal(value) = expr { value.as_str() } else { None }
}

/// A regular expression that matches just where a test is true.
struct Language {
    /// What is done to the text first: nothing, `lower`, `upper` or `trim`.
    change: Option<Builtin>,
    regex: String,
}

fn language(test: &Expr) -> Option<Language> {
    let on = |subject: &Expr, regex| match (subject, call(subject)) {
        (Expr::Field(_), _) => Some(Language { change: None, regex }),
        (_, Some((change @ (Builtin::Lower | Builtin::Upper | Builtin::Trim), [Expr::Field(_)]))) => {
            Some(Language { change: Some(change), regex })
        }
        _ => None,
    };
    if let Expr::Apply(Op::Compare(how), sides) = test {
        return match (&sides[0], &sides[1]) {
            (subject, Expr::Literal(Value::Text(text))) | (Expr::Literal(Value::Text(text)), subject) => {
                on(subject, format!(r"\A{}\z", escape(text))).filter(|_| *how == Comparison::Equal)
            }
            (measured, &Expr::Literal(Value::Int(length @ 1..MAX_LENGTH))) => {
                let (Builtin::Length, [subject]) = call(measured)? else { return None };
                let (least, most) = match how {
                    Comparison::Equal => (length, length.to_string()),
                    Comparison::Less => (0, (length - 1).to_string()),
                    Comparison::AtMost => (0, length.to_string()),
                    Comparison::Greater => (length + 1, String::new()),
                    Comparison::AtLeast => (length, String::new()),
                    Comparison::NotEqual => return None,
                };
                on(subject, format!(r"\A(?s:.){{{least},{most}}}\z"))
            }
            _ => None,
        };
    }
    let (function, [subject, others @ ..]) = call(test)? else { return None };
    let texts: Vec<&str> = others.iter().map(literal).collect::<Option<_>>()?;
    let globs = |recase: fn(&str) -> String| {
        format!(r"\A(?s:{})\z", texts.iter().map(|it| glob(&recase(it))).collect::<Vec<_>>().join("|"))
    };
    match (function, &texts[..]) {
        (Builtin::Matches, [regex]) => on(subject, (*regex).to_owned()),
        (Builtin::Contains, [part]) => on(subject, escape(part)),
        (Builtin::StartsWith, [part]) => on(subject, format!(r"\A{}", escape(part))),
        (Builtin::EndsWith, [part]) => on(subject, format!(r"{}\z", escape(part))),
        (Builtin::Like, _) => on(subject, globs(str::to_owned)),
        (Builtin::Ilike, _) if matches!(subject, Expr::Field(_)) => {
            Some(Language { change: Some(Builtin::Lower), regex: globs(str::to_lowercase) })
        }
        _ => None,
    }
}

/// What the lower case of a text matches if the text passes a test for some literals.
fn in_lower_case(test: &Expr) -> Option<String> {
    // The lower case of one character can be two, and that of a sigma depends on its neighbours.
    let is_doubtful = |part: &Expr| {
        matches!(call(part), Some((Builtin::Matches | Builtin::Length, _)))
            || literal(part).is_some_and(|text| !text.is_ascii() || text.contains('?'))
    };
    let lowered = test.rewritten(&mut |part| Some(Expr::Literal(literal(part)?.to_lowercase().into())));
    language(&lowered).filter(|it| it.change.is_none() && !test.contains(is_doubtful)).map(|it| it.regex)
}

fn glob(pattern: &str) -> String {
    let (mut regex, mut rest) = (String::new(), pattern.chars());
    while let Some(c) = rest.next() {
        regex += &match c {
            '*' => ".*".to_owned(),
            '?' => ".".to_owned(),
            '[' => escape(&rest.by_ref().take(2).collect::<String>()[..1]),
            _ => escape(&c.to_string()),
        };
    }
    regex
}

fn networks(test: &Expr) -> Option<Vec<&str>> {
    let (Builtin::InNetwork, [Expr::Field(_), networks @ ..]) = call(test)? else { return None };
    networks.iter().map(literal).collect()
}

/// Some addresses at the start of a network, and those on both sides of its two ends.
pub fn edges(network: &str, count: usize) -> Vec<Text> {
    let (address, bits) = network.split_once('/').map_or((network, None), |(it, bits)| (it, bits.parse().ok()));
    let (address, width) = match address.parse::<IpAddr>().map(|it| if bits.is_none() { it.to_canonical() } else { it })
    {
        Ok(IpAddr::V4(address)) => (address.to_bits().into(), u32::BITS),
        Ok(IpAddr::V6(address)) => (address.to_bits(), u128::BITS),
        Err(_) => return Vec::new(),
    };
    let host = u128::MAX.unbounded_shr(u128::BITS - width + bits.unwrap_or(width));
    let (first, last) = (address & !host, address | host);
    let inner = (1..=count as u128).map(|offset| first.wrapping_add(offset));
    let spelled = inner.chain([first, last, last.wrapping_add(1), first.wrapping_sub(1)]).map(|it| match width {
        u32::BITS => Ipv4Addr::from_bits(it as u32).to_string(),
        _ => Ipv6Addr::from_bits(it).to_string(),
    });
    spelled.map(Text::from).collect()
}

/// About `wanted` texts on which each test is as paired.
pub fn examples(tests: &[(&Expr, bool)], wanted: usize, work: &mut u64) -> Examples {
    let fits = |text: &Text, tests: &[(&Expr, bool)]| tests.iter().all(|&(test, holds)| passes(text, test) == holds);
    let on_addresses: Vec<_> = tests.iter().copied().filter(|(test, _)| networks(test).is_some()).collect();
    let all_networks: Vec<_> = on_addresses.iter().filter_map(|(test, _)| networks(test)).flatten().collect();
    let elsewhere = all_networks.first().map(|_| "203.0.113.0/24");
    let mut found: Vec<Text> = elsewhere.iter().chain(&all_networks).flat_map(|it| edges(it, wanted)).collect();
    *work += found.len() as u64;
    // The addresses that are spelled as IPv6 but count as IPv4 have edges of their own, which are not tried.
    let is_in_one = on_addresses.iter().any(|test| test.1) && all_networks.iter().all(|it| !it.contains(':'));
    if is_in_one && !found.iter().any(|text| fits(text, &on_addresses)) {
        return None;
    }

    let languages: Vec<_> = tests.iter().filter_map(|&(test, holds)| Some((language(test)?, holds))).collect();
    let ignoring_case = languages.iter().map(|(Language { change, regex }, holds)| match change {
        Some(Builtin::Lower | Builtin::Upper) => (format!("(?i){regex}"), *holds),
        _ => (regex.clone(), *holds),
    });
    found.extend(words(ignoring_case.collect(), wanted, work).unwrap_or_default());
    let constants: Vec<Value> = tests.iter().flat_map(|(test, _)| values::constants(test)).take(64).collect();
    found.extend(guesses(&constants));
    let mut seen = HashSet::default();
    found.retain(|text| fits(text, tests) && seen.insert(text.clone()));
    found.sort_by_key(|text| text.is_empty());

    // Tests can contradict each other only as far as they read the same change of the text.
    for change in [None, Some(Builtin::Lower), Some(Builtin::Upper), Some(Builtin::Trim)] {
        let alike = languages.iter().filter(|(language, _)| found.is_empty() && language.change == change);
        let mut regexes: Vec<_> = alike.map(|(language, holds)| (language.regex.clone(), *holds)).collect();
        if !regexes.is_empty() {
            let passed = tests.iter().filter(|(_, holds)| *holds && change == Some(Builtin::Lower));
            regexes.extend(passed.filter_map(|(test, _)| Some((in_lower_case(test)?, true))));
            regexes.extend((change == Some(Builtin::Lower)).then(|| ("[A-Z]".to_owned(), false)));
            regexes.extend((change == Some(Builtin::Upper)).then(|| ("[a-z]".to_owned(), false)));
            words(regexes, 1, work)?;
        }
    }
    Some(found)
}

/// Texts that have a fair chance with tests such as `split_part(x, "@", 2) = "example.com"`.
fn guesses(constants: &[Value]) -> Vec<Text> {
    let texts: Vec<&str> = constants.iter().filter_map(Value::as_str).collect();
    let mut guesses: Vec<String> = values::around(constants, 1).iter().map(Value::to_string).collect();
    for (one, other) in texts.iter().take(6).flat_map(|one| texts.iter().take(6).map(move |other| (one, other))) {
        guesses.extend((1..5).map(|times| format!("a{one}").repeat(times) + other));
        guesses.extend((0..9).map(|times| "a".repeat(times) + other + one));
    }
    let lengths = constants.iter().filter_map(Value::as_i64).filter(|length| (0..100_000).contains(length));
    guesses.extend(lengths.flat_map(|length| [length, length + 1]).map(|length| "a".repeat(length as usize)));
    guesses.into_iter().map(Text::from).collect()
}

/// One expression's automaton, built as far as it is walked.
struct Automaton {
    dfa: DFA,
    cache: Cache,
    must_match: bool,
}

/// `None` once a match has been seen.
type State = Option<LazyStateID>;

impl Automaton {
    fn new((regex, must_match): &(String, bool)) -> Option<(Self, State)> {
        // To clear the cache would be to lose the states that the search holds.
        let config = DFA::config().cache_capacity(1 << 26).minimum_cache_clear_count(Some(0));
        let dfa = DFA::builder().configure(config.unicode_word_boundary(true)).build(regex).ok()?;
        let mut cache = dfa.create_cache();
        let start = dfa.start_state(&mut cache, &start::Config::new().anchored(Anchored::No)).ok()?;
        Some((Self { dfa, cache, must_match: *must_match }, Some(start)))
    }

    /// Reads a byte, or the end of the text. It fails where it cannot tell.
    fn read(&mut self, state: State, byte: Option<u8>) -> Result<State, ()> {
        let next = match (state, byte) {
            (None, _) => return Ok(None),
            (Some(state), Some(byte)) => self.dfa.next_state(&mut self.cache, state, byte),
            (Some(state), None) => self.dfa.next_eoi_state(&mut self.cache, state),
        };
        next.ok().filter(|next| !next.is_quit()).map(|next| (!next.is_match()).then_some(next)).ok_or(())
    }

    fn is_hopeless(&self, state: State) -> bool {
        state.map_or(!self.must_match, |state| self.must_match && state.is_dead())
    }
}

/// The shortest texts in which each expression matches or does not, as paired.
fn words(mut regexes: Vec<(String, bool)>, wanted: usize, work: &mut u64) -> Examples {
    regexes.push((ANY_TEXT.to_owned(), true));
    *work += regexes.iter().map(|(regex, _)| 50 + regex.len() as u64).sum::<u64>();
    let Some((mut automata, start)) = regexes.iter().map(Automaton::new).collect::<Option<(Vec<_>, Vec<_>)>>() else {
        return Some(Vec::new());
    };
    // The most readable bytes come first. Of those that no automaton tells apart, a few are enough.
    let readable = (b'a'..=b'z').chain(b'1'..=b'9').chain(*b"0-./").chain(b'A'..=b'Z').chain(b' '..=b'~');
    let (mut alike, mut seen) = (HashMap::<Vec<u8>, usize>::default(), HashSet::default());
    let mut bytes: Vec<u8> = readable.chain(0..=u8::MAX).filter(|&byte| seen.insert(byte)).collect();
    bytes.retain(|&byte| {
        let count = alike.entry(automata.iter().map(|it| it.dfa.byte_classes().get(byte)).collect()).or_default();
        *count += 1;
        *count <= if byte.is_ascii_alphanumeric() { wanted } else { 1 }
    });

    let (mut found, mut is_exhaustive, mut moves) = (Vec::new(), true, 0);
    let (mut queue, mut visits) = (VecDeque::from([(start, Vec::new())]), HashMap::<Vec<State>, usize>::default());
    while let Some((states, text)) = queue.pop_front() {
        // The empty text is a poor example, so it does not count.
        if found.iter().filter(|text: &&Text| !text.is_empty()).count() >= wanted || moves > MAX_MOVES {
            is_exhaustive = false;
            break;
        }
        moves += (bytes.len() * automata.len()) as u64;
        for byte in [None].into_iter().chain(bytes.iter().copied().map(Some)) {
            let next = automata.iter_mut().zip(&states).map(|(automaton, &state)| automaton.read(state, byte));
            let Ok(next) = next.collect::<Result<Vec<_>, _>>() else {
                is_exhaustive = false;
                continue;
            };
            let mut pairs = automata.iter().zip(&next);
            if byte.is_none() && pairs.clone().all(|(automaton, state)| automaton.must_match == state.is_none()) {
                found.push(String::from_utf8_lossy(&text).into_owned().into());
            } else if let Some(byte) = byte.filter(|_| !pairs.any(|(it, &state)| it.is_hopeless(state))) {
                let visits = visits.entry(next.clone()).or_default();
                *visits += 1;
                queue.extend((*visits <= wanted).then(|| (next, [&text[..], &[byte]].concat())));
            }
        }
    }
    *work += moves / 8;
    (!found.is_empty() || !is_exhaustive).then_some(found)
}
