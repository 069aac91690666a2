//! The contexts that the policy gives to files and ports.

use natron_api::{FromValue, Inspection, Outcome, Params, Plan, State, function};
use natron_data::{Dict, Result, Value, bail, dict, error};
use natron_host::Command;
use natron_modules::{Ctx, refuses_extras};

use super::run_all;
use crate::listing::{Listing, ask, settled};

const FILE_TYPES: [(&str, &str); 8] = [
    ("a", "all files"),
    ("f", "regular file"),
    ("d", "directory"),
    ("c", "character device"),
    ("b", "block device"),
    ("s", "socket"),
    ("l", "symbolic link"),
    ("p", "named pipe"),
];
const CONTEXT_FIELDS: [&str; 4] = ["sel_user", "sel_role", "sel_type", "sel_level"];

/// Each pattern's contexts, by the kind of file.
const FILES: Listing = Listing {
    name: "selinux files",
    read: |ctx| {
        let all = Dict::new();
        for line in ask(ctx, &semanage("fcontext", "list"))?.lines() {
            let Some((rest, context)) = line.trim_end().rsplit_once(' ') else { continue };
            let split = |(_, kind): &(&str, &'static str)| {
                Some((rest.trim_end().strip_suffix(kind)?.strip_suffix(' ')?, *kind))
            };
            if let Some((pattern, kind)) = FILE_TYPES.iter().find_map(split) {
                set_context(&all, pattern.trim_end(), kind, context);
            }
        }
        Ok(all)
    },
};

fn set_context(all: &Dict, pattern: &str, kind: &str, context: &str) {
    let kinds = all.get_dict(pattern).unwrap_or_default();
    kinds.insert(kind, context);
    all.insert(pattern, kinds);
}

/// The ports of each `TYPE PROTOCOL`.
const PORTS: Listing = Listing {
    name: "selinux ports",
    read: |ctx| {
        let entry = |line: &str| {
            let mut words = line.split([' ', ',']).filter(|word| !word.is_empty());
            Some((format!("{} {}", words.next()?, words.next()?), Value::from(words.collect::<Vec<_>>())))
        };
        Ok(ask(ctx, &semanage("port", "list"))?.lines().filter_map(entry).collect())
    },
};

fn semanage(object: &str, verb: &str) -> Command {
    Command::new("semanage").args([object, &format!("--{verb}")])
}

fn with_options(command: Command, options: &[(&str, Option<&str>)]) -> Command {
    command.args(options.iter().filter_map(|(key, value)| Some(format!("--{key}={}", (*value)?))))
}

fn context_fields(context: &str) -> Dict {
    CONTEXT_FIELDS.into_iter().zip(context.splitn(4, ':')).collect()
}

/// Returns the words for a kind of file.
#[function]
#[pure]
pub(super) fn filetype_id_to_string(
    _: &Ctx,
    /// One of the letters `a`, `f`, `d`, `c`, `b`, `s`, `l` and `p`.
    #[default("a")]
    filetype: String,
) -> Result<&'static str> {
    file_type(&filetype)
}

fn file_type(letter: &str) -> Result<&'static str> {
    let found = FILE_TYPES.iter().find(|(own, _)| *own == letter).map(|(_, words)| *words);
    found.ok_or_else(|| {
        error!("Invalid file type code '{letter}'; expected one of: a, f, d, c, b, s, l, p").blaming("filetype")
    })
}

#[derive(Params)]
pub(super) struct FileRule {
    /// The regular expression for the paths, such as `/srv/www(/.*)?`.
    name: String,
    /// The kind of file, as one of the letters `a` (all), `f`, `d`, `c`, `b`, `s`, `l` and `p`.
    filetype: Option<String>,
    /// The SELinux type.
    sel_type: Option<String>,
    /// The SELinux user.
    sel_user: Option<String>,
    /// The MLS range.
    sel_level: Option<String>,
}

impl FileRule {
    fn kind(&self) -> Result<&'static str> {
        file_type(self.filetype.as_deref().unwrap_or("a"))
    }

    /// The policy's rule that has all that was given.
    fn find(&self, ctx: &Ctx) -> Result<Option<Dict>> {
        let kind = self.filetype.as_deref().map(file_type).transpose()?;
        let wanted = [("sel_type", &self.sel_type), ("sel_user", &self.sel_user), ("sel_level", &self.sel_level)];
        let matching = |(own, context): (Value, Value)| {
            let (found, fields) =
                (dict! { "filespec" => &self.name, "filetype" => &own }, context_fields(&context.to_str()));
            found.update(&fields);
            let fits =
                wanted.iter().all(|(key, value)| value.is_none() || fields.get_str(key).as_deref() == value.as_deref());
            (fits && fields.len() > 2 && kind.is_none_or(|kind| own == kind)).then_some(found)
        };
        Ok(FILES.get(ctx)?.get_dict(&self.name).unwrap_or_default().items().into_iter().find_map(matching))
    }

    fn command(&self, verb: &str) -> Result<Command> {
        self.kind()?;
        let options = [
            ("ftype", self.filetype.as_deref().filter(|letter| *letter != "a")),
            ("type", self.sel_type.as_deref()),
            ("seuser", self.sel_user.as_deref()),
            ("range", self.sel_level.as_deref()),
        ];
        Ok(with_options(semanage("fcontext", verb), &options).args(["--", &self.name]))
    }

    fn addition(&self, ctx: &Ctx) -> Result<Command> {
        let kinds = FILES.get(ctx)?.get_dict(&self.name).unwrap_or_default();
        self.command(if kinds.contains(self.kind()?) { "modify" } else { "add" })
    }
}

