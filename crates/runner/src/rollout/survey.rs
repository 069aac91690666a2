//! Asks machines one question, and puts those together that answer alike.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use natron_api::Args;
use natron_data::digest::Algorithm;
use natron_data::{Kind, Result, error};
use natron_ipc::TargetSpec;
use natron_session::Finding;
use natron_session::masking::without_id;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::fleet::{Answer, Fleet, read};

/// Is told how many machines have answered, and of how many.
pub type Progress<'a> = &'a mut dyn FnMut(usize, usize);

/// Machines that answer alike, but for their own ids.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Group<T> {
    /// Sorted.
    pub minions: Vec<String>,
    /// That of the first, unless they have an error.
    #[serde(flatten)]
    pub answer: T,
    pub error: Option<String>,
}

pub(super) trait Groupable: DeserializeOwned + Default {
    /// What two machines must share to be alike.
    fn likeness(&self, text: &mut String);
}

/// The lines around a change are left out.
pub(super) fn add_likeness(finding: &Finding, text: &mut String) {
    let Finding { id, function, name, kind, lines, doubt, is_reversible } = finding;
    text.push_str(&format!("{id} {function} {name} {kind:?} {doubt:?} {is_reversible}\n"));
    text.extend(lines.iter().filter(|line| !line.starts_with([' ', '@'])).flat_map(|line| [line, "\n"]));
}

pub(super) struct Survey<T> {
    /// The largest first.
    pub groups: Vec<Group<T>>,
    /// Those that gave no answer, each with the reason.
    pub left_out: BTreeMap<String, String>,
}

pub(super) fn survey<T: Groupable>(
    fleet: &mut dyn Fleet,
    target_spec: &TargetSpec,
    function: &str,
    args: &Args,
    progress: Progress<'_>,
) -> Result<Survey<T>> {
    let total = fleet.start(target_spec, function, args, false)?.len();
    let (mut groups, mut left_out, mut done) = (HashMap::<_, Group<T>>::new(), BTreeMap::new(), 0);
    while fleet.is_busy() {
        progress(done, total.max(done));
        let Some((id, answer)) = fleet.next(Duration::from_millis(100))? else { continue };
        done += 1;
        let answer = match answer {
            Answer::Returned(value) => read::<T>(&value),
            Answer::Failed(error) => Err(error),
            Answer::Unable => {
                left_out.insert(id, format!("It has no `{function}`, which takes this release of Natron"));
                continue;
            }
            Answer::Absent(reason) | Answer::Silent(reason) => {
                left_out.insert(id, reason);
                continue;
            }
            Answer::Gone => {
                left_out.insert(id, "No accepted key".to_owned());
                continue;
            }
        };
        let (error, answer) = (answer.as_ref().err().cloned(), answer.unwrap_or_default());
        let mut likeness = format!("{error:?}");
        answer.likeness(&mut likeness);
        let key = Algorithm::Sha256.digest(without_id(&likeness, &id).as_bytes());
        let group =
            groups.entry(key).or_insert_with(|| Group { minions: Vec::new(), answer: T::default(), error: None });
        group.minions.push(id);
        // The one whose answer is kept stays first, until all are sorted.
        let last = group.minions.len() - 1;
        if group.minions[last] <= group.minions[0] {
            group.minions.swap(0, last);
            (group.answer, group.error) = (answer, error);
        }
    }
    if done == 0 {
        return Err(error!("No minions matched the target.").with_kind(Kind::Missing));
    }
    let mut groups = Vec::from_iter(groups.into_values());
    groups.iter_mut().for_each(|group| group.minions.sort());
    groups.sort_by(|a, b| (b.minions.len(), &a.minions[0]).cmp(&(a.minions.len(), &b.minions[0])));
    Ok(Survey { groups, left_out })
}
