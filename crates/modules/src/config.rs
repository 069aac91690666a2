//! Looking a setting up in the options, then grains, then pillar.

use natron_api::function;
use natron_data::merge::{self, Strategy};
use natron_data::{Dict, Result, Value, dict, glob, path};

use crate::{Ctx, Module};

pub(crate) const MODULE: Module = Module {
    name: "config",
    doc: "Look a setting up in the minion's options, its grains and its pillar.",
    functions: &[BACKUP_MODE, DOT_VALS, GET, ITEMS, MANAGE_MODE, MERGE, OPTION, VALID_FILEPROTO],
    states: &[],
};

#[derive(Clone, Copy)]
enum Place {
    Options,
    Grains,
    Pillar,
    /// The master's options, which `pillar_opts` puts in pillar.
    Master,
    Defaults,
}

/// The places that are not left out, in order. Each is read only when it is reached, as pillar may need compiling.
fn places<const N: usize>(ctx: &Ctx, omitted: [(Place, bool); N]) -> impl DoubleEndedIterator<Item = Dict> {
    omitted.into_iter().filter(|(_, omit)| !omit).map(|(place, _)| match place {
        Place::Options => ctx.opts(),
        Place::Grains => ctx.grains(),
        Place::Pillar => ctx.pillar(),
        Place::Master => ctx.pillar().get_dict("master").unwrap_or_default(),
        Place::Defaults => defaults(),
    })
}

/// Most are for the modules of an installed Salt.
fn defaults() -> Dict {
    dict! {
        "test.foo" => "unconfigured", "hosts.file" => "/etc/hosts", "aliases.file" => "/etc/aliases",
        "ca.cert_base_path" => "/etc/pki",
        "docker.exec_driver" => "docker-exec",
        "docker.compare_container_networks" => dict! {
            "static" => vec!["Aliases", "Links", "IPAMConfig"],
            "automatic" => vec!["IPAddress", "Gateway", "GlobalIPv6Address", "IPv6Gateway"],
        },
        "ldap.uri" => "", "ldap.server" => "localhost", "ldap.port" => "389", "ldap.tls" => false, "ldap.no_verify" => false,
        "ldap.anonymous" => true, "ldap.scope" => 2, "ldap.attrs" => Value::None, "ldap.binddn" => "", "ldap.bindpw" => "",
        "mongo.db" => "salt", "mongo.port" => 27017, "mongo.user" => "", "mongo.password" => "",
        "redis.db" => "0", "redis.host" => "salt", "redis.port" => 6379,
        "solr.host" => "localhost", "solr.port" => "8983", "solr.baseurl" => "/solr", "solr.type" => "master",
        "solr.cores" => Vec::<Value>::new(), "solr.num_backups" => 1,
        "virt" => dict! { "tunnel" => false, "images" => "/srv/salt-images" },
    }
}

fn all_places(ctx: &Ctx, [opts, grains, pillar, master]: [bool; 4]) -> impl DoubleEndedIterator<Item = Dict> {
    use Place::*;
    places(ctx, [(Options, opts), (Grains, grains), (Pillar, pillar), (Master, master), (Defaults, false)])
}

/// The value at a path such as `nginx:port`, from the first of options, grains and pillar that has one.
#[function]
#[pure]
#[expect(clippy::too_many_arguments)]
fn get(
    ctx: &Ctx,
    /// The path of the value.
    key: Value,
    /// What to give if there is none.
    #[default("")]
    default: Value,
    /// What separates the parts of the path.
    #[default(":")]
    delimiter: String,
    /// `recurse` or `overwrite`: merge all three first, with the options winning.
    merge: Option<Value>,
    /// Do not look in the minion's options.
    #[default(false)]
    omit_opts: bool,
    /// Do not look in pillar.
    #[default(false)]
    omit_pillar: bool,
    /// Do not look in the master's options, which `pillar_opts` puts in pillar.
    #[default(false)]
    omit_master: bool,
    /// Do not look in the grains.
    #[default(false)]
    omit_grains: bool,
) -> Result<Value> {
    let find = |data: Dict| path::get_by_key(&data.into(), &key, &delimiter);
    let found = match merge {
        None => all_places(ctx, [omit_opts, omit_grains, omit_pillar, omit_master]).find_map(find),
        Some(strategy) => find(merged(ctx, &key, &delimiter, &strategy)),
    };
    match found {
        Some(found) if found.as_str().is_some_and(|text| text.starts_with("sdb://")) => {
            ctx.call("sdb.get", natron_api::Args::of([found]))
        }
        found => Ok(found.unwrap_or(default)),
    }
}

/// All places merged, or as much of them as the key leads into.
fn merged(ctx: &Ctx, key: &Value, delimiter: &str, strategy: &Value) -> Dict {
    if strategy != "recurse" && strategy != "overwrite" {
        tracing::warn!("Unsupported merge strategy '{strategy}'. Falling back to 'recurse'.");
    }
    let strategy = if strategy == "overwrite" { Strategy::Overwrite } else { Strategy::Recurse };
    let first = key.as_str().and_then(|path| path.split(delimiter).next());
    all_places(ctx, [false; 4]).rev().fold(Dict::new(), |merged, place| {
        let may_match = |name: &Value| first.zip(name.as_str()).is_none_or(|(first, name)| first == name);
        let part: Dict = place.items().into_iter().filter(|(name, _)| may_match(name)).collect();
        merge::merge_into(merged, &part.deep_copy(), strategy, false)
    })
}

