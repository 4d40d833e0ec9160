//! The rules in the manual and in `rules/` compile. The manual's Rust runs as documentation tests.
//!
//! `PORTENT_MANUAL` names the folder of a released manual to read instead.

use std::{env, fs, path::Path};

use portent::Rules;

fn files(folder: &str, extension: &str) -> Vec<(String, String)> {
    let root = env::var_os("PORTENT_MANUAL").unwrap_or(env!("CARGO_MANIFEST_DIR").into());
    let entries = fs::read_dir(Path::new(&root).join(folder)).unwrap();
    let paths = entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|found| found == extension));
    paths.map(|path| (path.display().to_string(), fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn every_recipe_passes_its_tests_and_they_reach_all_of_it() {
    let pages = files("docs", "md")
        .into_iter()
        .filter(|(name, _)| name.ends_with("cookbook.md") || name.ends_with("migrating.md"));
    let mut recipes = 0;
    for (_, page) in pages {
        for text in page.split("```cep\n").skip(1).filter_map(|rest| rest.split("```").next()) {
            let rules = Rules::parse(text).unwrap();
            assert_eq!(rules.warnings().iter().map(ToString::to_string).collect::<String>(), "");
            let report = portent::testing::run(&rules);
            report.assert_passed();
            assert!(report.unreached.is_empty(), "{report}");
            recipes += 1;
        }
    }
    // A released manual may be older than the cookbook.
    assert!(recipes >= 20 || env::var_os("PORTENT_MANUAL").is_some());
}

#[test]
fn every_rule_that_we_show_compiles() {
    let mut texts = files("rules", "cep");
    for (name, text) in &texts {
        let warnings = Rules::parse(text).iter().flat_map(Rules::warnings).map(ToString::to_string).collect::<String>();
        assert_eq!(warnings, "", "{name}");
    }
    for (name, page) in [files("docs", "md"), files(".", "md")].concat() {
        let fenced = page.split("```cep\n").skip(1).filter_map(|rest| rest.split("```").next());
        texts.extend(fenced.map(|text| (name.clone(), text.to_owned())));
    }
    assert!(texts.len() > 8);
    for (name, text) in texts {
        if let Err(error) = Rules::parse(&text) {
            panic!("{name}:\n{error}");
        }
    }
}
