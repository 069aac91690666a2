//! Running `rabbitmqctl`.

use natron_api::{Inspection, Outcome, Params, Plan};
use natron_data::json::{self, DumpOptions};
use natron_data::{Dict, Kind, LineMap, Result, Value, dict, error};
use natron_host::{Command, Output};
use natron_modules::Ctx;

use crate::catalog::{Catalog, given, remembered};

/// What the packages' wrapper runs as `rabbitmq`. Debian's wrapper lets a shell expand the arguments on the way.
const UNWRAPPED: &str = "/usr/lib/rabbitmq/bin/rabbitmqctl";

#[derive(Params, Default)]
pub struct Caller {
    /// The system user that runs RabbitMQ's tools.
    runas: Option<String>,
}

impl Caller {
    pub fn broker(self, ctx: &Ctx) -> Broker<'_> {
        Broker { ctx, runas: given(&self.runas).map(str::to_owned) }
    }
}

#[derive(Clone)]
pub struct Broker<'a> {
    pub ctx: &'a Ctx,
    pub runas: Option<String>,
}

/// What a tool printed, or its complaint without the usage and the advice that follow.
pub fn said(output: Output) -> Result<String> {
    if output.success() {
        return Ok(output
            .stdout_text()
            .lines()
            .filter(|line| line.trim() != "Password:")
            .collect::<Vec<_>>()
            .join("\n"));
    }
    let all = format!("{}{}", output.stderr_text(), output.stdout_text());
    let lines = all.lines().take_while(|line| !line.starts_with("Arguments given") && !line.starts_with("Most common"));
    let words = lines.collect::<Vec<_>>().join("\n");
    let is_down = words.contains("unable to perform an operation on node") || words.contains("app to be running");
    Err(error!("RabbitMQ command failed: {}", words.trim()).with_kind(if is_down {
        Kind::Missing
    } else {
        Kind::General
    }))
}

/// As the server writes it.
pub fn compact_json(value: &Value) -> Result<String> {
    json::dump(value, &DumpOptions { separators: Some((",".into(), ":".into())), ..DumpOptions::default() })
}

/// Salt's functions give what the tool printed under a word of their own.
pub fn answer(word: &str, printed: String) -> Dict {
    dict! { word => printed }
}

impl<'a> Broker<'a> {
    fn control(&self) -> Result<Command> {
        let host = self.ctx.host();
        let is_wrapped = host.require_program("rabbitmqctl")?.ends_with("sbin/rabbitmqctl") && host.is_file(UNWRAPPED);
        let would_switch = host.is_root() && self.runas.as_deref().is_none_or(|user| user == "root");
        let command = if is_wrapped && would_switch && host.user("rabbitmq").is_some() {
            Command::new(UNWRAPPED).runas(Some("rabbitmq")).login_shell("/bin/sh")
        } else {
            Command::new("rabbitmqctl").runas(self.runas.as_deref())
        };
        // Erlang reads its arguments by the locale.
        Ok(command.env("LC_ALL", "C.UTF-8"))
    }

    /// `words` are the command and its options.
    pub fn run(&self, words: &[&str], operands: &[&str]) -> Result<String> {
        self.run_with_input(words, operands, "")
    }

    /// Secrets go in on standard input, to keep them out of the process list.
    pub fn run_with_input(&self, words: &[&str], operands: &[&str], input: &str) -> Result<String> {
        let command = self.control()?.args(words).args(operands.first().map(|_| "--")).args(operands);
        said(self.ctx.host().run(&command.stdin(input))?)
    }

    pub fn look(&self, words: &[&str]) -> Result<String> {
        said(self.ctx.host().probe(&self.control()?.args(words))?)
    }

    /// The JSON that a command prints, after any warnings.
    pub fn document(&self, words: &[&str], arrange: impl FnOnce(Dict) -> Dict) -> Result<Dict> {
        remembered(self.ctx, format!("rabbitmqctl {:?} {words:?}", self.runas), || {
            let printed = self.look(words)?;
            let line = printed.lines().find(|line| line.starts_with('{'));
            let document = line.and_then(|line| json::load(line, &LineMap::NONE).ok()?.as_dict().cloned());
            document.map(arrange).ok_or_else(|| error!("rabbitmqctl did not answer with JSON"))
        })
    }

    /// A section of the broker's definitions, all of which come from one command. Records have the [`key`] of their
    /// `vhost`, `component`, and `name` or `user`, as far as they have those.
    pub fn section(&self, section: &str) -> Result<Catalog<'a>> {
        let keyed = |record: &Value| {
            let record = record.as_dict()?;
            let parts: Vec<_> =
                ["vhost", "component", "name", "user"].into_iter().filter_map(|field| record.get_str(field)).collect();
            Some((key(&parts.iter().map(|part| &**part).collect::<Vec<_>>()), record.clone()))
        };
        let index =
            |records: &Value| records.to_vec().unwrap_or_default().iter().filter_map(keyed).collect::<Dict>().into();
        let definitions = self.document(&["-q", "export_definitions", "-"], |sections| sections.map_values(index))?;
        Ok(Catalog::new(self.ctx, format!("rabbitmq {section}"), definitions.get_dict(section).unwrap_or_default()))
    }

    /// The records of a section in which a field has some value.
    pub fn records_with(&self, section: &str, field: &str, value: &str) -> Result<Vec<Dict>> {
        let records = self.section(section)?.all().values().into_iter().filter_map(|record| record.as_dict().cloned());
        Ok(records.filter(|record| record.get_str(field).as_deref() == Some(value)).collect())
    }
}

pub fn key(parts: &[&str]) -> String {
    parts.join("\0")
}

/// A plan whose `apply` gives the comment.
pub fn plan<'a>(
    would: String,
    changes: Dict,
    apply: impl FnOnce() -> Result<String> + 'a,
    foresee: impl FnOnce() -> Result<()> + 'a,
) -> Result<Inspection<'a>> {
    Ok(Plan::new(would, changes.deep_copy(), || Ok(Outcome::changed(apply()?, changes))).foreseen(foresee).into())
}

pub fn old_and_new(old: impl Into<Value>, new: impl Into<Value>) -> Dict {
    dict! { "old" => old.into(), "new" => new.into() }
}
