//! Compiles a minion's pillar, and keeps it and the grains for targeting.

use std::time::{Duration, Instant};

use natron_data::msgpack::{Map, Packed, Raw, View};
use natron_data::{Result, Value, error, fields, packed};
use natron_ipc::retcode;
use natron_ipc::worker::{PillarTask, Task};
use natron_wire::{PublicKey, Secret, Wrapping};

use super::Request;
use crate::clock;
use crate::daemon::Master;
use crate::daemon::pools::Lane;
use crate::store::Fact;

/// The most grains that a minion may send, in bytes.
const MAX_GRAINS: usize = 4 << 20;

/// How the functions start that have a minion read its grains or its pillar again.
const REFRESHING: [&str; 7] = [
    "grains.append",
    "grains.del",
    "grains.remove",
    "grains.set",
    "saltutil.pillar_refresh",
    "saltutil.refresh_",
    "saltutil.sync_",
];

/// How long a stock minion is given to do that.
const REFRESH_TIME: Duration = Duration::from_secs(3);

/// A minion cannot choose its `id` grain.
fn with_id(grains: View<'_>, id: &str) -> Packed {
    Map::without(grains, &["id"]).with("id", id).finish()
}

impl Master {
    pub(super) async fn pillar_for(&'static self, request: &Request<'_>, is_stock: bool) -> Result<Packed> {
        let Request { minion, load, .. } = *request;
        if is_stock && !request.is_repeat {
            minion.is_natron.set(false);
        }
        let grains = with_id(load.field("grains"), &minion.id);
        self.counters.pillars.update(|count| count + 1);
        let compiled = self.compile_pillar(&minion.id, &grains, load).await;
        if self.config.opts.flag("minion_data_cache") && !request.is_repeat && grains.bytes().len() <= MAX_GRAINS {
            // The minion still gets its pillar if the store is full, which has been logged.
            _ = self.keep_for_targeting(request, grains, compiled.as_ref().ok()).await;
            minion.refreshed.set(clock::now());
        }
        Ok(compiled.unwrap_or_else(|problem| {
            tracing::error!("Pillar failed to render for {}: {problem}", minion.id);
            packed! { "_errors" => [problem.message()] }
        }))
    }

    async fn compile_pillar(&self, id: &str, grains: &Packed, load: View<'_>) -> Result<Packed> {
        if load.field("ext").is_truthy() {
            return Err(error!("this master compiles no external pillar on a minion's demand"));
        }
        if grains.bytes().len() > MAX_GRAINS {
            return Err(error!("the grains are past the limit of {} MiB", MAX_GRAINS >> 20));
        }
        // An environment's name may have been read as a number.
        let environment = |key| -> Result<_> {
            Ok(Some(load.field(key).value()?).filter(Value::is_truthy).map(|name| name.to_string()))
        };
        let task = Task::Pillar(PillarTask {
            id: id.to_owned(),
            grains: grains.clone(),
            saltenv: environment("saltenv")?,
            pillarenv: environment("pillarenv")?,
            overrides: load.field("pillar_override").to_packed(),
        });
        let began = Instant::now();
        let pillar = self.workers.compile_pillar(&task).await?;
        tracing::debug!(
            "Compiled the pillar of {id} in {} ms: {} bytes",
            began.elapsed().as_millis(),
            pillar.bytes().len()
        );
        Ok(pillar)
    }

    /// A stock minion answers a job that changes its grains or pillar before it tells its master of them. The answer is
    /// held until it has, or until it has been asked, so that the user's next target finds it.
    pub(super) async fn await_refresh(&'static self, Request { minion, load, .. }: &Request<'_>) {
        let is_awaited = !minion.is_natron.get()
            && load.text("fun").is_some_and(|function| REFRESHING.iter().any(|start| function.starts_with(start)))
            && retcode(*load) == 0
            && self.config.opts.flag("minion_data_cache");
        let Some(began) = load.text("jid").and_then(clock::time_of).filter(|_| is_awaited) else { return };
        let deadline = Instant::now() + REFRESH_TIME;
        while minion.refreshed.get() < began && Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        if let Some(minion) = self.registry.get(&minion.id).filter(|minion| minion.refreshed.get() < began) {
            // Its answer would queue behind this request, so it is not waited for.
            tokio::task::spawn_local(async move {
                let grains = self.ask(&minion.id, "grains.items", [(); 0], self.config.gather_job_timeout).await;
                if let Some(grains) = grains.filter(|own| own.view().is_map() && own.bytes().len() <= MAX_GRAINS) {
                    _ = self.remember(&minion, Fact::Grains, with_id(grains.view(), &minion.id)).await;
                }
            });
        }
    }

    /// Whether this is the pillar that the minion matches targets against, and not one for a job's own `pillar=` or
    /// `pillarenv=`. A Natron minion says so. A stock one shows its configured `pillarenv` just after it connects.
    fn is_usual(&self, Request { minion, load, .. }: &Request<'_>) -> Result<bool> {
        let pillarenv = load.text("pillarenv");
        let is_starting = minion.is_starting.take();
        let is_same = || self.store.with_fact(Fact::Pillar, &minion.id, |stored| stored.text("pillarenv") == pillarenv);
        Ok(match load.field("usual").as_bool() {
            Some(is_usual) => is_usual,
            None if load.field("pillar_override").is_truthy() => false,
            None => pillarenv.is_none() || is_starting || is_same()? != Some(false),
        })
    }

    async fn keep_for_targeting(
        &'static self,
        request: &Request<'_>,
        grains: Packed,
        pillar: Option<&Packed>,
    ) -> Result<()> {
        let Request { minion, load, .. } = *request;
        let pillarenv = load.text("pillarenv");
        let is_its_own = self.is_usual(request)?;
        let keep_pillar = async {
            let Some(pillar) = pillar.filter(|_| is_its_own) else { return Ok(()) };
            self.remember(minion, Fact::Pillar, packed! { "pillarenv" => pillarenv, "pillar" => pillar }).await
        };
        tokio::try_join!(self.remember(minion, Fact::Grains, grains), keep_pillar)?;
        if self.config.opts.flag("minion_data_cache_events") {
            self.bus.fire(
                &format!("minion/refresh/{}", minion.id),
                || fields! { "Minion data cache refresh" => minion.id },
            );
        }
        Ok(())
    }

    /// A stock minion takes its pillar under a key of its own, signed together with that key and the request's nonce.
    pub(in crate::daemon) async fn seal_pillar(
        &self,
        request: &Request<'_>,
        session: Secret,
        pillar: Packed,
    ) -> Result<Packed> {
        let key = self.identity.key.clone();
        let pem = request.minion.pem.clone();
        let nonce = request.nonce.to_owned();
        let Request { wrapping, signing, .. } = *request;
        let seal = move || {
            let secret = Secret::generate_for(session.cipher());
            let wrapped = match wrapping {
                Wrapping::Oaep(hash) => PublicKey::parse(&pem)?.wrap_key(hash, secret.text().as_bytes())?,
                Wrapping::Exchange(_) => session.encrypt(&[secret.text().as_bytes()]),
            };
            let data = packed! { "key" => Raw(&wrapped), "pillar" => pillar, "nonce" => nonce };
            let signed = packed! { "data" => Raw(data.bytes()), "sig" => Raw(&key.sign(signing, data.bytes())?) };
            Ok(packed! { "key" => Raw(&wrapped), "pillar" => Raw(&secret.seal(b"", signed.view())) })
        };
        self.pools.run(Lane::Signing, seal).await
    }
}
