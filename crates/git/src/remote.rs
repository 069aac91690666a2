//! A remote's options: its own, over those for all remotes.

use std::time::Duration;

use natron_data::regex::{Flags, Regex};
use natron_data::{Dict, Result, Span, Value, glob};

use crate::address::Address;
use crate::misconfigured;

/// What may be set for one remote, whatever its role. `depth` and `pubkey` change nothing that is served.
const SHARED: &str = "all_saltenvs base depth disable_saltenv_mapping fallback insecure_auth mountpoint name passphrase \
    password privkey proxy pubkey ref_types refspecs root ssl_verify user";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Files,
    Pillar,
}

impl Role {
    /// What its options' names begin with.
    pub fn prefix(self) -> &'static str {
        if self == Self::Files { "gitfs" } else { "git_pillar" }
    }

    fn options(self) -> impl Iterator<Item = &'static str> + Clone {
        let own =
            if self == Self::Files { "saltenv saltenv_blacklist saltenv_whitelist update_interval" } else { "env" };
        SHARED.split(' ').chain(own.split(' '))
    }
}

pub(crate) struct Remote {
    pub role: Role,
    pub address: Address,
    /// The branch that is written before a pillar's address.
    pub branch: Option<String>,
    pub span: Span,
    pub opts: Dict,
    own: Dict,
}

/// Salt writes a dictionary here as a list of dictionaries.
fn flattened(value: &Value) -> Option<Dict> {
    let all = Dict::new();
    for part in value.to_vec().unwrap_or_else(|| vec![value.clone()]) {
        all.update(part.as_dict()?);
    }
    Some(all)
}

impl Remote {
    pub fn list(role: Role, remotes: &Value, opts: &Dict) -> Result<Vec<Self>> {
        match remotes {
            Value::List(list) => {
                list.spanned().iter().map(|(entry, span)| Self::read(role, entry, *span, opts)).collect()
            }
            none if !none.is_truthy() => Ok(Vec::new()),
            other => Err(misconfigured(role, format_args!("its remotes are {}, not a list", other.describe()))),
        }
    }

    fn read(role: Role, entry: &Value, span: Span, opts: &Dict) -> Result<Self> {
        let (id, own) = match entry.as_dict().map(Dict::items).as_deref() {
            None => (entry.clone(), Some(Dict::new())),
            Some([(id, options)]) => (id.clone(), flattened(options)),
            Some(_) => (Value::None, None),
        };
        // The line may hold a password, so the error gives only the place of the option.
        let (Value::Str(id), Some(own)) = (id, own) else {
            let problem = misconfigured(role, "a remote must be an address, or an address with a list of options");
            return Err(problem.at(opts.span(if role == Role::Files { "gitfs_remotes" } else { "ext_pillar" })));
        };
        if let Some(key) = own.keys().iter().find(|key| role.options().all(|option| *key != option)) {
            return Err(misconfigured(role, format_args!("a remote has no option `{key}`"))
                .suggest(&key.to_str(), role.options()));
        }
        let (branch, address) = match id.trim().split_once(char::is_whitespace).filter(|_| role == Role::Pillar) {
            Some((branch, address)) => (Some(branch.to_owned()), address.trim()),
            None => (None, id.trim()),
        };
        let address = Address::parse(address);
        let span = if address.user.is_some() { Span::default() } else { span };
        Ok(Self { role, address, branch, span, opts: opts.clone(), own })
    }

    pub fn id(&self) -> String {
        self.branch.iter().map(|branch| format!("{branch} ")).chain([self.address.url.clone()]).collect()
    }

    pub fn value(&self, option: &str) -> Value {
        self.own.get(option).or_else(|| self.opts.get(&*format!("{}_{option}", self.role.prefix()))).unwrap_or_default()
    }

    /// `None` if it is unset or empty.
    pub fn text(&self, option: &str) -> Option<String> {
        text(self.value(option))
    }

