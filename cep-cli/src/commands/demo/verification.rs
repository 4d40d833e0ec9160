//! The infusion example of Offel, van der Aa and Weidlich, "Towards Net-based Formal Methods for Complex Event Processing".

use std::time::Instant;

use portent::{
    Rules, Span,
    verify::{Intake, Split, Verifier},
};

use crate::{Status, results::OutputFormat, terminal};

const PATTERN: &str = r#"pattern Unchecked {
    match  infusion then no examination(scope = "full vitals") then infusion
    by     patient
    within 2h
}
"#;
const ANY_EXAMINATION: &str = "assume never { match infusion then no examination then infusion  by patient }";
const FULL_VITALS: &str =
    r#"assume never { match infusion then no examination(scope = "full vitals") then infusion  by patient }"#;

pub fn run(args: &super::Args) -> anyhow::Result<Status> {
    let started = Instant::now();
    let lax = Rules::parse(&format!("{PATTERN}{ANY_EXAMINATION}"))?;
    let strict = Rules::parse(&format!("{PATTERN}{FULL_VITALS}"))?;
    let half_an_hour = Span::from_mins(30);
    let scenes = [
        (
            format!("The ward examines a patient between infusions. Can the alarm ring?\n{ANY_EXAMINATION}"),
            Verifier::new(&lax),
        ),
        (format!("And if it always takes full vitals?\n{FULL_VITALS}"), Verifier::new(&strict)),
        (
            "And if events then come up to 30m late? (--lateness 30m --max-delay 0s)".to_owned(),
            Verifier::new(&strict).lateness(half_an_hour, Intake::MaxDelay(Span::ZERO)),
        ),
        (
            "Can two workers take turns? (--split round-robin:2)".to_owned(),
            Verifier::new(&strict).split(Split::RoundRobin(2)),
        ),
        (
            "Can they share out the patients? (--split by:patient)".to_owned(),
            Verifier::new(&strict).split(Split::By("patient".to_owned())),
        ),
    ];
    let mut results = args.format.results();
    let is_prose = args.format.get() == OutputFormat::Table;
    let (mut story, mut questions) =
        (format!("An alarm for two infusions with no full examination between them:\n\n{PATTERN}"), 0);
    for (number, (scene, verifier)) in (1..).zip(scenes) {
        story += &format!("\n{number}. {}\n\n", scene.replace('\n', "\n   "));
        for answer in verifier.verify()? {
            questions += 1;
            story.extend(answer.to_string().lines().map(|line| format!("   {line}\n")));
            if !is_prose {
                results.write(&answer)?;
            }
        }
    }
    if is_prose {
        terminal::print(story)?;
    } else {
        results.finish()?;
    }
    terminal::summary(format!("{questions} questions answered in {} ms", started.elapsed().as_millis()));
    Ok(Status::Done)
}
