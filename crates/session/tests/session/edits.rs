//! Every editing state, on generated files: the bytes outside the edit stay, a second run changes nothing, and success
//! means that the wanted text is there.

use std::fs;

use fastrand::Rng;
use natron_api::Args;
use natron_data::{Dict, LineMap, dict, yaml};

use crate::Minion;

const ROUNDS: usize = 20;
const MARK: &[u8] = b"\xef\xbb\xbf";
const KEY: &str = "AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB";
const OLD_KEY: &str = "AAAAC3NzaC1lZDI1NTE5AAAAIAICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgIC";

/// A state, and the files to try it on. Every line that it may touch, and no other, holds `own`.
#[derive(Clone, Copy)]
struct Edit {
    function: &'static str,
    /// In YAML. The name is the file, unless it is given.
    arguments: &'static str,
    /// The file's first line, if it needs one.
    heading: &'static str,
    /// Lines that are not the state's business, besides comments and blank lines.
    others: &'static [&'static str],
    /// Groups of lines that are. A file has none of them, or some, perhaps repeated.
    subjects: &'static [&'static str],
    /// A line that success leaves there, but for its white space.
    wanted: &'static str,
    /// The start of the lines that success leaves none of.
    unwanted: &'static str,
    /// It cannot succeed on a file that has none of the subjects.
    needs_subject: bool,
}

const PLAIN: Edit = Edit {
    function: "",
    arguments: "",
    heading: "",
    others: &["a=1", "a=2", "\tb = 3  ", "  c=中", "d"],
    subjects: &["own=1", "own=2", "own=3", "    own=1"],
    wanted: "own=2",
    unwanted: "",
    needs_subject: false,
};
const ANCHORED: Edit = Edit { function: "file.line", heading: "anchor", ..PLAIN };
const INI: Edit = Edit {
    heading: "[main]",
    others: &["a=1", "a = 2", "b\t=  \"x y\"  ", "flag", "; note"],
    subjects: &["own=1", "own = 2", "own=3", "#own=4"],
    ..PLAIN
};
const HOSTS: Edit = Edit {
    others: &["127.0.0.1 localhost", "192.0.2.9\ta  b # why", "  192.0.2.9   c", "::1 ip6"],
    subjects: &["192.0.2.1 own", "192.0.2.1\town # why"],
    wanted: "",
    ..PLAIN
};
const ALIASES: Edit =
    Edit { others: &["root:\tada", "all: a,\n\tb"], subjects: &["own: old", "own:\tnew", "own: a,\n own"], ..PLAIN };
const FSTAB: Edit = Edit {
    others: &["/dev/a  /  ext4  defaults  0  1", "tmpfs\t/tmp tmpfs size=1g # why"],
    subjects: &["/dev/own /own ext4 ro 0 0", "/dev/own  /own/  ext4  defaults"],
    ..PLAIN
};
const KEYS: Edit = Edit {
    others: &["ssh-rsa AAAA  old@desk ", "no-pty,from=\"a b\" ssh-rsa BBBB", "what is this"],
    subjects: &["ssh-ed25519 KEY own", "no-pty ssh-ed25519 KEY own@lost"],
    ..PLAIN
};
const KNOWN: Edit = Edit {
    others: &["a,b  ssh-rsa AAAA", "@revoked * ssh-rsa BBBB"],
    subjects: &["own ssh-ed25519 KEY", "own ssh-ed25519 OLD"],
    ..PLAIN
};

