//! Python's `zip` and `itertools`.

use natron_data::{Result, Value, bail};
use natron_jinja::limits::check_items;
use natron_jinja::python::{self, collect, generator};
use natron_jinja::{Args, Vm};

use super::{Table, with_value};

pub(super) const FILTERS: Table = &[
    ("zip", |_, value, mut args| {
        let strict = args.take("strict").flag()?;
        let columns = columns(value, args)?;
        if strict && columns.iter().any(|column| column.len() != columns[0].len()) {
            bail!("the lists are not equally long");
        }
        zip(&columns, columns.iter().map(Vec::len).min(), &Value::None)
    }),
    ("zip_longest", |_, value, mut args| {
        let fill = args.take("fillvalue").or(());
        let columns = columns(value, args)?;
        zip(&columns, columns.iter().map(Vec::len).max(), &fill)
    }),
    ("compress", |_, value, args| {
        let pairs = collect(&value)?.into_iter().zip(collect(&args.one("selectors")?)?);
        Ok(all_of(pairs.filter(|(_, selector)| selector.is_truthy()).map(|(item, _)| item).collect()))
    }),
    ("product", |vm, value, mut args| {
        let repeat = args.take("repeat").size_or(1)?;
        let columns = columns(value, args)?;
        let count = columns.len().saturating_mul(repeat);
        check_items(count)?;
        choices(vm, &columns.iter().map(Vec::as_slice).cycle().take(count).collect::<Vec<_>>(), |_, _| true)
    }),
    ("permutations", |vm, value, args| selections(vm, &value, args, |chosen, next| !chosen.contains(&next))),
    ("combinations", |vm, value, args| selections(vm, &value, args, |chosen, next| chosen.last() < Some(&next))),
    ("combinations_with_replacement", |vm, value, args| {
        selections(vm, &value, args, |chosen, next| chosen.last() <= Some(&next))
    }),
];

/// Whether an index may follow those chosen so far.
type Rule = fn(&[usize], usize) -> bool;

fn columns(value: Value, args: Args) -> Result<Vec<Vec<Value>>> {
    with_value(value, args).rest()?.iter().map(collect).collect()
}

fn all_of(items: Vec<Value>) -> Value {
    generator(|out| {
        *out = items;
        Ok(())
    })
}

fn zip(columns: &[Vec<Value>], length: Option<usize>, fill: &Value) -> Result<Value> {
    let row = |index| python::tuple(columns.iter().map(|column| column.get(index).unwrap_or(fill)).cloned().collect());
    (0..length.unwrap_or(0)).map(row).collect::<Result<_>>().map(all_of)
}

fn selections(vm: &mut Vm, value: &Value, args: Args, allows: Rule) -> Result<Value> {
    let [size] = args.bind(["r"])?;
    let items = collect(value)?;
    let size = size.some().map_or(Ok(items.len()), |size| size.size())?;
    check_items(size).and_then(|()| choices(vm, &vec![&items[..]; size], allows))
}

/// Each way to take one item from each column that the rule allows, in order.
fn choices(vm: &mut Vm, columns: &[&[Value]], allows: Rule) -> Result<Value> {
    let (mut rows, mut chosen, mut from) = (Vec::new(), Vec::<usize>::new(), 0);
    loop {
        vm.spend(1 + chosen.len())?;
        match columns.get(chosen.len()).map(|column| (from..column.len()).find(|next| allows(&chosen, *next))) {
            Some(Some(next)) => {
                chosen.push(next);
                from = 0;
                continue;
            }
            Some(None) => {}
            None => {
                rows.push(python::tuple(columns.iter().zip(&chosen).map(|(column, at)| column[*at].clone()).collect())?)
            }
        }
        let Some(last) = chosen.pop() else { return Ok(all_of(rows)) };
        from = last + 1;
    }
}
