//! Mistakes and warnings, each with the text that it underlines.

use cep_automata::{Compiler, Diagnostic, Rules};

/// Checks rules in which `«…»` marks what each diagnostic underlines, against the start of each message.
#[track_caller]
fn check(marked: &str, messages: &[&str], are_warnings: bool) {
    let marked = if marked.starts_with("match") { format!("pattern P {{ {marked} }}") } else { marked.to_owned() };
    let text = marked.replace(['«', '»'], "");
    let found: Vec<Diagnostic> = match Rules::parse(&text) {
        Ok(rules) if are_warnings => rules.warnings().to_vec(),
        Err(error) if !are_warnings => error.diagnostics().to_vec(),
        other => panic!("{text}: {other:?}"),
    };
    let mut underlined = text;
    for range in found.iter().rev().map(Diagnostic::range) {
        underlined.insert(range.end, '»');
        underlined.insert(range.start, '«');
    }
    assert_eq!((underlined, found.len()), (marked, messages.len()), "{found:#?}");
    for (diagnostic, message) in found.iter().zip(messages) {
        assert!(diagnostic.message().starts_with(message), "{diagnostic}\ndoes not start with: {message}");
    }
}

#[track_caller]
fn refused(marked: &str, message: &str) {
    check(marked, &[message], false);
}

#[track_caller]
fn warned(marked: &str, message: &str) {
    check(marked, &[message], true);
}

#[test]
fn all_mistakes_come_at_once_with_file_line_and_column() {
    let text = "event A { speed: float }\nlet broken = (\npattern P {\n    match A(sped > 1 and broken) then no B\n    having sqr(2) > 1\n}\n";
    let error = Compiler::new().file_name("r.cep").parse(text).unwrap_err();
    let places: Vec<_> = error.diagnostics().iter().map(|it| (it.line(), it.column())).collect();
    assert_eq!(places[1..], [(4, 13), (4, 39), (5, 12)], "{error}");
    let expected = "\
error: no field `sped`; did you mean `speed`?
 --> r.cep:4:13
  |
4 |     match A(sped > 1 and broken) then no B
  |             ^^^^
  |
  = help: `A` has `speed`";
    assert_eq!(error.diagnostics()[1].to_string(), expected);
}

#[test]
fn an_item_ends_in_the_file_that_it_begins_in() {
    for (first, second) in [("pattern Z { match B", "}"), ("pattern Z { match B(x > n) }  let n = 1", "+ 2")] {
        let error = Compiler::new().parse_files([("a.cep", first), ("b.cep", second)]).unwrap_err();
        assert_eq!(error.diagnostics()[0].message(), "this does not end in its own file, but in b.cep");
    }
}

#[test]
fn a_field_that_starts_with_a_type_is_pointed_to_back_quotes() {
    let error = Rules::parse("pattern P { match process(process.name = \"a\") }").unwrap_err();
    assert!(error.diagnostics()[0].help().unwrap().ends_with("use back-quotes: `process.name`"), "{error}");
}

#[test]
fn names() {
    refused("match fails: A then B(x = «fail».x)", "no step `fail`; did you mean `fails`?");
    refused("match Login then B(x = «Login».x)", "`Login` is a type, not the name of a step");
    refused("match A(«sqr»(x) > 1)", "no function `sqr`; did you mean `sqrt`?");
    refused("event A { x: int } pattern P { match a: A then B(a.«y» > 1) }", "no field `y`");
    refused("event { speed: int } pattern P { match event(«sped» > 1) }", "no field `sped`; did you mean");
    refused("event A { x: int } pattern P { match A then B by «k» }", "no field `k`");
    refused("pattern P { match A emit total = 1 } pattern Q { match P(«totl» > 1) }", "no field `totl`; did you mean");
    refused("pattern P { match A } pattern Q { match P by «k» }", "no field `k`");
    refused("let k = lower(x) pattern P { match A by «k» }", "`by` takes fields");
    refused("let unused = «nope»(x)", "no function `nope`");
}

