//! Rules with other values for their parameters and tables.

use std::sync::Arc;

use cep_core::{
    Table, TableError, TableSchema, Value,
    expr::{Access, Expr, Op, ParameterError, Variables},
};

use super::{Rules, rules::RulesContents};
use crate::{
    automaton::Pattern,
    syntax::{self, ExprKind, Source, did_you_mean},
};

/// "no `table` declares it; did you mean `Limits`?"
fn undeclared<'a>(word: &str, name: &str, known: impl Iterator<Item = &'a str>) -> String {
    let close = did_you_mean(name, known).map(|close| format!("; did you mean `{close}`?"));
    format!("no `{word}` declares it{}", close.unwrap_or_default())
}

impl Rules {
    /// Each parameter with its value, by name.
    pub fn parameters(&self) -> impl Iterator<Item = (&str, Value)> {
        self.variables().parameters().map(|(name, value)| (name.as_str(), value))
    }

    /// These rules with another value for a parameter.
    ///
    /// ```
    /// # use cep_automata::Rules;
    /// let rules = Rules::parse("param limit = 100  pattern Large { match Buy(amount > limit) }")?;
    /// assert!(rules.with_parameter("limit", 250)?.parameters().eq([("limit", 250.into())]));
    /// assert!(rules.with_parameter("limit", "high").is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If there is no such parameter, or the value is of another kind.
    pub fn with_parameter(&self, name: &str, value: impl Into<Value>) -> Result<Self, ParameterError> {
        self.parameter(name)?;
        let rules = self.detached();
        rules.variables().set_parameter(name, value.into()).map(|()| rules)
    }

    /// The same for a value as a person writes it: a literal of the language, where text needs no quotes.
    ///
    /// # Errors
    ///
    /// As [`with_parameter`](Self::with_parameter).
    pub fn with_written_parameter(&self, name: &str, written: &str) -> Result<Self, ParameterError> {
        let is_text = |value: &Value| value.as_str().is_some() && !value.is_wide_number();
        let takes_text = is_text(&self.parameter(name)?);
        match syntax::parse_expression(written).map(|expr| expr.value) {
            Ok(ExprKind::Literal(literal)) if !takes_text || written.starts_with('"') && written.ends_with('"') => {
                self.with_parameter(name, literal.0)
            }
            _ => self.with_parameter(name, written),
        }
    }

    fn parameter(&self, name: &str) -> Result<Value, ParameterError> {
        self.variables().parameter(name).ok_or_else(|| match self.0.definitions.lets.contains_key(name) {
            true => ParameterError::new(name, "it is a `let`, which is fixed; declare it with `param`".to_owned()),
            false => ParameterError::new(name, undeclared("param", name, self.parameters().map(|(name, _)| name))),
        })
    }

    /// The [`source`](Self::source), in which each parameter is declared with its present value.
    #[doc(hidden)]
    pub fn source_with_values(&self) -> String {
        if self.parameters().next().is_none() {
            return self.source().to_owned();
        }
        let (mut file, ..) = Source::new(Source::UNNAMED, self.source()).parse_leniently(self.functions());
        for parameter in &mut file.parameters {
            if let Some(value) = self.variables().parameter(&parameter.name.value) {
                parameter.value = syntax::build::literal(value);
            }
        }
        file.to_string()
    }

    /// The declaration of each table with its rows, if it has been given any, by name.
    pub fn tables(&self) -> impl Iterator<Item = (&TableSchema, Option<Table>)> {
        self.variables().tables()
    }

    /// The declaration of a table, which makes its rows.
    ///
    /// # Errors
    ///
    /// If there is no such table.
    pub fn table(&self, name: &str) -> Result<&TableSchema, TableError> {
        let known = self.tables().map(|(schema, _)| schema.name());
        self.variables().schema(name).ok_or_else(|| TableError::new(name, undeclared("table", name, known)))
    }

