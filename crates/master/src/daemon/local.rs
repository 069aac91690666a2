//! The Unix socket, through which `salt` and the other local programs reach the master.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::rc::Rc;
use std::time::Duration;

use natron_data::msgpack::{Map, Packed, View};
use natron_data::{Result, bail, error};
use nix::unistd::{self, Uid, User};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::spawn_local;

use super::Master;
use super::outbox::Outbox;
use super::pools::Lane;
use crate::cannot;
use crate::local::{self, Order, Published, VERSION};
use crate::select::{Aim, Asker};
use crate::store::Change;

/// Who is at the other end, by the kernel's word.
struct Caller {
    uid: Uid,
}

impl Caller {
    fn name(&self) -> String {
        let user = || User::from_uid(self.uid).ok().flatten().map_or_else(|| self.uid.to_string(), |user| user.name);
        if self.uid.is_root() { "root".to_owned() } else { user() }
    }
}

impl Master {
    pub(super) fn serve_local(&'static self) -> Result<()> {
        let folder = &self.config.sock_dir;
        fs::create_dir_all(folder).map_err(cannot("make", folder))?;
        let listener = local::at_own_socket(folder, |path| {
            if std::os::unix::net::UnixStream::connect(&path).is_ok() {
                return Err(io::Error::other("another master listens there"));
            }
            _ = fs::remove_file(&path);
            let listener = UnixListener::bind(&path)?;
            fs::set_permissions(&path, Permissions::from_mode(0o600)).map(|()| listener)
        });
        let listener = listener.map_err(cannot("listen in", folder))?;
        spawn_local(async move {
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => drop(spawn_local(self.serve_caller(stream))),
                    Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
                }
            }
        });
        Ok(())
    }

    async fn serve_caller(&'static self, mut stream: UnixStream) {
        let Ok(caller) = stream.peer_cred().map(|peer| Caller { uid: peer.uid().into() }) else { return };
        let (outbox, (reader, mut writer)) = (Rc::new(Outbox::default()), stream.split());
        let read = async {
            let mut reader = BufReader::new(reader);
            while let Ok(request) = local::receive_frame(&mut reader).await {
                let outcome = self.obey(&caller, request.view(), &outbox).await;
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

    /// The one place where a local request is allowed or refused.
    fn authorise(&self, caller: &Caller) -> Result<()> {
        if caller.uid.is_root() || caller.uid == unistd::geteuid() {
            return Ok(());
        }
        Err(error!("Authorization error occurred: the master takes no commands from {}", caller.name()))
    }

    async fn obey(&'static self, caller: &Caller, request: View<'_>, outbox: &Rc<Outbox>) -> Result<Packed> {
        if request.field("version").as_int() != Some(VERSION) {
            bail!("the running master is of another release than this program; restart salt-master");
        }
        self.authorise(caller)?;
        match request.text("do").unwrap_or_default() {
            "publish" => {
                let mut order = Order::read(request);
                order.user.get_or_insert_with(|| caller.name());
                let selection = self.select(Lane::Local, order.aim.clone(), Asker::Operator).await?;
                return Ok(self
                    .publish(&order, selection, request.field("follow").is_truthy().then_some(outbox))
                    .await?
                    .pack());
            }
            "select" => {
                let found = self.select(Lane::Local, Aim::read(request), Asker::Operator).await?;
                return Ok(Published {
                    jid: String::new(),
                    minions: found.minions,
                    missing: found.missing,
                    warnings: found.warnings,
                }
                .pack());
            }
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
