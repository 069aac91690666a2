//! States for the minion's cache of sources, and for content in base64.

use std::path::Path;

use natron_api::{Inspection, Outcome, Params, Plan, State};
use natron_data::digest::{Algorithm, from_base64};
use natron_data::{Dict, Result, bail, dict, error, path};
use natron_host::{Attributes, Content};

use super::paths::{absolute, provide_parent};
use crate::Ctx;
use crate::source::{HashType, Location, Source, Verification, hash_file};

/// Fetches a source into the minion's cache.
#[derive(Params)]
#[manages(Path)]
pub(super) struct Cached {
    /// A `salt://` or web address, or a path.
    #[source]
    name: String,
    verification: Verification,
}

impl State<Ctx> for Cached {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let host = ctx.host();
        let source =
            Source::choose(ctx, &self.name.into(), &self.verification, Path::new(""))?.held_to_its_hash(ctx)?;
        let Some(copy) = source.location.kept_copy(ctx) else {
            return source
                .fetch(ctx)
                .map(|_| Outcome::unchanged(format!("File {} is present on the minion", source.location)).into());
        };
        let algorithm = source.checksum.as_ref().map_or(Algorithm::Sha256, |checksum| checksum.algorithm);
        let old = hash_file(host, algorithm, &copy).ok();
        let wanted = match &source.location {
            Location::Tree { .. } => Some(hash_file(host, algorithm, &source.fetch(ctx)?)?),
            _ => source.checksum.as_ref().map(|checksum| checksum.digest.clone()),
        };
        if old.is_some() && old == wanted {
            return Ok(Outcome::unchanged(format!("File is already cached to {}", copy.display())).into());
        }
        let comment = format!("File will be cached: {}", source.location);
        let apply = move || {
            let local = source.fetch_afresh(ctx)?;
            if local != copy {
                provide_parent(host, &copy, true, Attributes::mode(0o700))?;
                host.write_over(&copy, Content::File(&local), Attributes::mode(0o600))?;
            }
            let new = Some(hash_file(host, algorithm, &copy)?);
            let changes = if old == new {
                Dict::new()
            } else {
                dict! { "hash" => dict! { "old" => old, "new" => new } }
            };
            Ok(Outcome::changed(format!("File is cached to {}", copy.display()), changes))
        };
        Ok(Plan::new(comment, Dict::new(), apply).reported_only().into())
    }

    refuses_extras!();
}

/// Removes a source from the minion's cache.
#[derive(Params)]
#[manages(Path)]
pub(super) struct NotCached {
    /// A `salt://` or web address.
    name: String,
}

impl State<Ctx> for NotCached {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let location = Location::parse(ctx, &self.name)?;
        let Some(copy) = location.kept_copy(ctx).filter(|copy| ctx.host().is_file(copy)) else {
            return Ok(Outcome::unchanged(format!("{location} is not cached")).into());
        };
        let changes = dict! { "deleted" => true };
        let comment = format!("{} would be deleted", copy.display());
        let done = Outcome::changed(format!("{} was deleted", copy.display()), changes.clone());
        Ok(Plan::new(comment, changes, move || ctx.host().remove(copy).map(|()| done)).rehearsed().into())
    }

    refuses_extras!();
}

/// Gives a file content that is written in base64.
#[derive(Params)]
#[manages(Path)]
pub(super) struct Decode {
    /// The file's absolute path.
    name: String,
    /// The content.
    encoded_data: Option<String>,
    /// The pillar key that holds the content.
    contents_pillar: Option<String>,
    /// Only `base64`.
    #[default("base64")]
    encoding_type: String,
    /// The type of the hashes that are reported.
    #[default("md5")]
    checksum: HashType,
}

impl State<Ctx> for Decode {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let host = ctx.host();
        let path = absolute(ctx.host(), &self.name)?;
        let encoded = match (self.encoded_data, self.contents_pillar) {
            _ if self.encoding_type != "base64" => {
                return Err(error!("`encoding_type` can only be base64").blaming("encoding_type"));
            }
            (Some(data), None) => data,
            (None, Some(key)) => path::get(&ctx.pillar().into(), &key, ":")
                .ok_or_else(|| error!("Pillar {key} does not exist"))?
                .to_string(),
            _ => bail!("Specify either the 'encoded_data' or 'contents_pillar' argument."),
        };
        let bytes = from_base64(encoded.as_bytes())?;
        let HashType(algorithm) = self.checksum;
        let old = host.is_file(&path).then(|| hash_file(host, algorithm, &path)).transpose()?;
        let new = algorithm.hex(&bytes);
        if old.as_ref() == Some(&new) {
            return Ok(Outcome::unchanged("File is in the correct state.").into());
        }
        let is_new = old.is_none();
        let changes = dict! { "old" => old, "new" => new };
        let predicted = if is_new { Dict::new() } else { changes.clone() };
        let apply = move || host.write(path, &bytes).map(|()| Outcome::changed("File was updated.", changes));
        Ok(Plan::new("File is set to be updated.", predicted, apply).rehearsed().into())
    }

    refuses_extras!();
}
