//! Worked questions about arithmetic, text and edits, each with its right verdict.

use cep_automata::Rules;
use cep_petri::{Question, Verdict, Verifier, dead_rules};

/// Rules, or the body of the pattern `P`.
fn rules(text: &str) -> Rules {
    Rules::parse(&if text.starts_with("match") { format!("pattern P {{ {text} }}") } else { text.to_owned() }).unwrap()
}

/// Each line's first words as verdicts, and its rest.
fn lines<const N: usize>(file: &str) -> impl Iterator<Item = ([Verdict; N], &str)> {
    file.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(|mut rest| {
        let verdicts = [(); N].map(|()| {
            let word;
            (word, rest) = rest.trim_start().split_once(' ').unwrap();
            if word == "yes" { Verdict::Possible } else { Verdict::Impossible }
        });
        (verdicts, rest.trim_start())
    })
}

#[test]
fn the_arithmetic_cases_get_their_verdicts() {
    for line in include_str!("verification-arithmetic.jsonl").lines() {
        let case: serde_json::Value = serde_json::from_str(line).unwrap();
        let verifier = Verifier::new(&rules(case["rules"].as_str().unwrap()));
        let answers = case["old"].as_str().map(rules).iter().fold(verifier, Verifier::against).verify().unwrap();
        assert_eq!(answers.len(), 1 + usize::from(case["old"].is_string()));
        for answer in answers {
            let question = serde_json::to_value(answer.question()).unwrap();
            assert_eq!(case[question.as_str().unwrap()], answer.verdict().to_string(), "{}\n{answer}", case["name"]);
        }
    }
}

#[test]
fn whether_a_pattern_can_match() {
    for ([verdict], text) in lines(include_str!("matching.txt")) {
        let rules = rules(text);
        let answer = Verifier::new(&rules).ask("P", Question::Match).unwrap();
        assert_eq!(answer.verdict(), verdict, "{text}\n{answer}");
        let is_dead = dead_rules(&rules).iter().any(|dead| dead.pattern == "P");
        let is_warned_of = rules.warnings().iter().any(|warning| warning.message().contains("can never"));
        assert_eq!(is_dead || is_warned_of, verdict == Verdict::Impossible, "{text}");
    }
}

#[test]
fn what_an_edit_adds_and_loses() {
    for ([added, lost], text) in lines(include_str!("edits.txt")) {
        let (old, new) = text.split_once(" => ").unwrap();
        let verifier = Verifier::new(&rules(new)).against(&rules(old));
        for (question, verdict) in [(Question::Added, added), (Question::Lost, lost)] {
            let answer = verifier.ask("P", question).unwrap();
            assert_eq!(answer.verdict(), verdict, "{text}\n{answer}");
        }
    }
}

#[test]
fn a_refutation_names_what_contradicts_what() {
    let reason = |text| dead_rules(&rules(text)).pop().unwrap().reason.unwrap();
    let rise = "match a: T(v > 100 and ok) then T(v > a.v and v < 50) within 1m";
    assert_eq!(reason(rise), "`v > 100`, `v > a.v` and `v < 50` cannot all hold");
    let fed = "pattern F { match a: A then B(time < a.time) within 1m }  pattern P { match F }";
    assert_eq!(reason(fed), "it needs `F`, which cannot match");
    assert!(
        reason("param n = 3  pattern P { match d: D{2} having count(d) > n within 1m }").ends_with("while `n` is 3")
    );
}

#[test]
fn a_witness_past_the_limit_is_unknown() {
    let answer =
        Verifier::new(&rules("match d: D(v < 1)+ having sum(d.v) > 1e6 within 1h")).ask("P", Question::Match).unwrap();
    assert_eq!(answer.verdict(), Verdict::Unknown);
    assert!(answer.reason().unwrap().contains("the limit for a witness is 12000"), "{answer}");
}

#[test]
fn a_list_is_not_taken_for_one_value() {
    let text =
        "pattern F { match a: A{2} within 1m emit all = collect(a.x) }  pattern P { match F(all > 5 and all < 2) }";
    assert_ne!(Verifier::new(&rules(text)).ask("P", Question::Match).unwrap().verdict(), Verdict::Impossible);
    assert_eq!(dead_rules(&rules(text)), []);
}

#[test]
fn a_pattern_that_another_covers_is_named() {
    let text = "pattern Rise  { match a: T then T(v > a.v)       by u  within 10m  select any }
                pattern Steep { match a: T then T(v > a.v + 50)  by u  within 5m }
                pattern Fall  { match a: T then T(v < a.v)       by u  within 5m }
                pattern Drop  { match T then T(v < prev.v)       by u  within 5m }";
    let answers = Verifier::new(&rules(text)).verify().unwrap();
    let covers: Vec<_> = answers.iter().map(|answer| answer.covered_by().join(" ")).collect();
    assert_eq!(covers, ["", "Rise", "Drop", "Fall"]);
}
