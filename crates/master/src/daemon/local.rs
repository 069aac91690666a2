//! The Unix socket, through which `salt` and the other local programs reach the master.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::rc::Rc;
use std::time::Duration;

use natron_data::msgpack::{Map, Packed, View};
use natron_data::{Result, bail, error};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::spawn_local;

use super::Master;
use super::caller::{Caller, Grantee};
use super::outbox::Outbox;
use super::pools::Lane;
use crate::local::{self, Order, Published, VERSION};
use crate::select::Asker;
use crate::store::Change;
use crate::{access, cannot};

/// How many connections users other than root and the master's may hold, and how large their requests may be.
const STRANGERS: usize = 256;
const STRANGERS_FRAME: usize = 4 << 20;

impl Master {
    pub(super) fn serve_local(&'static self) -> Result<()> {
        self.serve_socket(local::SOCKET, self.admits_other_users(), move |stream, caller| {
            self.serve_caller(stream, caller)
        })
    }

    /// Listens in `sock_dir`: for root and the master's own user, or if `is_open` for anyone.
    pub(super) fn serve_socket<F: Future<Output = ()> + 'static>(
        &self,
        name: &str,
        is_open: bool,
        serve: impl Fn(UnixStream, Caller) -> F + 'static,
    ) -> Result<()> {
        let folder = &self.config.sock_dir;
        fs::create_dir_all(folder).map_err(cannot("make", folder))?;
        let listener = local::at_socket(folder, name, |path| {
            if std::os::unix::net::UnixStream::connect(&path).is_ok() {
                return Err(io::Error::other("another master listens there"));
            }
            _ = fs::remove_file(&path);
            let listener = UnixListener::bind(&path)?;
            fs::set_permissions(&path, Permissions::from_mode(if is_open { 0o666 } else { 0o600 })).map(|()| listener)
        });
        let (listener, strangers) = (listener.map_err(cannot("listen in", folder))?, Rc::new(()));
        spawn_local(async move {
            loop {
                let Ok((stream, _)) = listener.accept().await else {
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                };
                let Ok(caller) = stream.peer_cred().map(|peer| Caller::new(peer.uid().into())) else { continue };
                let counted = (!caller.is_trusted()).then(|| strangers.clone());
                if counted.is_none() || (is_open && Rc::strong_count(&strangers) <= STRANGERS + 1) {
                    let serving = serve(stream, caller);
                    spawn_local(async move { (serving.await, drop(counted)) });
                }
            }
        });
        Ok(())
    }

    async fn serve_caller(&'static self, mut stream: UnixStream, mut caller: Caller) {
        let limit = if caller.is_trusted() { local::MAX_FRAME } else { STRANGERS_FRAME };
        let (outbox, (reader, mut writer)) = (Rc::new(Outbox::default()), stream.split());
        let read = async {
            let mut reader = BufReader::new(reader);
            while let Ok(request) = local::receive_within(&mut reader, limit).await {
                let outcome = self.obey(&mut caller, request.view(), &outbox).await;
                outbox.push(Rc::new(local::answer(outcome)));
            }
        };
        let write = async {
            while let Some(messages) = outbox.take().await {
                let mut bytes = Vec::new();
                messages.into_iter().for_each(|message| local::add_frame(&mut bytes, &message));
                if writer.write_all(&bytes).await.is_err() {
                    break;
                }
            }
        };
        tokio::select! { () = read => {}, () = write => {} }
        outbox.close();
    }

    async fn obey(&'static self, caller: &mut Caller, request: View<'_>, outbox: &Rc<Outbox>) -> Result<Packed> {
        if request.field("version").as_int() != Some(VERSION) {
            bail!("the running master is of another release than this program; restart salt-master");
        }
        let verb = request.text("do").unwrap_or_default();
        let grantee = match verb {
            "sign_in" => return self.sign_in_caller(caller, request).await,
            "sign_out" => return self.sign_out_caller(caller),
            _ => self.grantee(caller, request.text("user"))?,
        };
        let user = || match (&grantee, request.text("user")) {
            (Some(grantee), _) => grantee.name.clone(),
            (None, named) => named.map_or_else(|| caller.user(), str::to_owned),
        };
        match (verb, &grantee) {
            ("publish" | "select", _) => {
                let order = Order { user: Some(user()), ..Order::read(request) };
                let follower = request.field("follow").is_truthy().then_some(outbox);
                self.publish_for(grantee.as_ref(), order, verb == "select", follower).await.map(|job| job.pack())
            }
            ("call", _) => self.call_for(grantee.as_ref(), &user(), request).await,
            ("listen", Some(_)) => {
                self.listen_as(caller.clone(), outbox.clone());
                Ok(Packed::default())
            }
            (_, Some(grantee)) if !self.is_harmless(caller, grantee, request) => Err(grantee.refusal("ask for that")),
            _ => self.obey_trusted(request, outbox).await,
        }
    }

    /// Whether one who has only grants may make a request that is otherwise root's.
    fn is_harmless(&self, caller: &Caller, grantee: &Grantee, request: View<'_>) -> bool {
        let text = |key| request.text(key).unwrap_or_default();
        match text("do") {
            "follow" => self.may_see_job(grantee, text("jid")),
            "fire" => caller.is_trusted() && text("tag").starts_with(access::HOOK),
            _ => false,
        }
    }

    /// Starts a job, or only says whom it would reach, which takes the grant to ping them.
    async fn publish_for(
        &'static self,
        grantee: Option<&Grantee>,
        order: Order,
        only_select: bool,
        follower: Option<&Rc<Outbox>>,
    ) -> Result<Published> {
        let order = if only_select { Order { only: None, ..order.ping() } } else { order };
        self.check_blacklist(&order)?;
        let found = self.select(Lane::Local, order.aim.clone(), Asker::Operator).await?;
        if let Some(grantee) = grantee {
            self.check_order(grantee, &order, &found.minions).await?;
        }
        match only_select {
            true => Ok(Published {
                jid: String::new(),
                minions: found.minions,
                missing: found.missing,
                warnings: found.warnings,
            }),
            false => self.publish(&order, found, follower).await,
        }
    }

    async fn obey_trusted(&'static self, request: View<'_>, outbox: &Rc<Outbox>) -> Result<Packed> {
        match request.text("do").unwrap_or_default() {
            "presence" => return Ok(Map::from_iter(self.connected()).finish()),
            "follow" => {
                self.follow(request.text("jid").unwrap_or_default(), request.field("ids").texts().collect(), outbox)
                    .await?
            }
            "listen" => self.bus.listen(outbox),
            "fire" => {
                self.fire(request.text("tag").unwrap_or_default(), || Map::without(request.field("data"), &["_stamp"]))
            }
            "keys" => {
                self.reread_keys(request.field("ids").texts());
                if let Some(cluster) = &self.cluster {
                    cluster.keys_shared().await?;
                }
                // What was stored of a deleted key's holder is gone by then. The key is dead even if the disk is full.
                _ = self.journal.flush(None).await;
            }
            "commit" => {
                let changes = request.field("changes").items().map(Change::unpack).collect::<Option<Vec<_>>>();
                for commit in Vec::from_iter(
                    changes.ok_or_else(|| error!("a change is damaged"))?.into_iter().map(|change| self.commit(change)),
                ) {
                    commit.await?;
                }
            }
            other => bail!("the master does not know the request `{other}`"),
        }
        Ok(Packed::default())
    }
}
