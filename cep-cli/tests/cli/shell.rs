//! What every command shares: help, formats and exit statuses.

use crate::sandbox::Sandbox;

#[test]
fn every_command_shows_an_example() {
    let sandbox = Sandbox::new();
    let help = sandbox.run(&["--help"]).exits(0).stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands = listed.filter_map(|line| line[2..].split(' ').next()).filter(|name| !["", "help"].contains(name));
    let commands: Vec<_> = commands.collect();
    assert!(commands.contains(&"run"), "{help}");
    for command in commands {
        let help = sandbox.run(&[command, "--help"]).exits(0).stdout;
        assert!(help.contains("Example") && help.contains(&format!("  portent {command}")), "{help}");
    }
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