/// A top-level value, from the first of options, grains and pillar that has it.
#[function]
#[pure]
#[expect(clippy::too_many_arguments)]
fn option(
    ctx: &Ctx,
    /// The name of the value.
    value: Value,
    /// What to give if there is none.
    default: Option<Value>,
    /// Do not look in the minion's options.
    #[default(false)]
    omit_opts: bool,
    /// Do not look in the grains.
    #[default(false)]
    omit_grains: bool,
    /// Do not look in pillar.
    #[default(false)]
    omit_pillar: bool,
    /// Do not look in the master's options, which `pillar_opts` puts in pillar.
    #[default(false)]
    omit_master: bool,
    /// Look only at the built-in defaults.
    #[default(false)]
    omit_all: bool,
    /// Read the name as a glob, and give a dictionary of all that match.
    #[default(false)]
    wildcard: bool,
) -> Result<Value> {
    let mut places = all_places(ctx, [omit_opts, omit_grains, omit_pillar, omit_master].map(|omit| omit || omit_all));
    if !wildcard {
        return Ok(places.find_map(|place| place.get(&value)).or(default).unwrap_or("".into()));
    }
    let found = matching(places.rev(), |name| glob::matches(&value.to_str(), name));
    Ok(default.filter(|_| found.is_empty()).unwrap_or(found.into()))
}

/// The entries whose names pass a test. A later place wins.
fn matching(places: impl Iterator<Item = Dict>, test: impl Fn(&str) -> bool) -> Dict {
    places.flat_map(|place| place.items()).filter(|(name, _)| name.as_str().is_some_and(&test)).collect()
}

/// A top-level value from options and pillar, with their lists joined and their dictionaries merged.
#[function]
#[pure]
fn merge(
    ctx: &Ctx,
    /// The name of the value.
    value: Value,
    /// What to give if there is none.
    #[default("")]
    default: Value,
    /// Do not look in the minion's options.
    #[default(false)]
    omit_opts: bool,
    /// Do not look in the master's options, which `pillar_opts` puts in pillar.
    #[default(false)]
    omit_master: bool,
    /// Do not look in pillar.
    #[default(false)]
    omit_pillar: bool,
) -> Result<Value> {
    let found = places(ctx, [(Place::Options, omit_opts), (Place::Master, omit_master), (Place::Pillar, omit_pillar)]);
    let joined = found.filter_map(|place| place.get(&value)).fold(Value::None, |first, later| match (&first, &later) {
        (Value::None, _) => later,
        (Value::Dict(first), Value::Dict(later)) => merge::merge(later, first, Strategy::Overwrite, false).into(),
        (Value::List(first), Value::List(later)) => [first.to_vec(), later.to_vec()].concat().into(),
        _ => first,
    });
    let built_in = || all_places(ctx, [true; 4]).find_map(|defaults| defaults.get(&value));
    Ok(if joined.is_none() { built_in().unwrap_or(default) } else { joined })
}

/// The options whose names start with a word and a dot.
#[function]
#[pure]
fn dot_vals(
    ctx: &Ctx,
    /// The word, without the dot.
    value: String,
) -> Result<Dict> {
    let prefix = value + ".";
    Ok(matching(places(ctx, [(Place::Master, false), (Place::Options, false)]), |name| name.starts_with(&prefix)))
}

/// All options.
#[function]
#[pure]
fn items(ctx: &Ctx) -> Result<Dict> {
    // The options hold both, once they have been asked for.
    ctx.grains();
    ctx.pillar();
    Ok(ctx.opts())
}

/// The argument, or else the option `backup_mode`.
#[function]
#[pure]
fn backup_mode(
    ctx: &Ctx,
    /// A state's own `backup` argument.
    backup: Option<Value>,
) -> Result<Value> {
    let configured = || all_places(ctx, [false; 4]).find_map(|place| place.get("backup_mode"));
    Ok(backup.filter(Value::is_truthy).or_else(configured).unwrap_or("".into()))
}

/// A file mode as four digits.
#[function]
#[pure]
fn manage_mode(
    _: &Ctx,
    /// The mode, in octal.
    mode: Option<String>,
) -> Result<Option<String>> {
    Ok(mode.map(|mode| format!("{:0>4}", mode.replace("0o", "0").trim_matches(['"', '\'']).trim_start_matches('0'))))
}

/// Whether an address has a scheme that Salt knows as a file's source.
#[function]
#[pure]
fn valid_fileproto(
    _: &Ctx,
    /// The address.
    uri: String,
) -> Result<bool> {
    let scheme = uri.split_once(':').unwrap_or_default().0.to_lowercase();
    Ok(["salt", "file", "http", "https", "ftp", "swift", "s3"].contains(&&*scheme))
}

/// What `config.option` gives for a name.
pub(crate) fn lookup_option(ctx: &Ctx, name: &str) -> Result<Value> {
    option(ctx, name.into(), None, false, false, false, false, false, false)
}

/// What `config.merge` gives for a name.
pub(crate) fn lookup_merged(ctx: &Ctx, name: &str) -> Result<Value> {
    merge(ctx, name.into(), "".into(), false, false, false)
}
