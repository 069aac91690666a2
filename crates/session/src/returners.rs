//! Gives a result to one returner: a built-in one, or one in Python. Whoever calls it keeps the result if that fails.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixDatagram;
use std::time::Duration;

use natron_api::{Args, Functions, words};
use natron_data::json::{self, DumpOptions};
use natron_data::{Dict, Result, Value, bail, error};
use natron_python::{Kind, Lookup};

use crate::Session;

pub(crate) const BUILT_IN: &[&str] = &["mysql", "pgjsonb", "postgres", "rawfile_json", "syslog"];

impl Session {
    /// `ret` has Salt's fields, such as `id`, `jid`, `fun` and `return`, and may have `ret_config` and `ret_kwargs`.
    pub fn send_to_returner(&self, name: &str, ret: &Dict) -> Result<()> {
        self.resolve_options().unwrap_or_else(|problem| tracing::error!("{problem}"));
        let function = format!("{name}.returner");
        match self.python().find(Kind::Returners, &function) {
            Lookup::Found(_) => return self.python().call(Kind::Returners, &function, Args::of([ret])).map(drop),
            Lookup::Unknown(problem) | Lookup::Missing(Some(problem)) => return Err(problem),
            Lookup::Elsewhere | Lookup::Missing(None) => {}
        }
        let options = |section: &str, names: &str| self.returner_options(section, names, ret);
        match name {
            "rawfile_json" => append(&options(name, "filename")?, ret),
            "syslog" => syslog(&options(name, "level facility tag options")?, ret),
            "mysql" => natron_servers::return_to_mysql(
                self,
                &options(name, "host port user pass db ssl_ca ssl_cert ssl_key")?,
                ret,
            ),
            "postgres" => {
                let options = options("returner.postgres", "host port user passwd db")?;
                options.insert("pass", options.get("passwd"));
                natron_servers::return_to_postgres(self, &options, ret)
            }
            "pgjsonb" => {
                let names = "host port user pass db connect_timeout sslmode sslcert sslkey sslrootcert sslcrl";
                natron_servers::return_to_postgres(self, &options("returner.pgjsonb", names)?, ret)
            }
            _ => Err(error!("there is no such returner").hint("if it is the tree's own, run saltutil.sync_returners")),
        }
    }

    /// Each is from `ret_kwargs`, or else the section that `ret_config` names, or else the returner's own section.
    fn returner_options(&self, section: &str, names: &str, ret: &Dict) -> Result<Dict> {
        let option = |name: &str| self.call("config.option", Args::of([name]));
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

fn as_json(ret: &Dict) -> Result<String> {
    json::dump(&ret.into(), &DumpOptions { repr_others: true, ..DumpOptions::default() })
}

fn append(options: &Dict, ret: &Dict) -> Result<()> {
    let path = options.get_str("filename").unwrap_or_else(|| "/var/log/salt/events".into());
    let line = as_json(ret)? + "\n";
    let write = || {
        // Results may hold secrets.
        let mut file = File::options().append(true).create(true).mode(0o600).open(&*path)?;
        file.lock()?;
        let size = file.metadata()?.len();
        file.write_all(line.as_bytes()).inspect_err(|_| _ = file.set_len(size))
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
