//! A type's methods, by name.

use natron_data::{Result, Value};

use crate::{Args, Vm};

pub(super) type Function<T> = fn(&mut Vm, &T, Args) -> Result<Value>;
pub(super) type Table<T> = &'static [(&'static str, Function<T>)];

pub(super) fn find<T: ?Sized>(table: Table<T>, name: &str) -> Option<Function<T>> {
    table.iter().find(|(known, _)| *known == name).map(|(_, function)| *function)
}
