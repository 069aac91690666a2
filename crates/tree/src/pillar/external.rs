//! `ext_pillar`: pillar from elsewhere than the pillar tree.

use natron_api::{Args, PillarRequest, PillarTree, Scope};
use natron_data::yaml::{self, Dialect};
use natron_data::{Dict, LineMap, Report, Result, Value, bail, dict, error, json};
use natron_target::{Minion, Target};

use super::{Merger, PillarSettings};
use crate::Tree;

pub const EXTERNAL_PILLARS: &[&str] = &["cmd_json", "cmd_yaml", "file_tree", "git", "gpg", "nodegroups", "stack"];

impl Tree<'_> {
    pub(super) fn add_external(
        &self,
        mut pillar: Dict,
        settings: PillarSettings<'_>,
        merger: Merger,
        report: &mut Report,
    ) -> Dict {
        let (sources, place) = (&self.config.ext_pillar, self.config.opts.span("ext_pillar"));
        let excluded = self.config.opts.get("exclude_ext_pillar").and_then(|names| names.to_vec()).unwrap_or_default();
        let entries = sources.to_vec().unwrap_or_default();
        if sources.is_truthy() && (entries.is_empty() || entries.iter().any(|entry| entry.as_dict().is_none())) {
            report.push(
                error!("The \"ext_pillar\" option is malformed").at(place).hint("write a list of `- NAME: SETTINGS`"),
            );
        }
        for (name, setting, span) in entries.iter().filter_map(Value::as_dict).flat_map(Dict::spanned) {
            if excluded.contains(&name) {
                continue;
            }
            if let Some(data) = self.external_trees(&name.to_str(), &setting, settings, merger, report) {
                pillar = merger.merge(pillar, &data);
                continue;
            }
            match self.external(&name.to_str(), &setting, &pillar, settings) {
                Ok(Value::Dict(data)) => pillar = merger.merge(pillar, &data),
                Ok(data) if !data.is_truthy() => {}
                Ok(data) => {
                    report.push(error!("ext_pillar {name} gave {}, not a dictionary", data.describe()).at(span))
                }
                Err(problem) => report.push(problem.context(format_args!("Failed to load ext_pillar {name}")).at(span)),
            }
        }
        pillar
    }

    fn external_trees(
        &self,
        name: &str,
        setting: &Value,
        settings: PillarSettings<'_>,
        merger: Merger,
        report: &mut Report,
    ) -> Option<Dict> {
        let (saltenv, pillarenv) = (settings.saltenv.map(str::to_owned), settings.pillarenv.map(str::to_owned));
        let request = PillarRequest { saltenv, pillarenv, overrides: None };
        let trees = self.scope.functions.extensions()?.pillar_trees(name, setting, &request, report)?;
        let add = |pillar, PillarTree { saltenv, files }| {
            let tree = Tree { scope: Scope { files, ..self.scope.clone() }, ..*self };
            let top = tree.pillar_top(PillarSettings { pillarenv: Some(&saltenv), ..settings }, report);
            merger.merge(pillar, &tree.add_assigned(Dict::new(), top, merger, report))
        };
        Some(trees.into_iter().fold(Dict::new(), add))
    }

    fn external(&self, name: &str, setting: &Value, pillar: &Dict, settings: PillarSettings<'_>) -> Result<Value> {
        if let Some(data) = self.scope.functions.extensions().and_then(|own| own.external_pillar(name, setting, pillar))
        {
            return data;
        }
        let args = Args::from_setting(setting);
        match name {
            "cmd_json" | "cmd_yaml" => self.command_pillar(name, setting),
            "file_tree" => self.file_tree(&args.bind()?, pillar, settings).map(Value::from),
            "stack" => self.stack(&args, pillar, settings).map(Value::from),
            "nodegroups" => {
                let key = args.named.get("pillar_name").or(args.positional.first().cloned()).filter(Value::is_truthy);
                Ok(dict! { key.unwrap_or("nodegroups".into()) => self.own_nodegroups(pillar)? }.into())
            }
            _ => {
                let known = EXTERNAL_PILLARS.join(", ");
                let hint = format!("it has {known}, and those that `saltutil.sync_pillar` has brought");
                Err(error!("Natron has no such external pillar").hint(hint))
            }
        }
    }

    /// The nodegroups that the minion is in, by its id, its grains and its pillar so far.
    pub(super) fn own_nodegroups(&self, pillar: &Dict) -> Result<Vec<String>> {
        let (minion, mut own) = (Minion { id: &self.config.id, grains: &self.scope.grains, pillar }, Vec::new());
        for name in self.config.nodegroups.keys().iter().map(Value::to_string) {
            if Target::resolve("nodegroup", &name, ":", &self.config.opts)?.matches(&minion) {
                own.push(name);
            }
        }
        Ok(own)
    }

    fn command_pillar(&self, name: &str, setting: &Value) -> Result<Value> {
        let through_shell = name == "cmd_yaml";
        let command = match setting {
            Value::Dict(named) => named.get("command").unwrap_or_default(),
            Value::List(positional) => positional.get(0).unwrap_or_default(),
            _ => setting.clone(),
        };
        let Some(command) = command.as_str() else { bail!("it needs a command") };
        let id = &self.config.id;
        let is_plain = |c: char| c.is_alphanumeric() || "._-@:+=,".contains(c);
        if command.contains("%s") && (id.starts_with('-') || !id.chars().all(is_plain)) {
            bail!("the minion's id has characters that the command would take for its own syntax");
        }
        let args =
            Args::of([command.replace("%s", id)]).with("python_shell", through_shell).with("output_loglevel", "quiet");
        let ran = self.scope.functions.call("cmd.run_all", args.with("ignore_retcode", true))?;
        let field = |key| ran.as_dict().and_then(|ran| ran.get(key)).unwrap_or_default();
        let output = field("stdout").to_str();
        let data = match through_shell {
            true => yaml::load_as(Dialect::Data, &output, &LineMap::NONE),
            false => json::load(&output, &LineMap::NONE),
        };
        // Trees use `cat /srv/extra/%s.yaml` for data that only some minions have.
        if field("retcode").is_truthy() {
            tracing::warn!("the command of ext_pillar {name} exited with status {}", field("retcode"));
        }
        // Salt goes on without the data, and states then apply their defaults. The output may be secret, so it is not shown.
        data.map_err(|problem| natron_data::error!("its output does not parse: {}", problem.message()))
    }
}
