//! One job on one host, from the login to the result. Nothing here takes an id from what the host says.

use std::cell::RefCell;
use std::io::ErrorKind;
use std::time::Duration;

use natron_config::MasterConfig;
use natron_data::msgpack::{Packed, View};
use natron_data::{Dict, Result, Value, bail, error, packed};
use natron_ipc::worker::{self, Outcome, PillarTask};
use natron_ipc::{TargetSpec, frame};

use super::tree::Tree;
use super::{Manner, Site, keys};
use crate::builds::Builds;
use crate::host::Host;
use crate::job::{Job, Update};
use crate::login::{Connection, Login};
use crate::protocol::{Answer, FromHost, Question, Task, Work};

/// Options that pillar's templates, and with `pillar_opts` the host itself, must not see.
const SECRET_OPTIONS: [&str; 3] = ["ssh_passwd", "ssh_priv_passwd", "roster_defaults"];

pub(super) struct Visit<'a> {
    pub site: &'a Site,
    pub host: &'a Host,
    job: &'a Job,
    pub config: MasterConfig,
    pub manner: &'a Manner,
    /// The results of the last job that the host started.
    pub published: RefCell<Packed>,
}

/// A target that a host names.
pub(super) fn checked(target_spec: TargetSpec) -> Result<TargetSpec> {
    if target_spec.tgt_type == "range" || target_spec.tgt.view().value()?.to_str().contains("R@") {
        bail!("a host may not ask the range server");
    }
    Ok(target_spec)
}

/// A host's grains, with what the roster says of it over what it says of itself.
pub(super) fn vouched(host: &Host, grains: Dict) -> Dict {
    grains.update(&host.options.view().field("grains").dict());
    grains.insert("id", &host.id);
    grains
}

impl<'a> Visit<'a> {
    pub fn new(site: &'a Site, host: &'a Host, job: &'a Job, manner: &'a Manner) -> Result<Self> {
        let config = MasterConfig::from_opts(site.opts.view().dict())?;
        Ok(Self { site, host, job, config, manner, published: RefCell::default() })
    }

    /// The job's result, and what it logged.
    pub fn run(&self, tell: &dyn Fn(Update)) -> Result<(Result<Packed>, String)> {
        let (host, opts) = (self.host, &self.config.opts);
        let mut login = Login { host, key: host.key.clone().or_else(|| keys::usual(&self.config)) };
        if opts.flag("ssh_key_deploy") && !self.manner.is_inner {
            let key = keys::for_deploying(&self.config, login.key.clone())?;
            login.key = Some(key.clone());
            login.deploy_key(&keys::public(&key)?)?;
        }
        login.prepare(opts.flag("ssh_run_pre_flight") && !self.manner.is_inner)?;
        let work = match self.job.clone() {
            Job::Raw(line) => {
                let ran = login.run(&line, b"", host.tty)?;
                return Ok((ran.as_result(), String::new()));
            }
            Job::Call { function, arguments } => Work::Call { function, arguments },
            Job::Bootstrap { master, test } => {
                Work::Bootstrap { options: keys::minion_options(&self.config, host, &master)?, test }
            }
        };
        let builds = self.site.builds.get_or_init(|| Builds::find(opts, &self.site.cache.join("builds")));
        let tree = Tree::open(self.site, &self.config)?;
        let task = self.task(work, &tree)?;
        let mut connection = login.start(builds.as_ref().map_err(Clone::clone)?, &frame::encode(&task))?;
        match self.serve(&mut connection, &tree, tell) {
            Ok(done) => Ok(done),
            Err(cause) => {
                let what = match cause.kind() {
                    ErrorKind::InvalidData | ErrorKind::FileTooLarge => "the host sent what is no message of Natron's",
                    _ => "the connection was lost",
                };
                let said = connection.last_words();
                Err(error!(
                    "{}",
                    format!("The job was interrupted: {what}. It may have done part of its work.\n{said}").trim()
                )
                .hint("`state.history` shows what its states changed"))
            }
        }
    }

