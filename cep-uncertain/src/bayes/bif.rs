//! The Bayesian Interchange Format (0.15), as JavaBayes, bnlearn and pgmpy write it.

use std::fmt;

use petgraph::{algo::kosaraju_scc, graph::DiGraph};

use super::{Network, NetworkError, Node, table_size};
use cep_automata::probabilities::sums_to_one;

const PUNCTUATION: &str = "{}()[],;|";

#[derive(Clone, Copy)]
struct Token<'a> {
    text: &'a str,
    is_word: bool,
    line: usize,
    /// Where it starts and ends in the file, with any quotes.
    span: (usize, usize),
}

struct Reader<'a> {
    text: &'a str,
    /// In reverse, so that the next one is last.
    tokens: Vec<Token<'a>>,
    /// The line of the last token taken.
    line: usize,
}

pub(super) fn read(text: &str) -> Result<Network, NetworkError> {
    let mut reader = Reader::new(text)?;
    let mut network = Network { name: "unknown".into(), nodes: Vec::new() };
    let mut declared_on = Vec::new();
    while !reader.tokens.is_empty() {
        let expected = "`network`, `variable` or `probability`";
        match reader.word(expected)? {
            "network" => {
                network.name = reader.title("the network's name")?.into();
                reader.skip_properties();
                reader.expect("}")?;
            }
            "variable" => {
                declared_on.push(reader.line);
                let node = reader.variable(&network)?;
                network.nodes.push(node);
            }
            "probability" => reader.probability(&mut network)?,
            other => return Err(reader.error(format!("expected {expected}, found `{other}`"))),
        }
    }
    if network.nodes.is_empty() {
        return Err(reader.error("the network has no variable"));
    }
    if let Some((node, line)) = network.nodes.iter().zip(declared_on).find(|(node, _)| node.table.is_empty()) {
        return Err(NetworkError::Malformed { line, cause: format!("`{}` has no `probability` block", node.name) });
    }
    check_acyclic(&network)?;
    Ok(network)
}

fn check_acyclic(network: &Network) -> Result<(), NetworkError> {
    let children = network.nodes.iter().enumerate();
    let edges = children.flat_map(|(child, node)| node.parents.iter().map(move |&parent| (parent, child)));
    let graph = DiGraph::<(), (), usize>::from_edges(edges);
    match kosaraju_scc(&graph).into_iter().find(|part| part.len() > 1 || graph.contains_edge(part[0], part[0])) {
        Some(mut cycle) => {
            cycle.sort();
            Err(NetworkError::Cycle(cycle.iter().map(|node| network.nodes[node.index()].name.clone()).collect()))
        }
        None => Ok(()),
    }
}

fn ends_word(character: char) -> bool {
    character.is_whitespace() || PUNCTUATION.contains(character)
}

impl Token<'_> {
    fn is_one_of(&self, marks: &str) -> bool {
        !self.is_word && marks.contains(self.text)
    }

    /// How it changes the depth of brackets. They need not be alike, as in the interval `(0, 10]`.
    fn nesting(&self) -> isize {
        isize::from(self.is_one_of("([")) - isize::from(self.is_one_of(")]"))
    }
}

impl<'a> Reader<'a> {
    fn new(text: &'a str) -> Result<Self, NetworkError> {
        let (mut tokens, mut line, mut rest) = (Vec::new(), 1, text.trim_start_matches('\u{feff}'));
        while let Some(first) = rest.chars().next() {
            let unclosed = |what: &str| NetworkError::Malformed { line, cause: format!("this {what} is never closed") };
            let start = text.len() - rest.len();
            let len = if first.is_whitespace() {
                first.len_utf8()
            } else if rest.starts_with("//") {
                rest.find(['\n', '\r']).unwrap_or(rest.len())
            } else if let Some(comment) = rest.strip_prefix("/*") {
                comment.find("*/").ok_or_else(|| unclosed("comment"))? + 4
            } else if let Some(quoted) = rest.strip_prefix('"') {
                let len = quoted.find('"').ok_or_else(|| unclosed("quote"))?;
                tokens.push(Token { text: &quoted[..len], is_word: true, line, span: (start, start + len + 2) });
                len + 2
            } else {
                let len = rest.find(ends_word).unwrap_or(rest.len()).max(1);
                tokens.push(Token { text: &rest[..len], is_word: !ends_word(first), line, span: (start, start + len) });
                len
            };
            line += rest[..len].match_indices(['\n', '\r']).filter(|(at, _)| !rest[*at..].starts_with("\r\n")).count();
            rest = &rest[len..];
        }
        tokens.reverse();
        Ok(Self { text, tokens, line: 1 })
    }

