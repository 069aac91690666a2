//! Masks the passwords and tokens that callers gave, in what listeners are told of a call.

use natron_data::msgpack::{Map, Packed, View};
use natron_ipc::MASK;

/// The fields of an event that hold what a caller sent.
const CALLERS_FIELDS: [&str; 3] = ["arg", "fun_args", "headers"];

/// How the names of credentials end, in lower case: `password`, `db_password`, `X-Gitlab-Token`.
const ENDINGS: [&str; 9] =
    ["password", "passwd", "passphrase", "token", "secret", "api_key", "api-key", "cookie", "authorization"];

fn is_credential(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ENDINGS.iter().any(|ending| name.ends_with(ending))
}

pub(crate) fn without_credentials(event: View<'_>) -> Map {
    let mut shown = Map::default();
    for (key, value) in event.entries() {
        match key.as_str() {
            Some(name) if CALLERS_FIELDS.contains(&name) => shown.put(key, masked(value)),
            _ => shown.put(key, value),
        }
    }
    shown
}

fn masked(value: View<'_>) -> Packed {
    if value.is_list() {
        return Packed::of(Vec::from_iter(value.items().map(masked)));
    }
    if value.is_map() {
        let entries = value.entries().map(|(key, value)| {
            // A flag, as in `hash_password`, is no secret.
            let is_secret = key.as_str().is_some_and(is_credential) && value.as_bool().is_none() && !value.is_nil();
            (key, if is_secret { Packed::of(MASK) } else { masked(value) })
        });
        return Map::from_iter(entries).finish();
    }
    match value.as_str().and_then(natron_api::words::named) {
        Some((name, _)) if is_credential(name) => Packed::of(format!("{name}={MASK}")),
        _ => value.to_packed(),
    }
}

#[cfg(test)]
mod tests {
    use natron_data::packed;

    use super::*;

    #[test]
    fn only_credentials_are_masked() {
        let event = |secret: &str| {
            let named = packed! { "kwarg" => packed! { "token" => secret }, "hash_password" => true, "name" => "shop" };
            packed! {
                "arg" => [Packed::of(format!("password={secret}")), Packed::of("password"), named],
                "headers" => packed! { "X-Gitlab-Token" => secret, "Host" => "salt" },
                "return" => packed! { "token" => "the minion's own" },
            }
        };
        assert_eq!(without_credentials(event("hunter2").view()).finish(), event(MASK));
    }
}
