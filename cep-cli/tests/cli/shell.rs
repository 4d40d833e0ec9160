//! What every command shares: help, formats and exit statuses.

use std::fs;

use crate::sandbox::{Sandbox, repository};

/// Each command, with its help.
pub fn helps() -> Vec<(String, String)> {
    let sandbox = Sandbox::new();
    let help = sandbox.run(&["--help"]).exits(0).stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands = listed.filter_map(|line| line[2..].split(' ').next()).filter(|name| !["", "help"].contains(name));
    commands.map(|command| (command.to_owned(), sandbox.run(&[command, "--help"]).exits(0).stdout)).collect()
}

/// The lines of a help that name flags, such as `-o, --output <FILE>`.
pub fn flags(help: &str) -> impl Iterator<Item = &str> {
    let lines = help.lines().filter(|line| line.starts_with("  -") || line.starts_with("      --"));
    lines.filter_map(|line| line.trim().split("  ").next()).filter(|flag| !flag.ends_with("--help"))
}

#[test]
fn every_command_shows_an_example() {
    let helps = helps();
    assert!(helps.len() > 10);
    for (command, help) in helps {
        assert!(help.contains("Example") && help.contains(&format!("  portent {command}")), "{help}");
    }
}

#[test]
fn the_manual_names_every_command_and_flag() {
    let pages = fs::read_dir(repository("docs")).unwrap().flat_map(|entry| fs::read_to_string(entry.unwrap().path()));
    let manual = pages.collect::<String>();
    let words: Vec<_> = manual.split(|c: char| !c.is_alphanumeric() && c != '-').collect();
    let mut missing = Vec::new();
    for (command, help) in helps() {
        let long = flags(&help).filter_map(|flag| flag.split(' ').find(|word| word.starts_with("--")));
        missing.extend(long.chain([&*command]).filter(|name| !words.contains(name)).map(str::to_owned));
    }
    assert_eq!(missing, [""; 0]);
}

#[test]
fn colour_is_for_terminals_and_gives_way_to_no_color() {
    let stderr = |variables: &[&str]| {
        let sandbox = Sandbox::new();
        let mut command = sandbox.command(&["check", "absent.cep"]);
        command.env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE").envs(variables.iter().map(|name| (name, "1")));
        command.output().unwrap().stderr
    };
    assert!(!stderr(&[]).contains(&0x1b));
    assert!(stderr(&["CLICOLOR_FORCE"]).contains(&0x1b));
    assert!(!stderr(&["CLICOLOR_FORCE", "NO_COLOR"]).contains(&0x1b));
}

#[test]
fn bad_usage_is_status_2() {
    Sandbox::new().run(&["rnu"]).exits(2).says("Usage");
    Sandbox::new().run(&["demo", "discovery", "--report", "x.html"]).exits(2).says("--report");
}

#[test]
fn results_come_in_three_formats() {
    let list = |format| Sandbox::new().run(&["demo", "--list", "--format", format]).exits(0);
    assert_eq!(list("jsonl").lines()[0]["name"], "ferry");
    assert!(list("csv").stdout.starts_with("name,shows\nferry,Recognise"));
    assert!(list("table").stdout.starts_with("name          shows\nferry         Recognise"));
}

#[test]
fn completions_know_the_flags() {
    assert!(Sandbox::new().run(&["completions", "bash"]).exits(0).stdout.contains("--report"));
}

#[cfg(not(any(feature = "cluster", feature = "kafka")))]
#[test]
fn flags_of_features_that_are_not_built_say_how_to_get_them() {
    let sandbox = Sandbox::new().with("r.cep", "pattern P { match A }").with("in.csv", "time,type\n1,A");
    for (command, feature) in [
        ("run r.cep in.csv --workers 2", "cluster"),
        ("forecast m in.csv --hosts hosts --process 0", "cluster"),
        ("run r.cep kafka://127.0.0.1:1/events", "kafka"),
        ("run r.cep in.csv --output kafka://127.0.0.1:1/matches", "kafka"),
        ("serve all --config s.toml", "kafka"),
    ] {
        sandbox.run(&command.split(' ').collect::<Vec<_>>()).exits(2).says(&format!("--features {feature}`"));
    }
}

#[test]
fn each_step_of_the_whole_loop_does_what_it_says() {
    let steps = Sandbox::new().run(&["demo", "loop"]).exits(0).lines();
    let [discover, verify, run, weigh, forecast, adapt] =
        [0, 1, 2, 3, 4, 5].map(|step| steps[step]["result"].as_str().unwrap());
    let numbers = |text: &str| -> Vec<f64> {
        text.split_whitespace().flat_map(|word| word.trim_end_matches(['.', ',']).parse()).collect()
    };

    assert!(discover.contains("temperature >= 80") && discover.contains(r#"state = "restart""#), "{discover}");
    assert!(verify.contains("is possible with no delay, and impossible with a max delay of 2h"), "{verify}");
    assert!(matches!(numbers(run)[..], [_, all, eager, patient] if eager < all && patient == all), "{run}");
    assert!(matches!(numbers(weigh)[..], [_, lost, chance] if lost > 0.0 && (0.1..0.5).contains(&chance)), "{weigh}");
    assert!(numbers(forecast)[2] > 0.7, "{forecast}");
    assert!(matches!(numbers(adapt)[..], [.., frozen, adapted] if adapted > frozen + 0.2), "{adapt}");
}

#[test]
fn a_newcomers_slips_are_told_the_way_out() {
    let sandbox = Sandbox::new().with("r.cep", "pattern P { match login }").with("in.csv", "time,type\n1,Login");
    let sandbox = sandbox.with("empty.cep", "").with("found.cep", r#"{"query":[]}"#);
    for (command, status, advice) in [
        ("run in.csv r.cep", 1, "give the rules first"),
        ("run found.cep in.csv", 1, "--format cep"),
        ("run empty.cep in.csv", 0, "has no pattern"),
        ("run r.cep in.csv", 0, "case matters"),
        ("check r.cep --draw r.png", 2, "end the name with .svg"),
    ] {
        sandbox.run(&command.split(' ').collect::<Vec<_>>()).exits(status).says(advice);
    }
}
