//! Salt's additions to Jinja.

use natron_data::{Dict, DictKind, Result, Value, bail};
use natron_jinja::{Arg, Args, Dialect, Tag, Vm, python};

use crate::filters::{self, load_json, load_text, load_yaml};

pub(crate) static SALT: Dialect = Dialect {
    tags: &[
        ("import_yaml", Tag::Import { filter: load_yaml }),
        ("import_json", Tag::Import { filter: load_json }),
        ("import_text", Tag::Import { filter: load_text }),
        ("load_yaml", Tag::Capture { end: "endload", filter: load_yaml }),
        ("load_json", Tag::Capture { end: "endload", filter: load_json }),
        ("load_text", Tag::Capture { end: "endload", filter: load_text }),
        ("profile", Tag::Label { end: "endprofile" }),
    ],
    filters: filters::ALL,
    tests: &[
        ("list", |_, value, args| args.none().map(|()| value.as_list().is_some())),
        ("match", |_, value, args| {
            let [pattern, ignorecase, multiline] = args.bind(["rgx", "ignorecase", "multiline"])?;
            let text = Arg::new("the value", value.clone()).text()?;
            Ok(filters::regex(pattern, ignorecase, multiline)?.match_start(&text)?.is_some())
        }),
    ],
    functions: &[
        ("odict", |_, args| python::dict(Dict::of_kind(DictKind::Ordered), args).map(Value::Dict)),
        ("raise", |_, args| bail!("{}", python::text(&args.one("msg")?)?)),
        ("ifelse", |vm, args| vm.host().call("match.ifelse", args)),
        ("show_full_context", show_full_context),
    ],
    print: crate::print::print,
};

fn show_full_context(vm: &mut Vm, args: Args) -> Result<Value> {
    fn simplify(value: &Value) -> Value {
        match value {
            Value::Dict(dict) => Value::Dict(dict.items().iter().map(|(key, value)| (key, simplify(value))).collect()),
            Value::List(_) | Value::Tuple(_) => Value::List(value.to_vec().iter().flatten().map(simplify).collect()),
            Value::Object(_) | Value::Set(_) | Value::Bytes(_) => format!("{value:?}").into(),
            _ => value.clone(),
        }
    }
    let variables = Value::from(vm.variables());
    args.none().and(variables.check_size()).map(|()| simplify(&variables))
}