#[rustfmt::skip]
const EDITS: &[Edit] = &[
    Edit { function: "file.append", arguments: "text: own=2", ..PLAIN },
    Edit { function: "file.append", arguments: "text: own=2, ignore_whitespace: false", subjects: &["own=22", "#own=2"], ..PLAIN },
    Edit { function: "file.prepend", arguments: "text: own=2", ..PLAIN },
    Edit { function: "file.prepend", arguments: "text: [own=1, own=2], header: true", ..PLAIN },
    Edit { function: "file.replace", arguments: "pattern: '^ *own=.*$', repl: own=2, append_if_not_found: true", unwanted: "own=1", ..PLAIN },
    Edit { function: "file.replace", arguments: "pattern: 'own=\\d$', repl: own=2, prepend_if_not_found: true", unwanted: "own=3", ..PLAIN },
    Edit { function: "file.keyvalue", arguments: "key: own, value: 2", needs_subject: true, ..PLAIN },
    Edit { function: "file.keyvalue", arguments: "key: own, value: 2, append_if_not_found: true", subjects: &["own=1", "own = 3"], unwanted: "own=3", ..PLAIN },
    Edit { function: "file.keyvalue", arguments: "key: own, value: 2, count: -1, uncomment: '#', prepend_if_not_found: true", subjects: &["own=1", "#own=1"], unwanted: "own=1", ..PLAIN },
    Edit { function: "file.comment", arguments: "regex: 'own=\\d$'", wanted: "", unwanted: "own", needs_subject: true, ..PLAIN },
    Edit { function: "file.uncomment", arguments: "regex: own=2$", subjects: &["#own=2", "  # own=2", "##own=2", "own=2"], unwanted: "#own", needs_subject: true, ..PLAIN },
    Edit { function: "file.line", arguments: "mode: insert, location: start, content: own=2", ..PLAIN },
    Edit { function: "file.line", arguments: "mode: insert, location: end, content: \"own=2\\nown=4\"", ..PLAIN },
    Edit { function: "file.line", arguments: "mode: replace, match: own=, content: own=2", needs_subject: true, ..PLAIN },
    Edit { function: "file.line", arguments: "mode: replace, match: 'own=[13]', content: own=2", unwanted: "own=3", needs_subject: true, ..PLAIN },
    Edit { function: "file.line", arguments: "mode: delete, match: own=", wanted: "", unwanted: "own", ..PLAIN },
    Edit { arguments: "mode: ensure, after: ^anchor$, content: own=2", ..ANCHORED },
    Edit { arguments: "mode: insert, before: anchor, content: own anchor", wanted: "own anchor", ..ANCHORED },
    Edit {
        function: "file.blockreplace",
        arguments: "marker_start: '# own', marker_end: '# own end', content: own=2, append_if_not_found: true",
        subjects: &["# own\nown=1\n# own end", "  # own\n  # own end", "# own\nown=2\n# own end"],
        unwanted: "own=1",
        ..PLAIN
    },
    Edit { function: "ini.options_present", arguments: "sections: {main: {own: 2}}", ..INI },
    Edit { function: "ini.options_absent", arguments: "sections: {main: [own]}", wanted: "", unwanted: "own", ..INI },
    Edit { function: "ini.sections_present", arguments: "sections: [own]", wanted: "[own]", ..INI },
    Edit { function: "ini.sections_absent", arguments: "sections: [own]", others: &[], subjects: &["[own]\nown=1\n[main]"], wanted: "", unwanted: "own", ..INI },
    Edit { function: "file.serialize", arguments: "serializer: configparser, merge_if_exists: true, dataset: {main: {own: 2}}", ..INI },
    Edit {
        function: "file.serialize",
        arguments: "merge_if_exists: true, dataset: {own: 2, owner: {own: [own]}}",
        heading: "version: 1.10",
        others: &["ports: [22:22]", "mode:   0644 # why", "on: no", "list:\n  - a\n  - 'b'", "map: {a: 1e3}"],
        subjects: &["own: 1", "own: 2", "own:\n- own", "own: |\n  own", "owner:\n    owned: 1", "owner: {}"],
        wanted: "own:2",
        ..PLAIN
    },
    Edit { function: "host.present", arguments: "name: own, ip: 192.0.2.1", subjects: &["192.0.2.1 own"], wanted: "192.0.2.1own", ..HOSTS },
    Edit { function: "host.absent", arguments: "name: own, ip: 192.0.2.1", unwanted: "192.0.2.1", ..HOSTS },
    Edit { function: "host.only", arguments: "name: 192.0.2.1, hostnames: own2", subjects: &["192.0.2.1 own"], wanted: "192.0.2.1own2", ..HOSTS },
    Edit { function: "alias.present", arguments: "name: own, target: new", wanted: "own:new", unwanted: "own:old", ..ALIASES },
    Edit { function: "alias.absent", arguments: "name: own", wanted: "", unwanted: "own", ..ALIASES },
    Edit { function: "mount.fstab_present", arguments: "name: /dev/own, fs_file: /own, fs_vfstype: xfs, mount: false, config: FILE", wanted: "/dev/own/ownxfsdefaults00", ..FSTAB },
    Edit { function: "mount.fstab_absent", arguments: "name: /dev/own, fs_file: /own, config: FILE", wanted: "", unwanted: "/dev/own", ..FSTAB },
    Edit { function: "ssh_auth.present", arguments: "name: ssh-ed25519 KEY own, user: USER, config: FILE", wanted: "ssh-ed25519KEYown", unwanted: "no-ptyssh-ed", ..KEYS },
    Edit { function: "ssh_auth.absent", arguments: "name: KEY, user: USER, config: FILE", wanted: "", unwanted: "ssh-ed", ..KEYS },
    Edit { function: "ssh_known_hosts.present", arguments: "name: own, key: KEY, enc: ed25519, hash_known_hosts: false, config: FILE", wanted: "ownssh-ed25519KEY", ..KNOWN },
    Edit { function: "ssh_known_hosts.absent", arguments: "name: own, config: FILE", wanted: "", unwanted: "own", ..KNOWN },
];

