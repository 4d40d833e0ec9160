//! The parser and its messages.

use cep_automata::syntax::{self, Source, build::*};
use cep_core::{Kind, Span};

/// Checks that each mistake of `text` underlines the given text, and says the given words in its message or help.
#[track_caller]
fn check_mistakes(text: &str, expected: &[(&str, &str)]) {
    let error = syntax::parse(text).expect_err(text);
    assert_eq!(error.diagnostics().len(), expected.len(), "{error}");
    for (mistake, (underlined, words)) in error.diagnostics().iter().zip(expected) {
        assert_eq!(&text[mistake.range()], *underlined, "{mistake}");
        assert!(format!("{} {}", mistake.message(), mistake.help().unwrap()).contains(words), "{mistake}");
    }
}

fn in_pattern(clauses: &str) -> String {
    format!("pattern P {{ {clauses} }}")
}

#[test]
fn every_construct_parses_to_the_tree_that_the_builder_makes() {
    let text = r#"
        # A comment.
        event Temp { km: float error uniform(-1, sd), p: probability, properties.mag: int, }
        event { at: time }
        let large = amount > 100 or -amount * 2 + 1 <= -0.5
        pattern `ER Triage` {
            network "fault.bif"  confidence 0.5  idle 2h  until type in ("Out", "Gone")
            match no Alarm for 1.5s then a: Temp(large){3,} then (B or event)? then strict(all(C, D{2,5})+)
             then complement(E{2})*
            having sum(a.km) / count(distinct a.p) >= avg(recent(Rain(mm is not missing), 5m).mm)
            by user, `Speed (kn)`  select any  within 5 events  report ends
            emit n = count(a), gap = time - prev.time, name = lower(a.name)
        }
        assume never { match A within 500ms }"#;
    let shape = no("Alarm")
        .lasting(Span::from_millis(1500))
        .then(step("Temp").named("a").when(field("large")).at_least(3))
        .then(step("B").or(any_event()).optional())
        .then(all([step("C").into(), step("D").between(2, 5)]).at_least(1).selecting(Selection::Strict))
        .then(complement(step("E").times(2)).at_least(0));
    let rain = recent(step("Rain").when(!field("mm").is_missing()), Span::from_secs(300));
    let body = Body::new(shape)
        .having((events_of("a").sum("km") / events_of("a").count_distinct("p")).at_least(rain.avg("mm")))
        .by("user")
        .by("Speed (kn)")
        .select(Selection::Any)
        .within_events(5)
        .report(Report::Ends)
        .emit("n", count("a"))
        .emit("gap", field("time") - prev("time"))
        .emit("name", call("lower", [field_of("a", "name")]))
        .until(field("type").is_in(["Out", "Gone"]))
        .idle(Span::from_secs(7200))
        .confidence(0.5)
        .network("fault.bif");
    let temp = Declaration::new("Temp").reading("km", "uniform", [literal(-1), field("sd")]);
    let built = File::new()
        .declare(temp.probability("p").field("properties.mag", Kind::Int))
        .declare(Declaration::untyped().field("at", Kind::Time))
        .define("large", field("amount").greater_than(100).or((-field("amount") * 2 + 1).at_most(-0.5)))
        .pattern("ER Triage", body)
        .assume_never(Body::new(step("A")).within(Span::from_millis(500)));
    assert_eq!(syntax::parse(text).unwrap(), built);
}

#[test]
fn words_of_the_language_serve_as_names() {
    let text =
        in_pattern("match by(event = count and by) then `no` then within by by, select having until until having");
    let shape = step("by").when(field("event").equals(field("count")).and(field("by"))).then(step("no"));
    let body = Body::new(shape.then(step("within"))).by("by").by("select").having(field("until"));
    assert_eq!(syntax::parse(&text).unwrap(), File::new().pattern("P", body.until(field("having"))));
}

