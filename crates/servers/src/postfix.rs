//! Postfix's two configuration files, and its queue.

use std::path::{Path, PathBuf};

use natron_api::{Params, function};
use natron_data::{Dict, Result, bad_argument, bail, dict};
use natron_host::Command;
use natron_modules::textfile::{TextFile, shown};
use natron_modules::{Ctx, Module};

use crate::catalog::text;
use crate::program::printed;

pub const MODULE: Module = Module {
    name: "postfix",
    doc: "Edit Postfix's configuration, and manage its queue.",
    functions: &[DELETE, HOLD, REQUEUE, SET_MAIN, SET_MASTER, SHOW_MAIN, SHOW_MASTER, SHOW_QUEUE, UNHOLD],
    states: &[],
};

fn is_remark(line: &str) -> bool {
    line.trim_start().chars().next().is_none_or(|first| first == '#')
}

/// Each setting with the indented lines that continue it, and each other line alone. Comments may lie inside a setting.
fn entries(text: &str) -> Vec<String> {
    let mut entries = Vec::<String>::new();
    for line in text.lines() {
        let continues = line.starts_with([' ', '\t']) && !is_remark(line);
        let start = continues.then(|| entries.iter().rposition(|entry| !is_remark(entry))).flatten();
        let earlier = entries.split_off(start.unwrap_or(entries.len()));
        entries.push(earlier.iter().map(|entry| format!("{entry}\n")).collect::<String>() + line);
    }
    entries
}

fn without_remarks(entry: &str) -> String {
    entry.lines().filter(|line| !is_remark(line)).collect::<Vec<_>>().join("\n")
}

fn read(ctx: &Ctx, path: &Path) -> Result<TextFile> {
    ctx.host().require(path)?;
    TextFile::read(ctx.host(), path)
}

fn settings(ctx: &Ctx, path: &Path) -> Result<Vec<String>> {
    Ok(entries(&shown(&read(ctx, path)?.old)).iter().map(|entry| without_remarks(entry)).collect())
}

/// Puts a setting in place of those that are chosen, or at the end. It gives the file's entries as they then are.
fn put(ctx: &Ctx, path: &Path, new: &str, is_chosen: impl Fn(&str) -> bool, save: bool) -> Result<Vec<String>> {
    if entries(new).len() != 1 || is_remark(new) {
        bail!("a setting may go on to another line only if that is indented");
    }
    let mut file = read(ctx, path)?;
    let mut entries = entries(&file.old);
    let chosen: Vec<_> = entries.iter_mut().filter(|entry| !is_remark(entry) && is_chosen(entry)).collect();
    if chosen.is_empty() {
        entries.push(new.to_owned());
    } else {
        chosen.into_iter().for_each(|entry| new.clone_into(entry));
    }
    if save {
        file.text = entries.iter().map(|entry| format!("{entry}\n")).collect();
        file.save(ctx.host())?;
    }
    Ok(entries.iter().map(|entry| shown(entry)).collect())
}

/// Returns the settings of `main.cf`.
#[function]
#[returns(Dict)]
fn show_main(
    ctx: &Ctx,
    /// The file.
    #[default("/etc/postfix/main.cf")]
    path: PathBuf,
) -> Result<Dict> {
    let settings = settings(ctx, &path)?;
    Ok(settings
        .iter()
        .filter_map(|entry| entry.split_once('='))
        .map(|(key, value)| (key.trim(), value.trim()))
        .collect())
}

/// Sets one setting of `main.cf`, and returns the file's lines.
#[function]
#[returns(List)]
fn set_main(
    ctx: &Ctx,
    /// The setting.
    key: String,
    /// Its value. A boolean is written as `yes` or `no`.
    #[verbatim]
    value: natron_data::Value,
    /// The file.
    #[default("/etc/postfix/main.cf")]
    path: PathBuf,
) -> Result<Vec<String>> {
    if key.is_empty() || key.contains(|symbol: char| symbol.is_whitespace() || symbol == '=') {
        return Err(bad_argument!("key", "must be one word"));
    }
    let value = match value {
        natron_data::Value::Bool(is_on) => String::from(if is_on { "yes" } else { "no" }),
        other => natron_api::FromValue::from_value(&other)?,
    };
    put(ctx, &path, &format!("{key} = {value}"), |entry| entry.split('=').next().map(str::trim) == Some(&key), true)
}

/// Returns the services of `master.cf`, by their name and type.
#[function]
#[returns(Dict)]
fn show_master(
    ctx: &Ctx,
    /// The file.
    #[default("/etc/postfix/master.cf")]
    path: PathBuf,
) -> Result<Dict> {
    const FIELDS: [&str; 7] = ["service", "conn_type", "private", "unpriv", "chroot", "wakeup", "maxproc"];
    let service = |entry: &String| {
        let words: Vec<_> = entry.split_whitespace().collect();
        let (fields, command) = words.split_at_checked(FIELDS.len())?;
        let record: Dict = FIELDS.into_iter().zip(fields.iter().copied()).collect();
        record.insert("command", command.join(" "));
        Some((fields[..2].join(" "), record))
    };
    Ok(settings(ctx, &path)?.iter().filter_map(service).collect())
}

