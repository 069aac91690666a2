//! A master, as a job's session sees it.

use std::rc::Rc;

use natron_api::{Files, Master, PillarRequest};
use natron_config::MinionConfig;
use natron_data::msgpack::{Map, Packed};
use natron_data::{Dict, Result, Value, bail, dict};

use crate::channel::Channel;
use crate::files::ServedFiles;
use crate::store::{self, write_yaml};

pub(crate) struct Link {
    channel: Rc<Channel>,
    /// None under `file_client: local`, which keeps the state tree and pillar on this machine.
    files: Option<Rc<ServedFiles>>,
}

impl Link {
    pub fn over(channel: &Rc<Channel>) -> Rc<dyn Master> {
        let config = &channel.config;
        let files = (config.file_client != "local").then(|| ServedFiles::new(channel.clone(), &config.cachedir));
        Rc::new(Self { channel: channel.clone(), files: files.map(Rc::new) })
    }

    fn fetch_pillar(&self, grains: &Dict, request: &PillarRequest) -> Result<Dict> {
        let config = &self.channel.config;
        let opts = &config.opts;
        let wanted = opts.get("pass_to_ext_pillars").map(|names| names.to_vec().unwrap_or_else(|| vec![names]));
        let extra: Dict = wanted.iter().flatten().filter_map(|name| Some((name, opts.get(name)?))).collect();
        let is_usual = request.overrides.is_none()
            && request.saltenv == config.saltenv
            && (request.pillarenv == config.pillarenv || config.pillarenv_from_saltenv);
        let fields = packed_fields(dict! {
            "usual" => is_usual,
            "grains" => grains,
            "saltenv" => request.saltenv.clone(),
            "pillarenv" => request.pillarenv.clone(),
            "pillar_override" => request.overrides.clone().unwrap_or_default(),
            "extra_minion_data" => extra,
        })?;
        let Value::Dict(pillar) = self.channel.ask_for_pillar(fields)?.view().value()? else {
            bail!("the master failed to compile pillar; its log says why");
        };
        if is_usual && opts.flag("minion_pillar_cache") {
            cache_pillar(config, &pillar).unwrap_or_else(|problem| tracing::error!("{problem}"));
        }
        Ok(pillar)
    }
}

impl Master for Link {
    fn request(&self, command: &str, fields: Dict) -> Result<Value> {
        if command == natron_session::rollout::NEW_CONNECTION {
            return self.channel.prove_reachable().map(|()| true.into());
        }
        self.channel.ask(command, packed_fields(fields)?)?.view().value()
    }

    fn files(&self) -> Option<Rc<dyn Files>> {
        self.files.clone().map(|files| files as _)
    }

    fn pillar(&self, grains: &Dict, request: &PillarRequest) -> Option<Result<Dict>> {
        self.files.as_ref().map(|_| self.fetch_pillar(grains, request))
    }
}

fn packed_fields(fields: Dict) -> Result<Map> {
    Ok(Map::without(Packed::from_value(&fields.into())?.view(), &["cmd", "id", "nonce", "ts", "tok"]))
}

/// Leaves pillar as a tree that `salt-call --local --pillar-root` can read.
fn cache_pillar(config: &MinionConfig, pillar: &Dict) -> Result<()> {
    if pillar.flag("_errors") {
        return Ok(());
    }
    let directory = config.cachedir.join("pillar");
    store::private_directory(&directory)?;
    let top = dict! { config.saltenv.as_deref().unwrap_or("base") => dict! { &config.id => vec!["cache"] } };
    write_yaml(&directory.join("cache.sls"), pillar.clone())?;
    write_yaml(&directory.join("top.sls"), top)
}