    fn error(&self, cause: impl ToString) -> NetworkError {
        NetworkError::Malformed { line: self.line, cause: cause.to_string() }
    }

    fn unexpected(&self, expected: &str) -> NetworkError {
        match self.tokens.last() {
            Some(Token { text, line, .. }) => {
                NetworkError::Malformed { line: *line, cause: format!("expected {expected}, found `{text}`") }
            }
            None => self.error(format!("expected {expected}, but the file ends")),
        }
    }

    fn take_if(&mut self, test: impl Fn(&Token<'_>) -> bool) -> Option<&'a str> {
        let token = self.tokens.pop_if(|token| test(token))?;
        self.line = token.line;
        Some(token.text)
    }

    fn skip(&mut self, text: &str) -> bool {
        self.take_if(|token| token.text == text).is_some()
    }

    fn expect(&mut self, text: &str) -> Result<(), NetworkError> {
        if self.skip(text) { Ok(()) } else { Err(self.unexpected(&format!("`{text}`"))) }
    }

    fn word(&mut self, what: &str) -> Result<&'a str, NetworkError> {
        self.take_if(|token| token.is_word).ok_or_else(|| self.unexpected(what))
    }

    /// The tokens before `end`, which is taken too. A `)` counts only outside other brackets.
    fn until(&mut self, end: &str) -> Result<Vec<Token<'a>>, NetworkError> {
        let (mut tokens, mut depth) = (Vec::new(), 0);
        let is_end = |token: &Token<'_>, depth| token.is_one_of(end) && (depth <= 0 || end != ")");
        while let Some(token) = self.tokens.pop_if(|token| !token.is_one_of("{}") && !is_end(token, depth)) {
            (depth, self.line) = (depth + token.nesting(), token.line);
            tokens.push(token);
        }
        self.expect(end).map(|()| tokens)
    }

    /// Tokens as one name. pgmpy quotes nothing, so a name may hold spaces and brackets.
    fn name(&self, tokens: &[Token<'a>]) -> Option<&'a str> {
        match tokens {
            [] => None,
            [only] => Some(only.text),
            [first, .., last] => Some(&self.text[first.span.0..last.span.1]),
        }
    }

    /// The name before a block, and the block's `{`.
    fn title(&mut self, what: &str) -> Result<&'a str, NetworkError> {
        let tokens = self.until("{")?;
        self.name(&tokens).ok_or_else(|| self.error(format!("expected {what}, found `{{`")))
    }

    /// The names up to `end`. pgmpy puts `separators` between them and JavaBayes only spaces, so each word is a
    /// name if only that reading `fits`.
    fn names(
        &mut self,
        separators: &str,
        end: &str,
        fits: impl Fn(&[&str]) -> bool,
    ) -> Result<Vec<&'a str>, NetworkError> {
        let (tokens, mut depth) = (self.until(end)?, 0);
        let pieces = tokens.split(|token| {
            depth = (depth + token.nesting()).max(0);
            depth == 0 && token.is_one_of(separators)
        });
        let names: Vec<_> = pieces.filter_map(|piece| self.name(piece)).collect();
        let words = tokens.iter().filter(|token| !token.is_one_of(separators));
        let words: Option<Vec<_>> = words.map(|token| token.is_word.then_some(token.text)).collect();
        Ok(words.filter(|words| !fits(&names) && fits(words)).unwrap_or(names))
    }

