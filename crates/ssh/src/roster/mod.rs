//! Rosters: where hosts are listed, and which of them a target means.

mod ansible;
mod cache;
mod inventory;
mod openssh;

use std::net::ToSocketAddrs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use natron_api::{Args, Functions, Input, Job, Pipe, Renderer, Scope, Template, words};
use natron_config::{MasterConfig, expand_home};
use natron_data::{Dict, Result, Value, bail, dict, error, glob};
use natron_host::failure;
use natron_ipc::TargetSpec;
use natron_session::{Seed, Session};
use natron_target::Target;

use crate::host::Host;

const KINDS: [&str; 6] = ["flat", "dir", "sshconfig", "sshknownhosts", "ansible", "cache"];

pub(crate) struct Found {
    pub hosts: Vec<Host>,
    /// The ids in a list that no roster has.
    pub missing: Vec<String>,
    /// If the target reads grains, `hosts` are only those that it may mean.
    pub by_grains: Option<Target>,
}

/// Hosts' entries by their ids, and named groups of the ids.
#[derive(Default)]
struct Listed {
    entries: Dict,
    groups: Dict,
}

pub(crate) fn select(config: &MasterConfig, target_spec: &TargetSpec) -> Result<Found> {
    let (opts, reader) = (&config.opts, Reader::new(config)?);
    let kinds =
        opts.get("roster").filter(Value::is_truthy).map_or_else(|| vec!["flat".into()], |own| words::list(&own));
    let tgt = target_spec.tgt.view().value()?;
    let (entries, mut by_grains) = (Dict::new(), None);
    for kind in kinds {
        let listed = match &*kind {
            "flat" => reader.flat()?,
            "dir" => reader.directory()?,
            "sshconfig" => openssh::config(opts)?,
            "sshknownhosts" => openssh::known_hosts(opts)?,
            "ansible" => ansible::read(&file(config))?,
            "cache" => {
                entries.update(&cache::select(config, target_spec)?);
                continue;
            }
            _ => return Err(error!("Natron has no roster `{kind}`").hint(format!("it has {}", KINDS.join(", ")))),
        };
        let target = target(opts, target_spec, &tgt, &listed.groups)?;
        for (id, entry, span) in listed.entries.spanned().into_iter().filter(|(id, ..)| target.may_match(&id.to_str()))
        {
            let entry = if kind == "dir" { reader.in_directory(&id.to_str())?.into() } else { entry };
            entries.insert_at(id, entry, span);
        }
        by_grains = Some(target).filter(Target::reads_grains);
    }
    let named = if target_spec.tgt_type == "list" { words::list(&tgt) } else { Vec::new() };
    let host = |(id, entry, span): (Value, Value, _)| reader.host(&id.to_str(), &entry).map_err(|why| why.at(span));
    Ok(Found {
        hosts: entries.spanned().into_iter().map(host).collect::<Result<_>>()?,
        missing: named.into_iter().filter(|id| !entries.contains(id.as_str())).collect(),
        by_grains,
    })
}

fn target(opts: &Dict, target_spec: &TargetSpec, tgt: &Value, groups: &Dict) -> Result<Target> {
    let is_list = target_spec.tgt_type == "list";
    let expression = match tgt.to_vec() {
        Some(parts) => Vec::from_iter(parts.iter().map(Value::to_string)).join(if is_list { "," } else { " " }),
        None => tgt.to_string(),
    };
    let lists = [opts.get_dict("ssh_list_nodegroups").unwrap_or_default(), groups.clone()];
    let group = lists.iter().find_map(|lists| lists.get(expression.as_str()));
    let target = match group.filter(|_| target_spec.tgt_type == "nodegroup") {
        Some(ids) => Target::parse("list", &words::list(&ids).join(","), &Dict::new())?,
        None => Target::resolve(&target_spec.tgt_type, &expression, &target_spec.delimiter, opts)?,
    };
    if target.reads_pillar() {
        return Err(error!("a roster's hosts cannot be targeted by pillar").hint("use their ids, or their grains"));
    }
    target.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
    Ok(target)
}

/// As in Salt, a name that is not in the roster is signed in to as it stands.
pub(crate) fn unlisted(config: &MasterConfig, target: &str) -> Result<Option<Host>> {
    let (user, name) = target.rsplit_once('@').map_or((None, target), |(user, name)| (Some(user), name));
    if glob::is_pattern(name) || name.is_empty() {
        return Ok(None);
    }
    let listed = select(config, &TargetSpec::new(natron_data::msgpack::Packed::of(name), "glob"))?.hosts.pop();
    let mut host = match listed {
        Some(host) => host,
        None if user.is_some() || (name, 22).to_socket_addrs().is_ok() => Host::new(name, &Dict::new(), &config.opts)?,
        None => return Ok(None),
    };
    if let Some(user) = user {
        host.user = Host::new(name, &dict! { "user" => user }, &Dict::new())?.user;
    }
    Ok(Some(host))
}