    pub fn texts(&self, option: &str) -> Vec<String> {
        let value = self.value(option);
        value.to_vec().unwrap_or_else(|| vec![value]).into_iter().filter_map(text).collect()
    }

    pub fn base(&self) -> String {
        self.text("base").unwrap_or_else(|| "master".to_owned())
    }

    pub fn interval(&self) -> Result<Duration> {
        let seconds =
            Some(self.value("update_interval")).filter(|own| !own.is_none()).map_or(Some(60.0), |own| own.as_float());
        let interval =
            seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).filter(|own| !own.is_zero());
        interval.ok_or_else(|| misconfigured(self.role, "`update_interval` must be a number of seconds above zero"))
    }

    /// The options for each environment that has its own: this remote's, and then those for all remotes.
    fn by_environment(&self) -> impl Iterator<Item = (String, Dict)> {
        let lists = [self.own.get("saltenv"), self.opts.get("gitfs_saltenv").filter(|_| self.role == Role::Files)];
        let entries = lists.into_iter().flatten().filter_map(|list| flattened(&list)).flat_map(|all| all.items());
        entries.filter_map(|(saltenv, options)| Some((saltenv.to_string(), flattened(&options)?)))
    }

    fn for_environment(&self, saltenv: &str, option: &str) -> Option<Value> {
        self.by_environment().filter(|(own, _)| own == saltenv).find_map(|(_, options)| options.get(option))
    }

    /// `root` or `mountpoint`: empty, or ending in a slash.
    pub fn directory(&self, saltenv: &str, option: &str) -> String {
        let written =
            text(self.for_environment(saltenv, option).unwrap_or_else(|| self.value(option))).unwrap_or_default();
        let parts = written.trim_start_matches("salt://").split('/').filter(|part| !matches!(*part, "" | "."));
        parts.map(|part| format!("{part}/")).collect()
    }

    pub fn exposes(&self, saltenv: &str) -> bool {
        let matches = |pattern: &String| {
            let by_regex = || Regex::new(pattern, Flags::NONE).ok()?.fullmatch(saltenv).ok()?.map(drop);
            glob::matches(pattern, saltenv) || by_regex().is_some()
        };
        let allowed = self.texts("saltenv_whitelist");
        (allowed.is_empty() || allowed.iter().any(matches)) && !self.texts("saltenv_blacklist").iter().any(matches)
    }

    /// The branch, tag or commit that an environment of the state tree is read from.
    pub fn reference(&self, saltenv: &str) -> Option<String> {
        let by_name = || match saltenv {
            "base" => Some(self.base()),
            _ => (!self.value("disable_saltenv_mapping").is_truthy()).then(|| saltenv.to_owned()),
        };
        self.text("all_saltenvs").or_else(|| text(self.for_environment(saltenv, "ref")?)).or_else(by_name)
    }

    /// The environments that a remote with these branches and tags has.
    pub fn environments(&self, references: impl Iterator<Item = String>) -> Vec<String> {
        let mapped = Vec::from_iter(self.by_environment().filter_map(|(env, own)| Some((env, text(own.get("ref")?)?))));
        let (base, by_name) = (self.base(), !self.value("disable_saltenv_mapping").is_truthy());
        let named = |reference: String| match reference {
            _ if mapped.iter().any(|(_, own)| *own == reference) => None,
            _ if reference == base => Some("base".to_owned()),
            _ => by_name.then_some(reference),
        };
        let pinned = is_commit_id(&base).then(|| "base".to_owned());
        let all = references.filter_map(named).chain(mapped.iter().map(|(env, _)| env.clone())).chain(pinned);
        all.filter(|saltenv| self.exposes(saltenv)).collect()
    }
}

fn text(value: Value) -> Option<String> {
    (!value.is_none() && value != "").then(|| value.to_string())
}

pub(crate) fn is_commit_id(name: &str) -> bool {
    (4..=64).contains(&name.len()) && name.bytes().all(|digit| digit.is_ascii_hexdigit())
}
