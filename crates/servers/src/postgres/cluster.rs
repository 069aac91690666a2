//! Data directories: those that `initdb` makes, and Debian's clusters.

use std::path::Path;

use natron_api::{Inspection, Params, State, function};
use natron_data::{Dict, Result, bail, dict};
use natron_host::{Attributes, Command, Output};
use natron_modules::{Ctx, refuses_extras};

use super::server::program;
use crate::catalog::{Catalog, became, given, plan, remembered, settled, text};
use crate::program::{operand, report};

fn clusters(ctx: &Ctx) -> Result<Catalog<'_>> {
    let records = remembered(ctx, "pg_lsclusters".into(), || {
        let listing = ctx.host().probe(&Command::new("pg_lsclusters").arg("--no-header"))?.check()?;
        let cluster = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [version, name, port, status, user, datadir, ref log @ ..] => Some((
                format!("{version}/{name}"),
                dict! { "port" => port.parse::<u32>().ok(), "status" => status, "user" => user, "datadir" => datadir, "log" => log.join(" ") },
            )),
            _ => None,
        };
        Ok(listing.stdout_text().lines().filter_map(cluster).collect())
    })?;
    Ok(Catalog::new(ctx, "postgres clusters".into(), records))
}

#[derive(Params)]
pub struct Cluster {
    /// PostgreSQL's major version.
    version: String,
    /// The cluster.
    #[default("main")]
    name: String,
}

#[derive(Params)]
pub struct Settings {
    /// The port. The default is the next free one.
    port: Option<String>,
    /// The default locale of its databases.
    locale: Option<String>,
    /// Their default character set.
    encoding: Option<String>,
    /// The data directory.
    datadir: Option<String>,
    /// Let the owner's group read its files.
    #[default(false)]
    allow_group_access: bool,
    /// Keep a checksum of each page.
    #[default(false)]
    data_checksums: bool,
    /// The size of a WAL segment, in megabytes.
    wal_segsize: Option<String>,
}

impl Cluster {
    fn key(&self) -> String {
        format!("{}/{}", self.version, self.name)
    }

    fn create(&self, ctx: &Ctx, settings: &Settings) -> Result<Output> {
        let pair = |flag: &'static str, value| given(value).into_iter().flat_map(move |value| [flag, value]);
        let mut command = Command::new("pg_createcluster")
            .args(pair("--port", &settings.port).chain(pair("--locale", &settings.locale)))
            .args(pair("--encoding", &settings.encoding).chain(pair("--datadir", &settings.datadir)))
            .args([operand(&self.version)?, operand(&self.name)?]);
        let switches =
            [(settings.allow_group_access, "--allow-group-access"), (settings.data_checksums, "--data-checksums")];
        let switches = switches.into_iter().filter_map(|(is_on, switch)| is_on.then_some(switch));
        let for_initdb: Vec<_> = switches.chain(pair("--wal-segsize", &settings.wal_segsize)).collect();
        if !for_initdb.is_empty() {
            command = command.arg("--").args(for_initdb);
        }
        ctx.host().run(&command)?.check()
    }

    fn remove(&self, ctx: &Ctx, stop: bool) -> Result<Output> {
        let command = Command::new("pg_dropcluster").args(stop.then_some("--stop"));
        ctx.host().run(&command.args([operand(&self.version)?, operand(&self.name)?]))?.check()
    }
}

/// Lists Debian's clusters, as `VERSION/NAME`.
#[function]
#[returns(List)]
pub fn cluster_list(
    ctx: &Ctx,
    /// Give each one's port, status, user, data directory and log.
    #[default(false)]
    verbose: bool,
) -> Result<natron_data::Value> {
    let clusters = clusters(ctx)?;
    Ok(if verbose { clusters.all().into() } else { clusters.names().into() })
}

/// Whether one of Debian's clusters exists.
#[function]
pub fn cluster_exists(ctx: &Ctx, cluster: Cluster) -> Result<bool> {
    Ok(clusters(ctx)?.has(&cluster.key()))
}

/// Makes a cluster with `pg_createcluster`.
#[function]
#[returns(Process)]
pub fn cluster_create(ctx: &Ctx, cluster: Cluster, settings: Settings) -> Result<Dict> {
    cluster.create(ctx, &settings).map(|output| report(&output))
}

/// Removes a cluster with all its data.
#[function]
#[returns(Process)]
pub fn cluster_remove(
    ctx: &Ctx,
    cluster: Cluster,
    /// Stop it if it is running.
    #[default(false)]
    stop: bool,
) -> Result<Dict> {
    let report = report(&cluster.remove(ctx, stop)?);
    report.insert("changes", format!("Successfully removed cluster {}", cluster.key()));
    Ok(report)
}

