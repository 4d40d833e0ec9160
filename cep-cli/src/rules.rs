//! Loads rules files, with their tables and parameters.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail};
use portent::{Compiler, Rules, io};

use crate::{Usage, input::InputArgs, terminal};

#[derive(clap::Args)]
pub struct RulesArgs {
    /// A rules file, or a folder of .cep files. More of either may follow.
    #[arg(value_name = "RULES")]
    rules: PathBuf,
    #[arg(skip)]
    more: Vec<PathBuf>,
    /// What the files hold, if they have been compiled already.
    #[arg(skip)]
    pub compiled: Option<Rules>,
    #[command(flatten)]
    values: ValueArgs,
}

/// For a command that takes no input.
#[derive(clap::Args)]
pub struct MoreRules {
    #[arg(value_name = "RULES", hide = true)]
    more_rules: Vec<PathBuf>,
}

#[derive(clap::Args, Clone, Default)]
pub struct ValueArgs {
    /// Read a table's rows from this file, instead of the one after its `from`.
    #[arg(long = "table", value_name = "NAME=FILE", value_parser = assignment::<PathBuf>, help_heading = HEADING)]
    tables: Vec<(String, PathBuf)>,
    /// Give a `param` this value.
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = assignment::<String>, help_heading = HEADING)]
    parameters: Vec<(String, String)>,
}

const HEADING: &str = "Tables and parameters";

fn assignment<T: for<'a> From<&'a str>>(text: &str) -> Result<(String, T), &'static str> {
    text.split_once('=').map(|(name, value)| (name.trim().into(), value.into())).ok_or("expected a name, then `=`")
}

impl RulesArgs {
    /// The first file or folder.
    pub fn path(&self) -> &PathBuf {
        &self.rules
    }

    /// Takes the rules files and folders that have been taken for the first inputs.
    pub fn take_from(&mut self, input: &mut InputArgs) -> Result<()> {
        if self.take_leading(input, false) > 0 && input.inputs.is_empty() {
            return Err(Usage("there are only rules here; give the input after them".into()).into());
        }
        Ok(())
    }

    /// The same where no input need be left, and with `all` none is. It says how many it took.
    pub fn take_leading(&mut self, input: &mut InputArgs, all: bool) -> usize {
        let holds_rules = |path: &Path| path.is_dir() && cep_io::rules_below(path).is_ok_and(|files| !files.is_empty());
        let is_rules = |path: &&PathBuf| {
            path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("cep")) || holds_rules(path)
        };
        // Loading says so if the input has come before the rules.
        let is_swapped = is_named_as_data(&self.rules.to_string_lossy());
        let count = input.inputs.iter().take_while(|path| all || !is_swapped && is_rules(path)).count();
        self.more.extend(input.inputs.drain(..count));
        count
    }

    pub fn take(&mut self, MoreRules { more_rules }: &mut MoreRules) {
        self.more.append(more_rules);
    }

    /// Every file that it or its rules name, none of which a command may write to.
    pub fn files(&self, rules: &Rules) -> Vec<PathBuf> {
        let below = |path: &PathBuf| {
            if path.is_dir() { cep_io::rules_below(path).unwrap_or_default() } else { vec![path.clone()] }
        };
        let networks =
            rules.patterns().iter().filter_map(|it| Some(folder_of(self.path()).join(it.network.as_deref()?)));
        self.paths().into_iter().flat_map(below).chain(networks).chain(self.values.files(rules)).collect()
    }

    fn paths(&self) -> Vec<&PathBuf> {
        [&self.rules].into_iter().chain(&self.more).collect()
    }

    fn compile(&self) -> Result<Rules> {
        self.compiled.clone().map_or_else(|| compile(&cep_io::read_rules(&self.paths())?), Ok)
    }

    /// Compiles the rules, prints their warnings and reads their tables.
    pub fn load(&self) -> Result<Rules> {
        self.values.apply(&self.compile()?)
    }

    /// The same for a command that needs no rows. A table that is given none is empty.
    pub fn load_leniently(&self) -> Result<Rules> {
        let rules = self.values.apply_given(&self.compile()?)?;
        let mut unread = rules.tables().filter(|(_, rows)| rows.is_none()).map(|(schema, _)| schema);
        Ok(unread.try_fold(rules.clone(), |rules, schema| rules.with_table(schema.rows([(); 0])?))?)
    }

    /// The same for tests, which may give the rows themselves. A table whose file is not there is left without any.
    pub fn load_for_tests(&self) -> Result<Rules> {
        self.values.apply_to_existing(&self.compile()?)
    }

    /// Loads an older version of these rules, with those of the values that it has a use for.
    pub fn load_older(&self, paths: &[PathBuf], needs_rows: bool) -> Result<Rules> {
        let rules = compile(&cep_io::read_rules(paths)?)?;
        let mut values = self.values.clone();
        values.tables.retain(|(name, _)| rules.table(name).is_ok());
        values.parameters.retain(|(name, _)| rules.parameters().any(|(known, _)| known == name));
        if needs_rows { values.apply(&rules) } else { values.apply_to_existing(&rules) }
    }
}

