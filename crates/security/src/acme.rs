//! Certificates from Let's Encrypt or another ACME server, through certbot.

use jiff::Timestamp;
use natron_api::{FromValue, Inspection, Outcome, Params, Plan, State, Unsupported, bind_state, function};
use natron_data::digest::Algorithm;
use natron_data::{Dict, Result, Value, bad_argument, dict, error};
use natron_host::Command;
use natron_modules::{Ctx, GeneratedFile, Module, refuses_extras, set_status, state};

use crate::x509::document::{Certificate, in_days};

pub(crate) const MODULE: Module = Module {
    name: "acme",
    doc: "Obtain and renew certificates with certbot.",
    functions: &[CERT, CERTS, EXPIRES, HAS, INFO, NEEDS_RENEWAL, RENEW_BY],
    states: &[state::<Cert>("cert")],
};

const LIVE: &str = "/etc/letsencrypt/live";
const PROGRAMS: [&str; 5] =
    ["certbot", "letsencrypt", "certbot-auto", "letsencrypt-auto", "/opt/letsencrypt/letsencrypt-auto"];

/// How many days before its end a certificate is renewed.
#[derive(Clone, Copy)]
enum Window {
    Days(i64),
    Always,
}

impl FromValue for Window {
    const KIND: &'static str = "integer, or `force`";

    fn from_value(value: &Value) -> Result<Self> {
        match &*value.to_str().to_lowercase() {
            "force" | "true" => Ok(Self::Always),
            _ if !value.is_truthy() => Ok(Self::Days(0)),
            _ => i64::from_value(value).map(Self::Days),
        }
    }

    fn absent() -> Option<Self> {
        Some(Self::Days(0))
    }
}

impl Window {
    fn has_come(self, certificate: &Certificate) -> Result<bool> {
        Ok(match self {
            Self::Days(days) => certificate.body.end() <= in_days(days)?,
            Self::Always => true,
        })
    }
}

#[derive(Params)]
struct Lineage {
    /// The certificate's name under `/etc/letsencrypt/live`.
    name: String,
}

impl Lineage {
    fn file(&self, stem: &str) -> String {
        format!("{LIVE}/{}/{stem}.pem", self.name)
    }

    fn load(&self, ctx: &Ctx) -> Result<Certificate> {
        Certificate::load(ctx, &self.file("cert").into())
    }

    fn find(&self, ctx: &Ctx) -> Result<Option<Certificate>> {
        ctx.host().is_file(self.file("cert")).then(|| self.load(ctx)).transpose()
    }
}

fn local_time(moment: Timestamp) -> String {
    moment.to_zoned(jiff::tz::TimeZone::system()).datetime().to_string()
}

fn describe(certificate: Option<&Certificate>) -> Dict {
    let Some(found) = certificate.map(|it| crate::tls::describe(it, Algorithm::Sha256)) else { return Dict::new() };
    found.insert("extensions", found.get_dict("extensions").unwrap_or_default().keys());
    found
}

/// Returns the names of certbot's certificates.
#[function]
#[returns(List)]
fn certs(ctx: &Ctx) -> Result<Vec<String>> {
    let names = if ctx.host().exists(LIVE) { ctx.host().read_dir(LIVE)? } else { Vec::new() };
    let names = names.iter().map(|name| name.to_string_lossy().into_owned());
    Ok(names.filter(|name| ctx.host().is_dir(format!("{LIVE}/{name}"))).collect())
}

/// Returns whether certbot has a certificate of this name.
#[function]
fn has(ctx: &Ctx, lineage: Lineage) -> Result<bool> {
    Ok(ctx.host().is_file(lineage.file("cert")))
}

/// Returns a certificate's names, dates and fingerprint, or nothing.
#[function]
#[returns(Dict)]
fn info(ctx: &Ctx, lineage: Lineage) -> Result<Dict> {
    Ok(describe(lineage.find(ctx)?.as_ref()))
}

/// Returns when a certificate ends, in local time.
#[function]
fn expires(ctx: &Ctx, lineage: Lineage) -> Result<String> {
    Ok(local_time(lineage.load(ctx)?.body.end()))
}

/// Returns when a certificate is due for renewal, in local time.
#[function]
fn renew_by(
    ctx: &Ctx,
    lineage: Lineage,
    /** How many days before its end. */
    #[default(0)]
    window: i32,
) -> Result<String> {
    let due = Timestamp::from_second(lineage.load(ctx)?.body.end().as_second() - i64::from(window) * 86_400);
    due.map(local_time).map_err(|_| bad_argument!("window", "is too long"))
}