#[test]
fn clashes_and_cycles() {
    refused("pattern P { match A } pattern «P» { match B }", "there are two patterns called `P`");
    refused("event P { x: int } pattern «P» { match B }", "`P` is both a pattern and a declared type");
    refused("event A { x: int } event «A» { y: int }", "`A` is declared twice");
    refused("event A { x: int, «x»: text }", "the field `x` is declared twice");
    refused("let x = 1 let «x» = 2", "`x` is defined twice");
    refused("event A { x: int } let «x» = 1", "this would hide the field `x`");
    refused("let «a» = b + 1 let b = a pattern P { match A(a > 1) }", "`a` depends on itself: a -> b -> a");
    refused("pattern Z { match P } pattern «P» { match Q } pattern Q { match A then no P for 1s }", "`P` depends on");
    refused("match A emit n = 1, «n» = 2", "the field `n` is emitted twice");
    refused("match A by k emit «k» = 2", "the field `k` is emitted twice");
    refused("match A emit «time» = 2", "a match has a `time` of its own");
    refused("match A by k, «k»", "`k` is in the key twice");
    refused("match A by «time»", "`time` cannot be part of a key");
    refused("assume never { match A emit «n» = 1 }", "an assumption cannot have `emit`");
}

#[test]
fn kinds() {
    refused("match A(«\"a\" > 1»)", "cannot compare text with a number");
    refused("match A(«x + 1»)", "a condition must be true or false, but this is a number");
    refused("match A then B(«time - prev.time < 5»)", "cannot compare a duration with a number");
    refused("match A(«time > \"noon\"»)", "cannot compare a time with text");
    refused("match A(«time + 5» > x)", "`+` cannot combine a time and a number");
    refused("match A(type in (\"A\", «1»))", "cannot compare text with a number");
    refused("match A(sqrt(«\"a\"») > 1)", "`sqrt` needs a number, but this is text");
    refused("match A(least(1, «\"a\"») > 1)", "`least` needs a number, but this is text");
    refused("match A(«abs(1, 2)» > 1)", "`abs` takes 1 argument, not 2");
    refused("match A(matches(x, «\"(\"»))", "not a regular expression");
    refused("event A { s: text } pattern P { match a: A having sum(«a.s») > 1 }", "`sum` needs a number or a duration");
    refused("pattern P { match a: A emit n = count(a) } pattern Q { match P(«n = \"1\"») }", "cannot compare a number");
}

#[test]
fn declarations() {
    refused("event A { x: float error «norml»(0, 1) }", "no distribution `norml`; did you mean `normal`?");
    refused("event A { x: float error normal(0, «sd») }", "no field `sd`");
    refused("event A { x: float error normal(0, «\"1\"») }", "a parameter must be a number");
    refused("event A { x: float «error normal(1)» }", "`normal` takes 2 parameters, not 1");
    refused("event A { x: text «error normal(0, 1)» }", "only an `int` or a `float` field");
    refused("event A { p: probability, q: «probability» }", "an event can have only one");
    refused("event A { time: «int» }", "an event's `time` is always `time`");
}

#[test]
fn aggregates() {
    refused("match a: A having sum(«x») > 1", "no step `x`");
    refused("match fails: A having count(«fail») > 1", "no step `fail`; did you mean `fails`?");
    refused("match a: A having sum(«a») > 1", "`sum` needs a field");
    refused("match a: A having sum(«1») > 1", "this reads no step");
    refused("match a: A then b: B having sum(a.x * «b.x») > 1", "an aggregate can read only one step");
    refused("match a: A having sum(«max(a.x)») > 1", "an aggregate cannot hold another");
    refused("match a: A having sum(«prev.x») > 1", "`prev` is one event");
    refused("match A(«recent(B, 1m).x» > 1)", "`recent` stands for several events");
    refused("match A(count(recent(B(count(«recent(C, 1m)») > 1), 1m)) > 1)", "a look-back cannot hold another");
    refused("match a: A until x > «a.x»", "this reads other events, but `until` can read only one");
}

