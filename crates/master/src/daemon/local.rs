//! Answers `salt` and the other local programs, on the master's Unix socket.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::rc::Rc;

use natron_data::msgpack::{Map, Packed, View};
use natron_data::{Result, error};
use natron_ipc::master::{Envelope, Message, Reply, Request, SOCKET, VERSION, version_mismatch};
use natron_ipc::worker::Task;
use natron_ipc::{HOOK, JobSpec, Published, frame};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::UnixStream;

use super::auth::{Caller, Grantee};
use super::jobs::Origin;
use super::outbox::Outbox;
use super::pools::Lane;
use super::{Master, unix_socket};
use crate::clock;
use crate::select::{Asker, Selection};
use crate::store::Change;

/// How large a request may be from a user other than root and the master's.
const MAX_UNTRUSTED_REQUEST: usize = 4 << 20;

impl Master {
    pub(super) fn serve_local(&'static self) -> Result<()> {
        let is_public = self.auth.admits_other_users();
        unix_socket::serve(&self.config.sock_dir, SOCKET, is_public, |stream, caller| self.serve_caller(stream, caller))
    }

    async fn serve_caller(&'static self, mut stream: UnixStream, mut caller: Caller) {
        let limit = if caller.is_trusted() { frame::MAX_SIZE } else { MAX_UNTRUSTED_REQUEST };
        let outbox = Rc::new(Outbox::default());
        let (reader, mut writer) = stream.split();
        // It ends with whether the caller is of another release.
        let read = async {
            let mut reader = BufReader::new(reader);
            loop {
                let request = match frame::receive(&mut reader, limit).await {
                    Ok(Envelope { version: VERSION, request }) => request,
                    Ok(_) => return true,
                    Err(cause) => return cause.kind() == ErrorKind::InvalidData,
                };
                let reply = self.answer_local(&mut caller, request, &outbox).await;
                outbox.push(Rc::new(Message::Reply(reply)));
            }
        };
        let write = async {
            while let Some(messages) = outbox.take().await {
                let mut bytes = Vec::new();
                for message in messages {
                    frame::append(&mut bytes, &*message);
                }
                if writer.write_all(&bytes).await.is_err() {
                    break;
                }
            }
        };
        let is_another_release =
            tokio::select! { is_another_release = read => is_another_release, () = write => false };
        outbox.close();
        if is_another_release {
            tracing::warn!("a program of another release asked the master for something; restart it if it is salt-api");
            _ = stream.try_write(&frame::encode(&Message::Reply(Err(version_mismatch()))));
        }
    }

    async fn answer_local(&'static self, caller: &mut Caller, request: Request, outbox: &Rc<Outbox>) -> Result<Reply> {
        tracing::debug!("A program of {} asks to {}", caller.user(), request.name());
        match request {
            Request::SignIn(password) => return self.auth.sign_in(caller, password).await.map(Reply::Account),
            Request::PresentToken(token) => return self.auth.present_token(caller, &token).map(Reply::Account),
            Request::SignOut => self.auth.sign_out(caller)?,
            Request::Grants => return Packed::from_value(&self.auth.account_grants(caller)?.into()).map(Reply::Value),
            // Seeing whom a target reaches takes the grant to ping them.
            Request::Select(target_spec) => {
                let (_, selection, _) = self.permit_job(caller, JobSpec::ping_of(target_spec)).await?;
                let Selection { minions, missing, mut warnings, .. } = selection;
                if !self.registry.syndics().is_empty() {
                    warnings.push("the minions behind syndics are not listed".to_owned());
                }
                return Ok(Reply::Published(Published { minions, missing, warnings, ..Published::default() }));
            }
            Request::Publish { job, follow } => {
                let (job, selection, grants) = self.permit_job(caller, job).await?;
                let origin = Origin::Operator { jid: None, grants };
                return self.publish(&job, selection, origin, follow.then_some(outbox)).await.map(Reply::Published);
            }
            Request::Relay { job, jid, grants } => {
                self.require_root(caller)?;
                self.relay(caller, job, &jid, grants, outbox).await?;
            }
            Request::Permit { job, grants } => {
                self.require_root(caller)?;
                let (job, selection, _) = self.permit_job(caller, job).await?;
                self.check_grants(&grants, &job, &selection.minions).await?;
            }
            Request::Batches => {
                self.require_root(caller)?;
                return Ok(Reply::Value(Packed::of(self.open_jobs.batches())));
            }
            Request::Call { call, wait } => {
                let grantee = self.auth.grantee(caller, None)?;
                let user = grantee.as_ref().map_or_else(|| caller.user(), |grantee| grantee.name.clone());
                return self.calls.call_for(grantee.as_ref(), &user, call, wait).await.map(Reply::Value);
            }
            Request::Ssh(mut call) => {
                let grantee = self.auth.grantee(caller, None)?;
                let user = grantee.as_ref().map_or_else(|| caller.user(), |grantee| grantee.name.clone());
                call.job = JobSpec { user: Some(user.clone()), ..call.job }.normalized();
                self.auth.check_blacklist(&call.job)?;
                let grants = grantee.map(|grantee| Packed::from_value(&grantee.grants.into())).transpose()?;
                return self.calls.perform(&Task::Ssh { call, user, grants }).await.map(Reply::Value);
            }
            Request::Listen => match self.auth.grantee(caller, None)? {
                Some(_) => self.listen_as(caller.clone(), outbox.clone()),
                None => self.bus.listen(outbox),
            },
            Request::Follow { jid, ids } => {
                self.require_root_or(caller, |grantee| self.may_see_job(grantee, &jid))?;
                self.follow(&jid, ids.iter().map(String::as_str).collect(), outbox).await?;
            }
            Request::Fire(event) => {
                self.require_root_or(caller, |_| caller.is_trusted() && event.tag.starts_with(HOOK))?;
                self.bus.fire(&event.tag, || Map::without(event.data.view(), &["_stamp"]));
            }
            Request::Presence => {
                self.require_root(caller)?;
                return Ok(Reply::Presence(self.connected()));
            }
            Request::RereadKeys(ids) => {
                self.require_root(caller)?;
                self.settle_keys(&ids).await?;
            }
            Request::Commit(changes) => {
                self.require_root(caller)?;
                self.commit_packed(&changes).await?;
            }
        }
        Ok(Reply::Done)
    }