impl ValueArgs {
    /// The files of the tables.
    pub fn files(&self, rules: &Rules) -> Vec<PathBuf> {
        let own = rules.tables().filter_map(|(schema, _)| Some(schema.file()?.to_owned()));
        own.chain(self.tables.iter().map(|(_, file)| file.clone())).collect()
    }

    /// The rules with these values, and with the tables that name their own files.
    pub fn apply(&self, rules: &Rules) -> Result<Rules> {
        let rules = self.apply_given(rules)?;
        let lacking = rules.tables().find(|(schema, rows)| rows.is_none() && rules.reads(schema.name()));
        if let Some(name) = lacking.map(|(schema, _)| schema.name()) {
            bail!("table `{name}` has no `from`; give its rows with --table {name}=FILE");
        }
        Ok(rules)
    }

    fn apply_to_existing(&self, rules: &Rules) -> Result<Rules> {
        let rules = self.apply_flags(rules)?;
        let unread = rules.tables().filter(|(_, rows)| rows.is_none());
        let mut files = unread.filter_map(|(schema, _)| Some((schema, schema.file().filter(|file| file.exists())?)));
        Ok(files.try_fold(rules.clone(), |rules, (schema, file)| rules.with_table(io::read_table(schema, file)?))?)
    }

    fn apply_given(&self, rules: &Rules) -> Result<Rules> {
        Ok(io::load_tables(&self.apply_flags(rules)?)?)
    }

    fn apply_flags(&self, rules: &Rules) -> Result<Rules> {
        let (mut names, mut seen) =
            (self.parameters.iter().map(|it| &it.0).chain(self.tables.iter().map(|it| &it.0)), HashSet::new());
        if let Some(name) = names.find(|&name| !seen.insert(name)) {
            return Err(Usage(format!("`{name}` is given twice")).into());
        }
        Ok(io::with_values(rules, &self.parameters, &self.tables)?)
    }
}

/// Compiles a rules file or a folder of them, and prints the warnings.
pub fn load(path: &Path) -> Result<Rules> {
    ValueArgs::default().apply_given(&compile(&cep_io::read_rules(&[path])?)?)
}

/// Where the networks of a rules file or folder are.
pub fn folder_of(rules: &Path) -> &Path {
    if rules.is_dir() { rules } else { rules.parent().unwrap_or(Path::new("")) }
}

/// Compiles files, of which each has a name and a text, and prints the warnings.
pub fn compile(files: &[(String, String)]) -> Result<Rules> {
    let (name, text) = &files[0];
    let rules = match Compiler::new().parse_files(files.iter().map(|(name, text)| (&**name, &**text))) {
        Ok(rules) => rules,
        Err(_) if text.starts_with(r#"{"query":"#) => bail!("{name} holds JSON; `discover --format cep` writes rules"),
        Err(_) if is_named_as_data(name) => bail!("{name} is no rules file; give the rules first, and then the input"),
        Err(mistakes) => return Err(mistakes.into()),
    };
    rules.warnings().iter().for_each(terminal::warn);
    if rules.pattern_names().len() == 0 {
        terminal::warn(format_args!("{name} has no pattern; one looks like `pattern Name {{ match A then B }}`"));
    }
    Ok(rules)
}

fn is_named_as_data(name: &str) -> bool {
    [".csv", ".tsv", ".json", ".jsonl", ".xes"].iter().any(|ending| name.trim_end_matches(".gz").ends_with(ending))
}