/// Returns the policy's rule for a pattern, if it has all that is given, or else None.
#[function]
#[returns(Dict)]
pub(super) fn fcontext_get_policy(ctx: &Ctx, rule: FileRule) -> Result<Option<Dict>> {
    rule.find(ctx)
}

/// Adds or changes the rule for a pattern. It returns what `cmd.run_all` does.
#[function]
#[returns(Process)]
pub(super) fn fcontext_add_policy(ctx: &Ctx, rule: FileRule) -> Result<Dict> {
    run_all(ctx, &rule.addition(ctx)?)
}

/// Removes the rule for a pattern. It returns what `cmd.run_all` does.
#[function]
#[returns(Process)]
pub(super) fn fcontext_delete_policy(ctx: &Ctx, rule: FileRule) -> Result<Dict> {
    run_all(ctx, &rule.command("delete")?)
}

/// Salt predicts only the removal of a file's rule, and comments on no change.
fn plan<'a>(comment: String, predicted: Dict, apply: impl FnOnce() -> Result<Dict> + 'a) -> Result<Inspection<'a>> {
    Ok(Plan::new(comment, predicted, move || Ok(Outcome::changed("", apply()?))).rehearsed().into())
}

/// Gives the policy a rule for the context of some paths. It relabels nothing.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct FcontextPolicyPresent {
    rule: FileRule,
}

impl State<Ctx> for FcontextPolicyPresent {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let rule = FileRule { filetype: self.rule.filetype.or(Some("a".into())), ..self.rule };
        let (name, kind) = (rule.name.clone(), rule.kind()?);
        let sel_type = rule.sel_type.clone().ok_or_else(|| natron_data::bad_argument!("sel_type", "is missing"))?;
        let is_unlabelled =
            || Ok(FILES.get(ctx)?.get_dict(&name).and_then(|it| it.get(kind)) == Some("<<None>>".into()));
        if if sel_type == "<<none>>" { is_unlabelled()? } else { rule.find(ctx)?.is_some() } {
            return settled(format!(
                "SELinux policy for \"{name}\" already present with specified filetype \"{kind}\" and sel_type \"{sel_type}\"."
            ));
        }
        plan(format!("SELinux policy for \"{name}\" would be set to {sel_type}"), Dict::new(), move || {
            FILES.change(ctx, &rule.addition(ctx)?, |all| {
                let (user, level) =
                    (rule.sel_user.as_deref().unwrap_or("system_u"), rule.sel_level.as_deref().unwrap_or("s0"));
                set_context(all, &name, kind, &format!("{user}:object_r:{sel_type}:{level}"));
                ctx.host().foresee(RELABELLED, &name, true.into());
                Ok(())
            })?;
            let new = Dict::from_iter([(name, dict! { "filetype" => kind, "sel_type" => sel_type })]);
            Ok(dict! { "old" => Dict::new(), "new" => new })
        })
    }
}

/// Removes a rule for the context of some paths, if it has all that is given.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct FcontextPolicyAbsent {
    rule: FileRule,
}

impl State<Ctx> for FcontextPolicyAbsent {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let rule = FileRule { filetype: self.rule.filetype.or(Some("a".into())), ..self.rule };
        let name = rule.name.clone();
        let Some(found) = rule.find(ctx)? else {
            let (letter, sel_type) = (Value::from(rule.filetype), Value::from(rule.sel_type));
            return settled(format!(
                "SELinux policy for \"{name}\" already absent with specified filetype \"{letter}\" and sel_type \"{sel_type}\"."
            ));
        };
        let changes = dict! { "old" => Dict::from_iter([(&name, found)]), "new" => Dict::new() };
        plan(format!("SELinux policy for \"{name}\" would be removed"), changes.clone(), move || {
            FILES.change(ctx, &rule.command("delete")?, |all| {
                all.get_dict(&name).unwrap_or_default().remove(rule.kind()?);
                ctx.host().foresee(RELABELLED, &name, true.into());
                Ok(())
            })?;
            Ok(changes)
        })
    }
}

