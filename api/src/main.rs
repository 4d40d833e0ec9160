//! Prints the public API of `portent`, one item a line, from a folder of rustdoc JSON.
//!
//! Rustdoc stops at a re-export from another crate. This follows those, names each item as a host would, and fails
//! if a signature has a type that a host cannot name or that belongs to a third party other than serde.

use std::{
    collections::{BTreeSet, HashMap},
    fs,
    path::Path,
};

use anyhow::{Context, Result, bail};
use public_api::{PublicItem, tokens::Token};
use regex::{Captures, Regex};
use serde_json::Value;

const ALLOWED_CRATES: [&str; 6] = ["portent", "core", "alloc", "std", "serde", "serde_core"];
/// Traits that the compiler implements and that the project promises nothing about.
const UNPROMISED: [&str; 5] =
    ["Freeze for", "Unpin for", "UnwindSafe for", "StructuralPartialEq for", "TrivialClone for"];

struct Crate {
    json: Value,
    items: Vec<PublicItem>,
    parents: HashMap<u32, u32>,
}

impl Crate {
    fn read(folder: &Path, name: &str) -> Result<Self> {
        let file = folder.join(name).with_extension("json");
        let text = fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))?;
        let listing = public_api::Builder::from_rustdoc_json(&file).omit_blanket_impls(true).build()?;
        let items: Vec<_> = listing.into_items().collect();
        let parents = items.iter().filter_map(|item| Some((item.id().0, item.parent_id()?.0))).collect();
        Ok(Self { json: serde_json::from_str(&text)?, items, parents })
    }

    /// Where an item is defined, which is what other crates call it.
    fn definition(&self, id: impl ToString) -> Option<String> {
        let parts = self.json["paths"][id.to_string()]["path"].as_array()?;
        Some(parts.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("::"))
    }

    fn details(&self, id: u32) -> &Value {
        &self.json["index"][id.to_string()]["inner"]
    }

    fn lineage(&self, id: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(id), |id| self.parents.get(id).copied())
    }

    /// The trait already says what its methods are.
    fn is_implied(&self, item: &PublicItem) -> bool {
        let in_trait_impl = item.parent_id().is_some_and(|id| self.details(id.0)["impl"]["trait"].is_object());
        let details = self.details(item.id().0);
        let is_inherent_impl = details["impl"].is_object() && details["impl"]["trait"].is_null();
        is_inherent_impl || (in_trait_impl && details["function"].is_object())
    }
}

/// An item as text. A hidden type has no path in the listing, so it is given one that no host can name.
fn spell(item: &PublicItem) -> String {
    let mut text = String::new();
    for token in item.tokens() {
        if matches!(token, Token::Type(name) if name != "Self") && !text.ends_with("::") {
            text.push_str("hidden::");
        }
        text.push_str(token.text());
    }
    text
}

/// Replaces the longest start of a path that has another name.
fn rename(path: &str, names: &HashMap<String, String>) -> String {
    let ends = path.match_indices("::").map(|(at, _)| at).chain([path.len()]);
    let renamed = ends.filter_map(|end| Some(format!("{}{}", names.get(&path[..end])?, &path[end..])));
    renamed.last().unwrap_or_else(|| path.to_owned())
}

fn main() -> Result<()> {
    let folder = std::env::args().nth(1).context("usage: api-record FOLDER")?;
    let folder = Path::new(&folder);
    let path = Regex::new(r"\b\w+(::\w+)+|\bcep_\w+")?;
    let own_path = |item: &PublicItem| path.find(&item.to_string()).map(|found| found.as_str().to_owned());

    let root = Crate::read(folder, "portent")?;
    let mut re_exports = HashMap::new();
    let mut lines = Vec::new();
    for item in &root.items {
        match root.definition(&root.details(item.id().0)["use"]["id"]).zip(own_path(item)) {
            Some((definition, name)) => _ = re_exports.insert(definition, name),
            None if root.is_implied(item) => {}
            None => lines.push(spell(item)),
        }
    }

    let mut names = HashMap::new();
    for name in re_exports.keys().filter_map(|path| path.split("::").next()).collect::<BTreeSet<_>>() {
        let part = Crate::read(folder, name)?;
        let re_export = |id: u32| re_exports.get(&part.definition(id)?);
        let mut local = HashMap::new();
        for item in &part.items {
            local.extend(own_path(item).zip(re_export(item.id().0).cloned()));
        }
        for item in part.items.iter().filter(|item| part.lineage(item.id().0).any(|id| re_export(id).is_some())) {
            let is_module = part.details(item.id().0)["module"].is_object();
            if let Some((definition, own)) = part.definition(item.id().0).zip(own_path(item)).filter(|_| !is_module) {
                names.insert(definition, rename(&own, &local));
            }
            if !part.is_implied(item) {
                lines.push(path.replace_all(&spell(item), |at: &Captures| rename(&at[0], &local)).into_owned());
            }
        }
    }

    let mut leaks = BTreeSet::new();
    let mut record = BTreeSet::new();
    for line in lines.iter().filter(|line| !UNPROMISED.iter().any(|name| line.contains(name))) {
        let line = path.replace_all(line, |at: &Captures| {
            let named = rename(&at[0], &names);
            match named.split("::").next().unwrap_or_default() {
                "portent" => named,
                // The standard library moves its items between modules.
                home if ALLOWED_CRATES.contains(&home) => named.rsplit("::").next().unwrap_or_default().to_owned(),
                home if home.starts_with(char::is_uppercase) => named,
                _ => {
                    leaks.insert(format!("{named} in `{line}`"));
                    named
                }
            }
        });
        // Sorting by the first of our names keeps each type's lines together.
        let subject = line.rsplit_once(" for ").map_or(&*line, |(_, subject)| subject);
        let subject = path.find_iter(subject).map(|found| found.as_str()).find(|name| name.starts_with("portent"));
        record.insert((subject.unwrap_or_default().to_owned(), !line.contains("pub "), line.replace("portent::", "")));
    }
    record.iter().for_each(|(.., line)| println!("{line}"));
    if !leaks.is_empty() {
        bail!("a host cannot name these; export or hide them:\n{}", Vec::from_iter(leaks).join("\n"));
    }
    Ok(())
}