#[test]
fn absences() {
    refused("match A then no B(x = «prev.x») then C", "`prev` cannot be used in an absence");
    refused("match A then no B for «1s» then C", "an absence between two steps cannot have `for`");
    refused("match A? then «no B» then C", "nothing is sure to be taken before");
    refused("match A then «no B» then C* within 1m", "nothing is sure to be taken after");
    refused("match («no B» then A)+", "nothing is sure to be taken before");
    refused("match A then «no B»", "this absence would never end");
    refused("match A then «no B» within 5 events", "this absence would never end");
    refused("match «no B» then A within 5 events", "a window that counts events");
    refused("match no B(x = «a.x») then a: A", "an absence that reaches back for ever");
    refused("match A or «no B for 1s»", "this absence would never rule a match out");
    refused("match A then (B? or «no X») then C", "this absence would never rule a match out");
    refused("match all(A, «no B») within 1m", "a part of `all` must take an event");
    refused("match «no A for 1s»", "a match must take at least one event");
}

#[test]
fn complements() {
    refused("match A then «complement(B)»", "`complement` needs `select strict`");
    refused("match complement(«b»: B) select strict", "a step inside `complement`");
    refused("match complement(A then «no B» then C) select strict", "an absence cannot stand inside");
    refused("match complement(«any(A then B)») select strict", "inside `complement`, every link must be strict");
    refused("match a: A then complement(B(x = «a.x»)) select strict", "this reads other events");
    refused("match «A then complement(event*)» select strict", "no list of events can match this");
}

#[test]
fn blow_ups_name_their_limit() {
    refused("match «A{100000}»", "this unrolls to 100000 positions, and the limit `max_positions` is 10000");
    refused(&format!("match «all({})»", ["A"; 80].join(", ")), "this unrolls to more than 18446744073709551615");
    refused(&format!("match «{}»", ["A?"; 1000].join(" then ")), "this needs 200028 links or more");
    refused(&format!("match «A then {} then B»", ["(no X or no Y)"; 30].join(" then ")), "this needs 262144 links");
    refused(&format!("match A then {} then «no X» then B", ["no X"; 64].join(" then ")), "this is one absence more");
    refused("match «complement(event* then A then event{12})» select strict", "this complement needs more than 1024");

    let text = "pattern P { match A{20000} }";
    assert_eq!(Compiler::new().max_positions(20_000).parse(text).unwrap().patterns()[0].positions.len(), 20_000);
    assert!(
        Compiler::new()
            .max_links(2)
            .parse("pattern P { match A{4} }")
            .unwrap_err()
            .to_string()
            .contains("`max_links` is 2")
    );
}

#[test]
fn lets_cannot_grow_without_bound() {
    let message = |count: usize, body: &str| {
        let lets: String =
            (0..count).map(|n| format!("let v{} = {}\n", n + 1, body.replace('v', &format!("v{n}")))).collect();
        let error = Rules::parse(&format!("{lets} pattern P {{ match A(v{count}) }}")).unwrap_err();
        assert_eq!(error.diagnostics().len(), 1, "{error}");
        error.diagnostics()[0].message().to_owned()
    };
    assert!(message(60, "v and v").contains("the limit of 200000 parts"));
    assert!(message(60, "v in (true, false)").contains("the limit of 200000 parts"));
    assert!(message(5000, "not v").contains("nests deeper than the limit"));
}

