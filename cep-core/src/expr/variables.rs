//! Parameters and tables: what expressions read that can be replaced while they run.
//!
//! Each lives in a cell, and an expression reads it through a function that holds the cell. Whoever wants to replace one
//! takes a [detached](Variables::detached) copy first, and [binds](Variables::bind) its expressions to that.

use std::{
    collections::BTreeMap,
    sync::{Arc, PoisonError, RwLock, RwLockReadGuard},
};

use super::{
    Access, Expr, Function, Kinds, Need, OnLists, Op, Probe, Returns, Signature,
    functions::{Arguments, BoxedFunction, ScalarFunction},
    lane::{Lane, Operand},
    table::{Table, TableError, TableSchema},
};
use crate::{Kind, Text, Value};

/// Why a parameter cannot be set.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("parameter `{}`: {cause}", .name.escape_debug())]
pub struct ParameterError {
    name: Text,
    cause: String,
}

impl ParameterError {
    #[doc(hidden)]
    pub fn new(name: &str, cause: String) -> Self {
        Self { name: name.into(), cause }
    }
}

#[derive(Clone, Debug, Default)]
struct Cell<T>(Arc<RwLock<T>>);

impl<T: Clone> Cell<T> {
    fn new(value: T) -> Self {
        Self(Arc::new(value.into()))
    }

    #[inline]
    fn read(&self) -> RwLockReadGuard<'_, T> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn replace(&self, value: T) -> T {
        std::mem::replace(&mut self.0.write().unwrap_or_else(PoisonError::into_inner), value)
    }
}

impl Cell<Option<Value>> {
    #[inline]
    fn get_or(&self, declared: &Value) -> Value {
        self.read().as_ref().unwrap_or(declared).clone()
    }
}

/// The parameters and tables of some rules, with their present values. Clones share those.
#[derive(Clone, Debug, Default)]
pub struct Variables {
    /// Each with the literal that declares it, which holds until it is set.
    parameters: BTreeMap<Text, (Value, Cell<Option<Value>>)>,
    tables: BTreeMap<Text, (TableSchema, Cell<Option<Table>>)>,
}