    fn task(&self, work: Work, tree: &Tree<'_>) -> Result<Task> {
        let (host, opts) = (self.host, &self.config.opts);
        let options = host.options.view().dict();
        options.insert("jid", &self.manner.jid);
        if !options.contains("log_level") {
            options.insert("log_level", opts.get("log_level").filter(Value::is_truthy).unwrap_or("warning".into()));
        }
        let named = |arguments: View<'_>| Some(arguments.items().find_map(|own| own.text("saltenv"))?.to_owned());
        let saltenv = match &work {
            Work::Call { arguments, .. } => named(arguments.view()),
            Work::Bootstrap { .. } => None,
        };
        let environments = tree.environments();
        let python_environments =
            tree.python_environments(saltenv.or(options.get_str("saltenv").map(|name| name.to_string())));
        Ok(Task {
            id: host.id.clone(),
            work,
            options: Packed::from_value(&options.into())?,
            tree_options: natron_master::shared_options(opts, &environments)?,
            environments,
            has_python: tree.has_python(&python_environments)?,
            python_environments,
            has_master_tops: opts.flag("master_tops"),
            reports_progress: self.manner.reports_progress,
            umask: host.umask,
            thin_dir: host.thin_dir.clone(),
            wipe: host.wipe,
            timeout: self.config.pillar_timeout.max(Duration::from_secs(300)),
        })
    }

    fn serve(
        &self,
        connection: &mut Connection,
        tree: &Tree<'_>,
        tell: &dyn Fn(Update),
    ) -> std::io::Result<(Result<Packed>, String)> {
        loop {
            match frame::read(&mut *connection)? {
                FromHost::Ask(questions) => {
                    tree.begin_reply();
                    let answers = Vec::from_iter(questions.into_iter().map(|question| self.answer(question, tree)));
                    connection.send(&frame::encode(&answers))?;
                }
                FromHost::Download { saltenv, path } => {
                    tree.stream(&saltenv, &path, &mut |piece| connection.send(&frame::encode(piece)))?;
                }
                FromHost::Progress { done, total, label } => {
                    tell(Update::Progress { id: self.host.id.clone(), done, total, label });
                }
                FromHost::Done { result, log } => return Ok((result, log)),
            }
        }
    }

    fn answer(&self, question: Question, tree: &Tree<'_>) -> Result<Answer> {
        let id = self.host.id.clone();
        let value = match question {
            Question::Tree(item, held) => return tree.answer(&item, held.as_deref()),
            Question::Pillar { grains, saltenv, pillarenv, overrides } => {
                let grains = Packed::from_value(&vouched(self.host, grains.view().dict()).into())?;
                self.perform(worker::Task::Pillar(PillarTask { id, grains, saltenv, pillarenv, overrides }))?
            }
            Question::Accept(key) if matches!(self.job, Job::Bootstrap { test: false, .. }) => {
                Packed::of(keys::accept(&self.config, &id, &key)?)
            }
            Question::Accept(_) => bail!("only a bootstrap accepts a key"),
            Question::Request { command, fields } => match &*command {
                "_master_tops" => self.perform(worker::Task::Tops { id })?,
                "_mine_get" => self.read_mine(fields.view())?,
                "_mine" | "_mine_delete" | "_mine_flush" => self.change_mine(&command, fields.view())?,
                "minion_pub" => self.publish(fields.view())?,
                "pub_ret" => self.published.borrow().clone(),
                "minion_runner" => self.call_runner(fields.view())?,
                "_minion_event" => self.fire(fields.view())?,
                _ => bail!("it needs a master, and a host of a roster has none"),
            },
        };
        Ok(Answer::Value(value))
    }

    pub fn perform(&self, task: worker::Task) -> Result<Packed> {
        let config = MasterConfig { opts: self.config.opts.shallow_copy(), ..self.config.clone() };
        SECRET_OPTIONS.into_iter().for_each(|name| drop(config.opts.remove(name)));
        match (self.site.perform)(&config, task)? {
            Outcome::Value(value) => Ok(value),
            _ => bail!("the task gave no value"),
        }
    }

    /// With no master running here, an event has no listener.
    fn fire(&self, event: View<'_>) -> Result<Packed> {
        let (id, tag) = (&self.host.id, event.text("tag").unwrap_or_default());
        if !natron_master::may_fire(id, tag) {
            bail!("the event's tag is not the host's to use");
        }
        if let Ok(Some(mut master)) = natron_ipc::Client::if_running(&self.config) {
            let fields = packed! { "id" => id, "tag" => tag, "data" => event.field("data"), "cmd" => "_minion_event" };
            master.fire(tag, fields.view())?;
        }
        Ok(Packed::of(true))
    }
}
