//! The directories that an NFS server exports: the `nfs3` functions and the `nfs_export` states.

use std::ops::Range;
use std::path::PathBuf;

use natron_api::{FromValue, Inspection, Outcome, Params, Plan, State, function};
use natron_data::{Dict, Result, Value, bad_argument, bail, dict};
use natron_host::providers::mounts::{escaped, unescaped, without_final_slash};
use natron_host::{Command, Output};
use natron_modules::{Ctx, Items, Module, TextFile, refuses_extras, set_status, state};

use crate::program::settled;

pub(crate) const FUNCTIONS: Module = Module {
    name: "nfs3",
    doc: "Read and edit the directories that an NFS server exports.",
    functions: &[ADD_EXPORT, DEL_EXPORT, LIST_EXPORTS, RELOAD_EXPORTS],
    states: &[],
};

pub(crate) const STATES: Module = Module {
    name: "nfs_export",
    doc: "Export directories over NFS.",
    functions: &[],
    states: &[state::<Absent>("absent"), state::<Present>("present")],
};

#[derive(Clone, Debug, PartialEq)]
struct Client {
    hosts: String,
    options: Vec<String>,
}

impl From<&Client> for Value {
    fn from(client: &Client) -> Self {
        dict! { "hosts" => &client.hosts, "options" => client.options.clone() }.into()
    }
}

fn shown(clients: &[Client]) -> Value {
    clients.iter().collect::<Vec<_>>().into()
}

/// One client for each of some hosts. A space before the options would give them to the whole world.
fn clients_of(hosts: &[String], options: &[String]) -> Result<Vec<Client>> {
    let is_plain = |text: &str| !text.contains(|c: char| c.is_whitespace() || c.is_control() || "()#\"\\".contains(c));
    let hosts: Vec<_> = hosts.iter().flat_map(|hosts| hosts.split_whitespace()).collect();
    let options: Vec<_> = options
        .iter()
        .flat_map(|options| options.split(','))
        .map(str::trim)
        .filter(|option| !option.is_empty())
        .collect();
    if hosts.is_empty() {
        bail!("Either 'clients' or 'hosts' must be defined");
    }
    if let Some(odd) = hosts.iter().chain(&options).find(|text| !is_plain(text) || text.starts_with('-')) {
        bail!("'{}' cannot be a host or an option of an export", odd.escape_debug());
    }
    let options: Vec<_> = options.into_iter().map(str::to_owned).collect();
    Ok(hosts.into_iter().map(|hosts| Client { hosts: hosts.to_owned(), options: options.clone() }).collect())
}

struct Entry<'a> {
    /// Its bytes in the file, with the lines that continue it.
    span: Range<usize>,
    path: String,
    rest: &'a str,
}

impl Entry<'_> {
    fn is_of(&self, path: &str) -> bool {
        without_final_slash(&self.path) == without_final_slash(path)
    }

    fn clients(&self) -> Vec<Client> {
        let (mut clients, mut defaults) = (Vec::new(), "");
        for word in self.rest.split_whitespace().filter(|word| *word != "\\").take_while(|word| !word.starts_with('#'))
        {
            if let Some(options) = word.strip_prefix('-') {
                defaults = options;
                continue;
            }
            let (hosts, own) = word.trim_end_matches([')', '\\']).split_once('(').unwrap_or((word, ""));
            let options = defaults.split_terminator(',').chain(own.split_terminator(',')).map(str::to_owned).collect();
            clients.push(Client { hosts: hosts.to_owned(), options });
        }
        clients
    }
}

fn entries(text: &str) -> Vec<Entry<'_>> {
    let (mut entries, mut start, mut end) = (Vec::new(), 0, 0);
    for line in text.split_inclusive('\n') {
        end += line.len();
        let whole = text[start..end].trim();
        if line.trim_end().ends_with('\\') && !whole.starts_with('#') && end < text.len() {
            continue;
        }
        if !whole.is_empty() && !whole.starts_with('#') {
            let quoted = whole.strip_prefix('"').and_then(|rest| rest.split_once('"'));
            let (path, rest) = quoted.or_else(|| whole.split_once(char::is_whitespace)).unwrap_or((whole, ""));
            entries.push(Entry { span: start..end, path: unescaped(path), rest });
        }
        start = end;
    }
    entries
}

fn clients_in(text: &str, path: &str) -> Option<Vec<Client>> {
    let own: Vec<_> = entries(text).into_iter().filter(|entry| entry.is_of(path)).collect();
    (!own.is_empty()).then(|| own.iter().flat_map(Entry::clients).collect())
}