/// In a preview, the patterns whose rules have changed.
const RELABELLED: &str = "selinux patterns";

#[derive(Params)]
pub(super) struct Relabelling {
    /// The file or directory.
    name: String,
    /// Take in all that is below it.
    #[default(false)]
    recursive: bool,
}

impl Relabelling {
    fn command(&self, option: &str) -> Command {
        Command::new("restorecon").args([option, "-v"]).args(self.recursive.then_some("-R")).args(["--", &self.name])
    }

    fn pending(&self, ctx: &Ctx) -> Result<String> {
        ctx.host().require(&self.name)?;
        ctx.host().apply_labels();
        if ctx.host().on_real_machine(|| ctx.host().exists(&self.name)) {
            ask(ctx, &self.command("-n"))
        } else {
            Ok(String::new())
        }
    }
}

/// The fields of each path's context that differ, from `restorecon -n -v`.
fn relabellings(listing: &str) -> Dict {
    let entry = |line: &str| {
        let (path, old, new) = match line.strip_prefix("Would relabel ") {
            Some(rest) => rest
                .rsplit_once(" to ")
                .and_then(|(rest, new)| rest.rsplit_once(" from ").map(|it| (it.0, it.1, new)))?,
            None => {
                let (path, both) = line.strip_prefix("restorecon reset ")?.rsplit_once(" context ")?;
                both.split_once("->").map(|(old, new)| (path, old, new))?
            }
        };
        let (old, new) = (context_fields(old), context_fields(new));
        for field in CONTEXT_FIELDS.into_iter().filter(|field| old.get(*field) == new.get(*field)).collect::<Vec<_>>() {
            (_, _) = (old.remove(field), new.remove(field));
        }
        Some((path.to_owned(), dict! { "old" => old, "new" => new }))
    };
    listing.lines().filter_map(entry).collect()
}

/// Returns what `restorecon` would relabel, which is empty if the policy is applied.
#[function]
pub(super) fn fcontext_policy_is_applied(ctx: &Ctx, target: Relabelling) -> Result<String> {
    target.pending(ctx)
}

/// Gives files the contexts of the policy. It returns what `cmd.run_all` does, and any `changes`.
#[function]
#[returns(Process)]
pub(super) fn fcontext_apply_policy(ctx: &Ctx, target: Relabelling) -> Result<Dict> {
    let changes = relabellings(&target.pending(ctx)?);
    let report = run_all(ctx, &target.command("-F"))?;
    if !changes.is_empty() && !report.flag("retcode") {
        report.insert("changes", changes);
    }
    Ok(report)
}

/// Gives files the contexts of the policy.
#[derive(Params)]
#[manages(Path)]
pub(super) struct FcontextPolicyApplied {
    target: Relabelling,
}

impl State<Ctx> for FcontextPolicyApplied {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let (target, host) = (self.target, ctx.host());
        let (name, changes) = (&target.name, relabellings(&target.pending(ctx)?));
        let is_near = |pattern: &String| {
            let stem = pattern.split(['(', '[', '.', '*', '?', '\\']).next().unwrap_or_default();
            name.starts_with(stem) || (target.recursive && stem.starts_with(name))
        };
        if changes.is_empty() && !host.foreseen(RELABELLED).keys().any(is_near) {
            return settled(format!("SElinux policies are already applied for filespec \"{name}\""));
        }
        plan(format!("SELinux policies would be applied to \"{name}\""), Dict::new(), move || {
            host.perform(&target.command("-F")).map(|()| changes)
        })
    }
}

#[derive(Params)]
pub(super) struct PortRule {
    /// The protocol and the port or range, such as `tcp/8080`. Or a label, if they are given apart.
    name: String,
    /// The SELinux type.
    sel_type: Option<String>,
    /// `tcp`, `udp`, `sctp` or `dccp`.
    protocol: Option<String>,
    /// The port, or a range such as `8000-8080`.
    port: Option<String>,
    /// The MLS range.
    sel_range: Option<String>,
}

impl PortRule {
    fn address(&self) -> Result<(&str, &str)> {
        let is_valid = |(protocol, ports): &(&str, &str)| {
            ["tcp", "udp", "sctp", "dccp"].contains(protocol)
                && ports.splitn(2, '-').all(|port| port.parse::<u16>().is_ok())
        };
        let apart = self.protocol.as_deref().zip(self.port.as_deref());
        let found = self.name.split_once('/').filter(is_valid).or(apart.filter(is_valid));
        found.ok_or_else(|| error!("expected a name such as tcp/8080, or a `protocol` and a `port`"))
    }

