//! Tables: their declarations, and look-ups in them.

use super::{Parsed, Parser};
use crate::syntax::{ExprKind, Name, TableDeclaration};

impl Parser<'_> {
    /// Takes what follows `table`.
    pub(super) fn table(&mut self) -> Parsed<TableDeclaration> {
        let name = self.any_name("the table's name")?;
        let fields = self.fields("declare fields as in `table Limits { card: text, daily: float } by card`")?;
        let mut table = TableDeclaration { name, fields, key: Vec::new(), file: None };
        loop {
            let start = self.here().start;
            if table.key.is_empty() && self.eat("by") {
                table.key = self.separated(",", |parser| parser.dotted_name("a field's name"))?;
            } else if table.file.is_none() && self.eat("from") {
                let file = self.text("a file's name", "write `from \"limits.csv\"`")?;
                table.file = Some(self.node(start, file));
            } else if table.key.is_empty() {
                return Err(self.expected("`by`", "name the fields of its key, as in `by card`"));
            } else {
                return Ok(table);
            }
        }
    }

    /// Takes `[card].daily`.
    pub(super) fn lookup(&mut self, table: Name) -> Parsed<Option<ExprKind>> {
        let key = self.bracketed(|parser| parser.separated(",", Self::expression))?;
        if key.is_some() && !self.is_at(".") {
            let help = "write `Limits[card].daily` for a table's field, and `` `answers.0` `` for an item of a list";
            return Err(self.expected("`.` and a field", help));
        }
        let field = self.members()?;
        Ok(key.map(|key| ExprKind::Lookup { table, key, field }))
    }
}
