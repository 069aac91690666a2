//! Gives a result, a job or events to one returner: a built-in one, or one in Python. Whoever calls it keeps them if that fails.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixDatagram;
use std::rc::Rc;
use std::time::Duration;

use natron_api::{Args, words};
use natron_data::json::{self, DumpOptions};
use natron_data::{Diagnostic, Dict, Result, Value, bail, error};
use natron_python::{Declaration, Kind, Lookup, catalog};
use natron_servers::ReturnerDatabase;

use crate::Session;

pub(crate) const BUILT_IN: &[&str] = &["mysql", "pgjsonb", "postgres", "rawfile_json", "syslog"];

impl Session {
    /// Fails if it is of no use to keep results for this name. One that is here and does not load may yet be mended.
    pub fn check_returner(&self, name: &str) -> Result<()> {
        let is_it = |stem: &String| stem == name || catalog::module_in_file(Kind::Returners, stem) == name;
        if self.listed_modules("disable_returners").iter().any(is_it) {
            bail!("`disable_returners` names it");
        }
        let is_here = !matches!(self.python_returner(name, "returner"), Ok(None)) || self.has_returner(name);
        if is_here { Ok(()) } else { Err(no_such_returner()) }
    }

    fn has_returner(&self, name: &str) -> bool {
        BUILT_IN.contains(&name) || self.python().has_module(Kind::Returners, name)
    }

    /// `ret` has Salt's fields, such as `id`, `jid`, `fun` and `return`, and may have `ret_config` and `ret_kwargs`.
    pub fn send_to_returner(&self, name: &str, ret: &Dict) -> Result<()> {
        if self.python_returner(name, "returner")?.is_some() {
            return self.call_returner(name, "returner", Args::of([ret])).map(drop);
        }
        match name {
            "rawfile_json" => append(&self.returner_options(name, "filename", ret)?, std::slice::from_ref(ret)),
            "syslog" => syslog(&self.returner_options(name, "level facility tag options", ret)?, ret),
            _ => self.database(name, "returner", ret)?.add_result(ret),
        }
    }

    /// Each event has a `tag` and `data`.
    pub fn send_events_to_returner(&self, name: &str, events: &[Dict]) -> Result<()> {
        if self.python_returner(name, "event_return")?.is_some() {
            return self.call_returner(name, "event_return", Args::of([events.to_vec()])).map(drop);
        }
        match name {
            "rawfile_json" => append(&self.returner_options(name, "filename", &Dict::new())?, events),
            _ => self.database(name, "event_return", &Dict::new())?.add_events(events),
        }
    }

    /// `job` has a `jid`, a `load` and `minions`.
    pub fn send_job_to_returner(&self, name: &str, job: &Dict) -> Result<()> {
        let [jid, load, minions] = ["jid", "load", "minions"].map(|field| job.get(field).unwrap_or_default());
        let Some(save_load) = self.python_returner(name, "save_load")? else {
            return self.database(name, "save_load", &Dict::new())?.add_job(&jid.to_str(), &load);
        };
        if self.python_returner(name, "prep_jid").is_ok_and(|found| found.is_some()) {
            self.call_returner(name, "prep_jid", Args::default().with("passed_jid", jid.clone()))?;
        }
        let args = Args::of([jid, load]);
        if save_load.params.iter().any(|param| param.answers_to("minions")) {
            args.named.insert("minions", minions);
        }
        self.call_returner(name, "save_load", args).map(drop)
    }

    /// Calls `get_load`, `get_jid` or `get_jids`. A built-in returner's `get_jids` gives bare loads.
    pub fn read_returner(&self, name: &str, function: &str, jid: Option<&str>) -> Result<Value> {
        if self.python_returner(name, function)?.is_some() {
            let args = Args { positional: Vec::from_iter(jid.map(Value::from)), named: Dict::new() };
            return self.call_returner(name, function, args);
        }
        let database = self.database(name, function, &Dict::new())?;
        Ok(match (function, jid) {
            ("get_jid", Some(jid)) => database.results(jid)?.into(),
            (_, Some(jid)) => database.loads(Some(jid))?.get(jid).unwrap_or_default(),
            (_, None) => database.loads(None)?.into(),
        })
    }

    fn python_returner(&self, name: &str, function: &str) -> Result<Option<Rc<Declaration>>> {
        self.resolve_options().unwrap_or_else(|problem| tracing::error!("{problem}"));
        match self.python().find_in(Kind::Returners, name, function) {
            Lookup::Found(declaration) => Ok(Some(declaration)),
            Lookup::Unknown(problem) | Lookup::Missing(Some(problem)) => Err(problem),
            Lookup::Elsewhere | Lookup::Missing(None) => Ok(None),
        }
    }

    fn call_returner(&self, name: &str, function: &str, args: Args) -> Result<Value> {
        self.python().call(Kind::Returners, &format!("{name}.{function}"), args)
    }

