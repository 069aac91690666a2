//! `sdb.*`: small values that are kept outside the configuration and pillar.

use natron_api::{Args, Extensions, Functions, Job, Module, Stage, function};
use natron_config::sdb::{self, Address, DRIVERS, PENDING};
use natron_data::{Dict, Result, Source, Value, bail, error};
use natron_python::{Kind, Lookup, catalog};

use crate::Session;

pub(crate) const MODULE: Module<Session> = Module {
    name: "sdb",
    doc: "Read and write values at `sdb://PROFILE/KEY` addresses.",
    functions: &[DELETE, GET, GET_OR_SET_HASH, SET],
    states: &[],
};

impl Session {
    fn address(&self, uri: &Value) -> Result<Address> {
        Address::parse(uri, |name| self.opts().get_dict(name).or_else(|| self.pillar().get_dict(name)))
    }

    /// Looks up the addresses among the options that need Python or gpg.
    pub(crate) fn resolve_options(&self) -> Result<()> {
        if self.config.opts.flag(PENDING) && self.harness.is_none() {
            sdb::replace(&self.config.opts, &mut |address| self.ask_driver(address, "get", None).map(Some))?;
            self.config.opts.remove(PENDING);
        }
        Ok(())
    }

    fn ask_driver(&self, address: &Address, function: &str, value: Option<Value>) -> Result<Value> {
        let Address { driver, profile, key } = address;
        if DRIVERS.contains(&&**driver) && !Kind::Sdb.is_claimed(&self.config.opts, driver) {
            return match (&**driver, function, value, self.host.env(key)) {
                ("env", "get", _, found) | ("env", "set", _, found @ Some(_)) => {
                    Ok(found.map(|text| text.to_string_lossy().into_owned()).into())
                }
                ("env", "set", Some(value), None) => {
                    self.call("environ.setval", Args::of([key.into(), value.clone()])).map(|_| value)
                }
                ("yaml", "get", ..) => self.in_yaml(address),
                _ => bail!("the sdb driver `{driver}` cannot {function} a value"),
            };
        }
        let message = format!("the sdb driver `{driver}` is not available, or has no `{function}`");
        match self.python().find_in(Kind::Sdb, driver, function) {
            Lookup::Found(_) => {
                let args = Args::of([key.into()].into_iter().chain(value)).with("profile", profile.clone());
                self.python().call(Kind::Sdb, &format!("{driver}.{function}"), args)
            }
            Lookup::Missing(Some(problem)) | Lookup::Unknown(problem) => Err(problem.context(message)),
            _ => Err(catalog::advise(error!("{message}"), Kind::Sdb, driver)),
        }
    }

    fn in_yaml(&self, address: &Address) -> Result<Value> {
        let input = address.in_yaml(|path| self.host.exists(path).then(|| self.host.read_text(path)).transpose())?;
        if !address.profile.flag("gpg") {
            return Ok(input);
        }
        let stage = Stage { name: "gpg", options: "", input, source: Source::default(), variables: Dict::new() };
        Extensions::render(self, stage).unwrap_or(Ok(Value::None))
    }
}

/// The value at an address. What is no address, or names no profile, is returned as it is.
#[function]
fn get(
    session: &Session,
    /// The address.
    uri: Value,
    /// Fail on what is no address, or names no profile.
    #[default(false)]
    strict: bool,
) -> Result<Value> {
    match session.address(&uri) {
        Ok(address) => session.ask_driver(&address, "get", None),
        Err(problem) if strict => Err(problem),
        Err(_) => Ok(uri),
    }
}

/// Stores a value, and returns what the driver does. It returns False for what is no address.
#[function]
fn set(
    session: &Session,
    /// The address.
    uri: Value,
    /// The value.
    #[secret]
    value: Value,
) -> Result<Value> {
    session.address(&uri).map_or(Ok(false.into()), |address| session.ask_driver(&address, "set", Some(value)))
}

/// Removes a value, and returns what the driver does. It returns False for what is no address.
#[function]
fn delete(
    session: &Session,
    /// The address.
    uri: Value,
) -> Result<Value> {
    session.address(&uri).map_or(Ok(false.into()), |address| session.ask_driver(&address, "delete", None))
}

/// The value at an address. If there is none, it stores a random one there first.
#[function]
fn get_or_set_hash(
    session: &Session,
    /// The address.
    uri: Value,
    /// How many characters a new value has.
    #[default(8)]
    length: usize,
    /// The characters that it is made of.
    #[default("abcdefghijklmnopqrstuvwxyz0123456789!@#$%^&*(-_=+)")]
    chars: String,
) -> Result<Value> {
    // Salt returns an address whose profile is unknown, which then serves as the password.
    let address = session.address(&uri)?;
    let found = session.ask_driver(&address, "get", None)?;
    if !found.is_none() {
        return Ok(found);
    }
    let made = session.call("random.get_str", Args::of([length]).with("chars", chars))?;
    session.ask_driver(&address, "set", Some(made.clone())).map(|_| made)
}
