//! SQL that a user wrote.

use std::time::Instant;

use natron_api::{Args, Inspection, Outcome, Params, Plan, State, function};
use natron_data::{Dict, Kind, Result, Value, bad_argument, dict, error, float_repr, random};
use natron_modules::Ctx;

use super::client::Server;
use super::database::databases;
use super::login::Login;
use super::sql::{ResultSet, statements};
use crate::catalog::{given, settled};

#[derive(Default)]
struct Answer {
    sets: Vec<ResultSet>,
    affected: i64,
    seconds: f64,
}

/// Each statement goes to the server whole, as it may define a routine that holds semicolons.
fn run(server: &Server<'_>, statements: &[String]) -> Result<Answer> {
    let mark = format!("end{}", natron_data::digest::hex(&random::bytes(5)?));
    let counted = |statement: &String| format!("{statement}\n{mark}\nSELECT ROW_COUNT() AS `{mark}`\n{mark}\n");
    let script = format!("DELIMITER {mark}\n{}", statements.iter().map(counted).collect::<String>());
    let began = Instant::now();
    let (counts, sets): (Vec<_>, _) =
        server.run_for_user(&script)?.into_iter().partition(|set| set.columns == [&*mark]);
    let counts = counts.iter().flat_map(ResultSet::first_column).filter_map(|count| count.parse::<i64>().ok());
    Ok(Answer { sets, affected: counts.map(|count| count.max(0)).sum(), seconds: began.elapsed().as_secs_f64() })
}

fn rounded(number: f64, places: i32) -> f64 {
    (number * 10_f64.powi(places)).round() / 10_f64.powi(places)
}

fn tuples(set: &ResultSet) -> (Value, Value) {
    (Value::tuple(set.columns.iter().map(Value::from)), Value::tuple(set.rows.iter().cloned().map(Value::tuple)))
}

fn run_query(server: &Server<'_>, query: &str) -> Result<(Dict, Vec<ResultSet>)> {
    let Answer { mut sets, affected, seconds } = run(server, &[query.trim().trim_end_matches(';').to_owned()])?;
    let (number, unit) = if seconds < 0.2 { (rounded(seconds * 1000.0, 1), "ms") } else { (rounded(seconds, 2), "s") };
    let time = dict! { "human" => float_repr(number) + unit, "raw" => float_repr(rounded(seconds, 5)) };
    let report = dict! { "query time" => time };
    sets.truncate(1);
    let Some(set) = sets.first_mut() else {
        report.insert("rows affected", affected);
        return Ok((report, sets));
    };
    let only_reads = ["SELECT", "SHOW", "DESC"].iter().any(|word| query.trim().to_uppercase().starts_with(word));
    if set.rows.is_empty() && only_reads && statements(query).len() == 1 {
        set.columns = server.columns_of(query).unwrap_or_default();
    }
    let (columns, results) = tuples(set);
    report.update(&dict! { "rows returned" => set.rows.len(), "columns" => columns, "results" => results });
    Ok((report, sets))
}

fn run_script(server: &Server<'_>, script: &str) -> Result<(Dict, Vec<ResultSet>)> {
    let Answer { sets, affected, seconds } = run(server, &statements(script))?;
    let (columns, results): (Vec<_>, Vec<_>) = sets.iter().map(tuples).unzip();
    let report = dict! {
        "rows returned" => sets.iter().map(|set| set.rows.len()).sum::<usize>(),
        "columns" => columns,
        "results" => results,
        "rows affected" => affected,
        "query time" => dict! { "raw" => rounded(seconds, 5), "human" => float_repr(rounded(seconds, 2)) + "s" },
    };
    Ok((report.items().into_iter().filter(|(_, value)| value.is_truthy()).collect(), sets))
}

fn read_script(ctx: &Ctx, source: &str, saltenv: &str) -> Result<String> {
    if !source.contains("://") {
        return ctx.host().read_text(source);
    }
    let cached = ctx.call("cp.cache_file", Args::of([source, saltenv]))?;
    let path = cached.as_str().filter(|path| !path.is_empty());
    ctx.host().read_text(path.ok_or_else(|| error!("the file of SQL was not found"))?)
}

/// Runs SQL. It returns `columns` and `results` for a statement that gives rows, and otherwise `rows affected`.
#[function]
#[returns(Dict)]
pub fn query(
    ctx: &Ctx,
    /// The database to run it in.
    database: String,
    /// The SQL.
    #[secret]
    query: String,
    login: Login,
) -> Result<Dict> {
    Ok(run_query(&login.server(ctx)?.with("database", &database), &query)?.0)
}

/// Runs the statements of a file in one session, and stops at the first that fails.
#[function]
#[returns(Dict)]
pub fn file_query(
    ctx: &Ctx,
    /// The database to run them in.
    database: String,
    /// The file, as a path or a `salt://` or web address.
    #[source]
    file_name: String,
    login: Login,
) -> Result<Dict> {
    let script = read_script(ctx, &file_name, &ctx.saltenv())?;
    Ok(run_script(&login.server(ctx)?.with("database", &database), &script)?.0)
}

