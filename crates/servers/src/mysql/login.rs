//! Which server to reach, and as whom.

use natron_api::{Args, Ignored, Params};
use natron_data::{Result, Value, bad_argument};
use natron_modules::Ctx;

use super::client::{Server, Settings};
use crate::catalog::given;
use crate::program::option;

#[derive(Params)]
pub struct Login {
    /// The server. The default is the option `mysql.host`, or this machine.
    connection_host: Option<String>,
    /// The default is the option `mysql.port`.
    connection_port: Option<String>,
    /// The socket of a server on this machine. The default is the option `mysql.unix_socket`.
    connection_unix_socket: Option<String>,
    /// The account to sign in as. The default is the option `mysql.user`.
    connection_user: Option<String>,
    /// The password to sign in with. The default is the option `mysql.pass`.
    #[secret]
    connection_pass: Option<String>,
    /// The database to start in. The default is the option `mysql.db`.
    connection_db: Option<String>,
    /// A file such as `/etc/mysql/debian.cnf`, whose settings take the place of the options. The default is the option
    /// `mysql.default_file`.
    connection_default_file: Option<String>,
    /// The group to read in that file, after `client`. The default is the option `mysql.default_group`.
    connection_default_group: Option<String>,
    /// Connect with TLS. A dictionary may give `ca`, `capath`, `cert`, `key`, `cipher`, `check_hostname` and
    /// `verify_mode`. The default is the option `mysql.ssl`.
    connection_ssl: Option<Value>,
    /// Text always travels as UTF-8.
    _connection_charset: Ignored,
    /// Results are always strings.
    _connection_use_unicode: Ignored,
    /// `multi_statements` and `multi_results`, which are always on.
    client_flags: Vec<String>,
}

impl Login {
    pub fn server(self, ctx: &Ctx) -> Result<Server<'_>> {
        if let Some(flag) =
            self.client_flags.iter().find(|flag| !["multi_statements", "multi_results"].contains(&flag.as_str()))
        {
            return Err(bad_argument!("client_flags", "has `{flag}`, which Natron does not support"));
        }
        let reads_options = given(&self.connection_default_file).is_none();
        // As in Salt, an empty argument hides the option.
        let choose = |argument: Option<String>, name: &str| match argument {
            None if reads_options => option(ctx, &format!("mysql.{name}")),
            _ => Ok(argument.filter(|text| !text.is_empty())),
        };
        let group = choose(self.connection_default_group, "default_group")?;
        let file = choose(self.connection_default_file, "default_file")?;
        let mut settings = Settings::new();
        if let Some(path) = file.as_deref().or(group.as_ref().and(Some("/etc/my.cnf"))) {
            // Trees name a file that a later state writes, once it has set the password.
            let text =
                ctx.host().read_text_if_exists(natron_modules::expand_home(ctx.host(), path))?.unwrap_or_default();
            settings.extend(["client"].into_iter().chain(group.as_deref()).flat_map(|group| read_group(&text, group)));
        }
        for (name, argument, option) in [
            ("host", self.connection_host, "host"),
            ("port", self.connection_port, "port"),
            ("socket", self.connection_unix_socket, "unix_socket"),
            ("user", self.connection_user, "user"),
            ("password", self.connection_pass, "pass"),
            ("database", self.connection_db, "db"),
        ] {
            settings.extend(choose(argument, option)?.map(|value| (name.to_owned(), value)));
        }
        let tls = match self.connection_ssl {
            None if reads_options => ctx.call("config.option", Args::of(["mysql.ssl"]))?,
            given => given.into(),
        };
        add_tls(&mut settings, &tls)?;
        Ok(Server { ctx, settings })
    }
}

/// As with Salt's drivers, the server's certificate is checked if there is an authority to check it by.
fn add_tls(settings: &mut Settings, tls: &Value) -> Result<()> {
    let (mut checks_name, mut checks_issuer) = (true, true);
    for (name, value) in tls.as_dict().into_iter().flat_map(|options| options.items()) {
        match &*name.to_str() {
            "ca" | "capath" | "cert" | "key" | "cipher" => {
                settings.extend(value.is_truthy().then(|| (format!("ssl-{name}"), value.to_string())))
            }
            "check_hostname" => checks_name = value.is_truthy(),
            "verify_mode" => {
                checks_issuer = !["false", "no", "0"].contains(&&*value.to_str().to_lowercase()) && value != "none"
            }
            _ => return Err(bad_argument!("connection_ssl", "has `{name}`, which Natron does not support")),
        }
    }
    let has_authority = settings.contains_key("ssl-ca") || settings.contains_key("ssl-capath");
    let mode = match (has_authority && checks_issuer, checks_name) {
        (true, true) => "VERIFY_IDENTITY",
        (true, false) => "VERIFY_CA",
        _ if tls.is_truthy() => "REQUIRED",
        _ => return Ok(()),
    };
    settings.entry("ssl-mode".into()).or_insert_with(|| mode.into());
    Ok(())
}

/// The settings for a connection in one group of an option file. Others would change what the client prints.
fn read_group(text: &str, group: &str) -> Settings {
    const KEPT: [&str; 6] = ["host", "port", "socket", "user", "password", "database"];
    let (mut settings, mut is_inside) = (Settings::new(), false);
    for line in text.lines().map(str::trim) {
        if let Some(header) = line.strip_prefix('[') {
            is_inside = header.split(']').next().map(str::trim) == Some(group);
        } else if let Some((name, value)) = line.split_once('=').filter(|_| is_inside) {
            let (name, value) = (name.trim().replace('_', "-"), value.trim());
            let inside = |quote| Some(value.strip_prefix(quote)?.rsplit_once(quote)?.0);
            let value = inside('"').or_else(|| inside('\'')).or_else(|| value.split(" #").next().map(str::trim_end));
            if KEPT.contains(&&*name) || name.starts_with("ssl") {
                settings.extend(value.filter(|value| !value.is_empty()).map(|value| (name, value.to_owned())));
            }
        }
    }
    settings
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_quoted_password_is_read_whole_from_its_own_group() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let password: String =
                (0..random.usize(1..8)).filter_map(|_| random.choice(['a', ' ', '#', '=', '"', '['])).collect();
            let text = format!("[client]\npassword = \"{password}\"\npager = less\n[mysqld]\nuser = mysql\n");
            assert_eq!(super::read_group(&text, "client"), [("password".to_owned(), password)].into());
        }
    }
}