#[test]
fn warnings() {
    warned("match «A(x < 5 and x > 10)»", "this step can never accept an event");
    warned("match «A(type = \"B\")»", "this step can never accept an event");
    warned("match A then «no B(x and not x) for 1s»", "no event can break this absence");
    warned("match A having «x = 1 and x = 2»", "this condition can never be true");
    warned("match A(x > «b.x») then b: B within 1m", "`b` cannot have taken an event yet");
    warned("match A(x > «prev.x»)", "`prev` is always missing here");
    warned("match a: A then B(x > «c».x) within 1m", "no step `c`, so this reads a field called `c.x`");
    warned("match a: A having «total» > 1 emit total = sum(a.x)", "this reads the last event's field `total`");
    warned("match A(x > 1 or «x = \"a\"»)", "`x` is used as text here, and as a number before");
    warned("match A{3} «within 2 events»", "no match fits in this window: the shortest takes 3 events");
    warned("match «A+» then B within 1m", "a repetition at the start");
    warned("match A{1,2} select strict «report longest»", "a match can wait for ever");
    warned("pattern «P» { match A then B }", "the memory of `P` is unbounded");
    warned("pattern «P» { match A then B+ select strict }", "the memory of `P` is unbounded");
    warned("match A then «strict(B or C)» within 1m", "this group has no link inside it");
    warned("event Login { x: int } pattern P { match «Logn» }", "`Logn` is not declared; did you mean `Login`?");
    warned("match A(«x > \"10\"»)", "this compares text");
    warned("let «unused» = 1", "no pattern uses `unused`");
    warned("pattern P { match A } pattern Q { match P until «type = \"End\"» }", "this is true of no event");
}

#[test]
fn reluctant_quantifiers_are_refused() {
    for repetition in ["+", "*", "?", "{2}", "{2,}", "{2,3}", "+ "] {
        refused(&format!("match A then B{repetition}«?» then C"), "the language has no reluctant quantifiers");
    }
    let error = Rules::parse("pattern P { match A then B+? }").unwrap_err();
    assert!(error.diagnostics()[0].help().unwrap().contains("write `(B+)?`"));
    check("match A then (B+)? then C within 1m", &[], true);
}

#[test]
fn an_escape_that_was_meant_as_a_backslash_gets_a_warning() {
    for (text, escape) in [
        (r"C:\temp", r"`\t` in this text is a tab"),
        (r"del c:\\Users\n1", r"`\n`"),
        (r"\\\\server\reports", r"`\r`"),
        (r"%APPDATA%\temp", r"`\t`"),
        (r"CORP\nancy", r"`\n`"),
        (r"System32\rundll32.exe", r"`\r`"),
        (r"\bword\b", r"`\b` in this text is a backspace"),
    ] {
        warned(&format!("match A(contains(x, «\"{text}\"»))"), escape);
    }
    for text in [r"C:\\temp", r"a\tb", r"\t", r"\r\n", r"first\nsecond", r"Error:\nnone", r"\\d+\tms", r"C:\u0009"] {
        check(&format!("match A(x = \"{text}\")"), &[], true);
    }
}

#[test]
fn sound_rules_get_no_warning() {
    for text in [
        "match a: A(count(a) = 0 or x > prev.x)+ report ends idle 1h",
        "match no B(x = a.x) for 1m then a: A(properties.mag > 5)",
        "let total = sum(a.x) pattern P { match a: A{2} having total > 1 emit total = total within 2 events }",
    ] {
        check(text, &[], true);
    }
}

#[test]
fn biases_and_classes() {
    refused("event T { v: float «bias normal(0, 2)», k: int }", "this bias has no key to share it by");
    refused("event T { v: float bias normal(0, 2) by «sensr», sensor: int }", "no field `sensr`; did you mean");
    refused("event T { v: float bias normal(0, 2) by «v» }", "`v` is uncertain");
    refused("event T { v: text «bias normal(0, 2)» by type }", "only an `int` or a `float`");
    refused(r#"event T { v: text one of («1»: 0.5, "b": 0.5) }"#, "a value of this field must be");
    refused(r#"event T { v: text one of ("a": «"b"») }"#, "a probability must be");
    refused("event T { type: text one of («k»: 1), k: text }", "a type must be fixed text");
    refused(r#"event T { type: text one of («"P"»: 1) } pattern P { match A }"#, "`P` is a pattern");
    let text =
        r#"event T { v: float error normal(0, 1) bias uniform(-1, 1) by a.b, k, a.b: int, k: text one of ("x": 1) }"#;
    assert_eq!(cep_automata::syntax::parse(text).unwrap().to_string().trim(), text.replace("a.b", "`a.b`"));
}