/// The running kernel has this value already, so only the file is changed.
const SYSCTL: Edit = Edit {
    function: "sysctl.present",
    arguments: "name: kernel.ostype, value: Linux, config: FILE",
    subjects: &["kernel.ostype=Other", "  kernel.ostype = Other", "kernel.ostype = Linux"],
    wanted: "kernel.ostype=Linux",
    unwanted: "kernel.ostype=Other",
    ..PLAIN
};

fn with_keys(text: &str) -> String {
    text.replace("KEY", KEY).replace("OLD", OLD_KEY)
}

fn without_spaces(line: &[u8]) -> Vec<u8> {
    line.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect()
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.strip_prefix(MARK).unwrap_or(bytes).split_inclusive(|byte| *byte == b'\n')
}

fn holds(line: &[u8], word: &str) -> bool {
    line.windows(word.len()).any(|window| window == word.as_bytes())
}

impl Edit {
    /// A file, and whether it has a subject.
    fn generate(&self, random: &mut Rng) -> (Vec<u8>, bool) {
        let mut groups: Vec<Vec<u8>> = Vec::new();
        let subjects = random.usize(..4);
        groups
            .extend((0..subjects).map(|_| with_keys(self.subjects[random.usize(..self.subjects.len())]).into_bytes()));
        let comments: [&[u8]; 4] = [b"# Ren\xe9", b"# \xd6\xd0\xce\xc4\xd7\xa2\xca\xcd", b"#  spaced \t", b""];
        let others: Vec<&[u8]> = self.others.iter().map(|line| line.as_bytes()).chain(comments).collect();
        groups.extend((0..random.usize(..7)).map(|_| others[random.usize(..others.len())].to_vec()));
        random.shuffle(&mut groups);
        if !self.heading.is_empty() {
            groups.insert(0, self.heading.into());
        }
        let mut bytes = if random.u8(..5) == 0 { MARK.to_vec() } else { Vec::new() };
        let is_crlf = random.bool();
        let ending: &[u8] = if is_crlf { b"\r\n" } else { b"\n" };
        let text = groups.join(&b'\n');
        for line in text.split(|byte| *byte == b'\n').filter(|_| !groups.is_empty()) {
            bytes.extend([line, ending].concat());
        }
        if random.u8(..3) == 0 && bytes.ends_with(ending) {
            bytes.truncate(bytes.len() - ending.len());
        }
        (bytes, subjects > 0)
    }