    /// These rules with these rows for the table that they were made for.
    ///
    /// ```
    /// # use cep_automata::Rules;
    /// #[derive(serde::Serialize)]
    /// struct Limit { card: &'static str, daily: f64 }
    ///
    /// let rules = Rules::parse(
    ///     "table Limits { card: text, daily: float } by card
    ///      pattern Over { match Buy(amount > Limits[card].daily) }",
    /// )?;
    /// let limits = rules.table("Limits")?.rows([Limit { card: "c1", daily: 100.0 }])?;
    /// let rules = rules.with_table(limits)?;
    /// assert!(rules.tables().all(|(_, rows)| rows.is_some()));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If these rules declare no such table, or declare it otherwise.
    pub fn with_table(&self, table: Table) -> Result<Self, TableError> {
        let rules = self.detached();
        rules.variables().set_table(table).map(|_| rules)
    }

    /// Checks that each table that a pattern reads has been given rows.
    #[doc(hidden)]
    pub fn check_tables(&self) -> Result<(), TableError> {
        let mut lacking = self.tables().filter(|(_, rows)| rows.is_none()).map(|(schema, _)| schema);
        lacking.find(|schema| self.reads(schema.name())).map_or(Ok(()), |schema| {
            Err(schema.error(match schema.file {
                Some(_) => "it has no rows yet; read its file with `portent::io::load_tables`, or give them with `Rules::with_table`",
                None => "it has no `from`, so its rows must be given with `Rules::with_table`",
            }))
        })
    }

    /// Whether some pattern reads the table or the parameter with this name.
    #[doc(hidden)]
    pub fn reads(&self, name: &str) -> bool {
        let is_it = |part: &Expr| matches!(part, Expr::Apply(Op::Call(it), _) if it.access().is_some_and(|it| it.name() == name));
        self.patterns()
            .iter()
            .chain(self.assumptions())
            .flat_map(|it| it.expressions())
            .any(|expr| expr.contains(is_it))
    }

    /// Its parameters and tables. Only whoever has [detached](Self::detached) the rules may set those.
    #[doc(hidden)]
    pub fn variables(&self) -> &Variables {
        &self.0.definitions.variables
    }

    /// The same rules, whose parameters and tables no others share.
    #[doc(hidden)]
    #[must_use]
    pub fn detached(&self) -> Self {
        if self.variables().is_empty() { self.clone() } else { self.with_variables(self.variables().detached()) }
    }

    pub(super) fn with_variables(&self, variables: Variables) -> Self {
        let mut contents = self.rewritten(|expr| variables.bind(expr));
        contents.definitions.variables = variables;
        Self(Arc::new(contents))
    }

    /// Detached rules, in which what has been given no value has that of older rules that declare it alike.
    #[doc(hidden)]
    #[must_use]
    pub fn inheriting(&self, older: &Self) -> Self {
        let rules = self.detached();
        rules.variables().inherit(older.variables());
        rules
    }

    /// The same rules with the present value of each parameter in its place, for reasoning about them.
    #[doc(hidden)]
    #[must_use]
    pub fn with_fixed_parameters(&self) -> Self {
        let fix = |part: &Expr| match part {
            Expr::Apply(Op::Call(function), _) if let Some(Access::Parameter(name)) = function.access() => {
                self.variables().parameter(name).map(Expr::Literal)
            }
            _ => None,
        };
        Self(Arc::new(self.rewritten(|expr| expr.rewritten(&mut { fix }))))
    }

    fn rewritten(&self, replace: impl Fn(&Expr) -> Expr) -> RulesContents {
        let mut contents = RulesContents::clone(&self.0);
        let may_change = |pattern: &&mut Arc<Pattern>| pattern.expressions().any(Expr::may_change);
        for pattern in contents.patterns.iter_mut().chain(&mut contents.assumptions).filter(may_change) {
            *pattern = Arc::new(pattern.rewritten(&replace));
        }
        contents
    }
}