/// Makes sure that a cluster exists. It fails if one has another port or data directory.
#[derive(Params)]
pub struct Present {
    cluster: Cluster,
    settings: Settings,
}

impl State<Ctx> for Present {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (key, clusters) = (self.cluster.key(), clusters(ctx)?);
        let fixed = [("port", given(&self.settings.port)), ("datadir", given(&self.settings.datadir))];
        if let Some(cluster) = clusters.get(&key) {
            for (field, wanted) in fixed {
                let found = text(&cluster, field);
                if wanted.is_some_and(|wanted| wanted.trim_end_matches('/') != found) {
                    bail!(
                        "Cluster {key} has wrong parameters which couldn't be changed on fly: its {field} is {found}"
                    );
                }
            }
            return settled(format!("Cluster {key} is already present"));
        }
        let note = clusters.would_hold(&key, Some(fixed.into_iter().collect()));
        let would = format!("Cluster {key} is set to be created");
        let done = became(format!("The cluster {key} has been created"), &key, "Present");
        let foresee = move || {
            ctx.host().doubt(&format!("the cluster {key}"));
            note()
        };
        plan(would, done, move || self.cluster.create(ctx, &self.settings).map(drop), foresee)
    }
}

/// Stops a cluster, and removes it with all its data.
#[derive(Params)]
pub struct Absent {
    cluster: Cluster,
}

impl State<Ctx> for Absent {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (key, clusters) = (self.cluster.key(), clusters(ctx)?);
        if !clusters.has(&key) {
            return settled(format!("Cluster {key} is not present, so it cannot be removed"));
        }
        let done = became(format!("Cluster {key} has been removed"), &self.cluster.name, "Absent");
        let apply = move || self.cluster.remove(ctx, true).map(drop);
        plan(format!("Cluster {key} is set to be removed"), done, apply, clusters.would_hold(&key, None))
    }
}

/// Makes a data directory with `initdb`, unless there is one.
#[derive(Params)]
#[manages(Path)]
pub struct Initialized {
    /// The directory.
    name: String,
    /// How clients sign in at first.
    #[default("password")]
    auth: String,
    /// The name of the superuser. The default is `runas`.
    user: Option<String>,
    /// The superuser's password.
    #[secret]
    password: Option<String>,
    /// The default character set of its databases.
    #[default("UTF8")]
    encoding: String,
    /// Their default locale.
    locale: Option<String>,
    /// The directory for the write-ahead log.
    waldir: Option<String>,
    /// Keep a checksum of each page.
    #[default(false)]
    checksums: bool,
    /// The system user that owns the directory.
    #[default("postgres")]
    runas: String,
}

impl Initialized {
    fn run(&self, ctx: &Ctx) -> Result<()> {
        let host = ctx.host();
        let command = program(ctx, "initdb")?.runas(Some(&self.runas));
        let private_file = |password: &str| {
            let private = Attributes { uid: Some(host.require_user(&self.runas)?.uid), ..Attributes::mode(0o600) };
            host.temporary_file(None, "", &mut password.as_bytes(), private)
        };
        let file = given(&self.password).map(private_file).transpose()?;
        let file_name = file.as_ref().map(|file| file.display().to_string());
        let options = [
            ("pgdata", Some(&*self.name)),
            ("username", given(&self.user).or(Some(&self.runas))),
            ("auth", Some(&self.auth)),
            ("encoding", Some(&self.encoding)),
            ("locale", given(&self.locale)),
            ("waldir", given(&self.waldir)),
            ("pwfile", given(&file_name)),
        ];
        let options = options.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?)));
        host.perform(&command.args(options).args(self.checksums.then_some("--data-checksums")))
    }
}

/// Whether a directory holds a cluster's data.
#[function]
pub fn datadir_exists(
    ctx: &Ctx,
    /// The directory.
    name: String,
) -> Result<bool> {
    Ok(ctx.host().is_file(Path::new(&name).join("PG_VERSION")))
}

/// Makes a data directory with `initdb`. It returns false if there is one.
#[function]
pub fn datadir_init(ctx: &Ctx, directory: Initialized) -> Result<bool> {
    Ok(!datadir_exists(ctx, directory.name.clone())? && directory.run(ctx).map(|()| true)?)
}

impl State<Ctx> for Initialized {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (name, subject) = (&self.name, format!("Postgres data directory {}", self.name));
        if datadir_exists(ctx, name.clone())? {
            return settled(format!("{subject} is already present"));
        }
        let done = became(format!("{subject} has been initialized"), name, "Present");
        let foresee = || {
            ctx.host().doubt("initdb");
            Ok(())
        };
        plan(format!("{subject} is set to be initialized"), done, move || self.run(ctx), foresee)
    }
}
