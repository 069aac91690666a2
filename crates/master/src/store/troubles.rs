//! For how long each of a minion's states has failed or drifted.

use natron_data::msgpack::{Packed, View};
use natron_data::packed;

use super::Fact;
use crate::clock::Micros;

/// How long a trouble is kept once it has ended, and how many of a minion's are.
const KEPT_FOR: Micros = 30 * 86_400 * 1_000_000;
const MOST_ENDED: usize = 50;
/// How many drifted states of one minion are followed.
const MOST_OPEN: usize = 50;

/// A time for which one state was wrong on one minion.
#[derive(Clone, Debug, PartialEq)]
pub struct Trouble {
    /// Otherwise it failed in a highstate.
    pub is_drift: bool,
    /// The state's ID. It is empty for a highstate that could not run.
    pub id: String,
    pub function: String,
    pub since: Micros,
    pub until: Option<Micros>,
}

impl Trouble {
    /// Those of a [`Fact::Troubles`], from the oldest.
    pub fn unpack_all(all: View<'_>) -> Vec<Self> {
        let unpack = |own: View<'_>| {
            Some(Self {
                is_drift: own.field("is_drift").is_truthy(),
                id: own.text("id")?.to_owned(),
                function: own.text("function")?.to_owned(),
                since: own.field("since").as_int()?,
                until: own.field("until").as_int(),
            })
        };
        all.items().filter_map(unpack).collect()
    }

    fn pack(&self) -> Packed {
        let Self { is_drift, id, function, since, until } = self;
        packed! { "is_drift" => is_drift, "id" => id, "function" => function, "since" => since, "until" => until }
    }

    fn is_same_state(&self, other: &Self) -> bool {
        (self.is_drift, &self.id, &self.function) == (other.is_drift, &other.id, &other.function)
    }
}

/// A minion's troubles once its highstate or its drift has this value, unless they are as they were.
pub(super) fn after(known: View<'_>, fact: Fact, value: Option<&Packed>, now: Micros) -> Option<Packed> {
    let (is_drift, value) = (fact == Fact::Drift, value.map_or(View::NIL, Packed::view));
    let (states, now) = match is_drift {
        true => (value, now),
        false => (value.field("failing"), value.field("time").as_int().unwrap_or(now)),
    };
    let begun = |state: View<'_>| {
        let since =
            state.field("since").as_int().map_or(now, |seconds| seconds.saturating_mul(1_000_000).clamp(0, now));
        let [id, function] = ["id", "function"].map(|key| format!("{:.200}", state.text(key).unwrap_or_default()));
        Trouble { is_drift, id, function, since, until: None }
    };
    let wrong = Vec::from_iter(states.items().take(MOST_OPEN).map(begun));
    let before = Trouble::unpack_all(known);
    let mut all = before.clone();
    for open in all.iter_mut().filter(|own| own.is_drift == is_drift && own.until.is_none()) {
        open.until = (!wrong.iter().any(|own| own.is_same_state(open))).then_some(now.max(open.since));
    }
    for new in wrong {
        if !all.iter().any(|own| own.until.is_none() && own.is_same_state(&new)) {
            all.push(new);
        }
    }
    let mut ended = all.iter().filter(|own| own.until.is_some()).count();
    all.retain(|own| {
        let goes = own.until.is_some_and(|until| ended > MOST_ENDED || now - until > KEPT_FOR);
        ended -= usize::from(goes);
        !goes
    });
    (all != before).then(|| Packed::of(Vec::from_iter(all.iter().map(Trouble::pack))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trouble_lasts_from_the_first_run_that_has_it_to_the_first_that_does_not() {
        let mut known = Packed::default();
        let mut learn = |fact, value: Packed, now| {
            let changed = after(known.view(), fact, Some(&value), now).map(|now| known = now).is_some();
            let shown = |own: Trouble| format!("{} {}-{}", own.id, own.since, own.until.unwrap_or(0));
            changed.then(|| Vec::from_iter(Trouble::unpack_all(known.view()).into_iter().map(shown)).join(", "))
        };
        let states = |ids: &str| Packed::of(Vec::from_iter(ids.split_whitespace().map(|id| packed! { "id" => id })));
        let run = |time: Micros, ids| packed! { "time" => time, "failing" => states(ids) };
        assert_eq!(learn(Fact::Highstate, run(1, ""), 9), None);
        assert_eq!(learn(Fact::Highstate, run(2, "a a"), 9).unwrap(), "a 2-0");
        assert_eq!(learn(Fact::Highstate, run(3, "a"), 9), None);
        assert_eq!(learn(Fact::Drift, states("a"), 4).unwrap(), "a 2-0, a 4-0");
        assert_eq!(learn(Fact::Highstate, run(5, "b"), 9).unwrap(), "a 2-5, a 4-0, b 5-0");
        assert_eq!(learn(Fact::Drift, states(""), 6).unwrap(), "a 2-5, a 4-6, b 5-0");
        assert_eq!(learn(Fact::Highstate, run(KEPT_FOR + 7, "b"), 9).unwrap(), "b 5-0");
    }
}