    fn database(&self, name: &str, function: &str, ret: &Dict) -> Result<ReturnerDatabase<'_>> {
        let options = |section: &str, names: &str| self.returner_options(section, names, ret);
        let options = match name {
            "mysql" => options(name, "host port user pass db ssl_ca ssl_cert ssl_key")?,
            "postgres" => {
                let options = options("returner.postgres", "host port user passwd db")?;
                options.insert("pass", options.get("passwd"));
                options
            }
            "pgjsonb" => {
                let names = "host port user pass db connect_timeout sslmode sslcert sslkey sslrootcert sslcrl";
                options("returner.pgjsonb", names)?
            }
            _ if self.has_returner(name) => bail!("it has no function `{function}`"),
            _ => return Err(no_such_returner()),
        };
        Ok(ReturnerDatabase { ctx: self, options, is_mysql: name == "mysql" })
    }

    /// Each is from `ret_kwargs`, or else the section that `ret_config` names, or else the returner's own section.
    fn returner_options(&self, section: &str, names: &str, ret: &Dict) -> Result<Dict> {
        let option = |name: &str| self.call_unlisted("config.option", Args::of([name]));
        let other = ret.get("ret_config").map(|other| format!("{other}.{section}"));
        let options = Dict::new();
        for section in [Some(section), other.as_deref()].into_iter().flatten() {
            let nested = option(section)?.as_dict().cloned().unwrap_or_default();
            for name in names.split(' ') {
                let value = nested.get(name).map_or_else(|| option(&format!("{section}.{name}")), Ok)?;
                if value.is_truthy() {
                    options.insert(name, value);
                }
            }
        }
        options.update(&ret.get_dict("ret_kwargs").unwrap_or_default());
        Ok(options)
    }
}

fn no_such_returner() -> Diagnostic {
    error!("there is no such returner").hint("if it is the tree's own, run saltutil.sync_returners")
}

fn as_json(ret: &Dict) -> Result<String> {
    json::dump(&ret.into(), &DumpOptions { repr_others: true, ..DumpOptions::default() })
}

fn append(options: &Dict, records: &[Dict]) -> Result<()> {
    let path = options.get_str("filename").unwrap_or_else(|| "/var/log/salt/events".into());
    let lines = records.iter().map(|record| Ok(as_json(record)? + "\n")).collect::<Result<String>>()?;
    let write = || {
        // Results may hold secrets.
        let mut file = File::options().append(true).create(true).mode(0o600).open(&*path)?;
        file.lock()?;
        let size = file.metadata()?.len();
        file.write_all(lines.as_bytes()).inspect_err(|_| _ = file.set_len(size))
    };
    write().map_err(|cause| error!("cannot write {path}: {cause}"))
}

fn syslog(options: &Dict, ret: &Dict) -> Result<()> {
    const LEVELS: &str = "EMERG ALERT CRIT ERR WARNING NOTICE INFO DEBUG";
    const FACILITIES: &str = "KERN USER MAIL DAEMON AUTH SYSLOG LPR NEWS UUCP CRON AUTHPRIV FTP - - - - \
        LOCAL0 LOCAL1 LOCAL2 LOCAL3 LOCAL4 LOCAL5 LOCAL6 LOCAL7";
    /// A datagram holds little more.
    const LONGEST: usize = 200_000;
    let code = |option: &str, usual: &str, names: &str| {
        let given = options.get(option).map_or_else(|| usual.to_owned(), |given| given.to_string());
        let code = names.split(' ').position(|name| given.strip_prefix("LOG_") == Some(name));
        code.ok_or_else(|| error!("`{given}` is not a {option} of syslog"))
    };
    let priority = code("facility", "LOG_USER", FACILITIES)? * 8 + code("level", "LOG_INFO", LEVELS)?;
    let mut tag = options.get("tag").map_or_else(|| "salt-minion".to_owned(), |tag| tag.to_string());
    for option in options.get("options").filter(Value::is_truthy).iter().flat_map(words::list) {
        match &*option {
            "LOG_PID" => tag += &format!("[{}]", std::process::id()),
            // These say when to connect, and what to do if that fails. A result that is not taken is kept.
            "LOG_CONS" | "LOG_NDELAY" | "LOG_NOWAIT" | "LOG_ODELAY" => {}
            _ => bail!("Natron does not support `{option}` in `syslog.options`"),
        }
    }
    let message = format!("<{priority}>{} {tag}: {}", jiff::Zoned::now().strftime("%b %e %H:%M:%S"), as_json(ret)?);
    let send = || {
        let socket = UnixDatagram::unbound()?;
        socket.set_write_timeout(Some(Duration::from_secs(10)))?;
        socket.send_to(&message.as_bytes()[..message.len().min(LONGEST)], "/dev/log")
    };
    send().map(drop).map_err(|cause| error!("cannot write to /dev/log: {cause}"))
}
