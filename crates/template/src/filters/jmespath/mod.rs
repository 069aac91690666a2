//! The `json_query` filter: JMESPath. The crates that offer it sort a dict's keys, and templates rely on their order.

mod functions;
mod parse;

use std::cmp::Ordering;

use natron_data::{List, Result, Value, bail};
use natron_jinja::{Vm, defined, python};

use self::parse::Node;

pub(super) fn search(vm: &mut Vm, expression: &str, data: &Value) -> Result<Value> {
    defined(data).and(data.check_size())?;
    evaluate(vm, &parse::parse(expression)?, data)
}

/// Unlike in Python, zero is true.
fn is_true(value: &Value) -> bool {
    value.is_truthy() || is_number(value)
}

fn is_number(value: &Value) -> bool {
    matches!(value, Value::Int(_) | Value::BigInt(_) | Value::Float(_))
}

fn each(vm: &mut Vm, node: &Node, items: &[Value]) -> Result<Vec<Value>> {
    items.iter().map(|item| evaluate(vm, node, item)).collect()
}

fn evaluate(vm: &mut Vm, node: &Node, value: &Value) -> Result<Value> {
    vm.spend(1)?;
    Ok(match (node, value) {
        (Node::Current, _) => value.clone(),
        (Node::Literal(literal), _) => literal.clone(),
        (Node::Then(pair), _) => evaluate(vm, &pair[0], value).and_then(|first| evaluate(vm, &pair[1], &first))?,
        (Node::Not(operand), _) => (!is_true(&evaluate(vm, operand, value)?)).into(),
        (Node::Binary(operator, pair), _) => binary(vm, operator, pair, value)?,
        (Node::Call(name, arguments), _) => functions::call(vm, name, arguments, value)?,
        (Node::Reference(_), _) => bail!("`&` is only for a function's argument"),
        (_, Value::None) => Value::None,
        (Node::List(items), _) => {
            items.iter().map(|item| evaluate(vm, item, value)).collect::<Result<Vec<_>>>()?.into()
        }
        (Node::Dict(entries), _) => Value::Dict(
            entries.iter().map(|(name, item)| Ok((name, evaluate(vm, item, value)?))).collect::<Result<_>>()?,
        ),
        (Node::Field(name), Value::Dict(dict)) => dict.get(&**name).into(),
        (Node::Values, Value::Dict(dict)) => dict.values().into(),
        (Node::Slice(bounds), Value::List(_)) => python::slice(value, bounds)?,
        (_, Value::List(list)) => of_list(vm, node, list.to_vec())?,
        _ => Value::None,
    })
}

fn of_list(vm: &mut Vm, node: &Node, items: Vec<Value>) -> Result<Value> {
    Ok(Value::List(match node {
        Node::Project(node) => each(vm, node, &items)?.into_iter().filter(|item| !item.is_none()).collect(),
        Node::Filter(condition) => each(vm, condition, &items)?
            .iter()
            .zip(items)
            .filter(|(verdict, _)| is_true(verdict))
            .map(|(_, item)| item)
            .collect(),
        Node::Flatten => {
            items.into_iter().flat_map(|item| item.as_list().map_or_else(|| vec![item.clone()], List::to_vec)).collect()
        }
        Node::Index(index) => {
            let index = if *index < 0 { index + items.len() as i64 } else { *index };
            return Ok(usize::try_from(index).ok().and_then(|index| items.get(index)).into());
        }
        _ => return Ok(Value::None),
    }))
}

fn binary(vm: &mut Vm, operator: &str, [left, right]: &[Node; 2], value: &Value) -> Result<Value> {
    let left = evaluate(vm, left, value)?;
    if matches!(operator, "||" | "&&") {
        return if is_true(&left) == (operator == "||") { Ok(left) } else { evaluate(vm, right, value) };
    }
    let right = evaluate(vm, right, value)?;
    let is_equal = left == right && is_number(&left) == is_number(&right);
    let order = match (left.as_str(), right.as_str()) {
        (Some(left), Some(right)) => Some(left.cmp(right)),
        _ if is_number(&left) && is_number(&right) => left.as_float().partial_cmp(&right.as_float()),
        _ => None,
    };
    Ok(match operator {
        "==" => is_equal.into(),
        "!=" => (!is_equal).into(),
        "<" => order.map(Ordering::is_lt).into(),
        "<=" => order.map(Ordering::is_le).into(),
        ">" => order.map(Ordering::is_gt).into(),
        _ => order.map(Ordering::is_ge).into(),
    })
}