/// The text with one line in place of those that export a path, or with none if it has no clients.
fn with_export(text: &str, path: &str, clients: &[Client]) -> String {
    let written = |client: &Client| match &client.options[..] {
        [] => format!(" {}", client.hosts),
        options => format!(" {}({})", client.hosts, options.join(",")),
    };
    let mut line = match clients {
        [] => String::new(),
        _ => format!("{}{}\n", escaped(path), clients.iter().map(written).collect::<String>()),
    };
    let (mut edited, mut copied) = (String::new(), 0);
    for entry in entries(text).into_iter().filter(|entry| entry.is_of(path)) {
        edited += &text[copied..entry.span.start];
        edited += &std::mem::take(&mut line);
        copied = entry.span.end;
    }
    edited += &text[copied..];
    if !line.is_empty() && !edited.is_empty() && !edited.ends_with('\n') {
        edited.push('\n');
    }
    // A last line that ends in a backslash would take in the new one.
    if !line.is_empty() && edited.trim_end_matches([' ', '\t', '\n']).ends_with('\\') && !edited.ends_with("\n\n") {
        edited.push('\n');
    }
    edited + &line
}

fn check_path(path: &str) -> Result<()> {
    if !path.starts_with('/') || path.contains(['#', '"']) {
        bail!("an export must be an absolute path, with no `#` or `\"` in it");
    }
    Ok(())
}

/// Returns the clients of each export, as `hosts` and `options`.
#[function]
#[returns(Dict)]
fn list_exports(
    ctx: &Ctx,
    /// The file.
    #[default("/etc/exports")]
    exports: PathBuf,
) -> Result<Dict> {
    let text = ctx.host().read_text(exports)?;
    Ok(entries(&text)
        .iter()
        .map(|entry| (&entry.path, shown(&clients_in(&text, &entry.path).unwrap_or_default())))
        .collect())
}

/// Adds a client to an export, in the file only.
#[function]
fn add_export(
    ctx: &Ctx,
    /// The file.
    #[default("/etc/exports")]
    exports: PathBuf,
    /// The directory.
    path: String,
    /// A name, a pattern or a network.
    hosts: String,
    /// Its options, such as `rw`.
    options: Items,
) -> Result<Dict> {
    check_path(&path)?;
    let mut file = TextFile::read(ctx.host(), exports)?;
    let added = clients_of(std::slice::from_ref(&hosts), &options.0)?;
    let mut clients = clients_in(&file.old, &path).unwrap_or_default();
    clients.retain(|old| added.iter().all(|new| new.hosts != old.hosts));
    file.text = with_export(&file.old, &path, &[clients, added].concat());
    file.save(ctx.host())?;
    Ok(dict! { "hosts" => hosts, "options" => options.0 })
}

/// Removes an export from the file only, and returns those that are left.
#[function]
fn del_export(
    ctx: &Ctx,
    /// The file.
    #[default("/etc/exports")]
    exports: PathBuf,
    /// The directory.
    path: String,
) -> Result<Dict> {
    let mut file = TextFile::read(ctx.host(), &exports)?;
    if clients_in(&file.old, &path).is_none() {
        bail!("{path} is not exported");
    }
    file.text = with_export(&file.old, &path, &[]);
    file.save(ctx.host())?;
    list_exports(ctx, exports)
}

fn reload(ctx: &Ctx) -> Result<Output> {
    ctx.host().run(&Command::new("exportfs").arg("-r"))
}

/// Has the server read its exports again.
#[function]
fn reload_exports(ctx: &Ctx) -> Result<Dict> {
    let output = reload(ctx)?;
    set_status(ctx, output.code);
    let (stdout, stderr) = (output.stdout_text(), output.stderr_text());
    Ok(dict! { "stdout" => stdout.trim_end(), "stderr" => stderr.trim_end(), "result" => output.success() })
}

