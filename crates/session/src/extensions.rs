//! The renderers and external pillars that reach outside the tree: `gpg`, `git`, and the site's own.

use std::path::PathBuf;

use natron_api::{Args, Extensions, PillarRequest, PillarTree, Stage};
use natron_data::{Diagnostic, Dict, Report, Result, Value, dict};
use natron_gpg::Keyring;
use natron_python::{Kind, Lookup, catalog};

use crate::Session;

impl Session {
    /// Only the options choose the keyring. Salt lets a grain choose it too, and so lets a minion choose its master's.
    fn keyring(&self) -> Keyring {
        let opts = &self.config.opts;
        let named = opts.get_str("gpg_keydir").map(|directory| PathBuf::from(&*directory));
        Keyring {
            home: named.unwrap_or_else(|| self.config.conf_dir.join("gpgkeys")),
            must_succeed: opts.get("gpg_decrypt_must_succeed").is_none_or(|must| must.is_truthy()),
        }
    }
}

impl Extensions for Session {
    fn render(&self, stage: Stage<'_>) -> Option<Result<Value>> {
        let (python, variables) = (self.python(), stage.variables);
        match stage.name {
            "gpg" if self.harness.is_some() => return Some(Ok(stage.input)),
            "gpg" => return Some(self.keyring().decrypt(&stage.input)),
            "py" => return Some(python.script(stage.source, &stage.input.to_str(), variables)),
            "pyobjects" | "mako" if !Kind::Renderers.is_claimed(&self.config.opts, stage.name) => {
                return Some(python.template(stage.name, stage.source, &stage.input.to_str(), variables));
            }
            _ => {}
        }
        match python.find_in(Kind::Renderers, stage.name, "render") {
            Lookup::Elsewhere | Lookup::Missing(None) => {
                let message = format!("The renderer \"{}\" is not available in Natron", stage.name);
                catalog::lack(Kind::Renderers, stage.name, &message).map(Err)
            }
            Lookup::Missing(Some(problem)) | Lookup::Unknown(problem) => Some(Err(problem)),
            Lookup::Found(_) => {
                let text = |name| variables.get_str(name).unwrap_or_default();
                let options = dict! {
                    "argline" => stage.options,
                    "tmplpath" => variables.get("tplpath"),
                    "context" => variables.get("context"),
                };
                Some(python.render(stage.name, stage.input, &text("saltenv"), &text("sls"), options))
            }
        }
    }

    fn call_for_template(&self, name: &str, args: &Args) -> Option<Result<Value>> {
        let is_in_python = matches!(self.python().find(Kind::Modules, name), Lookup::Found(_));
        let call = || self.calls.call(name, || self.python().call_for_template(name, args));
        is_in_python.then(|| self.check_allowed(name).and_then(|()| call()))
    }

    fn load_failure(&self, name: &str) -> Option<Diagnostic> {
        match self.python().find_in(Kind::Modules, name.split('.').next().unwrap_or(name), "") {
            Lookup::Missing(Some(reason)) => Some(reason),
            _ => catalog::lack(Kind::Modules, name, "it is not built in"),
        }
    }

    fn jinja_addition(&self, kind: &str, name: &str) -> Option<Result<Value>> {
        self.python().jinja_addition(kind, name)
    }

    fn use_object(&self, operation: &str, args: Args) -> Result<Value> {
        self.calls.deeper(|| self.python().use_object(operation, &args))
    }

    fn pillar_trees(
        &self,
        name: &str,
        setting: &Value,
        request: &PillarRequest,
        report: &mut Report,
    ) -> Option<Vec<PillarTree>> {
        (name == "git").then(|| natron_git::pillar_trees(setting, &self.config.opts, request, report))
    }

    fn external_pillar(&self, name: &str, setting: &Value, pillar: &Dict) -> Option<Result<Value>> {
        match name {
            "gpg" if self.harness.is_some() => return Some(Ok(Value::None)),
            // It changes the pillar in place, so there is nothing to add.
            "gpg" => return Some(self.keyring().decrypt(&pillar.clone().into()).map(|_| Value::None)),
            _ if natron_tree::EXTERNAL_PILLARS.contains(&name) && !Kind::Pillar.is_claimed(&self.config.opts, name) => {
                return None;
            }
            _ => {}
        }
        let mut args = Args::from_setting(setting);
        args.positional.splice(0..0, [Value::from(&self.config.id), pillar.clone().into()]);
        match self.python().find_in(Kind::Pillar, name, "ext_pillar") {
            Lookup::Elsewhere | Lookup::Missing(None) => {
                catalog::lack(Kind::Pillar, name, "Natron has no such external pillar").map(Err)
            }
            Lookup::Missing(Some(problem)) | Lookup::Unknown(problem) => Some(Err(problem)),
            Lookup::Found(_) => Some(self.python().call(Kind::Pillar, &format!("{name}.ext_pillar"), args)),
        }
    }
}
