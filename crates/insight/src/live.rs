//! Which functions need a live minion, and what stands in for their results.

use natron_api::Args;
use natron_data::digest::Algorithm;
use natron_data::{Dict, Value, dict, list};

/// How a stand-in starts.
pub(crate) const MARK: &str = "UNKNOWN(";

/// The functions that look at nothing but their arguments, the trees, grains, pillar and options, by module. A module
/// with none listed has no other kind.
const PURE: &[(&str, &str)] = &[
    ("config", ""),
    ("cp", "envs get_file_str hash_file list_master list_master_dirs list_master_symlinks list_states stat_file"),
    ("defaults", ""),
    ("file", "apply_template_on_contents basename dirname join normpath pardir"),
    ("grains", "equals fetch filter_by get has_value item items ls"),
    (
        "hashutil",
        "base64_b64decode base64_b64encode base64_decodestring base64_encodestring digest github_signature \
         hmac_compute hmac_signature md5_digest sha256_digest sha512_digest",
    ),
    ("jinja", ""),
    ("log", ""),
    ("match", ""),
    ("network", "calc_net convert_cidr ip_in_subnet iphexval is_loopback is_private reverse_ip"),
    ("pillar", ""),
    ("random", "hash str_encode"),
    ("slsutil", ""),
    ("state", "id_exists show_low_sls show_sls show_top sls_exists"),
    ("sys", "argspec doc list_functions list_modules list_state_functions list_state_modules state_argspec"),
    ("test", "arg arg_clean arg_repr arg_type echo exception false kwarg ping raise_exception true version"),
];

/// Of those, the ones that take a file from anywhere. It is the tree's if its address says so.
const READERS: [&str; 4] = ["cp.get_file_str", "cp.hash_file", "cp.stat_file", "slsutil.renderer"];

pub(crate) fn is_pure(function: &str, args: &Args) -> bool {
    let (module, name) = function.split_once('.').unwrap_or_default();
    let lists_it =
        |(own, names): &(&str, &str)| *own == module && (names.is_empty() || names.split(' ').any(|own| own == name));
    let path = || args.positional.first().cloned().or_else(|| args.named.get("path")).filter(Value::is_truthy);
    let reads_elsewhere =
        READERS.contains(&function) && path().is_some_and(|path| !path.to_str().starts_with("salt://"));
    PURE.iter().any(lists_it) && !reads_elsewhere
}

/// A value of the shape that the function gives, so that a template can go on. Its text is plain YAML, and changes
/// with the arguments. With `is_empty`, it is what would take a template's other branch.
pub(crate) fn stand_in(function: &str, args: &Args, is_empty: bool) -> Value {
    let digest = Algorithm::Sha256.hex(format!("{args:?}").as_bytes());
    let text = if is_empty { Value::from("") } else { format!("{MARK}{function}/{})", &digest[..6]).into() };
    let (status, items) = (i64::from(is_empty), if is_empty { list![] } else { list![&text] });
    match function.split_once('.').unwrap_or_default() {
        ("cmd", "retcode" | "script_retcode") => status.into(),
        ("cmd", "run_all" | "script") => dict! { "retcode" => status, "stdout" => text, "stderr" => "" }.into(),
        ("user" | "group" | "shadow", "info") | ("file", "stats") => {
            let fields = ["name", "home", "uid", "gid", "shell", "passwd", "user", "group", "mode"];
            fields.into_iter().filter(|_| !is_empty).map(|field| (field, &text)).collect::<Dict>().into()
        }
        ("mine", "get") | ("network", "interfaces") | ("pkg", "list_pkgs") | ("http", "query") => Dict::new().into(),
        ("dig" | "dnsutil", _)
        | ("network", "ip_addrs" | "ip_addrs6" | "ipaddrs" | "ipaddrs6" | "subnets" | "subnets6")
        | ("file", "find" | "readdir")
        | ("user", "list_users" | "list_groups") => items.into(),
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_listed_function_exists() {
        let reference = natron_session::function_reference(&|_| None);
        for (module, names) in PURE {
            let is_documented = |name| reference.contains(&format!("### {module}.{name}"));
            assert_eq!(names.split(' ').find(|name| !is_documented(*name)), None, "{module}");
        }
    }
}
