//! A rollout as it is stored: all that its driver needs in order to go on after a crash.

use std::collections::BTreeMap;

use natron_api::words;
use natron_data::{Result, bail};
use natron_ipc::batch_width;
use natron_session::rollout::Standing;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Policy {
    /// Sizes with commas between them, such as `1,10%,rest`. The last one repeats.
    pub waves: String,
    pub check: Option<String>,
    /// In seconds, as is the next.
    pub soak: f64,
    /// With 0, no confirmation is needed.
    pub confirm_within: f64,
}

impl Policy {
    /// Each that is not given has its default.
    pub fn read(
        waves: Option<String>,
        check: Option<String>,
        soak: Option<&str>,
        confirm_within: Option<&str>,
    ) -> Result<Self> {
        let seconds =
            |text: &str| Ok(if matches!(text, "off" | "False") { 0.0 } else { words::duration(text)?.as_secs_f64() });
        let (soak, confirm_within): (Result<_>, _) =
            (seconds(soak.unwrap_or("0")), seconds(confirm_within.unwrap_or("2m")));
        let sizes = waves.unwrap_or_else(|| "1,10%,rest".to_owned());
        self::waves(&sizes, &[])?;
        Ok(Self {
            waves: sizes,
            check: check.filter(|sls| !sls.is_empty()),
            soak: soak?,
            confirm_within: confirm_within?,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// Its machines are told to skip their scheduled runs.
    Holding,
    Applying,
    Soaking,
    Checking,
    /// Between two waves.
    Paused,
    Finishing,
    Done,
    Stopping,
    Stopped,
    Releasing,
    /// It was stopped, and holds no machine's scheduled runs any more.
    Released,
}

impl Phase {
    /// Whether it may yet change a machine for the new.
    pub fn is_going(self) -> bool {
        matches!(self, Self::Holding | Self::Applying | Self::Soaking | Self::Checking | Self::Paused)
    }

    pub fn is_over(self) -> bool {
        matches!(self, Self::Done | Self::Stopped | Self::Released)
    }

    pub fn has_failed(self) -> bool {
        matches!(self, Self::Stopping | Self::Stopped | Self::Releasing | Self::Released)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Member {
    /// From 1. With none it has nothing to change, and is only to be released from an earlier rollout.
    pub wave: Option<usize>,
    /// As it last said.
    pub standing: Standing,
    /// It skips its scheduled state runs.
    pub is_held: bool,
    /// It has stopped answering, so it may have gone back since.
    pub is_silent: bool,
    /// It no longer takes this rollout's calls.
    pub is_lost: bool,
    pub note: String,
    /// What going back could not reverse.
    pub left: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rollout {
    pub id: String,
    pub plan: String,
    pub user: String,
    /// In UTC.
    pub began: String,
    #[serde(flatten)]
    pub policy: Policy,
    pub sls: Vec<String>,
    /// Over SSH, the options that name the roster.
    pub roster: BTreeMap<String, String>,
    pub phase: Phase,
    /// The latest wave that has begun, from 1, and how many there are.
    pub wave: usize,
    pub wave_count: usize,
    /// In microseconds since 1970.
    pub soak_ends: i64,
    /// Why it stopped.
    pub reason: String,
    pub minions: BTreeMap<String, Member>,
    /// Those that gave the plan no preview.
    pub left_out: Vec<String>,
    /// Nothing is left for a driver to do.
    pub is_settled: bool,
    /// Filled in for a reader.
    #[serde(default)]
    pub orders: Vec<Order>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Pause,
    Resume,
    Abort,
    Release,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Order {
    pub action: Action,
    pub user: String,
    /// In UTC.
    pub given: String,
}

impl Rollout {
    pub fn order_to(&self, action: Action) -> Option<&Order> {
        self.orders.iter().rfind(|order| order.action == action)
    }

    pub fn is_to_pause(&self) -> bool {
        self.orders.last().is_some_and(|order| order.action == Action::Pause)
    }
}

/// Each machine with its wave. The first waves take one of each group in turn, so they try every kind of change.
pub(super) fn waves<'a>(sizes: &str, groups: &[&'a [String]]) -> Result<Vec<(&'a String, usize)>> {
    let longest = groups.iter().map(|group| group.len()).max().unwrap_or(0);
    let ids = Vec::from_iter((0..longest).flat_map(|turn| groups.iter().filter_map(move |group| group.get(turn))));
    let mut widths = Vec::new();
    for size in sizes.split(',').map(str::trim) {
        match batch_width(size, ids.len()) {
            _ if widths.last() == Some(&usize::MAX) => bail!("no wave can follow `rest`"),
            _ if size == "rest" => widths.push(usize::MAX),
            Ok(width) => widths.push(width),
            Err(_) => bail!("`{size}` is not the size of a wave, such as 1, 10% or rest"),
        }
    }
    let last = widths.last().copied().unwrap_or(usize::MAX);
    let numbers = widths
        .into_iter()
        .chain(std::iter::repeat(last))
        .zip(1..)
        .flat_map(|(width, wave)| std::iter::repeat_n(wave, width));
    Ok(ids.into_iter().zip(numbers).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(sizes: &str) -> Result<String> {
        let groups = ["abcde", "x", "yz"].map(|ids| Vec::from_iter(ids.chars().map(String::from)));
        let waves = waves(sizes, &groups.each_ref().map(Vec::as_slice))?;
        Ok(waves.iter().map(|(id, wave)| format!("{id}{wave}")).collect())
    }

    #[test]
    fn the_first_waves_cover_every_group() {
        assert_eq!(shown("1,25%,rest").unwrap(), "a1x2y2b3z3c3d3e3");
        assert_eq!(shown("3").unwrap(), "a1x1y1b2z2c2d3e3");
        assert_eq!(shown(" 100 , 1").unwrap(), "a1x1y1b1z1c1d1e1");
        for sizes in ["", "0", "1,,2", "rest,1", "-1", "all", "0%"] {
            assert!(shown(sizes).is_err(), "{sizes}");
        }
    }
}