impl Variables {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.parameters.is_empty() && self.tables.is_empty()
    }

    /// Declares a parameter.
    pub fn add_parameter(&mut self, name: Text, value: Value) {
        self.parameters.insert(name, (value, Cell::default()));
    }

    /// Declares a table, which has no rows yet.
    pub fn add_table(&mut self, schema: TableSchema) {
        self.tables.insert(schema.name.clone(), (schema, Cell::default()));
    }

    /// Notes that a table's keys are taken for networks.
    pub fn expect_networks(&mut self, table: &str) {
        self.tables.get_mut(table).into_iter().for_each(|(schema, _)| schema.holds_networks = true);
    }

    /// Notes that a table's field is used where no list can stand.
    pub fn expect_single(&mut self, table: &str, field: Text) {
        if let Some((schema, _)) =
            self.tables.get_mut(table).filter(|(schema, _)| !schema.single_fields.contains(&field))
        {
            schema.single_fields.push(field);
        }
    }

    /// Each parameter with its value, by name.
    pub fn parameters(&self) -> impl Iterator<Item = (&Text, Value)> {
        self.parameters.iter().map(|(name, (declared, cell))| (name, cell.get_or(declared)))
    }

    /// Each table with its rows, if it has been given any, by name.
    pub fn tables(&self) -> impl Iterator<Item = (&TableSchema, Option<Table>)> {
        self.tables.values().map(|(schema, cell)| (schema, cell.read().clone()))
    }

    /// The value of a parameter.
    pub fn parameter(&self, name: &str) -> Option<Value> {
        self.parameters.get(name).map(|(declared, cell)| cell.get_or(declared))
    }

    /// The declaration of a table.
    pub fn schema(&self, table: &str) -> Option<&TableSchema> {
        self.tables.get(table).map(|(schema, _)| schema)
    }

    /// Replaces the value of a parameter by one of its kind.
    pub fn set_parameter(&self, name: &str, value: Value) -> Result<(), ParameterError> {
        let refusal = |cause: String| ParameterError::new(name, cause);
        let (declared, cell) = self.parameters.get(name).ok_or_else(|| refusal("no `param` declares it".to_owned()))?;
        let is_number = value.kind().is_some_and(Kind::is_number);
        let (wanted, fitting) = match declared {
            _ if declared.is_wide_number() && value.is_wide_number() => ("", Some(value.clone())),
            Value::Int(_) | Value::Text(_) if declared.as_str().is_none() || declared.is_wide_number() => {
                ("a whole number", value.as_i64().filter(|_| is_number).map(Value::Int))
            }
            Value::Float(_) => ("a number", value.as_f64().filter(|_| is_number).map(Value::Float)),
            Value::Bool(_) => ("true or false", value.as_bool().map(Value::Bool)),
            Value::Duration(_) => ("a duration such as 90s", value.as_span().map(Value::Duration)),
            _ if declared.as_time().is_some() => ("a time", value.as_time().map(|_| value.to_string().into())),
            _ => ("text", value.as_str().map(Value::from)),
        };
        cell.replace(Some(
            fitting.ok_or_else(|| refusal(format!("it holds {wanted}, which {:?} is not", value.to_string())))?,
        ));
        Ok(())
    }

    /// Replaces the rows of a table, and gives back the old ones.
    pub fn set_table(&self, table: Table) -> Result<Option<Table>, TableError> {
        let declared = self.tables.get(table.name());
        let (schema, cell) = declared.ok_or_else(|| TableError::new(table.name(), "the rules do not declare it"))?;
        table.check_fits(schema)?;
        Ok(cell.replace(Some(table)))
    }

    /// Gives each that has not been set the value of an older one that is declared alike.
    pub fn inherit(&self, older: &Self) {
        for (name, (declared, cell)) in self.parameters.iter().filter(|(_, (_, cell))| cell.read().is_none()) {
            let is_alike = |(other, _): &&(Value, _)| other.kind() == declared.kind() && other == declared;
            cell.replace(older.parameters.get(name).filter(is_alike).and_then(|(_, cell)| cell.read().clone()));
        }
        for (name, (schema, cell)) in self.tables.iter().filter(|(_, (_, cell))| cell.read().is_none()) {
            let rows = older.tables.get(name).and_then(|(_, cell)| cell.read().clone());
            cell.replace(rows.filter(|rows| rows.check_fits(schema).is_ok()));
        }
    }

    /// Takes the present value of each namesake among others, if it fits.
    pub fn follow(&self, others: &Self) {
        others.parameters().for_each(|(name, value)| _ = self.set_parameter(name, value));
        others.tables().filter_map(|(_, rows)| rows).for_each(|rows| _ = self.set_table(rows));
    }

    /// A copy whose values can be replaced without touching these.
    #[must_use]
    pub fn detached(&self) -> Self {
        let mut copy = self.clone();
        copy.parameters.values_mut().for_each(|(_, cell)| *cell = Cell::new(cell.clone().read().clone()));
        copy.tables.values_mut().for_each(|(_, cell)| *cell = Cell::new(cell.clone().read().clone()));
        copy
    }

    /// The function that reads one of these, unless there is no such thing.
    pub fn function(&self, access: Access) -> Option<Function> {
        let table = || self.tables.get(access.name());
        let (arity, kinds, body): (_, _, BoxedFunction) = match &access {
            Access::Parameter(name) => {
                let (declared, cell) = self.parameters.get(name)?;
                let (kinds, declared, cell) = (Kinds::of_value(declared), declared.clone(), cell.clone());
                (0, kinds, Box::new(move |_: Arguments<'_>| Some(cell.get_or(&declared))))
            }
            Access::Field(_, field) => {
                let (schema, cell) = table()?;
                let place = schema.fields.iter().position(|(name, _)| name == field)?;
                (schema.key_width, Kinds::of(schema.fields[place].1), Box::new(Lookup(cell.clone(), place)))
            }
            Access::Member(_) => {
                let has =
                    |table: &Table, key: &Value| key.kind().map(|_| table.get(std::slice::from_ref(key)).is_some());
                (1, Kinds::BOOL, Box::new(Membership(table()?.1.clone(), has)))
            }
            Access::Networks(_) => {
                let has = |table: &Table, address: &Value| table.networks().ok()?.hold(address);
                (1, Kinds::BOOL, Box::new(Membership(table()?.1.clone(), has)))
            }
        };
        let on_lists = if matches!(access, Access::Field(..)) { OnLists::Refuses } else { OnLists::Takes };
        let signature = Signature::new(arity..=arity, &[Kinds::ANY], Returns::Always(kinds)).on_lists(on_lists);
        Some(Function::of_variable(access, signature, body))
    }

    /// An expression that reads these, in the place of those that it was compiled with.
    pub fn bind(&self, expr: &Expr) -> Expr {
        expr.rewritten(&mut |part| {
            let Expr::Apply(Op::Call(function), operands) = part else { return None };
            Some(Expr::Apply(Op::Call(self.function(function.access()?.clone())?), Arc::clone(operands)))
        })
    }
}

/// Reads the field at a place of the row with a key.
struct Lookup(Cell<Option<Table>>, usize);

impl Lookup {
    #[inline]
    fn find(&self, table: &Option<Table>, key: &[Value]) -> Option<Value> {
        Some(table.as_ref()?.get(key)?[self.1].clone())
    }
}

impl ScalarFunction for Lookup {
    fn call(&self, arguments: Arguments<'_>) -> Option<Value> {
        // A key may read this table too, so it is worked out before the lock is taken.
        if arguments.count == 1 {
            let key = [arguments.get(0)];
            return self.find(&self.0.read(), &key);
        }
        let key: Vec<_> = arguments.all().collect();
        self.find(&self.0.read(), &key)
    }

    fn call_on_columns<'a>(&self, argument: &dyn Fn(usize) -> Operand<'a>, len: usize, out: &mut Lane) -> bool {
        let table = self.0.read();
        let columns: Vec<_> = (0..table.as_ref().map_or(0, Table::key_width)).map(argument).collect();
        let mut key = vec![Value::Missing; columns.len()];
        out.set_values((0..len).map(|offset| {
            key.iter_mut().zip(&columns).for_each(|(value, column)| *value = column.value(offset));
            self.find(&table, &key).unwrap_or_default()
        }));
        true
    }
}

struct Membership<F>(Cell<Option<Table>>, F);

impl<F: Fn(&Table, &Value) -> Option<bool> + Send + Sync> Membership<F> {
    #[inline]
    fn accepts(&self, table: &Option<Table>, value: &Value) -> Option<bool> {
        value.any_item(|item| self.1(table.as_ref()?, item))
    }
}

impl<F: Fn(&Table, &Value) -> Option<bool> + Send + Sync> ScalarFunction for Membership<F> {
    fn call(&self, arguments: Arguments<'_>) -> Option<Value> {
        let value = arguments.get(0);
        self.accepts(&self.0.read(), &value).map(Value::Bool)
    }

    fn call_on_columns<'a>(&self, argument: &dyn Fn(usize) -> Operand<'a>, len: usize, out: &mut Lane) -> bool {
        let table = self.0.read();
        out.set_tested(argument(0), len, |value| self.accepts(&table, value));
        true
    }

    fn need(&self, _: &[Expr], _: bool) -> Option<Need<Probe>> {
        Some(Need::Atom(Probe::Present))
    }
}
