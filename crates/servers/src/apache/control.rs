//! Asking and signalling the server.

use natron_api::{Args, function};
use natron_data::{Dict, Result, Value, bad_argument, dict};
use natron_host::Command;
use natron_modules::Ctx;

use crate::catalog::text;
use crate::program::{control, status_page};
use crate::webutil::{self, Entry, Password};

fn program(ctx: &Ctx) -> &'static str {
    if ["Debian", "Suse"].contains(&&*text(&ctx.grains(), "os_family")) { "apache2ctl" } else { "apachectl" }
}

/// Its warnings, which go to standard error, are left out.
fn ask(ctx: &Ctx, flag: &str) -> Result<String> {
    Ok(ctx.host().probe(&Command::new(program(ctx)).arg(flag))?.check()?.stdout_text().into_owned())
}

/// Returns the server's version, such as `Apache/2.4.62 (Debian)`.
#[function]
pub fn version(ctx: &Ctx) -> Result<Option<String>> {
    Ok(ask(ctx, "-v")?.lines().find_map(|line| line.strip_prefix("Server version: ")).map(str::to_owned))
}

/// Returns how the server was built.
#[function]
#[returns(Dict)]
pub fn fullversion(ctx: &Ctx) -> Result<Dict> {
    let listing = ask(ctx, "-V")?;
    let defined: Vec<_> = listing.lines().filter_map(|line| line.trim_start().strip_prefix("-D ")).collect();
    let facts = dict! { "compiled_with" => defined };
    for (name, value) in listing.lines().filter_map(|line| line.split_once(": ")) {
        facts.insert(name.trim().to_lowercase().replace(' ', "_"), value.trim());
    }
    Ok(facts)
}

/// Lists the `static` modules and the `shared` ones that the configuration loads.
#[function]
#[returns(Dict)]
pub fn modules(ctx: &Ctx) -> Result<Dict> {
    let listing = ask(ctx, "-M")?;
    let marked =
        |mark: &str| listing.lines().filter_map(|line| line.strip_suffix(mark)).map(str::trim).collect::<Vec<_>>();
    Ok(dict! { "static" => marked("(static)"), "shared" => marked("(shared)") })
}

/// Lists the modules that are compiled in.
#[function]
#[returns(List)]
pub fn servermods(ctx: &Ctx) -> Result<Vec<String>> {
    Ok(ask(ctx, "-l")?.lines().filter(|line| line.contains(".c")).map(|line| line.trim().to_owned()).collect())
}

/// Returns the description of each directive that the server knows.
#[function]
#[returns(Dict)]
pub fn directives(ctx: &Ctx) -> Result<Dict> {
    let listing = ask(ctx, "-L")?.replace("\n\t", "\t");
    let entries =
        listing.lines().filter(|line| !line.is_empty()).map(|line| line.split_once('\t').unwrap_or((line, "")));
    Ok(entries.map(|(name, description)| (name, description.replace('\t', "\n"))).collect())
}

/// Returns the virtual hosts of each address that has several.
#[function]
#[returns(Dict)]
pub fn vhosts(ctx: &Ctx) -> Result<Dict> {
    let (all, mut hosts) = (Dict::new(), Dict::new());
    for line in ask(ctx, "-S")?.lines() {
        let entry =
            |name: &str, place: &[&str]| dict! { "vhost" => name, "conf" => place.join(" ").trim_matches(['(', ')']) };
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [address, "is", "a", "NameVirtualHost"] => {
                hosts = Dict::new();
                all.insert(address, &hosts);
            }
            ["default", "server", name, ref place @ ..] => hosts.insert("default", entry(name, place)),
            ["port", port, "namevhost", name, ref place @ ..] => {
                let host = entry(name, place);
                host.insert("port", port);
                hosts.insert(name, host);
            }
            _ => {}
        }
    }
    Ok(all)
}

/// Runs the control program, and returns what it says.
#[function]
pub fn signal(
    ctx: &Ctx,
    /// `start`, `stop`, `restart`, `graceful`, `graceful-stop`, `configtest`, `status` or `fullstatus`.
    signal: String,
) -> Result<String> {
    match &*signal {
        "start" | "stop" | "restart" | "graceful" | "graceful-stop" => control(ctx, &[program(ctx), "-k", &signal]),
        "configtest" | "status" | "fullstatus" => control(ctx, &[program(ctx), &signal]),
        _ => Err(bad_argument!("signal", "is not one that Apache takes")),
    }
}

/// The same as `webutil.useradd`.
#[function]
#[returns(Process)]
pub fn useradd(ctx: &Ctx, entry: Entry, password: Password) -> Result<Dict> {
    webutil::useradd(ctx, entry, password, None)
}

/// The same as `webutil.userdel`.
#[function]
#[returns(List)]
pub fn userdel(ctx: &Ctx, entry: Entry) -> Result<Value> {
    webutil::userdel(ctx, entry, None, false)
}

/// Returns the figures of `mod_status`, with a count of workers for each mark of its scoreboard.
#[function]
#[returns(Dict)]
pub fn server_status(
    ctx: &Ctx,
    /// The entry of the option `apache.server-status` that has the page's `url`, and any `user` and `pass`.
    #[default("default")]
    profile: String,
) -> Result<Dict> {
    let settings = ctx.call("config.get", Args::of([format!("apache.server-status:{profile}")]))?;
    let settings = settings.as_dict().cloned().unwrap_or_default();
    let url = settings.get_str("url").unwrap_or_else(|| "http://localhost/server-status".into());
    let request =
        Args::of([format!("{url}?auto")]).with("username", settings.get("user")).with("password", settings.get("pass"));
    let (figures, page) = (Dict::new(), status_page(ctx, request)?);
    for (name, value) in
        page.lines().filter_map(|line| line.split_once(':')).map(|(name, value)| (name.trim(), value.trim()))
    {
        let figure = match (name, value.parse::<i64>(), value.parse::<f64>()) {
            ("Scoreboard", ..) => "_SRWKDCLGI."
                .chars()
                .map(|mark| (mark.to_string(), value.matches(mark).count()))
                .collect::<Dict>()
                .into(),
            (_, Ok(whole), _) => whole.into(),
            (_, _, Ok(number)) => number.into(),
            _ => Value::from(value),
        };
        figures.insert(name, figure);
    }
    Ok(figures)
}
