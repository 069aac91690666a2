//! `queue.*`. Each queue is a SQLite file with one table of its name, as Salt keeps them.

use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::time::Duration;

use natron_api::{Args, Params, function, words};
use natron_data::json::{self, DumpOptions};
use natron_data::msgpack::Packed;
use natron_data::{Diagnostic, Dict, LineMap, Result, Value, bail, dict, error};
use rusqlite::{Connection, ErrorCode, TransactionBehavior};

use crate::{Family, Module, Runner};

pub(crate) const MODULE: Module = Module {
    name: "queue",
    doc: "Keep lists of items, such as minions' IDs, to be worked off later. They are in `sqlite_queue_dir`.",
    functions: &[
        DELETE,
        INSERT,
        INSERT_RUNNER,
        LIST_ITEMS,
        LIST_LENGTH,
        LIST_QUEUES,
        POP,
        PROCESS_QUEUE,
        PROCESS_RUNNER,
    ],
    states: &[],
};

#[derive(Params)]
struct Backend {
    /// Where queues are kept. There is only `sqlite`.
    #[default("sqlite")]
    backend: String,
}

impl Backend {
    fn directory(&self, runner: &Runner) -> Result<PathBuf> {
        if self.backend != "sqlite" {
            bail!("Natron has no queue backend `{}`, only `sqlite`", self.backend);
        }
        Ok(runner.config.sqlite_queue_dir())
    }

    fn open(&self, runner: &Runner, name: &str) -> Result<Queue> {
        // It is the name of a file and of a table.
        if name.is_empty() || !name.chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter)) {
            bail!("the name of a queue has only letters, digits, `_` and `-`");
        }
        let directory = self.directory(runner)?;
        let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&directory);
        made.map_err(|cause| error!("cannot make {}: {cause}", directory.display()))?;
        let table = format!("\"{name}\"");
        let connection = Connection::open(directory.join(format!("{name}.db"))).map_err(failed)?;
        connection.busy_timeout(Duration::from_secs(30)).map_err(failed)?;
        let create = format!("CREATE TABLE IF NOT EXISTS {table}(id INTEGER PRIMARY KEY, name TEXT UNIQUE)");
        connection.execute_batch(&create).map_err(failed)?;
        Ok(Queue { connection, table })
    }
}

fn failed(cause: rusqlite::Error) -> Diagnostic {
    error!("cannot use the queue: {cause}")
}

struct Queue {
    connection: Connection,
    /// Quoted.
    table: String,
}

/// The oldest items. A negative count means all.
fn oldest(connection: &Connection, table: &str, count: i64) -> rusqlite::Result<Vec<String>> {
    let mut query = connection.prepare(&format!("SELECT name FROM {table} ORDER BY id LIMIT ?"))?;
    query.query_map([count], |row| row.get(0))?.collect()
}

impl Queue {
    /// Runs a statement for each item, or if one fails for none.
    fn for_each(&mut self, statement: &str, items: &[String]) -> rusqlite::Result<()> {
        let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        items.iter().try_for_each(|item| transaction.prepare_cached(statement)?.execute([item]).map(drop))?;
        transaction.commit()
    }

    /// The items stay in the queue unless `take` succeeds. No two callers get the same one.
    fn pop<T>(&mut self, quantity: &Value, take: impl FnOnce(Vec<String>) -> Result<T>) -> Result<T> {
        let count = match &*quantity.to_str() {
            "all" => -1,
            number => number.parse::<u32>().map_err(|_| error!("Quantity must be an integer or \"all\""))?.into(),
        };
        let table = &self.table;
        let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate).map_err(failed)?;
        let items = oldest(&transaction, table, count).map_err(failed)?;
        let delete = format!("DELETE FROM {table} WHERE id IN (SELECT id FROM {table} ORDER BY id LIMIT ?)");
        transaction.execute(&delete, [count]).map_err(failed)?;
        let taken = take(items)?;
        transaction.commit().map_err(failed).map(|()| taken)
    }
}