    fn skip_properties(&mut self) {
        while self.skip("property") {
            while self.take_if(|token| token.is_word || token.text != ";").is_some() {}
            self.skip(";");
        }
    }

    fn variable(&mut self, network: &Network) -> Result<Node, NetworkError> {
        let name = self.title("a variable's name")?;
        if network.variables().any(|known| known == name) {
            return Err(self.error(format!("`{name}` is declared twice")));
        }
        self.skip_properties();
        ["type", "discrete", "["].into_iter().try_for_each(|text| self.expect(text))?;
        let count = self.word("the number of states")?;
        ["]", "{"].into_iter().try_for_each(|text| self.expect(text))?;
        let states = self.names(",", "}", |states| count.parse() == Ok(states.len()))?;
        if states.is_empty() || count.parse() != Ok(states.len()) {
            return Err(self.error(format!("`{name}` is said to have {count} states, but lists {}", states.len())));
        }
        if let Some(twice) = repeated(&states) {
            return Err(self.error(format!("`{name}` lists the state `{twice}` twice")));
        }
        self.skip(";");
        self.skip_properties();
        self.expect("}")?;
        let states = states.into_iter().map(String::from).collect();
        Ok(Node { name: name.into(), states, parents: Vec::new(), table: Vec::new() })
    }

    fn probability(&mut self, network: &mut Network) -> Result<(), NetworkError> {
        self.expect("(")?;
        let is_declared = |name: &&str| network.variables().any(|known| known == *name);
        let names = self.names("|,", ")", |names| names.iter().all(is_declared))?;
        let (name, parent_names) =
            names.split_first().ok_or_else(|| self.error("expected a variable's name, found `)`"))?;
        let find = |name: &&str| network.index_of(name).map_err(|error| self.error(error));
        let (child, parents) = (find(name)?, parent_names.iter().map(find).collect::<Result<Vec<_>, _>>()?);
        if let Some(twice) = repeated(parent_names) {
            return Err(self.error(format!("`{name}` has the parent `{twice}` twice")));
        }
        if !network.nodes[child].table.is_empty() {
            return Err(self.error(format!("`{name}` has two `probability` blocks")));
        }
        network.nodes[child].parents = parents;
        network.nodes[child].table = self.table(network, &network.nodes[child])?;
        Ok(())
    }

    fn table(&mut self, network: &Network, node: &Node) -> Result<Vec<f64>, NetworkError> {
        let (name, width, first_line) = (&node.name, node.states.len(), self.line);
        let sizes = node.parents.iter().map(|&parent| network.nodes[parent].states.len());
        let height = table_size(sizes.chain([width])).map_err(|error| self.error(error))? / width;
        let describe = |row: usize| match node.parents.len() {
            0 => format!("the table of `{name}`"),
            _ => format!("the row ({}) of `{name}`", row_label(network, node, row)),
        };
        let (mut rows, mut default) = (vec![None; height], None);
        let mut set = |reader: &Self, row: usize, values: Vec<f64>| {
            reader.check_sum(&values, &describe(row))?;
            rows[row].replace(values).map_or(Ok(()), |_| Err(reader.error(format!("{} is given twice", describe(row)))))
        };
        self.expect("{")?;
        self.skip_properties();
        while !self.skip("}") {
            if self.skip("table") {
                // Here the variable's own state counts slowest.
                let values = self.numbers(width * height)?;
                (0..height)
                    .try_for_each(|row| set(self, row, values[row..].iter().step_by(height).copied().collect()))?;
            } else if self.skip("default") {
                let values = self.numbers(width)?;
                self.check_sum(&values, &format!("the default row of `{name}`"))?;
                default = Some(values);
            } else if self.skip("(") {
                let (row, values) = (self.row_index(network, node)?, self.numbers(width)?);
                set(self, row, values)?;
            } else {
                return Err(self.unexpected("`table`, `default`, a row in brackets or `}`"));
            }
            self.skip_properties();
        }
        let mut table = Vec::with_capacity(width * height);
        for (row, values) in rows.iter().enumerate() {
            let missing =
                || NetworkError::Malformed { line: first_line, cause: format!("{} is missing", describe(row)) };
            table.extend(values.as_ref().or(default.as_ref()).ok_or_else(missing)?);
        }
        Ok(table)
    }