    /// The lines that are not its business. Whether the last is ended may change, and blank lines may part sections.
    fn others<'a>(&self, bytes: &'a [u8]) -> Vec<&'a [u8]> {
        let parts_sections = self.function.starts_with("ini.sections");
        let is_other =
            |line: &&[u8]| !(holds(line, "own") || holds(line, "ostype") || (parts_sections && line.is_empty()));
        let bare = lines(bytes).map(|line| line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line));
        bare.filter(is_other).collect()
    }

    fn check(&self, minion: &Minion, random: &mut Rng) {
        let path = minion.path("file");
        let (old, has_subject) = self.generate(random);
        fs::write(&path, &old).unwrap();
        let user = minion.run("grains.get", Args::of(["username"])).unwrap();
        let arguments =
            with_keys(self.arguments).replace("FILE", path.to_str().unwrap()).replace("USER", &user.to_str());
        let named = dict! { "name" => path.to_str().unwrap() };
        named.update(yaml::load(&format!("{{{arguments}}}"), &LineMap::NONE).unwrap().as_dict().unwrap());
        let apply = || -> Dict {
            let args = Args { positional: vec![self.function.into()], named: named.deep_copy() };
            let results = minion.run("state.single", args).unwrap();
            results.as_dict().unwrap().items()[0].1.as_dict().unwrap().clone()
        };

        let result = apply();
        let new = fs::read(&path).unwrap();
        let context = format!(
            "{} {arguments}\nfrom {}\n  to {}\n{}",
            self.function,
            old.escape_ascii(),
            new.escape_ascii(),
            result.get("comment").unwrap()
        );
        assert_eq!(result.flag("result"), has_subject || !self.needs_subject, "{context}");
        assert_eq!(result.flag("changes"), new != old, "{context}");
        if !result.flag("result") {
            assert_eq!(new, old, "{context}");
            return;
        }
        assert_eq!(self.others(&new), self.others(&old), "{context}");
        assert_eq!(new.starts_with(MARK), old.starts_with(MARK), "{context}");
        let was_crlf = holds(&old, "\r\n");
        assert!(
            lines(&new).filter(|line| line.ends_with(b"\n")).all(|line| line.ends_with(b"\r\n") == was_crlf),
            "{context}"
        );
        let squeezed: Vec<Vec<u8>> = lines(&new).map(without_spaces).collect();
        let wanted = without_spaces(with_keys(self.wanted).as_bytes());
        assert!(wanted.is_empty() || squeezed.contains(&wanted), "{context}");
        assert!(
            self.unwanted.is_empty() || !squeezed.iter().any(|line| line.starts_with(self.unwanted.as_bytes())),
            "{context}"
        );

        let again = apply();
        assert!(again.flag("result") && !again.flag("changes"), "{context}\nthen {:?}", again.get("comment"));
        assert_eq!(fs::read(&path).unwrap(), new, "{context}");
    }
}

#[test]
fn every_edit_keeps_the_rest_settles_and_does_its_work() {
    let minion = Minion::new(Dict::new());
    let file = minion.path("file");
    let file = file.to_str().unwrap();
    minion.write("pillar/top.sls", "base: {'*': [files]}");
    minion.write("pillar/files.sls", format!("hosts.file: {file}\naliases.file: {file}"));
    // Without that, the next states would change this machine's own files.
    for option in ["hosts.file", "aliases.file"] {
        assert_eq!(minion.run("config.option", Args::of([option])).unwrap(), file);
    }
    let mut random = Rng::with_seed(1);
    // The alias states would have this machine's mail server rebuild its own table.
    let has_mail_server = natron_host::Host::new().which("newaliases").is_some();
    let may_run = |edit: &&Edit| !(has_mail_server && edit.function.starts_with("alias."));
    for edit in EDITS.iter().chain([&SYSCTL]).filter(may_run) {
        for _ in 0..ROUNDS {
            edit.check(&minion, &mut random);
        }
    }
}