/// Salt keeps a dictionary as JSON with single quotes. A quote inside its text is escaped here, so that it reads back.
fn as_stored(items: &Value) -> Result<Vec<String>> {
    let stored = |item: &Value| match item {
        Value::Dict(_) => Ok(json::dump(item, &DumpOptions::default())?.replace('\'', "\\u0027").replace('"', "'")),
        _ => Ok(item.to_string()),
    };
    items.to_vec().unwrap_or_else(|| vec![items.clone()]).iter().map(stored).collect()
}

/// An item that is no runner's call is left as text.
fn as_given(items: Vec<String>, is_runner: bool) -> Vec<Value> {
    let call = |item: &str| is_runner.then(|| json::load(&item.replace('\'', "\""), &LineMap::NONE).ok()).flatten();
    items.into_iter().map(|item| call(&item).unwrap_or_else(|| item.into())).collect()
}

/// Adds an item, or a list of them. If one is there already, it adds none and says so.
///
/// ```console
/// $ salt-run queue.insert reboots '[web1, web2]'
/// ```
#[function]
fn insert(
    runner: &Runner,
    /// The queue's name.
    queue: String,
    /// An item, or a list of them.
    items: Value,
    backend: Backend,
) -> Result<Value> {
    let mut queue = backend.open(runner, &queue)?;
    match queue.for_each(&format!("INSERT INTO {}(name) VALUES(?)", queue.table), &as_stored(&items)?) {
        Err(cause) if cause.sqlite_error_code() == Some(ErrorCode::ConstraintViolation) => {
            let subject = if items.to_vec().is_some() { "One or more items" } else { "Item" };
            Ok(format!("{subject} already exists in this queue. sqlite error: {cause}").into())
        }
        outcome => outcome.map(|()| true.into()).map_err(failed),
    }
}

/// Removes an item, or a list of them.
///
/// ```console
/// $ salt-run queue.delete reboots web1
/// ```
#[function]
fn delete(
    runner: &Runner,
    /// The queue's name.
    queue: String,
    /// An item, or a list of them.
    items: Value,
    backend: Backend,
) -> Result<bool> {
    let mut queue = backend.open(runner, &queue)?;
    queue.for_each(&format!("DELETE FROM {} WHERE name = ?", queue.table), &as_stored(&items)?).map_err(failed)?;
    Ok(true)
}

/// The names of the queues.
///
/// ```console
/// $ salt-run queue.list_queues
/// ```
#[function]
fn list_queues(runner: &Runner, backend: Backend) -> Result<Vec<String>> {
    let names = natron_session::backlog::names_in(&backend.directory(runner)?);
    Ok(names.iter().filter_map(|name| name.strip_suffix(".db")).map(str::to_owned).collect())
}

/// A queue's items, from the oldest.
///
/// ```console
/// $ salt-run queue.list_items reboots
/// ```
#[function]
fn list_items(
    runner: &Runner,
    /// The queue's name.
    queue: String,
    backend: Backend,
) -> Result<Vec<String>> {
    let queue = backend.open(runner, &queue)?;
    oldest(&queue.connection, &queue.table, -1).map_err(failed)
}

/// How many items a queue has.
///
/// ```console
/// $ salt-run queue.list_length reboots
/// ```
#[function]
fn list_length(
    runner: &Runner,
    /// The queue's name.
    queue: String,
    backend: Backend,
) -> Result<i64> {
    let queue = backend.open(runner, &queue)?;
    queue.connection.query_row(&format!("SELECT count(*) FROM {}", queue.table), [], |row| row.get(0)).map_err(failed)
}

#[derive(Params)]
struct Popped {
    /// The queue's name.
    queue: String,
    /// How many items to take, or `all`.
    #[default(1)]
    quantity: Value,
    backend: Backend,
    /// Read the items as `queue.insert_runner` wrote them.
    #[default(false)]
    is_runner: bool,
}

/// Removes the oldest items, and gives them.
///
/// ```console
/// $ salt-run queue.pop reboots 2
/// ```
#[function]
fn pop(runner: &Runner, popped: Popped) -> Result<Vec<Value>> {
    popped.backend.open(runner, &popped.queue)?.pop(&popped.quantity, |items| Ok(as_given(items, popped.is_runner)))
}