    fn require_root(&self, caller: &Caller) -> Result<()> {
        self.require_root_or(caller, |_| false)
    }

    /// Refuses a caller who has only grants, unless those allow it.
    fn require_root_or(&self, caller: &Caller, is_allowed: impl FnOnce(&Grantee) -> bool) -> Result<()> {
        match self.auth.grantee(caller, None)? {
            Some(grantee) if !is_allowed(&grantee) => Err(grantee.refusal("ask for that")),
            _ => Ok(()),
        }
    }

    /// Gives the job in the name of its user, its minions and that user's grants, if the caller may run it there.
    async fn permit_job(&self, caller: &Caller, job: JobSpec) -> Result<(JobSpec, Selection, Option<Packed>)> {
        let mut job = job.normalized();
        let grantee = self.auth.grantee(caller, job.user.as_deref())?;
        job.user = Some(match &grantee {
            Some(grantee) => grantee.name.clone(),
            None => job.user.unwrap_or_else(|| caller.user()),
        });
        self.auth.check_blacklist(&job)?;
        let selection = self.select(Lane::Local, job.target_spec.clone(), Asker::Operator).await?;
        if let Some(grantee) = &grantee {
            self.check_job(grantee, &job, &selection.minions).await?;
        }
        Ok((job, selection, grantee.map(|grantee| Packed::from_value(&grantee.grants.into())).transpose()?))
    }

    /// Starts a job from a higher master, which could not check its user's grants against the minions here.
    async fn relay(
        &'static self,
        caller: &Caller,
        job: JobSpec,
        jid: &str,
        grants: Packed,
        outbox: &Rc<Outbox>,
    ) -> Result<()> {
        clock::time_of(jid).ok_or_else(|| error!("`{jid}` is not a job id"))?;
        if self.store.job(jid)?.is_none() {
            let (job, selection, _) = self.permit_job(caller, job).await?;
            let grants = Some(grants).filter(|grants| grants.view().is_truthy());
            if let Some(grants) = grants.as_ref().filter(|_| job.fun.view().as_str() != Some("saltutil.find_job")) {
                self.check_grants(grants, &job, &selection.minions).await?;
            }
            let origin = Origin::Operator { jid: Some(jid.to_owned()), grants };
            if self.publish(&job, selection, origin, None).await?.jid.is_empty() {
                return Ok(());
            }
        }
        self.follow(jid, HashSet::new(), outbox).await
    }

    /// Holds a job to grants that came with it.
    async fn check_grants(&self, grants: &Packed, job: &JobSpec, minions: &[String]) -> Result<()> {
        let grants = grants.view().items().map(View::value).collect::<Result<_>>()?;
        self.check_calls(Lane::Local, &Grantee { name: job.user.clone().unwrap_or_default(), grants }, job, minions)
            .await
    }

    /// Returns when a change to these ids' key files has had all its effects.
    async fn settle_keys(&'static self, ids: &[String]) -> Result<()> {
        self.reread_keys(ids);
        if let Some(cluster) = self.cluster {
            cluster.keys_shared().await?;
        }
        // What was stored of a deleted key's holder is gone by then. The key is dead even if the disk is full.
        _ = self.commits.flush(None).await;
        Ok(())
    }

    async fn commit_packed(&'static self, changes: &[Packed]) -> Result<()> {
        let changes: Option<Vec<_>> = changes.iter().map(|change| Change::unpack(change.view())).collect();
        let changes = changes.ok_or_else(|| error!("a change is damaged"))?;
        // All are sent before any is awaited, so that they share a transaction.
        let commits: Vec<_> = changes.into_iter().map(|change| self.commit(change)).collect();
        for commit in commits {
            commit.await?;
        }
        Ok(())
    }
}