#[derive(Params)]
struct Job {
    /// It is only a label.
    _name: natron_api::Ignored,
    /// The database to run it in.
    database: String,
    /// Where to keep the result: a file, or `grain`.
    output: Option<String>,
    /// The grain to keep it in.
    grain: Option<String>,
    /// A key inside that grain.
    key: Option<String>,
    /// Run even if the file or the grain is there.
    #[default(true)]
    overwrite: bool,
    /// Look for the database first.
    #[default(true)]
    check_db_exists: bool,
    login: Login,
}

enum Store {
    Nowhere,
    File(String),
    Grain(String, Option<String>),
}

impl Store {
    fn is_set(&self, ctx: &Ctx) -> bool {
        match self {
            Self::Nowhere => false,
            Self::File(path) => ctx.host().is_file(path),
            Self::Grain(grain, None) => ctx.grains().contains(&**grain),
            Self::Grain(grain, Some(key)) => ctx.grains().get_dict(grain).is_some_and(|grain| grain.contains(&**key)),
        }
    }

    fn keep(&self, ctx: &Ctx, report: Dict, rows: &[Dict]) -> Result<()> {
        let set_grain = |grain: &String, value: Dict| {
            ctx.call("grains.setval", Args::of([Value::from(grain), value.into()])).map(drop)
        };
        match self {
            Self::Nowhere => Ok(()),
            Self::File(path) => {
                let fields = if report.contains("results") {
                    rows.iter().flat_map(Dict::items).collect()
                } else {
                    report.items()
                };
                ctx.host().edit(
                    path,
                    fields.iter().map(|(name, value)| format!("{name}:{value}\n")).collect::<String>().as_bytes(),
                )
            }
            Self::Grain(grain, None) => set_grain(grain, report),
            Self::Grain(grain, Some(key)) => {
                let value = ctx.grains().get_dict(grain).unwrap_or_default().deep_copy();
                value.insert(key, report);
                set_grain(grain, value)
            }
        }
    }
}

type Work = fn(&Server<'_>, &str) -> Result<(Dict, Vec<ResultSet>)>;

impl Job {
    fn plan(self, ctx: &Ctx, work: Work, sql: String) -> Result<Inspection<'_>> {
        let (store, kind, place) = match (given(&self.output), self.grain) {
            (None, _) => (Store::Nowhere, "", String::new()),
            (Some("grain"), None) => {
                return Err(bad_argument!("output", "is `grain`, so it needs the argument `grain`"));
            }
            (Some("grain"), Some(grain)) => {
                let place = self.key.iter().fold(grain.clone(), |grain, key| format!("{grain}:{key}"));
                (Store::Grain(grain, self.key), "Grain", place)
            }
            (Some(path), _) => (Store::File(path.to_owned()), "File", path.to_owned()),
        };
        let server = self.login.server(ctx)?;
        if self.check_db_exists && !databases(&server)?.has(&self.database) {
            return Err(error!("Database {} is not present", self.database)
                .with_kind(Kind::Missing)
                .blaming("database"));
        }
        if !self.overwrite && store.is_set(ctx) {
            return settled(format!("No execution needed. {kind} {place} already set"));
        }
        let (would, done) = match store {
            Store::Nowhere => ("not storing result".to_owned(), "Executed".to_owned()),
            Store::File(_) => (format!("storing result in file: {place}"), format!("Executed. Output into {place}")),
            Store::Grain(..) => {
                (format!("storing result in grain: {place}"), format!("Executed. Output into grain: {place}"))
            }
        };
        let server = server.with("database", &self.database);
        let apply = move || {
            let (report, sets) = work(&server, &sql)?;
            let rows: Vec<_> = sets.iter().flat_map(ResultSet::records).collect();
            if report.contains("results") {
                report.insert("results", rows.clone());
            }
            let comment = Value::from(&report).to_string();
            store.keep(ctx, report, &rows).map(|()| Outcome::changed(comment, dict! { "query" => done }))
        };
        let foresee = || {
            ctx.host().doubt("a query");
            Ok(())
        };
        Ok(Plan::new(format!("Query would execute, {would}"), Dict::new(), apply).foreseen(foresee).into())
    }
}

/// Runs SQL on every run, unless `overwrite` is off and its result has been kept.
#[derive(Params)]
pub struct Run {
    job: Job,
    /// The SQL.
    #[secret]
    query: String,
}

impl State<Ctx> for Run {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        self.job.plan(ctx, run_query, self.query)
    }
}

/// Runs the statements of a file on every run, unless `overwrite` is off and their result has been kept.
#[derive(Params)]
pub struct RunFile {
    job: Job,
    /// The file, as a path or a `salt://` or web address.
    #[source]
    query_file: String,
}

impl State<Ctx> for RunFile {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        self.job.plan(ctx, run_script, read_script(ctx, &self.query_file, &ctx.saltenv())?)
    }
}
