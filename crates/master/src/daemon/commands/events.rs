//! Events from minions, which must not pass for the master's or for another minion's.

use natron_data::fields;
use natron_data::msgpack::{Map, Packed, View};

use super::Request;
use crate::clock;
use crate::daemon::Master;
use crate::store::{Change, Fact};

/// What follows `salt/` in the tags that only a master fires.
const MASTERS: [&str; 16] = [
    "auth",
    "batch",
    "cloud",
    "cluster",
    "event",
    "fileserver",
    "key",
    "master",
    "netapi",
    "presence",
    "reactors",
    "rollout",
    "run",
    "stats",
    "syndic",
    "wheel",
];

/// Whether a tag is one that this minion may give an event.
pub fn may_fire(id: &str, tag: &str) -> bool {
    let is_own = match *tag.split('/').collect::<Vec<_>>() {
        ["salt", "minion" | "beacon", owner, ..]
        | ["syndic", owner, _, ..]
        | ["salt", "state_result", _, owner, ..]
        | ["salt", "job", _, "prog" | "start", owner, ..] => owner == id,
        ["salt", "job" | "state_result", ..] | ["minion", "refresh", ..] => false,
        ["salt", space, ..] => {
            !MASTERS.iter().any(|own| space.starts_with(own) && !space[own.len()..].starts_with(char::is_alphanumeric))
        }
        _ => clock::time_of(tag).is_none(),
    };
    is_own && (1..=1024).contains(&tag.len()) && !tag.contains(char::is_control)
}

impl Master {
    pub(super) fn is_small_enough(&self, size: usize) -> bool {
        self.config.opts.get("max_event_size").and_then(|most| most.as_int()).is_none_or(|most| size as i64 <= most)
    }

    pub(super) fn take_events(&'static self, request: &Request<'_>) -> Packed {
        let Request { minion, load, .. } = *request;
        let fire = |tag: &str, size: usize, data: &dyn Fn() -> Map| match may_fire(&minion.id, tag)
            && self.is_small_enough(size)
        {
            true => self.bus.fire(tag, || data().with("id", &minion.id)),
            false => tracing::warn!(
                "the event `{:.100}` from {} is refused: its tag is not the minion's to use, or it is past `max_event_size`",
                tag.escape_debug().to_string(),
                minion.id
            ),
        };
        if let Some(events) = load.get("events").filter(|events| events.is_list()) {
            for event in events.items() {
                let (tag, data) = (event.text("tag").unwrap_or_default(), event.get("data").unwrap_or(event));
                let tag = load.text("pretag").map_or_else(|| tag.to_owned(), |pretag| format!("{pretag}/{tag}"));
                if tag == format!("salt/minion/{}/drift", minion.id) && self.is_small_enough(data.packed_bytes().len())
                {
                    let value = Some(data.field("drifted")).filter(|own| own.is_list() && own.is_truthy());
                    if value.is_some() || minion.drifted.get() > 0 {
                        self.note(Change::Fact {
                            fact: Fact::Drift,
                            id: minion.id.to_string(),
                            value: value.map(View::to_packed),
                        });
                    }
                }
                fire(&tag, data.packed_bytes().len(), &|| {
                    if data.is_map() {
                        Map::without(data, &["id", "_stamp"])
                    } else {
                        fields! { "data" => data }
                    }
                });
            }
        } else {
            let data = || Map::without(load, &["id", "tok", "nonce", "ts", "sig", "_stamp"]);
            fire(load.text("tag").unwrap_or_default(), load.packed_bytes().len(), &data);
        }
        Packed::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_minion_fires_only_tags_of_its_own() {
        for tag in ["minion_start", "salt/minion/web1/start", "salt/job/1/prog/web1/0", "my/app", "salt/keystone/up"] {
            assert!(may_fire("web1", tag), "{tag}");
        }
        let others = ["salt/minion/db1/start", "salt/beacon/db1/load/", "salt/job/1/prog/db1/0", "minion/refresh/db1"];
        let masters = [
            "salt/auth",
            "salt/key",
            "salt/job/1/ret/web1",
            "salt/job/1/new",
            "salt/run/1/ret",
            "20261225010203000004",
        ];
        for tag in others.into_iter().chain(masters).chain(["", "a\n\nsalt/key"]) {
            assert!(!may_fire("web1", tag), "{tag}");
        }
    }
}