    fn row_index(&mut self, network: &Network, node: &Node) -> Result<usize, NetworkError> {
        let states = self.names(",", ")", |states| states.len() == node.parents.len())?;
        if states.len() != node.parents.len() {
            let (name, parents) = (&node.name, node.parents.len());
            return Err(
                self.error(format!("this row names {} states, but `{name}` has {parents} parents", states.len()))
            );
        }
        node.parents.iter().zip(states).try_fold(0, |row, (&parent, state)| {
            let parent = &network.nodes[parent];
            Ok(row * parent.states.len() + parent.state(state).map_err(|error| self.error(error))?)
        })
    }

    fn numbers(&mut self, count: usize) -> Result<Vec<f64>, NetworkError> {
        let mut words = Vec::new();
        while let Some(word) = self.take_if(|token| token.is_word) {
            words.push(word);
            self.skip(",");
        }
        self.expect(";")?;
        if words.len() != count {
            return Err(self.error(format!("expected {count} probabilities, found {}", words.len())));
        }
        let parse = |word: &str| word.parse().ok().filter(|number| (0.0..=1.0).contains(number));
        let refuse = |word: &str| self.error(format!("`{word}` is not a probability from 0 to 1"));
        words.into_iter().map(|word| parse(word).ok_or_else(|| refuse(word))).collect()
    }

    fn check_sum(&self, values: &[f64], what: &str) -> Result<(), NetworkError> {
        let sum: f64 = values.iter().sum();
        // No more rounding than pgmpy allows.
        if sums_to_one(values, 0.01) {
            return Ok(());
        }
        Err(self.error(format!("{what} sums to {}, not 1", (sum * 1e9).round() / 1e9)))
    }
}

fn repeated<'a>(words: &[&'a str]) -> Option<&'a str> {
    let mut seen = std::collections::BTreeSet::new();
    words.iter().copied().find(|word| !seen.insert(*word))
}

/// A name, in quotes if it needs them. BIF has no escape for a quote within quotes.
fn spelled(name: &str) -> String {
    let is_plain = !name.is_empty() && !name.contains(ends_word) && !name.starts_with('/');
    if is_plain || name.contains('"') { name.to_owned() } else { format!("\"{name}\"") }
}

fn listed<'a>(names: impl Iterator<Item = &'a String>) -> String {
    names.map(|name| spelled(name)).collect::<Vec<_>>().join(", ")
}

/// The parents' states that a row stands for.
fn row_label(network: &Network, node: &Node, mut row: usize) -> String {
    let mut states = Vec::new();
    for parent in node.parents.iter().rev().map(|&parent| &network.nodes[parent]) {
        states.push(&parent.states[row % parent.states.len()]);
        row /= parent.states.len();
    }
    listed(states.into_iter().rev())
}

pub(super) fn write(network: &Network, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    writeln!(f, "network {} {{\n}}", spelled(&network.name))?;
    for Node { name, states, .. } in &network.nodes {
        let (name, count, states) = (spelled(name), states.len(), listed(states.iter()));
        writeln!(f, "variable {name} {{\n  type discrete [ {count} ] {{ {states} }};\n}}")?;
    }
    for node in &network.nodes {
        let parents = listed(node.parents.iter().map(|&parent| &network.nodes[parent].name));
        let bar = if parents.is_empty() { "" } else { " | " };
        writeln!(f, "probability ( {}{bar}{parents} ) {{", spelled(&node.name))?;
        for (row, values) in node.table.chunks(node.states.len()).enumerate() {
            let label =
                if parents.is_empty() { "table".into() } else { format!("({})", row_label(network, node, row)) };
            writeln!(
                f,
                "  {label} {};",
                values.iter().map(|value| format!("{value:?}")).collect::<Vec<_>>().join(", ")
            )?;
        }
        writeln!(f, "}}")?;
    }
    Ok(())
}
