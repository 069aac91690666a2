//! `master_tops`: the SLS files that a minion is given by something other than a top file.

use natron_api::{Args, Functions, Job};
use natron_data::yaml::{self, Dialect};
use natron_data::{Dict, LineMap, Result, Span, Value, bail, dict, error, posix};
use natron_python::{Kind, Lookup};
use natron_tree::Wanted;

use crate::Session;

impl Session {
    /// Adds them to what the top files give.
    pub(crate) fn add_master_tops(&self, matches: &mut Vec<(String, Vec<Wanted>)>) -> Result<()> {
        for (saltenv, names) in self.master_tops()?.items() {
            let place = matches.iter().position(|(own, _)| saltenv == own.as_str()).unwrap_or_else(|| {
                matches.push((saltenv.to_string(), Vec::new()));
                matches.len() - 1
            });
            let wanted = |name: &Value| Wanted { sls: name.to_string(), span: Span::default() };
            let (first, mut second) = (&mut matches[place].1, names.to_vec().iter().flatten().map(wanted).collect());
            if self.config.opts.flag("master_tops_first") {
                std::mem::swap(first, &mut second);
            }
            second.retain(|later| first.iter().all(|earlier| earlier.sls != later.sls));
            first.append(&mut second);
        }
        Ok(())
    }

    /// Their names by environment: from the master if it serves the state tree, and otherwise by the job's own options.
    pub fn master_tops(&self) -> Result<Dict> {
        if let Some(master) = self.file_server() {
            // Salt sends every option, passwords included. These are the ones that a master reads.
            let opts =
                dict! { "id" => &self.config.id, "grains" => self.grains(), "saltenv" => self.settings().saltenv };
            let reply = master.request("_master_tops", dict! { "opts" => opts })?;
            return reply.as_dict().cloned().ok_or_else(|| error!("the master failed to work out its `master_tops`"));
        }
        let (sources, place) =
            (self.config.opts.get_dict("master_tops").unwrap_or_default(), self.config.opts.span("master_tops"));
        let tops = Dict::new();
        for (name, setting) in sources.items() {
            let given = match (&*name.to_str(), setting.as_str()) {
                ("ext_nodes", None | Some("")) => continue,
                ("ext_nodes", Some(command)) => self.classify(command).map_err(|problem| problem.context("ext_nodes")),
                (name, _) => self.python_top(name),
            };
            for (saltenv, names) in given.map_err(|problem| problem.at(place))?.items() {
                let mut all = tops.get(&saltenv).and_then(|earlier| earlier.to_vec()).unwrap_or_default();
                all.extend(names.to_vec().unwrap_or_else(|| vec![names]));
                tops.insert(saltenv, all);
            }
        }
        Ok(tops)
    }

    /// Asks a module of `_tops`.
    fn python_top(&self, name: &str) -> Result<Dict> {
        match self.python().find_in(Kind::Tops, name, "top") {
            Lookup::Found(_) => {}
            Lookup::Missing(Some(problem)) | Lookup::Unknown(problem) => return Err(problem),
            Lookup::Elsewhere | Lookup::Missing(None) => {
                let problem = error!("Natron has no `{name}` for `master_tops`");
                let problem = problem.hint("it has `ext_nodes`, and the modules that `saltutil.sync_tops` brings");
                return Err(natron_python::catalog::advise(problem, Kind::Tops, name));
            }
        }
        let grains = self.grains();
        let opts = self.opts().shallow_copy();
        opts.remove("pillar");
        let args = Args::default().with("opts", opts).with("grains", grains);
        match self.python().call(Kind::Tops, &format!("{name}.top"), args)? {
            Value::Dict(given) => Ok(given),
            Value::None => Ok(Dict::new()),
            other => bail!("`{name}.top` must return a dictionary, not {}", other.describe()),
        }
    }

    /// Asks a node classifier, which takes an id and prints YAML with `classes` and perhaps an `environment`.
    fn classify(&self, command: &str) -> Result<Dict> {
        if self.config.id.starts_with('-') {
            bail!("the command would take the minion's id for an option");
        }
        let args = Args::of([format!("{command} {}", posix::quote(&self.config.id))]).with("python_shell", false);
        let ran = self.call("cmd.run_all", args.with("ignore_retcode", true))?;
        let field = |key| ran.as_dict().and_then(|ran| ran.get(key)).unwrap_or_default();
        if field("retcode").is_truthy() {
            bail!("the command exited with status {}", field("retcode"));
        }
        let node = yaml::load_as(Dialect::Data, &field("stdout").to_str(), &LineMap::NONE)?;
        let node = node.as_dict().cloned().unwrap_or_default();
        let classes = node.get("classes").and_then(|own| own.as_dict().map(Dict::keys).or_else(|| own.to_vec()));
        Ok(Dict::from_iter(classes.map(|classes| (node.get("environment").unwrap_or_else(|| "base".into()), classes))))
    }
}
