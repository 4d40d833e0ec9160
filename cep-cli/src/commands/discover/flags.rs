//! The flags of `discover` that say what to search, and how.

use std::{num::NonZeroUsize, thread};

use portent::{
    InputField, Rules, Span,
    discovery::{Absences, Algorithm, Attribute, Cut, Discovery},
};

use crate::{Usage, limits::parse_size, terminal};

#[derive(clap::Args)]
#[command(next_help_heading = "Attributes")]
pub struct AttributeArgs {
    /// The fields that patterns may speak of [default: all but the key].
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    attributes: Vec<String>,
    /// Attributes that may only be compared with values.
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    constants: Vec<String>,
    /// Attributes that may only be compared between events, such as ids.
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    variables: Vec<String>,
    /// Put a numeric attribute in N equally full bins [default: learned thresholds; with --support, 4 bins for
    /// many different reals].
    #[arg(long, value_name = "A=N", value_delimiter = ',', value_parser = parse_bins)]
    bins: Vec<(String, usize)>,
    /// Put a numeric attribute in bins cut at these numbers. May be repeated.
    #[arg(long, value_name = "A=X,Y", value_parser = parse_edges)]
    edges: Vec<(String, Vec<f64>)>,
    /// Attributes whose numbers are codes, and get no bins or thresholds.
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    exact: Vec<String>,
}

impl AttributeArgs {
    /// The fields that the flags name.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let binned = self.bins.iter().map(|(name, _)| name).chain(self.edges.iter().map(|(name, _)| name));
        let listed = [&self.attributes, &self.constants, &self.variables, &self.exact].into_iter().flatten();
        listed.chain(binned).map(String::as_str)
    }

    /// Those of `--attributes`, or else `all`, as the other flags set them up.
    pub fn attributes(&self, all: Vec<Attribute>) -> Result<Vec<Attribute>, Usage> {
        let mut attributes =
            if self.attributes.is_empty() { all } else { self.attributes.iter().map(Attribute::from).collect() };
        let mut done: Vec<(String, &str)> = Vec::new();
        let mut set = |name: &str, flag: &str, what: &'static str, change: &dyn Fn(Attribute) -> Attribute| {
            let Some(attribute) = attributes.iter_mut().find(|attribute| attribute.name() == name) else {
                return Err(Usage(format!("{flag} names `{name}`, which is not among the --attributes")));
            };
            if done.contains(&(name.to_owned(), what)) {
                return Err(Usage(format!("{flag} sets the {what} of `{name}` a second time")));
            }
            done.push((name.to_owned(), what));
            *attribute = change(attribute.clone());
            Ok(())
        };
        self.constants.iter().try_for_each(|name| set(name, "--constants", "role", &Attribute::constants_only))?;
        self.variables.iter().try_for_each(|name| set(name, "--variables", "role", &Attribute::variables_only))?;
        self.bins.iter().try_for_each(|(name, count)| set(name, "--bins", "bins", &|it| it.bins(*count)))?;
        self.edges.iter().try_for_each(|(name, edges)| set(name, "--edges", "bins", &|it| it.edges(edges.clone())))?;
        self.exact.iter().try_for_each(|name| set(name, "--exact", "bins", &Attribute::exact))?;
        Ok(attributes)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Traces", group = clap::ArgGroup::new("labels").args(["cut_after", "before", "label"]))]
pub struct CutArgs {
    /// Make a trace of each key, or cut within each key [default: the cases of an XES log].
    #[arg(long, value_name = "COL[,COL]", value_delimiter = ',')]
    trace_by: Vec<String>,
    /// End a positive trace at each event that meets the condition.
    #[arg(long, value_name = "COND")]
    cut_after: Option<String>,
    /// Make a positive trace of the --window before each event that meets the condition.
    #[arg(long, value_name = "COND", requires = "window")]
    before: Option<String>,
    /// How far back --before looks.
    #[arg(long, value_name = "DURATION", requires = "before", conflicts_with_all = ["cut_after", "label"])]
    window: Option<Span>,
    /// Keep keys whole; those with an event that meets the condition are the positives.
    #[arg(long, value_name = "COND")]
    label: Option<String>,
    /// Keep the labelled event in its trace.
    #[arg(long, requires = "labels")]
    keep_label: bool,
    /// Take negatives only from keys that never have a label.
    #[arg(long, requires = "labels")]
    other_keys: bool,
}

impl CutArgs {
    /// The fields of the key and the label. A label with a mistake has none; cutting reports it.
    pub fn fields(&self) -> Vec<InputField> {
        let label = [&self.cut_after, &self.before, &self.label].into_iter().flatten();
        let rules = label.filter_map(|label| Rules::parse(&format!("pattern Label {{ match event({label}\n) }}")).ok());
        let key = self.trace_by.iter().map(|key| InputField { is_key: true, ..(key.as_str(), None).into() });
        key.chain(rules.flat_map(|it| it.fields())).collect()
    }

    /// The cut asked for. Without `--trace-by`, the key is `case_field`.
    pub fn cut(&self, case_field: Option<&str>) -> Cut {
        let labelled = (self.cut_after.as_deref().map(Cut::after))
            .or_else(|| Some(Cut::before(self.before.as_deref()?, self.window?)))
            .or_else(|| self.label.as_deref().map(Cut::containing));
        let mut keys: Vec<&str> = self.trace_by.iter().map(String::as_str).collect();
        match case_field {
            _ if !keys.is_empty() => {}
            Some(field) => {
                terminal::note(format_args!("the traces are the log's cases, by `{field}` (--trace-by)"));
                keys.push(field);
            }
            None if self.cut_after.is_none() && self.before.is_none() => {
                terminal::warn("the whole input is one trace; cut it with --trace-by, --cut-after or --before");
            }
            None => {}
        }
        labelled.unwrap_or_else(Cut::whole).by(keys).keep_label(self.keep_label).other_keys_only(self.other_keys)
    }
}

