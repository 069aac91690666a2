//! Compiling a site's trees for one minion after another.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use natron_api::{Args, Files, Input, Job as _, Renderer, Scope, Shape, Template};
use natron_config::MinionConfig;
use natron_data::{Code, Dict, Report, Result, Span, Value, error};
use natron_engine::{CompileOptions, Program};
use natron_session::{Harness, Session};
use natron_target::Target;
use natron_template::Templates;
use natron_tree::{High, TopSettings, Tree, Wanted};

use crate::files::{Address, Shelf};
use crate::live::{self, Mine};
use crate::{Configure, Minion};
use natron_session::masking::{Masker, Origins};

/// The external pillars that run a command.
const COMMANDS: [&str; 2] = ["cmd_json", "cmd_yaml"];

/// One version of a site's trees. Each file is found, read and parsed once, for all of the minions.
pub(crate) struct Site {
    pub config: MinionConfig,
    pub shelf: Rc<Shelf>,
    templates: Rc<Templates>,
    /// The external pillars that are left out.
    skipped: Vec<Unknown>,
}

/// Something that only a live minion could tell.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Unknown {
    /// The file that was being rendered.
    pub file: String,
    pub function: String,
}

impl Site {
    pub fn open(configure: Configure<'_>) -> Result<Self> {
        let mut config = configure()?;
        let command =
            |entry: &Value| COMMANDS.into_iter().find(|name| entry.as_dict().is_some_and(|it| it.contains(*name)));
        let (mut skipped, file) = (Vec::new(), config.conf_file.display().to_string());
        if let Some(mut entries) = config.ext_pillar.to_vec() {
            let unknown = |name| Unknown { file: file.clone(), function: format!("ext_pillar {name}") };
            skipped.extend(entries.iter().filter_map(command).map(unknown));
            entries.retain(|entry| command(entry).is_none());
            config.ext_pillar = entries.into();
        }
        let shelf = Rc::new(Shelf::new(Session::served_by(&config)?));
        Ok(Self { config, shelf, templates: Rc::default(), skipped })
    }

    pub fn job(&self, minion: &Minion) -> Job<'_> {
        let job = self.job_of(&minion.id, Some(minion.grains()));
        job.watch.mine.replace(minion.mine.clone().map(|mine| (minion.id.clone(), mine)));
        Job { is_local: minion.is_local, ..job }
    }

    /// Gives `judge` as much of a minion as a target looks at.
    pub fn judge<T>(&self, target: &Target, minion: &Minion, judge: impl FnOnce(&natron_target::Minion<'_>) -> T) -> T {
        let grains = if target.reads_grains() { minion.grains() } else { Dict::new() };
        let pillar = target.reads_pillar().then(|| self.job(minion).load_pillar(None, &mut Report::default()));
        judge(&natron_target::Minion { id: &minion.id, grains: &grains, pillar: &pillar.unwrap_or_default() })
    }

    pub fn job_of(&self, id: &str, grains: Option<Dict>) -> Job<'_> {
        let config = MinionConfig { id: id.to_owned(), opts: self.config.opts.deep_copy(), ..self.config.clone() };
        config.opts.insert("id", id);
        let watch =
            Rc::new(Watch { unknowns: RefCell::new(self.skipped.iter().cloned().collect()), ..Watch::default() });
        let harness = Offline { shelf: self.shelf.clone(), templates: self.templates.clone(), watch: watch.clone() };
        Job { site: self, session: Session::harnessed(config, grains, Rc::new(harness)), watch, is_local: false }
    }
}

/// What a job has met.
#[derive(Default)]
struct Watch {
    /// The files being rendered, innermost last.
    rendering: RefCell<Vec<String>>,
    unknowns: RefCell<BTreeSet<Unknown>>,
    supposes_nothing: Cell<bool>,
    /// With the id of the minion that asks.
    mine: RefCell<Option<(String, Mine)>>,
}

struct Offline {
    shelf: Rc<Shelf>,
    templates: Rc<Templates>,
    watch: Rc<Watch>,
}

impl Harness for Offline {
    fn files(&self) -> Rc<dyn Files> {
        self.shelf.clone()
    }

    fn renderer(&self) -> Box<dyn Renderer> {
        Box::new(Watched { templates: self.templates.share(), watch: self.watch.clone() })
    }

