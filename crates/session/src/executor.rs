//! What the engine may ask of the session.

use natron_api::{Args, CurrentState, Extras, Inspection, Job, Plan, Progress, Schema};
use natron_data::secrets::Redactor;
use natron_data::{Diagnostic, Dict, Result, Value, dict, error, msgpack};
use natron_engine::{Catalog, Child, Chunk, Executor};
use natron_python::Kind::States;
use natron_python::{Lookup, catalog};

use crate::pillar::Pass;
use crate::{Session, parallel, registry};

impl Catalog for Session {
    fn schema(&self, module: &str, function: &str) -> Option<Schema> {
        self.check_state_allowed(module, function).ok()?;
        match self.python().find_in(States, module, function) {
            Lookup::Elsewhere => registry::state_schema(module, function),
            // Salt's `mod_aggregate` rewrites the run, which the engine does not allow. Each state then runs alone.
            Lookup::Found(declaration) if function != "mod_aggregate" => Some(declaration.schema()),
            Lookup::Unknown(_) if !function.starts_with("mod_") => Some(Schema::of_params(&[], |_| Extras::Unknown)),
            _ => None,
        }
    }

    fn state_names(&self) -> Vec<String> {
        self.with_site_names(States, registry::states().into_iter().map(|(name, _)| name))
    }

    fn reacts_to_watch(&self, module: &str) -> bool {
        self.schema(module, "mod_watch").is_some()
    }

    fn why_missing(&self, module: &str, function: &str) -> Option<Diagnostic> {
        if let Err(refusal) = self.check_state_allowed(module, function) {
            return Some(refusal);
        }
        if let Lookup::Missing(Some(reason)) = self.python().find_in(States, module, "") {
            return Some(reason);
        }
        let (path, name) = (format!("_states/{module}.py"), format!("{module}.{function}"));
        let is_in_tree = self.files().find(&self.saltenv(), &path).is_ok_and(|found| found.is_some());
        if is_in_tree && !self.python().has_module(States, module) {
            return Some(error!("salt://{path} has not been synced").hint("run `saltutil.sync_all`, or a highstate"));
        }
        catalog::lack(States, &name, &format!("'{name}' is not available."))
    }
}

impl Executor for Session {
    fn within(&self, state: CurrentState, umask: Option<u32>, body: &mut dyn FnMut()) -> Vec<Diagnostic> {
        let runas = state.low.get("runas").filter(Value::is_truthy);
        let mut as_user = || match &runas {
            Some(user) => self.host.with_runas(&user.to_str(), &mut *body),
            None => body(),
        };
        self.traced(state, |state| {
            self.calls.as_state(state, || match umask {
                Some(mask) => self.host.with_umask(mask, as_user),
                None => as_user(),
            })
        })
    }

