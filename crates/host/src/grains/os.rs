//! Which distribution this is.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use natron_data::{Dict, Value};

use super::read;

/// Salt's name for a system, by how its own name starts once "Linux", spaces and capitals are gone.
const NAMES: &[(&str, &[&str])] = &[
    ("ALT", &["alt"]),
    ("Alinux", &["alibabaclo"]),
    ("AlmaLinux", &["almalinux", "almalinuxk"]),
    ("Amazon", &["amazonami"]),
    ("Arch ARM", &["archarm"]),
    ("CloudLinux", &["cloudserve", "cloudlinux"]),
    ("Fedora", &["fedoraremi", "pidora"]),
    ("Gentoo", &["gentoobase"]),
    ("KDE neon", &["neon"]),
    ("Manjaro", &["manjaro", "manjarolin"]),
    ("Mint", &["linuxmint"]),
    ("OEL", &["enterprise", "oracleserv"]),
    ("Pop", &["pop", "pop!_os"]),
    ("RES", &["slesexpand"]),
    ("RedHat", &["redhatente"]),
    ("SUSE", &["sles"]),
    ("ScientificLinux", &["scientific"]),
    ("Univention", &["univention"]),
    ("VMware Photon OS", &["photon"]),
    ("Void", &["void"]),
];

/// A system that is not listed is a family of its own.
const FAMILIES: &[(&str, &str)] = &[
    (
        "Debian",
        "antiX,AstraLinuxCE,AstraLinuxSE,Cumulus,Deepin,Devuan,elementary,elementary OS,Kali,KDE neon,Linaro,Mendel,\
         Mint,OSMC,Parrot OS,Pop,Raspbian,Trisquel,TurnKey,Ubuntu,Univention",
    ),
    (
        "RedHat",
        "Alinux,AlmaLinux,ALT,AlterOS,Amazon,CentOS,CentOS Stream,CloudLinux,Fedora,OEL,openEuler,OVS,RED OS,RES,\
         Rocky,Sangoma,ScientificLinux,Virtuozzo,VMware Photon OS,XCP,XCP-ng,XenServer",
    ),
    ("Suse", "openSUSE,openSUSE Leap,openSUSE Tumbleweed,SLED,SLES_SAP,SUSE"),
    ("Arch", "Antergos,Arch ARM,EndeavourOS,Manjaro,Manjaro ARM"),
    ("Gentoo", "Funtoo"),
];

/// The `os*` and `lsb_*` grains of the system installed at `root`, other than `osarch`.
pub fn distribution(root: &Path) -> Dict {
    let text = read(root.join("etc/os-release")).or_else(|| read(root.join("usr/lib/os-release"))).unwrap_or_default();
    let release = assignments(&text);
    let field = |key: &str| release.get(key).map(String::as_str);
    let grains = lsb(root, &release);
    let lsb = |key: &str| grains.get_str(key).map(|text| text.trim().to_owned());

    let mut full_name = field("NAME").unwrap_or("Linux").trim();
    let mut os = short_name(full_name);
    if field("CPE_NAME").is_some_and(|cpe| cpe.contains(":suse:") || cpe.contains(":opensuse:")) {
        os = "SUSE".into();
        full_name = if full_name == "openSUSE Leap" { "Leap" } else { full_name };
    }
    let mut codename = lsb("lsb_distrib_codename").unwrap_or_default();
    // The os-release of these gives only the major version.
    if ["CentOS Linux 7", "CentOS Linux 8"].iter().any(|name| codename.contains(name)) {
        grains.remove("lsb_distrib_release");
    }
    if let ("Rocky" | "AlmaLinux", Some(inner)) = (os.as_str(), in_parentheses(&codename)) {
        codename = inner.to_owned();
        grains.insert("lsb_distrib_codename", &codename);
    }
    if codename.is_empty() || codename.contains("Red Hat") {
        codename = field("VERSION_CODENAME").or_else(|| in_parentheses(field("VERSION")?)).unwrap_or_default().into();
    }
    let version = lsb("lsb_distrib_release").or_else(|| full_version(root));
    let version = version.as_deref().or(field("VERSION_ID")).unwrap_or_default();

    let family = FAMILIES.iter().find(|(_, members)| members.split(',').any(|member| member == os));
    grains.insert("os", &os);
    grains.insert("os_family", family.map_or(os.as_str(), |(family, _)| family));
    grains.insert("oscodename", codename);
    grains.insert("osfullname", full_name);
    grains.insert("osrelease", version);
    if !version.is_empty() {
        add_version_parts(&grains, &os, full_name, version);
    }
    grains
}

