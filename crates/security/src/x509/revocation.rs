//! What a revocation list is to hold.

use jiff::Timestamp;
use natron_api::{FromValue, Ignored, Params};
use natron_data::{Dict, Result, Value, bail, dict, error};
use natron_modules::Ctx;

use super::document::*;
use super::extension::{self, KINDS, Parties, Place};
use super::issue::check_pair;
use super::key::Key;
use super::name;
use super::storage::private_key;

#[derive(Params)]
pub(crate) struct Revocations {
    /// The issuer's private key: a path, or the key itself.
    #[secret]
    signing_private_key: Value,
    /// Dictionaries, each with a `certificate` or a `serial_number`, and any of `not_after`, `revocation_date`, `reason`
    /// and `extensions`.
    revoked: Vec<Dict>,
    /// The issuer's certificate.
    signing_cert: Value,
    /// The passphrase of the issuer's key.
    #[secret]
    signing_private_key_passphrase: Option<String>,
    /// List certificates that have ended too.
    #[default(false)]
    include_expired: bool,
    /// How many days until the next update.
    #[default(100)]
    pub days_valid: i64,
    /// The signature's hash, such as `sha256`.
    #[default("sha256")]
    pub digest: String,
    /// The list's own extensions, such as `cRLNumber`. That may be `auto`, to count up.
    extensions: Option<Dict>,
    /// It was for the older module.
    _text: Ignored,
}

fn check_names(given: &Dict, place: Place) -> Result<()> {
    let is_known = |name: &Value| KINDS.iter().any(|kind| *name == kind.name && kind.places.contains(&place));
    match given.keys().into_iter().find(|name| !is_known(name)) {
        Some(name) => bail!("`{name}` is not an extension that may stand there in a revocation list"),
        None => Ok(()),
    }
}

impl Revocations {
    /// With `current`, entries keep their dates, and an automatic number is `step` past its own.
    fn body(&self, ctx: &Ctx, current: Option<&RevocationList>, step: u64) -> Result<(RevocationListBody, Key)> {
        let issuer = Certificate::load(ctx, &self.signing_cert)?;
        let key = private_key(ctx, &self.signing_private_key, self.signing_private_key_passphrase.as_deref())?;
        check_pair(&issuer, &key)?;
        let given = self.extensions.clone().unwrap_or_default().shallow_copy();
        check_names(&given, Place::List)?;
        if given.get("cRLNumber").is_some_and(|number| number == "auto") {
            let last = current.and_then(|list| extension::find::<u64>(list.body.extensions(), "cRLNumber"));
            given.insert("cRLNumber", last.map_or(1, |last| last.saturating_add(step)));
        }
        let extensions = Parties { subject_key: None, issuer: Some(&issuer.body) }.extensions(&given, Place::List)?;
        let earlier = current.map_or(&[][..], |list| list.body.revoked());
        let revoked = self.revoked.iter().filter_map(|entry| self.entry(ctx, entry, earlier).transpose());
        let revoked = revoked.collect::<Result<_>>().map_err(|problem| problem.blaming("revoked"))?;
        Ok((RevocationListBody::new(issuer.body.subject, self.days_valid, revoked, extensions)?, key))
    }

    fn entry(&self, ctx: &Ctx, given: &Dict, earlier: &[Revocation]) -> Result<Option<Revocation>> {
        let fields = Dict::new();
        match &given.values()[..] {
            // The older module has a label over a list of the fields.
            [parts @ Value::List(_)] => Vec::<Dict>::from_value(parts)?.iter().for_each(|part| fields.update(part)),
            _ => fields.update(given),
        }
        let time = |key| fields.get(key).filter(Value::is_truthy).map(|text| parse_time(&text.to_str())).transpose();
        let (serial, end) = match fields.get("certificate") {
            Some(source) => {
                Certificate::load(ctx, &source).map(|it| (it.body.serial, Some(it.body.validity.not_after)))?
            }
            None => {
                let number = fields.get("serial_number").ok_or_else(|| error!("Need serial_number or certificate"))?;
                (serial(&number)?, time("not_after")?)
            }
        };
        if !self.include_expired && end.is_some_and(|end| from_time(end) < Timestamp::now()) {
            return Ok(None);
        }
        let extensions = fields.get_dict("extensions").unwrap_or_default().shallow_copy();
        if let Some(reason) = fields.get("reason") {
            extensions.insert("CRLReason", reason);
        }
        check_names(&extensions, Place::Revocation)?;
        let extensions = unless_empty(Parties::default().extensions(&extensions, Place::Revocation)?);
        let date = time("revocation_date")?.or(earlier.iter().find(|it| it.serial == serial).map(|it| it.date));
        Ok(Some(Revocation { serial, date: date.map_or_else(|| to_time(Timestamp::now()), Ok)?, extensions }))
    }

    pub fn sign(&self, ctx: &Ctx, current: Option<&RevocationList>) -> Result<RevocationList> {
        let (body, key) = self.body(ctx, current, 1)?;
        RevocationList::sign(body, &key, &self.digest)
    }

    pub fn differences(&self, ctx: &Ctx, current: &RevocationList) -> Result<Dict> {
        let (wanted, key) = self.body(ctx, Some(current), 0)?;
        let changes = Dict::new();
        if name::text(&wanted.issuer) != name::text(&current.body.issuer) {
            changes.insert("issuer_name", name::text(&wanted.issuer));
        }
        if !current.is_signed_by(&key) {
            changes.insert("public_key", true);
        }
        let (old, new) = (current.body.revoked(), wanted.revoked());
        let serials = |all: &[Revocation], is_chosen: &dyn Fn(&Revocation) -> bool| {
            let mut chosen: Vec<_> = all.iter().filter(|it| is_chosen(it)).map(|it| serial_text(&it.serial)).collect();
            chosen.sort();
            chosen
        };
        let revocations = dict! {
            "added" => serials(new, &|it| old.iter().all(|old| old.serial != it.serial)),
            "changed" => serials(new, &|it| old.iter().any(|old| old.serial == it.serial && old.extensions != it.extensions)),
            "removed" => serials(old, &|it| new.iter().all(|new| new.serial != it.serial)),
        };
        if revocations.values().iter().any(Value::is_truthy) {
            changes.insert("revocations", revocations);
        }
        if let Some(extensions) = extension::differences(current.body.extensions(), wanted.extensions()) {
            changes.insert("extensions", extensions);
        }
        Ok(changes)
    }
}
