use std::path::PathBuf;

use natron_api::{Extras, Inspection, Outcome, Params, Plan, State};
use natron_data::digest::Algorithm;
use natron_data::{Dict, Result, dict};

use super::known::{HostsFile, Wanted, describe};
use crate::Ctx;

/// Makes sure that SSH knows a host's key.
#[derive(Params)]
pub(super) struct Present {
    /// The host.
    name: String,
    /// Whose file. Left out, it is the machine's.
    user: Option<String>,
    wanted: Wanted,
}

impl State<Ctx> for Present {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, user, wanted } = self;
        let mut file = HostsFile::read(ctx, &user, &wanted.config)?;
        let path = file.path().display().to_string();
        let Some(changes) = wanted.update(ctx.host(), &mut file, &name)? else {
            return Ok(Outcome::unchanged(format!("{name} already exists in {path}")).into());
        };
        let prediction = format!(
            "Key for {name} is set to be {} {path}",
            if changes.flag("old") { "updated in" } else { "added to" }
        );
        let outcome = Outcome::changed(format!("{name}'s key saved to {path}"), changes);
        Ok(Plan::new(prediction, Dict::new(), move || file.save(ctx.host()).map(|()| outcome)).rehearsed().into())
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}

/// Makes sure that SSH knows no key for a host.
#[derive(Params)]
pub(super) struct Absent {
    /// The host, or `[host]:port`.
    name: String,
    /// Whose file. Left out, it is the machine's.
    user: Option<String>,
    /// The file: relative to the user's home, or absolute.
    config: Option<PathBuf>,
}

impl State<Ctx> for Absent {
    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let Self { name, user, config } = self;
        let mut file = HostsFile::read(ctx, &user, &config)?;
        let old = describe(&file.entries(&name, None), Algorithm::Sha256);
        let path = file.path().display().to_string();
        if old.is_none() {
            return Ok(Outcome::unchanged("Host is already absent").into());
        }
        file.remove(&name, None, None);
        let outcome = Outcome::changed(format!("Removed {name} from {path}"), dict! { "old" => old, "new" => () });
        let prediction = format!("Key for {name} is set to be removed from {path}");
        Ok(Plan::new(prediction, Dict::new(), move || file.save(ctx.host()).map(|()| outcome)).rehearsed().into())
    }

    fn extras(_: &Dict) -> Extras {
        Extras::Refused
    }
}
