//! Declares tables and parameters, and resolves what reads them.

use std::{ops::Range, path::Path};

use cep_core::{
    Kind, TableSchema, Text,
    expr::{Access, Builtin, Expr, Kinds, Op, Returns},
};

use super::{
    declarations,
    definitions::{Definitions, LetDefinition},
    list_origin::ListOrigin,
    resolver::{Resolver, Typed, joined},
};
use crate::syntax::{self, Diagnostic, ExprKind, FieldType, File, Name, TableDeclaration};

impl Definitions {
    /// Declares a file's parameters and tables, and gives their mistakes.
    pub fn add_variables(&mut self, file: &File) -> Vec<Diagnostic> {
        let mut mistakes = Vec::new();
        for parameter in &file.parameters {
            self.lets.insert(parameter.name.value.clone(), LetDefinition { value: None, reads_one_event: true });
            match &parameter.value.value {
                ExprKind::Literal(literal) => {
                    self.variables.add_parameter(parameter.name.value.clone(), literal.0.clone())
                }
                _ => {
                    let mistake =
                        self.source.error(parameter.value.range.clone(), "a parameter's value must be a literal");
                    mistakes.push(
                        mistake.with_help("write a number, text, a duration, `true` or `false`; compute with `let`"),
                    );
                }
            }
        }
        for table in &file.tables {
            let schema =
                self.schema(table, &mut |range, message| mistakes.push(self.source.error(range.clone(), message)));
            self.variables.add_table(schema);
        }
        mistakes
    }

    fn schema(&self, table: &TableDeclaration, refuse: &mut dyn FnMut(&Range<usize>, String)) -> TableSchema {
        let mut fields: Vec<(Text, Kind)> = Vec::new();
        for field in &table.fields {
            let is_uncertain = field.error.is_some() || !field.biases.is_empty() || field.classes.is_some();
            if is_uncertain || field.field_type.value == FieldType::Probability {
                refuse(&field.name.range, "a table's fields are exact".to_owned());
            } else if fields.iter().any(|(earlier, _)| *earlier == field.name.value) {
                refuse(&field.name.range, format!("the field `{}` is declared twice", field.name.value));
            }
            fields.push((field.name.value.clone(), declarations::kind(field)));
        }
        for (place, name) in table.key.iter().enumerate() {
            match fields.iter().position(|(known, _)| *known == name.value) {
                Some(at) if at >= place => fields[place..=at].rotate_right(1),
                Some(_) if table.key[..place].contains(name) => {
                    refuse(&name.range, format!("`{}` is in the key twice", name.value))
                }
                Some(_) => {}
                None => {
                    refuse(&name.range, super::unknown("field", name, fields.iter().map(|(known, _)| known.as_str())))
                }
            }
        }
        let beside = Path::new(self.source.file_at(table.name.range.start).1).parent().unwrap_or(Path::new(""));
        TableSchema {
            name: table.name.value.clone(),
            key_width: table.key.len().min(fields.len()),
            fields,
            holds_networks: false,
            single_fields: Vec::new(),
            file: table.file.as_ref().map(|file| beside.join(file.as_str())),
        }
    }
}

impl<'a> Resolver<'a> {
    /// What reads a parameter or a table. If there is no such thing, that has been reported.
    pub fn variable(&mut self, access: Access, operands: Vec<Expr>) -> Typed {
        let Some(function) = self.definitions.variables.function(access.clone()) else { return Typed::broken() };
        self.used_tables.push(access);
        let kinds = if let Returns::Always(kinds) = function.signature().result { kinds } else { Kinds::ANY };
        Typed::new(Expr::Apply(Op::Call(function), operands.into()), kinds)
    }

