//! Filters for numbers.

use natron_data::{Result, Value, bail};

use crate::python::{self, Comparison, Operator};
use crate::{Args, Filter, Vm, defined};

pub(super) const FILTERS: &[(&str, Filter)] = &[
    ("int", int),
    ("float", |_, value, args| {
        let [default] = args.bind(["default"])?;
        defined(&value).map(|()| python::to_float(&value).map_or_else(|_| default.or(0.0), Value::Float))
    }),
    ("abs", |vm, value, args| match args.none().and(python::positive(&value))? {
        Value::Float(number) => Ok(number.abs().into()),
        whole if vm.compare(Comparison::Less, &whole, &0.into())? => python::negative(&whole),
        whole => Ok(whole),
    }),
    ("round", round),
    ("filesizeformat", file_size),
];

fn int(_: &mut Vm, value: Value, args: Args) -> Result<Value> {
    let [default, base] = args.bind(["default", "base"])?;
    defined(&value)?;
    let exact = match value.as_str() {
        Some(text) => base.int_or(10).ok().and_then(|base| python::parse_int(text, base.try_into().ok()?)),
        None => python::to_int(&value).ok(),
    };
    Ok(exact.or_else(|| python::to_int(&python::to_float(&value).ok()?.into()).ok()).unwrap_or_else(|| default.or(0)))
}

fn round(_: &mut Vm, value: Value, args: Args) -> Result<Value> {
    let [precision, method] = args.bind(["precision", "method"])?;
    let direction = match &*method.text_or("common")? {
        "common" => {
            return match precision.or(0) {
                Value::None => python::to_int(&python::round(&value, 0)?),
                digits => python::round(&value, crate::Arg::new("precision", digits).int()?),
            };
        }
        "ceil" => f64::ceil,
        "floor" => f64::floor,
        _ => bail!("'method' must be 'common', 'ceil' or 'floor'"),
    };
    let scale = python::binary(Operator::Power, &10.into(), &precision.or(0))?;
    let whole = match python::binary(Operator::Multiply, &python::positive(&value)?, &scale)? {
        Value::Float(scaled) => python::to_int(&direction(scaled).into())?,
        whole => whole,
    };
    python::binary(Operator::Divide, &whole, &scale)
}

fn file_size(_: &mut Vm, value: Value, args: Args) -> Result<Value> {
    let [binary] = args.bind(["binary"])?;
    let bytes = python::to_float(&value)?;
    let (base, prefixes, unit) = if binary.flag()? { (1024f64, "KMGTPEZY", "iB") } else { (1000f64, "kMGTPEZY", "B") };
    if bytes < base {
        return Ok(format!("{} Byte{}", python::to_int(&bytes.into())?, if bytes == 1.0 { "" } else { "s" }).into());
    }
    let step = (0..7).find(|step| bytes < base.powi(*step as i32 + 2)).unwrap_or(7);
    Ok(format!("{:.1} {}{unit}", base * bytes / base.powi(step as i32 + 2), &prefixes[step..=step]).into())
}