/// A number of events, or none.
#[derive(Clone, Copy)]
struct MaxLength(Option<usize>);

#[derive(Clone, Copy, clap::ValueEnum)]
enum AbsencePlaces {
    /// Anywhere, but not at the end if the negative traces close with an outcome of their own.
    Auto,
    /// Anywhere.
    Anywhere,
    /// Only before and between steps.
    NotAtEnd,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Search")]
pub struct SearchArgs {
    /// Instead of a few rules that separate, list all the strictest queries that this share of the positive traces
    /// match [default: 1 if there are no negative traces].
    #[arg(long, value_name = "SHARE", value_parser = parse_share)]
    support: Option<f64>,
    /// The most steps in a rule, or events in a query [default: 6, or 4].
    #[arg(long, value_name = "N|none", value_parser = parse_length)]
    max_length: Option<MaxLength>,
    /// Where rules may say that an event does not come.
    #[arg(long, value_name = "WHERE", default_value = "auto", conflicts_with = "support")]
    absences: AbsencePlaces,
    /// The most time from a match's first event to its last.
    #[arg(long, value_name = "DURATION")]
    within: Option<Span>,
    /// Give each query the tightest window that keeps its support.
    #[arg(long)]
    tighten: bool,
    /// Keep this share of the traces out of the search, and check the answer on them [default: 30%; 0 for queries].
    #[arg(long, value_name = "SHARE", value_parser = parse_share)]
    holdout: Option<f64>,
    /// Seeds the draw of the held-out keys.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How to search for queries: auto, by-length, by-trace, or a list of: bottom-up|top-down, depth-first|breadth-first,
    /// types-unified|types-separated, attributes-unified|attributes-separated.
    #[arg(long)]
    algorithm: Option<Algorithm>,
    /// How many threads to search on [default: one for each core].
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    /// Stop searching after this long, with what is certain by then.
    #[arg(long, value_name = "DURATION")]
    pub timeout: Option<Span>,
    /// Stop when the search needs more memory than this.
    #[arg(long, value_name = "SIZE", default_value = "1G", value_parser = parse_size)]
    max_memory: usize,
    /// Stop when there are more queries than this [default: 100000].
    #[arg(long, value_name = "N")]
    max_results: Option<usize>,
}

impl SearchArgs {
    /// A flag that was given and has a meaning only for queries.
    pub fn flag_for_queries(&self) -> Option<&'static str> {
        let flags = [
            ("--support", self.support.is_some()),
            ("--algorithm", self.algorithm.is_some()),
            ("--tighten", self.tighten),
            ("--max-results", self.max_results.is_some()),
        ];
        flags.into_iter().find_map(|(flag, is_given)| is_given.then_some(flag))
    }

    pub fn discovery(&self) -> Discovery {
        let mut discovery = Discovery::new()
            .absences(match self.absences {
                AbsencePlaces::Auto => Absences::Auto,
                AbsencePlaces::Anywhere => Absences::Anywhere,
                AbsencePlaces::NotAtEnd => Absences::NotAtEnd,
            })
            .tighten(self.tighten)
            .seed(self.seed)
            .threads(self.threads.unwrap_or_else(|| thread::available_parallelism().map_or(1, NonZeroUsize::get)))
            .max_memory(self.max_memory);
        discovery = self.support.into_iter().fold(discovery, Discovery::support);
        discovery = self.max_length.map(|length| length.0).into_iter().fold(discovery, Discovery::max_length);
        discovery = self.holdout.into_iter().fold(discovery, Discovery::holdout);
        discovery = self.algorithm.into_iter().fold(discovery, Discovery::algorithm);
        discovery = self.max_results.into_iter().fold(discovery, Discovery::max_results);
        self.within.into_iter().fold(discovery, Discovery::within)
    }
}

fn parse_share(text: &str) -> Result<f64, &'static str> {
    // Moving the point in the text keeps the decimal exact, which dividing by 100 would not.
    let decimal = text.strip_suffix('%').map_or_else(|| text.to_owned(), |percent| format!("{percent}e-2"));
    decimal.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("expected a share such as 0.8 or 80%")
}

fn parse_length(text: &str) -> Result<MaxLength, &'static str> {
    match text.parse::<NonZeroUsize>() {
        Ok(events) => Ok(MaxLength(Some(events.get()))),
        Err(_) if text == "none" => Ok(MaxLength(None)),
        Err(_) => Err("expected a number from 1 up, or none"),
    }
}

fn parse_bins(text: &str) -> Result<(String, usize), &'static str> {
    let bins = text.rsplit_once('=').and_then(|(name, count)| Some((name.to_owned(), count.parse().ok()?)));
    bins.ok_or("expected an attribute and a count, such as load=4")
}

fn parse_edges(text: &str) -> Result<(String, Vec<f64>), &'static str> {
    let numbers = |list: &str| list.split(',').map(|edge| edge.trim().parse().ok()).collect::<Option<_>>();
    let edges = text.rsplit_once('=').and_then(|(name, list)| Some((name.to_owned(), numbers(list)?)));
    edges.ok_or("expected an attribute and numbers, such as load=0.5,0.9")
}