#[derive(Params)]
struct Service {
    /// The service.
    service: String,
    /// `inet`, `unix`, `fifo` or `pass`.
    conn_type: String,
    /// `n` to let programs outside Postfix reach it.
    #[default("y")]
    private: String,
    /// `n` to run it as root.
    #[default("y")]
    unpriv: String,
    /// `y` or `n`, for whether it runs in a chroot. The default is Postfix's own.
    #[default("-")]
    chroot: String,
    /// The seconds after which to wake it, or `n`.
    #[default("n")]
    wakeup: String,
    /// How many of it may run at once.
    #[default("100")]
    maxproc: String,
    /// Its program, with any arguments.
    command: String,
}

/// Sets one service of `master.cf`, and returns the file's text.
#[function]
fn set_master(
    ctx: &Ctx,
    service: Service,
    /// Write the file.
    #[default(true)]
    write_conf: bool,
    /// The file.
    #[default("/etc/postfix/master.cf")]
    path: PathBuf,
) -> Result<String> {
    let Service { service, conn_type, private, unpriv, chroot, wakeup, maxproc, command } = &service;
    let fields = [(private, "y"), (unpriv, "y"), (chroot, "-"), (wakeup, "n"), (maxproc, "100")];
    let fields: String =
        fields.map(|(value, usual)| format!("{:7} ", if value == usual { "-" } else { value })).concat();
    let head = format!("{service:9} {conn_type:5} {fields}");
    if head.split_whitespace().count() != 7 || service.starts_with(char::is_whitespace) {
        bail!("each field of a service but its command must be one word");
    }
    let is_chosen = |entry: &str| entry.split_whitespace().take(2).eq([service, conn_type]);
    Ok(put(ctx, &path, &(head + command), is_chosen, write_conf)?.join("\n"))
}

/// Lists the messages in the queue, each with its last recipient.
#[function]
#[returns(List)]
fn show_queue(ctx: &Ctx) -> Result<Vec<Dict>> {
    let mut messages = Vec::<Dict>::new();
    for line in printed(ctx, Command::new("mailq"))?.lines() {
        match (&line.split_whitespace().collect::<Vec<_>>()[..], messages.last()) {
            ([recipient], Some(message)) if line.starts_with(' ') && !recipient.starts_with('(') => {
                message.insert("recipient", *recipient)
            }
            ([id, size, day, month, date, time, sender @ ..], _)
                if size.parse::<u64>().is_ok() && time.contains(':') && !line.starts_with([' ', '(']) =>
            {
                // A mark after the ID says that the message is active or held.
                messages.push(dict! {
                    "queue_id" => id.trim_end_matches(['*', '!', '#']),
                    "size" => *size,
                    "timestamp" => format!("{day} {month} {date} {time}"),
                    "sender" => sender.join(" "),
                });
            }
            _ => {}
        }
    }
    Ok(messages)
}

#[derive(Params)]
struct Messages {
    /// A message's ID in the queue, or `ALL`.
    queue_id: String,
}

impl Messages {
    /// `one` and `all` say what was done.
    fn treat(&self, ctx: &Ctx, flag: &str, one: &str, all: &str) -> Result<Dict> {
        let id = &self.queue_id;
        if id != "ALL" && !show_queue(ctx)?.iter().any(|message| text(message, "queue_id") == *id) {
            return Ok(dict! { "message" => format!("No message in queue with ID {id}"), "result" => false });
        }
        ctx.host().perform(&Command::new("postsuper").args([flag, id]))?;
        let done = if id == "ALL" { all.to_owned() } else { format!("{one} with queue id {id}") };
        Ok(dict! { "message" => format!("Successfully {done}"), "result" => true })
    }
}

/// Deletes a message from the queue.
#[function]
#[returns(Dict)]
fn delete(ctx: &Ctx, messages: Messages) -> Result<Dict> {
    messages.treat(ctx, "-d", "removed message", "removed all messages")
}

/// Holds a message back.
#[function]
#[returns(Dict)]
fn hold(ctx: &Ctx, messages: Messages) -> Result<Dict> {
    messages.treat(ctx, "-h", "placed message on hold", "placed all messages on hold")
}

/// Releases a message that is held.
#[function]
#[returns(Dict)]
fn unhold(ctx: &Ctx, messages: Messages) -> Result<Dict> {
    messages.treat(ctx, "-H", "set message as unheld", "set all message as unheld")
}

/// Puts a message through the queue again.
#[function]
#[returns(Dict)]
fn requeue(ctx: &Ctx, messages: Messages) -> Result<Dict> {
    messages.treat(ctx, "-r", "requeued message", "requeued all messages")
}

#[cfg(test)]
mod tests {
    #[test]
    fn entries_keep_every_line_and_none_starts_with_a_continuation() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let lines = (0..random.usize(..8))
                .filter_map(|_| random.choice(["a = 1\n", "  more\n", "# note\n", " # note\n", "\n"]));
            let text = format!("first = 1\n{}", lines.collect::<String>());
            let entries = super::entries(&text);
            assert_eq!(entries.join("\n") + "\n", text);
            assert!(!entries.iter().any(|entry| entry.starts_with("  more")));
        }
    }
}
