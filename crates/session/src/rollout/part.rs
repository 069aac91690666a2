//! This machine's part in a rollout: one small file, which outlasts a crash and a reboot.

use std::path::PathBuf;

use natron_config::MinionConfig;
use natron_data::{Result, bail};
use natron_host::failure;
use serde::{Deserialize, Serialize};

use crate::disk;

/// Where a machine stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// It waits for its wave.
    #[default]
    Waiting,
    Applying,
    /// It has the change, and goes back unless that is confirmed in time.
    Unconfirmed,
    Updated,
    Reverting,
    Reverted,
    /// Some file could not be put back, or some reaction failed.
    PartlyReverted,
    /// The rollout has stopped, and never changed it.
    Untouched,
}

impl Standing {
    /// Whether the machine goes back by itself if nothing more happens.
    pub fn is_in_flux(self) -> bool {
        matches!(self, Self::Applying | Self::Unconfirmed | Self::Reverting)
    }

    /// Whether it has ended on the old version, as far as it can.
    pub fn is_back(self) -> bool {
        matches!(self, Self::Reverted | Self::PartlyReverted | Self::Untouched)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Part {
    pub rollout: String,
    pub standing: Standing,
    /// Why it refused, or went back.
    pub reason: String,
    /// What going back could not reverse.
    pub left: Vec<String>,
    pub plan: String,
    /// The change's id in the history.
    pub run: String,
    /// When it must have been confirmed, and how long it was given, in milliseconds.
    pub deadline: i64,
    pub window: i64,
}

/// Its last part is the version of this layout.
fn directory(config: &MinionConfig) -> PathBuf {
    config.cachedir.join("rollout/1")
}

pub(super) fn plans(config: &MinionConfig) -> PathBuf {
    directory(config).join("plans")
}

pub(super) fn plan_directory(config: &MinionConfig, plan: &str) -> Result<PathBuf> {
    if plan.is_empty() || !plan.bytes().all(|digit| digit.is_ascii_digit()) {
        bail!("`{plan}` is not the id of a plan");
    }
    Ok(plans(config).join(plan))
}

impl Part {
    pub(crate) fn load(config: &MinionConfig) -> Result<Option<Self>> {
        disk::load(&directory(config).join("part"))
    }

    /// Changes the part, or ends it, with no other process in between. It gives what there then is.
    pub(super) fn edit(
        config: &MinionConfig,
        change: impl FnOnce(&mut Option<Self>) -> Result<()>,
    ) -> Result<Option<Self>> {
        let (directory, file) = (directory(config), directory(config).join("part"));
        disk::private_directory(&directory)?;
        let _turn = disk::lock(&directory)?;
        let mut part = Self::load(config)?;
        change(&mut part)?;
        match &part {
            Some(part) => disk::save(&file, part)?,
            None if file.exists() => std::fs::remove_file(&file)
                .and_then(|()| disk::sync_parent(&file))
                .map_err(|cause| failure("remove", &file, &cause))?,
            None => {}
        }
        Ok(part)
    }

    /// As [`Part::edit`], for the part in one rollout, which must be the current one.
    pub(super) fn advance(config: &MinionConfig, rollout: &str, change: impl FnOnce(&mut Self)) -> Result<Self> {
        let edited = Self::edit(config, |part| match part {
            Some(part) if part.rollout == rollout => {
                change(part);
                Ok(())
            }
            Some(other) => bail!("the rollout {} has taken this minion over", other.rollout),
            None => bail!("this minion has been released from the rollout"),
        });
        edited.map(Option::unwrap_or_default)
    }

    /// Why a run that nobody started by hand is skipped.
    pub(crate) fn excuse(&self) -> String {
        let Self { rollout, .. } = self;
        match self.standing.is_back() {
            true => format!(
                "This run is skipped, because the rollout {rollout} was stopped and the tree may still hold its change. \
                 A later rollout lifts that, as does `natron rollout release {rollout}`."
            ),
            false => format!(
                "This run is skipped, because this minion is part of the rollout {rollout}, which is under way."
            ),
        }
    }
}