#[test]
fn constants_are_read_as_in_json() {
    for (text, expected) in [
        ("-9223372036854775808", literal(i64::MIN)),
        ("9223372036854775808", literal(1_u64 << 63)),
        ("100000000000000000000", literal(1e20)),
        ("1E+2", literal(100.0)),
        ("2e-1-1", literal(0.2) - 1),
        ("-(1)", -literal(1)),
        ("-7d", literal(Span::from_secs(-7 * 86_400))),
        (r#""a\"\\\/\n\u00e9\ud83d\ude00#""#, literal("a\"\\/\né😀#")),
        ("```a``b`", field("`a`b")),
        ("`prev`.größe", field_of("prev", "größe")),
        ("not a = 1 or b not in (1) and c", (!field("a").equals(1)).or((!field("b").is_in([1])).and(field("c")))),
    ] {
        assert_eq!(syntax::parse_expression(text).unwrap(), expected, "{text}");
    }
    assert_ne!(literal(1), literal(1.0));
    assert!(syntax::parse_expression("a b").is_err() && syntax::parse_expression("").is_err());
}

#[test]
fn each_mistake_is_reported_once_with_a_way_out() {
    for (clauses, underlined, words) in [
        ("", "pattern P", "no `match`"),
        ("macth A", "macth", "did you mean `match`?"),
        ("match A THEN B", "THEN", "did you mean `then`?"),
        ("match A B", "B", "join steps with `then`"),
        ("match A and B", "and", "all(A, B)"),
        ("match A then B or C or D", "or", "needs brackets"),
        ("match A then by user", "by", "expected a step"),
        ("match A then", "}", "expected a step"),
        ("match A then not B then C", "not", "`no X`"),
        ("match all then B", "all", "back-quotes"),
        ("match a: (A or B)", "a", "single step"),
        ("match prev: A", "prev", "meaning of its own"),
        ("match A then no b: B then C", "b", "no name"),
        ("match A then no B+ then C", "+", "cannot be repeated"),
        ("match A then no (B or C) then D", "(", "one type"),
        ("match A{5,2} by k", "5,2", "{2,5}"),
        ("match A{0}", "0", "zero times"),
        ("match A{,2}", ",", "from 0 to"),
        ("match A{100001}", "100001", "to 100000"),
        ("match A{2 then B by k", "then", "expected `}`"),
        ("match A()", "()", "no condition"),
        ("match A(x > 1 then B by k", "then", "expected `)`"),
        ("match A(x > 1))", ")", "no `(` is open"),
        ("match A(x == 1)", "==", "write `=`"),
        ("match A(x && y)", "&&", "write `and`"),
        ("match A(x ^ 2 = 0)", "^", "unexpected character"),
        ("match A(x = 'a b')", "'a b'", "double quotes"),
        (r#"match A(matches(x, "\d+\w"))"#, r"\d", "backslash"),
        (r#"match A(x = "\ud800")"#, r"\ud800", "not valid"),
        ("match A(x = \"a)\n by k", "\"a)", "never closed"),
        ("match `A\n by `k`", "`A", "never closed"),
        ("match A(1 < x < 5)", "<", "chained"),
        ("match A(x is null)", "null", "is missing"),
        ("match A(x > .5)", ".5", "as in JSON"),
        ("match A(x > 007)", "007", "as in JSON"),
        ("match A(x > 1e999)", "1e999", "too large"),
        ("match A(prev > 1)", "prev", "prev.speed"),
        ("match A(min(x, y) > 1)", ",", "least"),
        ("match a: A+ having count(*) > 1", "*", "count(a)"),
        ("match a: A+ having sum(distinct a.x) > 1", "distinct", "only `count`"),
        ("match A(count(recent(B)) > 1)", ")", "how far"),
        ("match A having x > by user", "by", "expected a value"),
        ("match A within 5", "5", "expected a duration"),
        ("match A within 5min", "5min", "500ms"),
        ("match A within 1h30m", "1h30m", "one unit"),
        ("match A within -5s", "-", "expected a duration"),
        ("match A within 0 events", "0", "from 1 to"),
        ("match A within 5s within 6s", "within", "twice"),
        ("match A select stict", "stict", "did you mean `strict`?"),
        ("match A report first", "first", "`earliest`"),
        ("match A confidence 1.5", "1.5", "from 0 to 1"),
        ("match A emit total", "}", "needs a name"),
        ("match A by a b", "b", "comma"),
        ("match A; by k", ";", "leave it out"),
        ("match A // first\n", "//", "`#`"),
    ] {
        check_mistakes(&in_pattern(clauses), &[(underlined, words)]);
    }
}

#[test]
fn all_mistakes_of_a_file_are_reported_at_once() {
    let text = "event A { x: flaot, y: int z: text, w int }
        let a = 1 +
        patern Q { match A }
        pattern R { match A(x >) then B(y y) then C{2,1}
            within 5 minutes
            report al
        pattern S { match A }
        pattern T { match A";
    let expected = [
        ("flaot", "`float`"),
        ("z", "comma"),
        ("int", "expected `:`"),
        ("Q", "a file holds items"),
        (")", "expected a value"),
        ("y", "expected `)`"),
        ("2,1", "at most"),
        ("5", "one unit"),
        ("al", "`all`"),
        ("{", "never closed"),
    ];
    check_mistakes(text, &expected);
}

#[test]
fn a_mistake_shows_its_place_whatever_the_line_ends() {
    let expected = "\
error: expected a duration, found `5`
 --> ferry.cep:2:17
  |
2 |   by größe idle 5
  |                 ^
  |
  = help: write a number and one unit, with no space: 500ms, 5s, 90m, 2h or 7d";
    for text in ["pattern P { match A\n  by größe idle 5\n}", "\u{feff}pattern P { match A\r\n  by größe idle 5\r\n}"]
    {
        let error = Source::new("ferry.cep", text).parse().unwrap_err();
        assert_eq!(error.to_string(), expected);
        assert_eq!((error.diagnostics()[0].line(), error.diagnostics()[0].column()), (2, 17));
    }
    assert_eq!(syntax::parse("\u{feff}?").unwrap_err().diagnostics()[0].column(), 1);
}

#[test]
fn messages_hold_no_control_characters() {
    let shown =
        Source::new("\u{1b}[2J.cep", "let a = \u{1b}[31m \"\u{9b}\u{202e}\u{7}").parse().unwrap_err().to_string();
    assert!(!shown.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}'), "{shown:?}");
}

#[test]
fn depth_and_size_have_limits_but_flat_chains_have_none() {
    let many = |part: &str| part.repeat(20_000);
    for (text, words) in [
        (format!("let a = {}1{}", many("("), many(")")), "more than 64 deep"),
        (format!("let a = {}b", many("not ")), "more than 64 deep"),
        (format!("let a = {}b", many("-")), "more than 64 deep"),
        (format!("let a = {}b", many("count(recent(A(")), "more than 64 deep"),
        (format!("let a = b{}", many(" + b")), "more than 200"),
        (format!("let a = (b{0}){0}", " * b".repeat(150)), "more than 200"),
        (in_pattern(&format!("match {}A", many("any("))), "more than 64 deep"),
        (in_pattern(&format!("match A{}", many("+"))), "too many repetitions"),
        (many("@ "), "after 50 mistakes"),
        (many("let a = ) "), "after 50 mistakes"),
        (" ".repeat(17 << 20), "the limit is"),
    ] {
        let error = syntax::parse(&text).unwrap_err();
        assert!(error.diagnostics().last().unwrap().message().contains(words), "{words}");
    }
    let flat = in_pattern(&format!("match A(b{}){}", many(" or b + 1 > 2 and b"), many(" then A")));
    let file = syntax::parse(&flat).unwrap();
    assert!(syntax::parse(&file.to_string()).unwrap() == file);
}