    /// The policy's entry that lists this very port or range.
    fn find(&self, ctx: &Ctx, sel_type: Option<&str>) -> Result<Option<Dict>> {
        let (protocol, port) = self.address()?;
        let matching = |(key, ports): (Value, Value)| {
            let (own_type, own_protocol) = key.as_str()?.split_once(' ')?;
            let fits = own_protocol == protocol && sel_type.is_none_or(|wanted| wanted == own_type);
            let ports =
                fits.then(|| Vec::<String>::from_value(&ports).ok())?.filter(|all| all.iter().any(|it| it == port))?;
            Some(dict! { "sel_type" => own_type, "protocol" => protocol, "port" => ports.join(", ") })
        };
        Ok(PORTS.get(ctx)?.items().into_iter().find_map(matching))
    }

    fn command(&self, verb: &str) -> Result<Command> {
        let (protocol, port) = self.address()?;
        if verb == "add" && self.sel_type.is_none() {
            bail!("SELinux Type is required to add a policy");
        }
        let options =
            [("proto", Some(protocol)), ("type", self.sel_type.as_deref()), ("range", self.sel_range.as_deref())];
        Ok(with_options(semanage("port", verb), if verb == "delete" { &options[..1] } else { &options }).arg(port))
    }

    /// Runs a command, and gives the `old` entry and the `new`.
    fn change(&self, ctx: &Ctx, verb: &str, old: Option<Dict>) -> Result<Dict> {
        let (protocol, port) = self.address()?;
        PORTS.change(ctx, &self.command(verb)?, |all| {
            let ports_of = |sel_type: &str| {
                let key = format!("{sel_type} {protocol}");
                let ports = all.get(&*key).and_then(|ports| ports.as_list().cloned()).unwrap_or_default();
                all.insert(key, ports.clone());
                ports
            };
            if let Some(old_type) = old.as_ref().and_then(|old| old.get_str("sel_type")) {
                ports_of(&old_type).items_mut().retain(|own| *own != port);
            }
            self.sel_type.iter().filter(|_| verb != "delete").for_each(|sel_type| ports_of(sel_type).push(port));
            Ok(())
        })?;
        Ok(dict! { "old" => old, "new" => self.find(ctx, self.sel_type.as_deref())? })
    }

    fn already(&self, verdict: &str) -> String {
        let [sel_type, protocol, port] = [&self.sel_type, &self.protocol, &self.port].map(|it| Value::from(it.clone()));
        let details = format!("sel_type \"{sel_type}\", protocol \"{protocol}\" and port \"{port}\"");
        format!("SELinux policy for \"{}\" already {verdict} with specified {details}.", self.name)
    }
}

/// Returns the policy's entry that lists a port, or None.
#[function("name sel_type protocol port")]
#[returns(Dict)]
pub(super) fn port_get_policy(ctx: &Ctx, rule: PortRule) -> Result<Option<Dict>> {
    rule.find(ctx, rule.sel_type.as_deref())
}

/// Gives a port a type. It returns what `cmd.run_all` does.
#[function]
#[returns(Process)]
pub(super) fn port_add_policy(ctx: &Ctx, rule: PortRule) -> Result<Dict> {
    run_all(ctx, &rule.command("add")?)
}

/// Gives a port another type. It returns what `cmd.run_all` does.
#[function]
#[returns(Process)]
pub(super) fn port_modify_policy(ctx: &Ctx, rule: PortRule) -> Result<Dict> {
    run_all(ctx, &rule.command("modify")?)
}

/// Takes away the type that a port was given. It returns what `cmd.run_all` does.
#[function("name protocol port")]
#[returns(Process)]
pub(super) fn port_delete_policy(ctx: &Ctx, rule: PortRule) -> Result<Dict> {
    run_all(ctx, &rule.command("delete")?)
}

/// Gives a port a type.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct PortPolicyPresent {
    rule: PortRule,
}

impl State<Ctx> for PortPolicyPresent {
    refuses_extras!();

    fn vet(&self) -> Result<()> {
        self.rule.command("add").map(drop)
    }

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        self.vet()?;
        let rule = self.rule;
        if rule.find(ctx, rule.sel_type.as_deref())?.is_some() {
            return settled(rule.already("present"));
        }
        let old = rule.find(ctx, None)?;
        plan(format!("SELinux policy for \"{}\" would be set", rule.name), Dict::new(), move || {
            rule.change(ctx, if old.is_some() { "modify" } else { "add" }, old)
        })
    }
}

/// Takes away the type that a port was given.
#[derive(Params)]
#[manages(Setting)]
pub(super) struct PortPolicyAbsent {
    rule: PortRule,
}

impl State<Ctx> for PortPolicyAbsent {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let rule = self.rule;
        let Some(old) = rule.find(ctx, rule.sel_type.as_deref())? else { return settled(rule.already("absent")) };
        plan(format!("SELinux policy for \"{}\" would be removed", rule.name), Dict::new(), move || {
            rule.change(ctx, "delete", Some(old))
        })
    }
}