/// The file of a flat roster, or an inventory.
pub fn file(config: &MasterConfig) -> PathBuf {
    let named = config.opts.get_str("roster_file").filter(|name| !name.is_empty());
    named.map_or_else(|| config.conf_dir.join("roster"), |name| expand_home(&name))
}

fn read_text(path: &Path) -> Result<String> {
    let text = std::fs::read(path).map_err(|cause| failure("read", path, &cause))?;
    Ok(natron_data::text::without_bom(&String::from_utf8_lossy(&text)).to_owned())
}

/// Renders rosters. Errors can point into their files for as long as it lasts.
struct Reader<'a> {
    config: &'a MasterConfig,
    session: Rc<Session>,
    templates: natron_template::Templates,
}

impl<'a> Reader<'a> {
    fn new(config: &'a MasterConfig) -> Result<Self> {
        let seed = Seed { grains: Some(Dict::new()), pillar: Some(Dict::new()), ..Seed::default() };
        let session = Session::seeded(config.for_minion(&config.id)?, seed)?;
        Ok(Self { config, session, templates: natron_template::Templates::new() })
    }

    fn render(&self, path: &Path) -> Result<Dict> {
        let (session, empty) = (&self.session, Dict::new());
        let opts = session.opts();
        let default = opts.get_str("renderer").unwrap_or_default();
        let pipe = Pipe::Shebang { default: &default };
        let template = Template { input: Input::Local(path), pipe, saltenv: "base", sls: Some(""), context: &empty };
        // A roster holds passwords, so errors must not show its values.
        let (files, functions) = (session.files(), session.clone());
        let scope = Scope { files, functions, grains: Dict::new(), pillar: Dict::new(), opts, secret: true };
        match self.templates.render(&template, &scope) {
            Ok(Value::Dict(data)) => Ok(data),
            Ok(other) if !other.is_truthy() => Ok(empty),
            Ok(other) => bail!("the roster {} holds {}, not a dictionary", path.display(), other.describe()),
            Err(problem) => Err(problem.context(format_args!("the roster {}", path.display()))),
        }
    }

    fn flat(&self) -> Result<Listed> {
        let path = file(self.config);
        // `USER@HOST` needs no roster.
        if !self.config.opts.flag("roster_file") && !path.exists() {
            return Ok(Listed::default());
        }
        let written = self.render(&path)?;
        let entries = Dict::new();
        for (id, entry, span) in written.spanned() {
            entries.insert_at(id.to_str(), entry, span);
        }
        Ok(Listed { entries, ..Listed::default() })
    }

    fn roster_dir(&self) -> PathBuf {
        let named = self.config.opts.get_str("roster_dir");
        named.map_or_else(|| self.config.conf_dir.join("roster.d"), |directory| expand_home(&directory))
    }

    /// Only the files that a target means are rendered.
    fn directory(&self) -> Result<Listed> {
        let directory = self.roster_dir();
        directory.read_dir().map_err(|cause| failure("read", &directory, &cause))?;
        let files = natron_config::glob(&directory, "*".as_ref()).into_iter().filter(|file| file.is_file());
        let entries = files.filter_map(|file| Some((file.file_name()?.to_str()?.to_owned(), Value::None))).collect();
        Ok(Listed { entries, ..Listed::default() })
    }

    fn in_directory(&self, id: &str) -> Result<Dict> {
        let entry = self.render(&self.roster_dir().join(id))?;
        let domain = self.config.opts.get_str("roster_domain").filter(|domain| !domain.is_empty());
        if let Some(domain) = domain.filter(|_| !entry.contains("host")) {
            entry.insert("host", format!("{id}.{domain}"));
        }
        Ok(entry)
    }

    fn host(&self, id: &str, entry: &Value) -> Result<Host> {
        let entry = match entry {
            Value::Dict(entry) => entry.clone(),
            Value::Str(_) => dict! { "host" => entry },
            Value::None => Dict::new(),
            other => bail!("the roster's `{id}` is {}, not a dictionary or an address", other.describe()),
        };
        self.look_up(&entry)?;
        Host::new(id, &entry, &self.config.opts)
    }

    /// Puts its value in place of each `sdb://` address.
    fn look_up(&self, entry: &Dict) -> Result<()> {
        for (key, value, span) in entry.spanned() {
            match &value {
                Value::Str(text) if text.starts_with("sdb://") => {
                    let found = self.session.call("sdb.get", Args::of([&value]).with("strict", true));
                    entry.insert_at(key, found.map_err(|problem| problem.at(span))?, span);
                }
                Value::Dict(inner) => self.look_up(inner)?,
                _ => {}
            }
        }
        Ok(())
    }
}
