//! What the child may ask of us.

use std::path::PathBuf;

use natron_api::{Args, Extra, Params, SALT_VERSION, keywords};
use natron_data::yaml::{self, Dialect, DumpOptions};
use natron_data::{Dict, LineMap, Result, Value, bail, error, list, path};

use crate::child::{Child, LOG_LEVELS};
use crate::files::{self, File};
use crate::{Kind, Lookup, Python, catalog};

impl Python<'_> {
    pub(crate) fn answer(&self, child: &Child, request: &str, args: &[Value]) -> Result<Value> {
        let (job, host) = (self.site.job(), self.site.host());
        let kind =
            |name: &Value| Kind::of_directory(&name.to_str()).ok_or_else(|| error!("there are no `{name}` modules"));
        let call_args = |positional: &Value, named: &Dict| {
            // Python may have changed the machine since we last looked.
            host.forget();
            Args { positional: positional.to_vec().unwrap_or_default(), named: named.clone() }
        };
        Ok(match (request, args) {
            ("call", [Value::Str(name), positional, Value::Dict(named)]) => {
                // Python itself sees the real machine, so what it calls must see the same one.
                host.on_real_machine(|| self.site.call_built_in(name, call_args(positional, named)))?
            }
            ("state", [Value::Str(name), positional, Value::Dict(named), test]) => {
                self.site.run_built_in(name, call_args(positional, named), test.is_truthy())?.into()
            }
            ("scratch_state", [Value::Str(name), positional, Value::Dict(named), _]) => {
                // It works in a temporary directory, which Python must find as it leaves it, in a preview too.
                host.on_real_machine(|| self.site.run_built_in(name, call_args(positional, named), false))?.into()
            }
            ("master", [Value::Str(command), Value::Dict(fields)]) => {
                self.site.ask_own_master(command, fields.clone())?
            }
            ("minion", [Value::Str(command), Value::Dict(fields)]) => self.site.ask_minion_bus(command, fields)?,
            ("owner", [of, Value::Str(name)]) => match self.find(kind(of)?, name) {
                Lookup::Found(_) | Lookup::Unknown(_) => "python".into(),
                Lookup::Elsewhere if name.contains('.') && self.site.has_built_in(kind(of)?, name) => "natron".into(),
                Lookup::Elsewhere | Lookup::Missing(_) => Value::None,
            },
            ("has_module", [of, Value::Str(name)]) => {
                (self.site.has_built_in(kind(of)?, name) || self.has_module(kind(of)?, name)).into()
            }
            ("module_in_file", [of, Value::Str(stem)]) => catalog::module_in_file(kind(of)?, stem).into(),
            ("withheld", [of]) => Vec::from_iter(catalog::withheld(kind(of)?).iter().copied()).into(),
            ("names", [of]) => self.site.all_names(kind(of)?).into(),
            ("data", [Value::Str(name)]) => child.sent.update(name, &self.data(name).into()),
            ("pillar", [Value::Str(name), Value::Str(how), key]) => {
                let found = match &**how {
                    "path" => path::get_by_key(&job.pillar().into(), key, ":"),
                    "opts" => job.opts().get("pillar"),
                    _ => job.pillar().get(key),
                };
                found.map_or(Value::None, |part| child.sent.update(name, &part))
            }
            ("files", [of, Value::None]) => describe(&self.files(kind(of)?)),
            ("files", [_, Value::List(directories)]) => {
                let directories: Vec<_> =
                    directories.items().iter().map(|directory| PathBuf::from(&*directory.to_str())).collect();
                describe(&files::scan(&directories))
            }
            ("directories", [of]) => Vec::from_iter(
                kind(of)?.directories(&job.opts()).iter().map(|directory| directory.display().to_string()),
            )
            .into(),
            ("traverse", [data, key, Value::Str(delimiter)]) => {
                Vec::from_iter(path::get_by_key(data, key, delimiter)).into()
            }
            ("load_yaml", [Value::Str(text)]) => yaml::load_as(Dialect::Data, text, &LineMap::NONE)?,
            ("dump_yaml", [data, Value::Dict(options)]) => dump_yaml(data, options)?.into(),
            ("log_level", []) => LOG_LEVELS
                .iter()
                .rfind(|(_, level)| *level <= tracing::level_filters::LevelFilter::current())
                .map_or(50, |(number, _)| *number)
                .into(),
            ("keywords", []) => [keywords::REQUISITES, keywords::OPTIONS].concat().into(),
            ("version", []) => SALT_VERSION.into(),
            _ => bail!("the arguments of `{request}` are not of the types that it takes"),
        })
    }

    fn data(&self, name: &str) -> Dict {
        let job = self.site.job();
        match name {
            "grains" => job.grains(),
            "pillar" => job.pillar(),
            "opts" => {
                // The pillar is sent only if it is read.
                let opts = job.opts().shallow_copy();
                opts.remove("pillar");
                opts
            }
            _ => {
                let variables = self.site.host().environment().into_iter();
                variables
                    .filter_map(|(name, text)| Some((name.into_string().ok()?, text.into_string().ok()?)))
                    .collect()
            }
        }
    }
}

fn describe(files: &[File]) -> Value {
    let one = |file: &File| list![&file.stem, &*file.path.to_string_lossy(), file.claims.clone()];
    files.iter().map(one).collect::<Vec<_>>().into()
}

/// PyYAML's options for writing.
#[derive(Params)]
struct YamlStyle {
    default_flow_style: Option<bool>,
    #[default(2)]
    indent: i64,
    #[default(80)]
    width: i64,
    #[default(true)]
    allow_unicode: bool,
    #[default(true)]
    sort_keys: bool,
    #[default(false)]
    explicit_start: bool,
    #[default(false)]
    explicit_end: bool,
    others: Extra,
}

fn dump_yaml(data: &Value, options: &Dict) -> Result<String> {
    let style: YamlStyle = Args { positional: Vec::new(), named: options.clone() }.bind()?;
    if let Some(option) = style.others.0.keys().first() {
        bail!("Natron's `salt.utils.yaml` does not support the option `{option}`");
    }
    let options = DumpOptions {
        flow_style: style.default_flow_style,
        indent: style.indent,
        width: style.width,
        allow_unicode: style.allow_unicode,
        sort_keys: style.sort_keys,
        explicit_start: style.explicit_start,
        explicit_end: style.explicit_end,
        ..DumpOptions::default()
    };
    yaml::dump(data, &options)
}