    fn inspect(&self, module: &str, function: &str, args: &Dict) -> Result<Inspection<'_>> {
        self.check_state_allowed(module, function)?;
        if let Lookup::Found(_) | Lookup::Unknown(_) = self.python().find_in(States, module, function) {
            let name = format!("{module}.{function}");
            if function == "mod_init" || self.current_state().is_none_or(|state| state.is_dry) {
                return self.python().run_state(&name, args).map(Inspection::Done);
            }
            // It looks and changes in one go, so all of it counts as the change.
            let args = args.clone();
            let run = move || {
                self.host.hand_over();
                self.python().run_state(&name, &args)
            };
            return Ok(Plan::new("", Dict::new(), run).reported_only().into());
        }
        // A built-in state does its own work, where Salt's would miss its module.
        self.check_enabled(&format!("{module}.{function}"))?;
        registry::state(module, function)
            .ok_or_else(|| error!("State '{module}.{function}' was not found"))?
            .inspect(self, args)
    }

    fn shown(&self, chunk: &Chunk, name: Value) -> Value {
        let expands_home = || registry::state_schema(&chunk.module, &chunk.function).is_some_and(|it| it.expands_home);
        match name.as_str() {
            Some(path) if path.starts_with('~') && expands_home() => {
                (*natron_modules::expand_home(&self.host, path).to_string_lossy()).into()
            }
            _ => name,
        }
    }

    fn ask(&self, function: &str, args: Args) -> Result<(Value, i32)> {
        self.host.on_real_machine(|| self.call_for_status(function, args))
    }

    fn exists(&self, path: &str) -> bool {
        self.host.on_real_machine(|| self.host.exists(path))
    }

    fn with_empty_directory(&self, body: &mut dyn FnMut(&str)) {
        // The command may run as another user.
        let permissions = std::os::unix::fs::PermissionsExt::from_mode(0o755);
        if let Ok(directory) = tempfile::Builder::new().permissions(permissions).tempdir() {
            body(&directory.path().to_string_lossy());
        }
    }

    fn doubts(&self) -> Option<String> {
        self.host.doubts()
    }

    fn take_assumption(&self) -> Option<String> {
        self.host.take_assumption()
    }

    fn doubted(&self, reason: &str) {
        self.tracer.doubt.replace(Some(reason.to_owned()));
    }

    fn spawn(&self, work: &dyn Fn() -> Dict) -> Result<Box<dyn Child>> {
        self.host.flush_journal();
        self.host.expect_changes_anywhere();
        parallel::spawn(&|| (work(), self.host.flush_journal()).0)
    }

    fn may_start(&self, chunk: &Chunk) -> bool {
        self.may_reach(&chunk.id)
    }

    fn starting(&self, progress: &Progress<'_>) {
        let report = self.progress.borrow().clone();
        report.inspect(|report| report(progress));
    }

    fn changing(&self, chunk: &Chunk, reactors: &[Dict]) {
        for reactor in reactors {
            match msgpack::dump(&reactor.clone().into()) {
                Ok(packed) => self.host.note_reaction(packed),
                Err(problem) => tracing::warn!("An undo could not make a reaction to `{}`: {problem}", chunk.id),
            }
        }
        self.host.begin_step(&chunk.id, &chunk.full_function(), &chunk.tag());
    }

    fn changed(&self, any: bool) {
        self.host.end_step(any);
    }

    fn change_count(&self) -> u64 {
        self.host.changes()
    }

    fn retrying(&self) {
        self.host.forget();
    }

    fn finished(&self, chunk: &Chunk) {
        if chunk.options.parallel {
            self.host.forget();
        }
        // A package may be what a module was missing.
        let subject = registry::state_schema(&chunk.module, &chunk.function).map(|schema| schema.subject);
        if subject == Some(natron_api::Subject::Package) || chunk.options.reload_modules {
            self.python.forget();
        }
        if chunk.options.reload_grains {
            self.reload_grains().unwrap_or_else(|problem| tracing::error!("{}", problem.at(chunk.span)));
        }
        if chunk.options.reload_pillar {
            self.renew_pillar(Pass::Second(None));
        }
    }

    fn announce(&self, chunk: &Chunk, result: Dict, total: usize) {
        let Some(master) = self.master() else { return };
        let (jid, id) = (self.opts().get("jid").unwrap_or_default(), &self.config.id);
        let data = dict! { "ret" => result.clone() };
        let tag = match chunk.low.get("fire_event") {
            Some(Value::Bool(true)) => {
                format!("salt/state_result/{jid}/{id}/{}", result.get("name").unwrap_or_default())
            }
            Some(Value::Str(name)) if !name.is_empty() => format!("salt/state_result/{jid}/{id}/{name}"),
            _ => {
                data.insert("len", total);
                format!("salt/job/{jid}/prog/{id}/{}", result.get("__run_num__").unwrap_or_default())
            }
        };
        let event = dict! { "tag" => tag, "data" => data, "pretag" => Value::None, "jid" => jid };
        if let Err(problem) = master.request("_minion_event", event) {
            tracing::warn!("the event for `{}` was not sent: {problem}", chunk.id);
        }
    }

    fn redactor(&self) -> Redactor {
        Redactor::of(&self.pillar())
    }

    fn time_of_day(&self) -> String {
        format!("{:.6}", crate::clock::now().time())
    }
}