/// Removes the oldest items, and fires them as `salt/queue/NAME/process` for a reactor. If that fails, they stay.
///
/// ```console
/// $ salt-run queue.process_queue reboots all
/// ```
#[function]
fn process_queue(runner: &Runner, popped: Popped) -> Result<Dict> {
    let Popped { queue, quantity, backend, is_runner } = popped;
    let mut master = runner.master()?;
    backend.open(runner, &queue)?.pop(&quantity, |items| {
        let data = dict! { "items" => as_given(items, is_runner), "backend" => &backend.backend, "queue" => &queue };
        master.fire(&format!("salt/queue/{queue}/process"), Packed::from_value(&data.clone().into())?.view())?;
        Ok(data)
    })
}

#[derive(Params)]
struct RunnerQueue {
    /// The queue's name. The default is `queue` in the option `runner_queue`.
    queue: Option<String>,
    /// Where it is kept. The default is `backend` in that option, or else `sqlite`.
    backend: Option<String>,
}

impl RunnerQueue {
    fn resolve(self, runner: &Runner) -> Result<(String, Backend)> {
        let option = |name| Some(runner.config.opts.get_dict("runner_queue")?.get(name)?.to_string());
        let queue = self.queue.or_else(|| option("queue"));
        let queue = queue.ok_or_else(|| error!("no queue is named, here or in the option `runner_queue`"))?;
        Ok((queue, Backend { backend: self.backend.or_else(|| option("backend")).unwrap_or_else(|| "sqlite".into()) }))
    }
}

/// Adds a call of a runner to a queue.
///
/// ```console
/// $ salt-run queue.insert_runner fileserver.update queue=runners
/// ```
#[function]
fn insert_runner(
    runner: &Runner,
    /// The runner, such as `manage.up`.
    fun: String,
    /// Its positional arguments, in a list or with commas between them.
    args: Option<Value>,
    /// Its named arguments.
    kwargs: Option<Dict>,
    place: RunnerQueue,
) -> Result<Value> {
    let args = args.map(|args| args.to_vec().unwrap_or_else(|| args.to_str().split(',').map(Value::from).collect()));
    let call = dict! { "fun" => fun, "args" => args.unwrap_or_default(), "kwargs" => kwargs.unwrap_or_default() };
    let (queue, backend) = place.resolve(runner)?;
    insert(runner, queue, call.into(), backend)
}

/// Removes the oldest calls from a queue, and runs those that `queue_runner_allowlist` names. One that is refused or
/// fails is logged and stops no other, and the status is then 1.
///
/// ```console
/// $ salt-run queue.process_runner 5 queue=runners
/// ```
#[function]
fn process_runner(
    runner: &Runner,
    /// How many calls to take, or `all`.
    #[default(1)]
    quantity: Value,
    place: RunnerQueue,
) -> Result<Value> {
    let (queue, backend) = place.resolve(runner)?;
    let taken = process_queue(runner, Popped { queue, quantity, backend, is_runner: true })?;
    let allowed = runner.config.opts.get("queue_runner_allowlist").filter(Value::is_truthy);
    let allowed = Vec::from_iter(allowed.iter().flat_map(words::list));
    let run = |item: &Value| {
        let call = item.as_dict().ok_or_else(|| error!("an item is not the call of a runner"))?;
        let name = call.get("fun").unwrap_or_default().to_string();
        if !allowed.contains(&name) {
            bail!("`{}` is not in `queue_runner_allowlist`", name.escape_debug());
        }
        let positional = call.get("args").and_then(|args| args.to_vec()).unwrap_or_default();
        let args = Args { positional, named: call.get_dict("kwargs").unwrap_or_default() };
        runner.find(Family::Runner, &name)?.call(runner, &name, args).map_err(|problem| problem.context(name))
    };
    let items = taken.get("items").and_then(|items| items.to_vec()).unwrap_or_default();
    for problem in Vec::from_iter(items.iter().filter_map(|item| run(item).err())) {
        tracing::error!("A queued runner failed: {problem}");
        runner.retcode.set(1);
    }
    Ok(Value::None)
}