    /// The table with a name, whose key must have so many fields.
    fn table(&mut self, name: &Name, key_width: usize, range: &Range<usize>) -> Option<&'a TableSchema> {
        let variables = &self.definitions.variables;
        let Some(schema) = variables.schema(name) else {
            let known = variables.tables().map(|(schema, _)| schema.name());
            let help = "declare it with `table`; values are listed in brackets, as in `in (1, 2)`, and `tags = \"a\"` looks in a list";
            self.refuse(&name.range, super::unknown("table", name, known), help);
            return None;
        };
        if schema.key_width != key_width {
            let key: Vec<_> = schema.fields[..schema.key_width].iter().map(|(name, _)| name.as_str()).collect();
            let message = format!(
                "the key of `{}` is {}, but this gives it {key_width}",
                name.value,
                super::listed(&key, "empty")
            );
            self.refuse(range, message + if key_width == 1 { " value" } else { " values" }, "");
            return None;
        }
        Some(schema)
    }

    /// Checks a value against a field of a table's key. As in a join, an id may be a number on one side and text on the other.
    fn table_key(&mut self, typed: &mut Typed, kind: Kind, range: &Range<usize>) {
        let (kinds, ids) = (Kinds::of(kind), Kinds::NUMBER | Kinds::TEXT);
        if kinds.overlaps(ids) && typed.kinds.overlaps(ids) {
            typed.uses.iter().for_each(|&used| self.uses[used].is_joined |= kind.is_number());
        } else if self.comparable(typed.kinds, kinds, range) {
            self.narrow(typed, kinds, range);
        }
    }

    /// `Limits[card].daily`
    pub fn lookup(&mut self, table: &Name, key: &[syntax::Expr], field: &[Name], range: &Range<usize>) -> Typed {
        let mut values: Vec<_> = key.iter().map(|part| self.value(part)).collect();
        let Some(schema) = self.table(table, key.len(), range) else { return Typed::broken() };
        for ((typed, written), (_, kind)) in values.iter_mut().zip(key).zip(&schema.fields) {
            self.table_key(typed, *kind, &written.range);
            self.require_single(typed, "a table's key", range);
        }
        let (field, names) = (joined(field), Vec::from_iter(schema.fields.iter().map(|(name, _)| name.as_str())));
        if !names.contains(&field.as_str()) {
            let help = format!("`{}` has {}", table.value, super::listed(&names, "no fields"));
            self.refuse(range, super::unknown("field", &field, names), help);
        }
        let cells = vec![(table.value.clone(), field.as_str().into())];
        let typed = self
            .variable(Access::Field(table.value.clone(), field.into()), values.into_iter().map(|it| it.expr).collect());
        Typed { list: ListOrigin { is_possible: true, cells, ..ListOrigin::default() }, ..typed }
    }

    /// `card in Limits`
    pub fn table_membership(&mut self, subject: &syntax::Expr, table: &Name, range: &Range<usize>) -> Typed {
        let mut typed = self.value(subject);
        let Some(schema) = self.table(table, 1, range) else { return Typed::broken() };
        self.table_key(&mut typed, schema.fields[0].1, range);
        self.variable(Access::Member(table.value.clone()), vec![typed.expr])
    }

    /// `in_network(ip, Offices)`, if a call is that. Fixed networks and more tables may stand beside the table.
    pub fn in_table_of_networks(
        &mut self,
        function: &Name,
        arguments: &[syntax::Expr],
        range: &Range<usize>,
    ) -> Option<Typed> {
        let definitions = self.definitions;
        let (address, networks) = arguments
            .split_first()
            .filter(|_| function.value == "in_network" && !definitions.functions.is_hosts(function))?;
        let (mut tables, mut others) = (Vec::new(), vec![address]);
        for network in networks {
            match &network.value {
                ExprKind::Path(path) if path.len() == 1 && definitions.variables.schema(&path[0]).is_some() => {
                    tables.push(&path[0])
                }
                _ => others.push(network),
            }
        }
        tables.first()?;
        let mut tests = Vec::from_iter(
            (others.len() > 1).then(|| self.call_builtin(function, Builtin::InNetwork, &others, range).expr),
        );
        for table in tables {
            let mut typed = self.value(address);
            self.require(&mut typed, Kinds::TEXT, "`in_network` needs", &address.range, range);
            if self.table(table, 1, range).is_some_and(|schema| schema.fields[0].1 != Kind::Text) {
                self.refuse(&table.range, "a table of networks needs a key that is `text`", "");
            }
            tests.push(self.variable(Access::Networks(table.value.clone()), vec![typed.expr]).expr);
        }
        let any = <[Expr; 1]>::try_from(tests).map_or_else(|all| Expr::Apply(Op::Or, all.into()), |[only]| only);
        Some(Typed::new(any, Kinds::BOOL))
    }
}
