//! What people may do: the grants of `external_auth` and `publisher_acl`, and the tokens of those who have signed in.

mod attempts;
mod credentials;
mod token;

use natron_config::MasterConfig;
use natron_data::msgpack::View;
use natron_data::{Diagnostic, Kind, Result, Value, error};
use natron_ipc::Account;

pub(crate) use self::attempts::Attempts;
pub(crate) use self::credentials::without_credentials;
pub(crate) use self::token::Tokens;
use crate::{acl, fits};

/// The password or the token is no good. This and the next begin with Salt's words.
pub(crate) fn unauthenticated(reason: &str) -> Diagnostic {
    error!("Authentication failure: {reason}").with_kind(Kind::Unauthenticated)
}

pub(crate) fn forbidden(reason: &str) -> Diagnostic {
    error!("Authorization error occurred: {reason}").with_kind(Kind::Forbidden)
}

/// The lists under an option's keys that are wanted, as one list.
fn gathered(lists: &[(Value, Value)], is_wanted: impl Fn(&str) -> bool) -> Vec<Value> {
    let wanted = lists.iter().filter(|(key, _)| is_wanted(&key.to_str()));
    wanted.flat_map(|(_, grants)| grants.to_vec().unwrap_or_default()).collect()
}

/// What `external_auth` grants by name and by group. `*` is for those who are not named, unless `permissive_acl` is set.
/// No other name is a pattern: in Salt `dev*` grants nothing, and a change of master must not widen anyone's rights.
pub fn account_grants(config: &MasterConfig, account: &Account) -> Vec<Value> {
    let backend = config.opts.get_dict("external_auth").and_then(|all| all.get_dict(&account.eauth));
    let lists = backend.unwrap_or_default().items();
    let names_it = |key: &str| key != "*" && !key.starts_with('^') && !key.ends_with('%') && key == account.name;
    let is_open = config.opts.flag("permissive_acl") || !lists.iter().any(|(key, _)| names_it(&key.to_str()));
    gathered(&lists, |key| match key.strip_suffix('%') {
        Some(group) => account.groups.iter().any(|own| own == group),
        None => names_it(key) || (key == "*" && is_open),
    })
}

/// What `publisher_acl` grants a user of the master's machine.
pub(crate) fn local_grants(config: &MasterConfig, name: &str) -> Vec<Value> {
    gathered(&config.opts.get_dict("publisher_acl").unwrap_or_default().items(), |pattern| fits(pattern, name))
}

/// Whether `publisher_acl_blacklist` lists one of its `users` or `modules`.
pub fn is_blacklisted(config: &MasterConfig, kind: &str, name: &str) -> bool {
    let lists = config.opts.get_dict("publisher_acl_blacklist").unwrap_or_default().items();
    // One name that is not in a list is still meant to be refused.
    let patterns = lists.into_iter().filter(|(key, _)| key == kind).flat_map(|(_, listed)| acl::as_list(&listed));
    patterns.into_iter().any(|pattern| fits(&pattern.to_str(), name))
}

/// Whether grants have `@events`, alone or as a key.
pub(crate) fn allows_events(grants: &[Value]) -> bool {
    grants.iter().any(|grant| grant == "@events" || grant.as_dict().is_some_and(|scopes| scopes.contains("@events")))
}

/// Whether grants allow a function of the `runner` or the `wheel` family. They name the family or the module after `@`.
pub fn allows_on_master(grants: &[Value], family: &str, function: &str, arg: &[Value]) -> bool {
    let Some((module, short)) = function.split_once('.') else { return false };
    // What a scope's own list calls the function.
    let called = |scope: &Value| match scope.as_str()?.strip_prefix('@')? {
        scope if scope == module => Some(short),
        scope => (scope == family || scope.strip_suffix('s') == Some(family)).then_some(function),
    };
    let lists = |(scope, listed): (Value, Value)| {
        called(&scope).is_some_and(|name| acl::allows_call(&listed.to_vec().unwrap_or_else(|| vec![listed]), name, arg))
    };
    grants
        .iter()
        .any(|grant| called(grant).is_some() || grant.as_dict().is_some_and(|own| own.items().into_iter().any(lists)))
}

/// Whether `peer_run` lets a minion call the runner `fun` with `arg`.
pub fn peer_may_run(config: &MasterConfig, id: &str, load: View<'_>) -> Result<bool> {
    let (grants, function) = (acl::minion_grants(config, "peer_run", id), load.text("fun").unwrap_or_default());
    let arguments = load.field("arg").items().map(View::value).collect::<Result<Vec<_>>>()?;
    Ok(acl::allows_call(&grants, function, &arguments) || allows_on_master(&grants, "runner", function, &arguments))
}

/// The targets that grants are limited to.
pub fn targets(grants: &[Value]) -> Vec<String> {
    let keys = grants.iter().filter_map(Value::as_dict).flat_map(|limited| limited.keys());
    keys.map(|key| key.to_string()).filter(|key| !key.starts_with('@')).collect()
}

#[cfg(test)]
mod tests {
    use natron_data::{LineMap, json};

    use super::*;

    #[test]
    fn a_scope_grants_only_its_own_functions() {
        let list = r#"[".*", "@jobs", {"@wheel": ["key.list.*"]}, {"@manage": ["up"]}, {"*": ["cache.*"]}]"#;
        let grants = json::load(list, &LineMap::NONE).unwrap().to_vec().unwrap();
        let allowed = |family, function| allows_on_master(&grants, family, function, &[]);
        assert!(allowed("runner", "jobs.active") && allowed("wheel", "key.list_all") && allowed("runner", "manage.up"));
        for (family, function) in
            [("runner", "salt.cmd"), ("wheel", "key.accept"), ("runner", "key.list"), ("runner", "cache.pillar")]
        {
            assert!(!allowed(family, function), "{function}");
        }
    }
}
