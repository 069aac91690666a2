//! Salt's permission lists: which functions, with which arguments, on which minions.

use natron_config::MasterConfig;
use natron_data::{Dict, Value};

use crate::fits_regex;

/// What an option such as `peer` grants a minion: the lists under every pattern that fits its id.
///
/// Salt matches only the start of an id here, so that `web1` admits `web10`. A pattern must fit the whole id.
pub fn minion_grants(config: &MasterConfig, option: &str, id: &str) -> Vec<Value> {
    let lists = config.opts.get_dict(option).unwrap_or_default().items();
    let own = lists.into_iter().filter(|(pattern, _)| fits_regex(&pattern.to_str(), id));
    own.flat_map(|(_, grants)| grants.to_vec().unwrap_or_default()).collect()
}

/// Whether one of the plain patterns in a list fits a function's whole name.
pub fn names_function(grants: &[Value], function: &str) -> bool {
    grants.iter().filter_map(Value::as_str).any(|pattern| fits_regex(pattern, function))
}

/// Whether a list allows a call. `covers` says whether a compound target includes every minion that the call reaches.
pub fn allows(grants: &[Value], function: &str, arg: &[Value], covers: &dyn Fn(&str) -> bool) -> bool {
    let for_target = |(target, grants): &(Value, Value)| {
        let target = target.to_str();
        !target.starts_with('@') && allows_call(&as_list(grants), function, arg) && covers(&target)
    };
    names_function(grants, function)
        || grants.iter().filter_map(Value::as_dict).flat_map(Dict::items).any(|rule| for_target(&rule))
}

/// Whether a list of patterns, some with conditions on arguments, allows a call.
pub fn allows_call(grants: &[Value], function: &str, arg: &[Value]) -> bool {
    let conditional = |(pattern, conditions): (Value, Value)| {
        fits_regex(&pattern.to_str(), function)
            && as_list(&conditions).iter().filter_map(Value::as_dict).any(|rule| fit_arguments(rule, arg))
    };
    names_function(grants, function) || grants.iter().filter_map(Value::as_dict).flat_map(Dict::items).any(conditional)
}

pub(crate) fn as_list(value: &Value) -> Vec<Value> {
    value.to_vec().unwrap_or_else(|| vec![value.clone()])
}

fn fit_arguments(rule: &Dict, arg: &[Value]) -> bool {
    let is_named = |item: &&Value| {
        item.as_dict().is_some_and(|dict| dict.get("__kwarg__").is_some_and(|mark| mark.as_bool() == Some(true)))
    };
    let (named, positional): (Vec<_>, Vec<_>) = arg.iter().partition(is_named);
    let named: Dict = named.into_iter().filter_map(Value::as_dict).flat_map(Dict::items).collect();
    let fit = |pattern: &Value, given: Option<&Value>| {
        given.is_some_and(|given| pattern.is_none() || fits_regex(&pattern.to_str(), &given.to_str()))
    };
    // A condition in the wrong shape must not count as no condition.
    let condition = |key: &str| rule.get(key).filter(|value| !value.is_none());
    let patterns = condition("args").map_or_else(Vec::new, |args| as_list(&args));
    let named_patterns = match condition("kwargs") {
        Some(Value::Dict(patterns)) => patterns,
        Some(_) => return false,
        None => Dict::new(),
    };
    // A minion reads the text `name=value` as a named argument, which could replace one that was checked.
    let is_smuggled = |name: &Value| {
        positional.iter().filter_map(|given| given.as_str()).any(|text| text.starts_with(&format!("{name}=")))
    };
    patterns.iter().enumerate().all(|(at, pattern)| fit(pattern, positional.get(at).copied()))
        && named_patterns
            .items()
            .iter()
            .all(|(name, pattern)| fit(pattern, named.get(name).as_ref()) && !is_smuggled(name))
}

#[cfg(test)]
mod tests {
    use natron_data::{LineMap, dict, json};

    use super::*;

    #[test]
    fn only_what_is_granted_is_allowed() {
        let list =
            r#"["test.ping", {"web*": ["pkg.*", {"cmd.run": {"args": ["uptime"], "kwargs": {"runas": "nobody"}}}]}]"#;
        let grants = json::load(list, &LineMap::NONE).unwrap().to_vec().unwrap();
        let allowed = |function, arg: &[Value], is_web: bool| allows(&grants, function, arg, &|_| is_web);
        let runas = |user: &str| Value::from(dict! { "__kwarg__" => true, "runas" => user });
        assert!(allowed("test.ping", &[], false) && allowed("pkg.install", &[], true));
        assert!(!allowed("test.ping2", &[], true) && !allowed("pkg.install", &[], false));
        assert!(allowed("cmd.run", &["uptime".into(), runas("nobody")], true));
        assert!(!allowed("cmd.run", &["uptime; id".into(), runas("nobody")], true));
        assert!(!allowed("cmd.run", &["uptime".into(), runas("nobody"), runas("root")], true));
        assert!(!allowed("cmd.run", &["uptime".into(), runas("nobody"), "runas=root".into()], true));
        assert!(!allowed("cmd.run", &["uptime".into()], true));
    }

    #[test]
    fn a_condition_in_the_wrong_shape_still_limits() {
        let allowed = |condition: &str, argument: &str| {
            let grant = json::load(&format!(r#"{{"cmd.run": {condition}}}"#), &LineMap::NONE).unwrap();
            allows_call(&[grant], "cmd.run", &[argument.into()])
        };
        assert!(allowed(r#"{"args": "uptime"}"#, "uptime"));
        assert!(!allowed(r#"{"args": "uptime"}"#, "reboot"));
        assert!(!allowed(r#"{"kwargs": [{"runas": "nobody"}]}"#, "reboot"));
    }
}