/// Saves the file and tells the server. `culprit` is a path whose line is taken back if the server refuses it.
fn publish(ctx: &Ctx, file: &TextFile, culprit: Option<&str>, mut outcome: Outcome) -> Result<Outcome> {
    let host = ctx.host();
    host.require_program("exportfs")?;
    file.save(host)?;
    host.side_effect(|| {
        let output = reload(ctx)?;
        let said = output.stderr_text().trim().to_owned();
        let is_refusal =
            |line: &str| culprit.is_some_and(|path| line.contains(path) && !line.contains("subtree_check"));
        let is_misread =
            culprit.is_some() && ["unknown keyword", "syntax error", "bad "].iter().any(|words| said.contains(words));
        if is_misread || (!output.success() && said.lines().any(is_refusal)) {
            // Otherwise the next run would find the line, and report an export that the server does not have.
            let mut restored = TextFile::read(host, &file.path)?;
            restored.text = file.old.clone();
            restored.save(host)?;
            reload(ctx)?;
            bail!("{said}");
        }
        if output.success() {
            outcome.warnings.extend((!said.is_empty()).then_some(said));
        } else {
            (outcome.result, outcome.comment) = (Some(false), said);
        }
        Ok(())
    })?;
    Ok(outcome)
}

/// Exports a directory to exactly these clients. The file's other lines stay as they are.
#[derive(Params)]
#[manages(Setting)]
struct Present {
    /// The directory.
    name: String,
    /// A list of dictionaries of `hosts` and `options`.
    clients: Vec<Dict>,
    /// In place of `clients`: a name, a pattern or a network.
    hosts: Vec<String>,
    /// The options for `hosts`, such as `rw`.
    options: Vec<String>,
    /// The file.
    #[default("/etc/exports")]
    exports: PathBuf,
}

impl Present {
    fn wanted(&self) -> Result<Vec<Client>> {
        check_path(&self.name)?;
        if self.clients.is_empty() {
            return clients_of(&self.hosts, &self.options);
        }
        let mut wanted = Vec::new();
        for client in &self.clients {
            if let Some(key) = client.keys().iter().find(|key| **key != "hosts" && **key != "options") {
                return Err(bad_argument!("clients", "has `{key}`, where only `hosts` and `options` are known"));
            }
            let field = |key: &str| Vec::<String>::from_value(&client.get(key).unwrap_or_default());
            wanted.extend(clients_of(&field("hosts")?, &field("options")?)?);
        }
        Ok(wanted)
    }
}

impl State<Ctx> for Present {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (wanted, path) = (self.wanted()?, self.name);
        let mut file = TextFile::read(ctx.host(), self.exports)?;
        let old = clients_in(&file.old, &path);
        if old.as_ref() == Some(&wanted) {
            return settled(format!("Export {path} already configured"));
        }
        file.text = with_export(&file.old, &path, &wanted);
        let comment = format!("Export {path} would be {}", if old.is_some() { "changed" } else { "added" });
        let changes = dict! { "old" => old.as_deref().map(shown), "new" => shown(&wanted) };
        let outcome = Outcome::changed("", changes.clone());
        Ok(Plan::new(comment, changes, move || publish(ctx, &file, Some(&path), outcome)).rehearsed().into())
    }

    fn vet(&self) -> Result<()> {
        self.wanted().map(drop)
    }
}

/// Stops exporting a directory.
#[derive(Params)]
#[manages(Setting)]
struct Absent {
    /// The directory.
    name: String,
    /// The file.
    #[default("/etc/exports")]
    exports: PathBuf,
}

impl State<Ctx> for Absent {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (mut file, path) = (TextFile::read(ctx.host(), self.exports)?, self.name);
        let Some(old) = clients_in(&file.old, &path) else { return settled(format!("Export {path} already absent")) };
        file.text = with_export(&file.old, &path, &[]);
        let changes = dict! { &path => shown(&old) };
        let outcome = Outcome::changed(format!("Export {path} removed"), changes.clone());
        let apply = move || publish(ctx, &file, None, outcome);
        Ok(Plan::new(format!("Export {path} would be removed"), changes, apply).rehearsed().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_is_read_back_and_leaves_other_exports_alone() {
        let pieces = ["/a", "/b", "\"/a b\"", " ", " h(rw)", " *", " -ro", "\\\n", "\n", "\n", "# note", "(", "é"];
        let clients = [Client { hosts: "10.0.0.0/8".into(), options: vec!["rw".into(), "sync".into()] }];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let text: String = (0..random.usize(..12)).filter_map(|_| random.choice(pieces)).collect();
            for path in ["/a", "/a b"] {
                let edited = with_export(&text, path, &clients);
                assert_eq!(clients_in(&edited, path).as_deref(), Some(&clients[..]), "{text:?}");
                assert_eq!(clients_in(&edited, "/b"), clients_in(&text, "/b"), "{text:?}");
                assert_eq!(clients_in(&with_export(&text, path, &[]), path), None, "{text:?}");
            }
        }
    }
}