fn add_version_parts(grains: &Dict, os: &str, full_name: &str, version: &str) {
    let parts: Vec<Value> =
        version.split('.').map(|part| part.parse::<u64>().map_or(part.into(), Value::from)).collect();
    let major = parts[0].clone();
    grains.insert("osrelease_info", Value::tuple(parts));
    if major.as_int().is_some() {
        grains.insert("osmajorrelease", &major);
    }
    let name = if matches!(os, "Debian" | "Raspbian" | "AlmaLinux") { os } else { full_name };
    let number = if matches!(os, "Ubuntu" | "Pop" | "NixOS") { version.into() } else { major };
    grains.insert("osfinger", format!("{name}-{number}"));
}

/// From `/etc/lsb-release`, or where that names no system, from their nearest fields in `os-release`.
fn lsb(root: &Path, release: &HashMap<&str, String>) -> Dict {
    let grains = Dict::new();
    let text = read(root.join("etc/lsb-release")).unwrap_or_default();
    let given = assignments(&text);
    for key in ["ID", "RELEASE", "CODENAME", "DESCRIPTION"] {
        // Salt stops reading at the first character that is not in a word or a version.
        let is_other = |c: char| !(c.is_alphanumeric() || " ._-".contains(c));
        let value = given.get(format!("DISTRIB_{key}").as_str()).and_then(|value| value.split(is_other).next());
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            grains.insert(format!("lsb_distrib_{}", key.to_lowercase()), value.trim_end());
        }
    }
    if !grains.contains("lsb_distrib_id") {
        let codename = release.get("VERSION_CODENAME").or(release.get("PRETTY_NAME"));
        for (key, value) in
            [("id", release.get("NAME")), ("release", release.get("VERSION_ID")), ("codename", codename)]
        {
            for value in value.iter() {
                grains.insert(format!("lsb_distrib_{key}"), value.trim());
            }
        }
    }
    grains
}

fn full_version(root: &Path) -> Option<String> {
    let Some(line) = read(root.join("etc/centos-release")) else { return read(root.join("etc/debian_version")) };
    line.split_whitespace().find(|word| word.starts_with(|c: char| c.is_ascii_digit())).map(str::to_owned)
}

fn short_name(full_name: &str) -> String {
    match full_name {
        "Astra Linux (Orel)" => return "AstraLinuxCE".into(),
        "Astra Linux (Smolensk)" => return "AstraLinuxSE".into(),
        _ => {}
    }
    let name =
        [" GNU/Linux", " Linux", "/Linux"].iter().fold(full_name.to_owned(), |name, word| name.replace(word, ""));
    let key: String = name.to_lowercase().chars().filter(|c| *c != ' ').take(10).collect();
    NAMES.iter().find(|(_, keys)| keys.contains(&key.as_str())).map_or(name, |(name, _)| (*name).to_owned())
}

fn in_parentheses(text: &str) -> Option<&str> {
    Some(text.split_once('(')?.1.split_once(')')?.0)
}

fn assignments(text: &str) -> HashMap<&str, String> {
    let unquote = |value: &str| value.trim().trim_matches(['"', '\'']).replace("\\\"", "\"").replace("\\$", "$");
    text.lines().filter_map(|line| line.split_once('=')).map(|(key, value)| (key.trim(), unquote(value))).collect()
}

/// `osarch`, which is the package manager's name for the processor.
pub(super) fn add_architecture(grains: &Dict) {
    let cpu = grains.get("cpuarch").unwrap_or_default();
    let name = match grains.get_str("os_family").as_deref() {
        Some("Debian") => dpkg_architecture(),
        Some("RedHat" | "Suse") if cpu == "ppc64le" => Some("powerpc64le"),
        _ => None,
    };
    grains.insert("osarch", name.map_or(cpu, Value::from));
}

/// dpkg reports what it was compiled for, which its ELF header tells too. The kernel's may differ.
fn dpkg_architecture() -> Option<&'static str> {
    const ARM_HARD_FLOAT: u8 = 0x04;
    let mut header = [0; 40];
    std::fs::File::open("/usr/bin/dpkg").ok()?.read_exact(&mut header).ok()?;
    Some(match u16::from_ne_bytes([header[18], header[19]]) {
        3 => "i386",
        21 => "ppc64el",
        22 => "s390x",
        40 if header[37] & ARM_HARD_FLOAT != 0 => "armhf",
        40 => "armel",
        62 => "amd64",
        183 => "arm64",
        243 => "riscv64",
        258 => "loong64",
        _ => return None,
    })
}