/// Returns whether a certificate is due for renewal.
#[function]
fn needs_renewal(
    ctx: &Ctx,
    lineage: Lineage,
    /** How many days before its end, or `force`. */
    window: Window,
) -> Result<bool> {
    window.has_come(&lineage.load(ctx)?)
}

/// Obtains a certificate, and again when it is near its end or lacks one of its names.
#[derive(Params)]
struct Cert {
    /// The domain.
    name: String,
    /// More domains.
    aliases: Vec<String>,
    /// The address that the server may write to.
    email: Option<String>,
    /// The directory that a web server serves for the domain, or True for certbot's own setting. Without it or a DNS
    /// plugin, certbot answers by itself.
    webroot: Option<Value>,
    /// Use Let's Encrypt's staging server.
    #[default(false)]
    test_cert: bool,
    /// Renew it this many days before its end, or with `force` on every run. By default, once it has ended.
    renew: Window,
    /// The size of an RSA key.
    keysize: Option<u32>,
    /// The ACME server's directory.
    server: Option<String>,
    /// The private key's owner.
    #[default("root")]
    owner: Value,
    /// Its group.
    #[default("root")]
    group: Value,
    /// Its mode.
    #[default("0640")]
    mode: Value,
    /// The certificate's name under `/etc/letsencrypt/live`. By default, the domain.
    certname: Option<String>,
    /// The challenges to prefer, such as `http-01`.
    preferred_challenges: Option<String>,
    /// certbot has dropped this challenge.
    _tls_sni_01_port: Unsupported,
    /// certbot has dropped this challenge.
    _tls_sni_01_address: Unsupported,
    /// The port that certbot answers on.
    http_01_port: Option<u16>,
    /// The address that it answers on.
    http_01_address: Option<String>,
    /// A DNS plugin of certbot's, such as `cloudflare`.
    dns_plugin: Option<String>,
    /// The file of that plugin's credentials.
    dns_plugin_credentials: Option<String>,
    /// How long the plugin waits for its record to spread.
    #[default(10)]
    dns_plugin_propagate_seconds: u32,
}

impl Cert {
    fn lineage(&self) -> Lineage {
        Lineage { name: self.certname.clone().unwrap_or_else(|| self.name.clone()) }
    }

    fn domains(&self) -> impl Iterator<Item = &str> {
        [&self.name].into_iter().chain(&self.aliases).flat_map(|names| names.split(',')).map(str::trim)
    }

    fn lacks_a_name(&self, certificate: &Certificate) -> Result<bool> {
        let names = Vec::<String>::from_value(&describe(Some(certificate)).get("subject_alt_names").into())?;
        Ok(self
            .domains()
            .any(|domain| !names.iter().any(|name| name.eq_ignore_ascii_case(domain.trim_end_matches('.')))))
    }

    fn command(&self, ctx: &Ctx, forces: bool) -> Result<Command> {
        self.vet()?;
        let program = PROGRAMS.into_iter().find(|program| ctx.host().which(program).is_some()).unwrap_or(PROGRAMS[0]);
        let mut options = vec![("cert-name".to_owned(), self.lineage().name)];
        let mut add = |key: &str, value: Option<String>| options.extend(value.map(|value| (key.to_owned(), value)));
        match (self.webroot.as_ref().filter(|root| root.is_truthy()), &self.dns_plugin) {
            (Some(root), _) => {
                add("authenticator", Some("webroot".into()));
                add("webroot-path", root.as_str().map(str::to_owned));
            }
            (None, Some(plugin)) => {
                add("authenticator", Some(format!("dns-{plugin}")));
                add(&format!("dns-{plugin}-credentials"), self.dns_plugin_credentials.clone());
                add(&format!("dns-{plugin}-propagation-seconds"), Some(self.dns_plugin_propagate_seconds.to_string()));
            }
            (None, None) => add("authenticator", Some("standalone".into())),
        }
        add("server", self.server.clone());
        add("email", self.email.clone());
        add("rsa-key-size", self.keysize.map(|bits| bits.to_string()));
        add("preferred-challenges", self.preferred_challenges.clone());
        add("http-01-port", self.http_01_port.map(|port| port.to_string()));
        add("http-01-address", self.http_01_address.clone());
        self.domains().for_each(|domain| add("domains", Some(domain.to_owned())));
        let flags = [forces.then_some("--force-renewal"), self.test_cert.then_some("--test-cert")];
        let command = Command::new(program).args(["certonly", "--non-interactive", "--agree-tos", "--expand"]);
        Ok(command
            .args(flags.into_iter().flatten())
            .args(options.iter().map(|(key, value)| format!("--{key}={value}"))))
    }