    fn stand_in(&self, function: &str, shape: Shape, args: &Args) -> Value {
        if let Some(stored) =
            self.watch.mine.borrow().as_ref().and_then(|(id, mine)| live::from_mine(mine, id, function, args))
        {
            return stored;
        }
        let file = self.watch.rendering.borrow().last().cloned().unwrap_or_default();
        self.watch.unknowns.borrow_mut().insert(Unknown { file, function: function.to_owned() });
        live::stand_in(function, shape, args, self.watch.supposes_nothing.get())
    }
}

struct Watched {
    templates: Templates,
    watch: Rc<Watch>,
}

impl Renderer for Watched {
    fn render(&self, template: &Template<'_>, scope: &Scope) -> Result<Value> {
        let Input::Served { local, .. } = template.input else { return self.templates.render(template, scope) };
        self.watch.rendering.borrow_mut().push(local.to_string_lossy().into_owned());
        let rendered = self.templates.render(template, scope);
        self.watch.rendering.borrow_mut().pop();
        rendered
    }
}

/// One minion, with one version of the trees.
pub(crate) struct Job<'a> {
    pub site: &'a Site,
    pub session: Rc<Session>,
    /// The minion is this machine.
    pub is_local: bool,
    watch: Rc<Watch>,
}

/// Some SLS files, compiled.
pub(crate) struct Compiled {
    pub program: Program,
    /// The environment and the name of each SLS that was read, and the line that asked for it.
    pub read: Vec<(String, String, Span)>,
}

impl Job<'_> {
    /// Says whether functions that need a live minion give what is false or empty.
    pub fn supposing_nothing(self, nothing: bool) -> Self {
        self.watch.supposes_nothing.set(nothing);
        self
    }

    /// What has needed a live minion since this was last asked.
    pub fn take_unknowns(&self) -> BTreeSet<Unknown> {
        self.watch.unknowns.take()
    }

    /// Compiles pillar, and makes it the job's. `watcher` is shown the data of each file.
    pub fn load_pillar(&self, watcher: Option<&dyn Fn(Dict)>, report: &mut Report) -> Dict {
        let compiled = self.session.with_pillar_tree(|tree, settings| {
            Tree { on_pillar_file: watcher, ..tree }.compile_pillar(settings, report)
        });
        let pillar = report.check(compiled).unwrap_or_default();
        self.session.use_pillar(pillar.clone());
        pillar
    }

    /// `files` are those of the state tree that the job has read.
    pub fn masker(&self, pillar: &Dict, files: &[Address]) -> Masker {
        let grains = self.session.grains().shallow_copy();
        grains.insert("id", self.session.opts().get("id"));
        Masker::new(pillar, Origins::Known, &grains, self.site.shelf.written(files))
    }

    pub fn top_settings(&self) -> TopSettings<'_> {
        TopSettings { path: &self.site.config.state_top, saltenv: self.site.config.saltenv.as_deref() }
    }

    /// What the top files give this minion.
    pub fn render_top(&self, report: &mut Report) -> High {
        let (wanted, opts) = (self.session.state_tree().top_matches(self.top_settings(), report), self.session.opts());
        if opts.flag("master_tops") {
            let unasked = error!("`master_tops` may give more SLS files, and is not asked here");
            report.push(unasked.at(opts.span("master_tops")).about(Code::Unknowable));
        }
        self.session.state_tree().render_high(&wanted, report)
    }

    pub fn render_sls(&self, saltenv: &str, names: &[String], report: &mut Report) -> High {
        let wanted = names.iter().map(|sls| Wanted { sls: sls.clone(), span: Span::default() }).collect();
        self.session.state_tree().render_high(&[(saltenv.to_owned(), wanted)], report)
    }

    /// It goes on although the report has errors.
    pub fn compile(&self, high: High, report: &mut Report) -> Compiled {
        let High { data, sls_read, asked } = high;
        let disabled = self.session.opts().get("disabled_requisites").filter(Value::is_truthy);
        let disabled = disabled.map(|names| names.to_vec().unwrap_or_else(|| vec![names])).unwrap_or_default();
        let disabled: Vec<_> = disabled.iter().map(Value::to_string).collect();
        let options = CompileOptions { disabled_requisites: &disabled, sls_read: &sls_read, ..Default::default() };
        let program = natron_engine::compile(data, &*self.session, &options, report);
        let read = asked.into_iter().zip(sls_read).map(|((saltenv, span), sls)| (saltenv, sls, span)).collect();
        Compiled { program, read }
    }
}