    /// The plan for the private key's owner and mode.
    fn protect<'a>(&self, ctx: &'a Ctx) -> Result<Inspection<'a>> {
        let key = self.lineage().file("privkey");
        ctx.host().require(&key)?;
        let file: GeneratedFile =
            bind_state(&dict! { "user" => &self.owner, "group" => &self.group, "mode" => &self.mode })?;
        file.inspect(ctx, &key, None)
    }

    /// Runs certbot, and gives the certificate and what became of it.
    fn obtain(&self, ctx: &Ctx, old: Option<&Certificate>) -> Result<(Certificate, &'static str)> {
        let forces = old.map_or(Ok(false), |old| self.renew.has_come(old))?;
        let output = ctx.host().run(&self.command(ctx, forces)?)?;
        if !output.success() {
            return Err(error!("Certificate {} renewal failed with:\n{}", self.name, output.stderr_text().trim_end()));
        }
        let new = self.lineage().load(ctx)?;
        let verb = old.map_or("obtained", |old| if old.der == new.der { "unchanged" } else { "renewed" });
        Ok((new, verb))
    }
}

/// Runs certbot for a certificate. Its `result` is None if certbot found nothing to do.
#[function]
#[returns(Dict)]
fn cert(ctx: &Ctx, order: Cert) -> Result<Dict> {
    let lineage = order.lineage();
    let (new, verb) = match order.obtain(ctx, lineage.find(ctx)?.as_ref()) {
        Ok(done) => done,
        Err(problem) => {
            set_status(ctx, 1);
            return Ok(dict! { "result" => false, "comment" => problem.message() });
        }
    };
    let (subject, result) = if verb == "unchanged" { (lineage.file("cert"), None) } else { (lineage.name, Some(true)) };
    Ok(dict! {
        "comment" => format!("Certificate {subject} {verb}"), "not_after" => local_time(new.body.end()),
        "changes" => order.protect(ctx)?.settle()?.changes, "result" => result,
    })
}

/// The fields of `own` that `other` lacks or has otherwise.
fn differing(own: &Dict, other: &Dict) -> Dict {
    let field = |(key, value): (Value, Value)| match (value, other.get(&key)) {
        (value, Some(theirs)) if value == theirs => None,
        (Value::Dict(own), Some(Value::Dict(other))) => Some((key, differing(&own, &other).into())),
        (value, _) => Some((key, value)),
    };
    own.items().into_iter().filter_map(field).collect()
}

impl State<Ctx> for Cert {
    refuses_extras!();

    fn vet(&self) -> Result<()> {
        if self.test_cert && self.server.is_some() {
            return Err(error!("Use either server or test_cert, not both").blaming("test_cert"));
        }
        Ok(())
    }

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        self.vet()?;
        let (name, old) = (self.lineage().name, self.lineage().find(ctx)?);
        if let Some(old) = &old
            && !self.renew.has_come(old)?
            && !self.lacks_a_name(old)?
        {
            let outcome = Outcome::unchanged(format!("Certificate {name} exists and does not need renewal."));
            // The key's owner and mode are set when it is new. A deploy hook may since have set its own.
            return Ok(outcome.with("name", name).into());
        }
        let comment =
            format!("Certificate {name} would have been {}.", if old.is_some() { "renewed" } else { "obtained" });
        let (predicted, shown) = (dict! { "old" => "current certificate", "new" => "new certificate" }, name.clone());
        let plan = Plan::new(comment, predicted, move || {
            let (new, verb) = self.obtain(ctx, old.as_ref())?;
            let (old, new) = (describe(old.as_ref()), describe(Some(&new)));
            let sides = [("old", differing(&old, &new)), ("new", differing(&new, &old))];
            let changes = sides.into_iter().filter(|(_, fields)| !fields.is_empty()).collect();
            let outcome = match self.protect(ctx).and_then(Inspection::settle) {
                Ok(_) => Outcome::changed(format!("Certificate {name} {verb}"), changes),
                Err(problem) => Outcome::failed(format!("Certificate {name} {verb}, but {problem}"), changes),
            };
            Ok(outcome.with("name", name))
        });
        let plan = plan.predicted_by(move |prediction| {
            if !PROGRAMS.iter().any(|program| ctx.host().which(program).is_some()) {
                ctx.host().require_program(PROGRAMS[0])?;
            }
            ctx.host().doubt("certbot");
            Ok(prediction.with("name", shown))
        });
        Ok(plan.into())
    }
}
