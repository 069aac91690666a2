//! A user's `authorized_keys`. An edit touches only the lines of the keys that it is about.

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use natron_api::Params;
use natron_data::digest::Algorithm;
use natron_data::{Dict, Kind, Result, bail, dict, error};
use natron_host::{Host, User};

use super::{fingerprint, is_key_type, key_bytes, key_type};
use crate::Ctx;
use crate::indexed::{Index, Indexed};
use crate::source::{Location, Retrieval};
use crate::textfile::{TextFile, shown, terminated};

#[derive(Clone, PartialEq)]
pub(super) struct Key {
    /// With commas between them.
    pub options: String,
    pub enc: String,
    pub key: String,
    pub comment: String,
}

/// What goes on a key's line beside the key.
#[derive(Params)]
pub(super) struct Details {
    /// The key's type.
    #[default("ssh-rsa")]
    enc: String,
    /// The comment at the end of the key's line.
    #[default("")]
    comment: String,
}

/// The first word, in which spaces may be quoted, and the rest.
fn split_word(text: &str) -> (&str, &str) {
    let mut quoted = false;
    let mut escaped = false;
    let end = text.find(|c: char| {
        quoted ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        c.is_whitespace() && !quoted
    });
    end.map_or((text, ""), |end| (&text[..end], text[end..].trim()))
}

impl Key {
    /// Reads `[options] type key [comment]`.
    pub fn from_line(line: &str) -> Option<Self> {
        let line = Some(natron_data::text::without_bom(line).trim()).filter(|line| !line.starts_with('#'))?;
        let (first, after_first) = split_word(line);
        let (options, (enc, rest)) =
            if is_key_type(first) { ("", (first, after_first)) } else { (first, split_word(after_first)) };
        let (key, comment) = split_word(rest);
        (is_key_type(enc) && !key.is_empty()).then(|| Self {
            options: options.into(),
            enc: enc.into(),
            key: key.into(),
            comment: comment.into(),
        })
    }

    /// Reads a state's name: a whole line, or a key and perhaps a comment. Arguments give what it leaves out.
    pub fn from_name(name: &str, details: &Details, options: &[String]) -> Result<Self> {
        let (key, comment) = split_word(name.trim());
        let mut key = Self::from_line(name).unwrap_or_else(|| Self {
            options: String::new(),
            enc: details.enc.clone(),
            key: key.into(),
            comment: comment.into(),
        });
        key.enc = key_type(&key.enc)?.to_owned();
        if key.options.is_empty() {
            key.options = options.join(",");
        }
        if key.comment.is_empty() {
            key.comment = details.comment.trim().to_owned();
        }
        Ok(key)
    }

    /// The keys of a file in the state tree, on the machine or on a web server. `options` replace their own.
    pub fn from_source(ctx: &Ctx, source: &str, saltenv: Option<&str>, options: &[String]) -> Result<Vec<Self>> {
        let path =
            Location::parse_in(saltenv.unwrap_or(&ctx.saltenv()), source)?.fetch_latest(ctx, &Retrieval::default())?;
        let mut keys = Self::all_in(&TextFile::read(ctx.host(), path)?.old);
        if keys.is_empty() {
            return Err(error!("No keys detected in the source file. Is it properly formatted?").blaming("source"));
        }
        if !options.is_empty() {
            for key in &mut keys {
                key.options = options.join(",");
            }
        }
        Ok(keys)
    }

    fn all_in(text: &str) -> Vec<Self> {
        text.lines().filter_map(Self::from_line).filter(|key| key_bytes(&key.key).is_some()).collect()
    }

    fn line(&self) -> String {
        let Self { options, enc, key, comment } = self;
        format!("{options}{}{enc} {key} {comment}\n", if options.is_empty() { "" } else { " " })
    }

    pub fn is_valid(&self) -> bool {
        key_bytes(&self.key).is_some()
            && Self::from_line(&self.line()).as_ref() == Some(self)
            && self.line().lines().count() == 1
    }

    pub fn describe(&self, hash: Algorithm) -> Dict {
        let options: Vec<_> = self.options.split_terminator(',').collect();
        dict! { "enc" => &self.enc, "comment" => shown(&self.comment), "options" => options, "fingerprint" => fingerprint(&self.key, hash) }
    }
}

/// How a file stands with a key. The least due comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Status {
    Exists,
    Add,
    Update,
}

impl Status {
    /// One of three words, in the order of the variants.
    pub fn pick(self, words: [&'static str; 3]) -> &'static str {
        words[self as usize]
    }
}

pub(super) struct KeyFile {
    user: Rc<User>,
    stored: Indexed<ByKey>,
}

struct ByKey(HashMap<String, Vec<Key>>);

impl Index for ByKey {
    fn of(text: &str) -> Self {
        let mut all = HashMap::<_, Vec<_>>::new();
        for key in text.lines().filter_map(Key::from_line) {
            all.entry(key.key.clone()).or_default().push(key);
        }
        Self(all)
    }
}

impl KeyFile {
    /// `config` is relative to the user's home, and may hold sshd's `%h`, `%u` and `%%`.
    pub fn read(ctx: &Ctx, user: &str, config: &str) -> Result<Self> {
        let user = ctx.host().require_user(user)?;
        let mut expanded = String::new();
        let mut chars = config.chars();
        while let Some(c) = chars.next() {
            match (c, (c == '%').then(|| chars.next()).flatten()) {
                (_, Some('h')) => expanded.push_str(&user.home),
                (_, Some('u')) => expanded.push_str(&user.name),
                ('%', token) if token != Some('%') => {
                    return Err(error!("in `config`, a `%` must be followed by `h`, `u` or `%`").blaming("config"));
                }
                _ => expanded.push(c),
            }
        }
        let path = Path::new(&user.home).join(expanded);
        Ok(Self { stored: Indexed::read(ctx, path)?, user })
    }

    /// As [`KeyFile::read`], with `None` for a user that does not exist.
    pub fn read_if_user(ctx: &Ctx, user: &str, config: &str) -> Result<Option<Self>> {
        ctx.host().user(user).map(|_| Self::read(ctx, user, config)).transpose()
    }

    pub fn keys(&self) -> Vec<Key> {
        Key::all_in(self.stored.text())
    }

    pub fn status(&self, wanted: &Key) -> Status {
        let held = self.stored.index().0.get(&wanted.key).into_iter().flatten();
        held.map(|key| if key == wanted { Status::Exists } else { Status::Update }).max().unwrap_or(Status::Add)
    }

    /// Adds or updates keys, and says the most that was due.
    pub fn set_all(&mut self, keys: &[Key]) -> Result<Status> {
        // Of a key that is given twice, the last form would replace the first on every run.
        let last: HashMap<&str, &Key> = keys.iter().map(|key| (key.key.as_str(), key)).collect();
        if !last.values().all(|key| key.is_valid()) {
            bail!("Invalid public ssh key, most likely has spaces or invalid syntax");
        }
        let (mut added, mut updated, mut worst) = (String::new(), HashMap::new(), Status::Exists);
        let mut unset = last.clone();
        for key in keys.iter().filter_map(|key| unset.remove(key.key.as_str())) {
            let status = self.status(key);
            match status {
                Status::Exists => {}
                Status::Add => added += &key.line(),
                Status::Update => _ = updated.insert(key.key.as_str(), key.line()),
            }
            worst = worst.max(status);
        }
        if !updated.is_empty() {
            self.replace(&updated);
        }
        if !added.is_empty() {
            self.stored.set_text(terminated(self.stored.text()) + &added);
        }
        Ok(worst)
    }

    /// Says whether the key was there.
    pub fn remove(&mut self, key: &str) -> bool {
        let is_held = self.stored.index().0.contains_key(key);
        if is_held {
            self.replace(&[(key, String::new())].into());
        }
        is_held
    }

    fn replace(&mut self, new_lines: &HashMap<&str, String>) {
        let new = |line: &str| new_lines.get(Key::from_line(line)?.key.as_str()).map(String::as_str);
        self.stored.set_text(self.stored.text().split_inclusive('\n').map(|line| new(line).unwrap_or(line)).collect());
    }

    pub fn save(&self, host: &Host) -> Result<()> {
        let home = &self.user.home;
        if self.stored.file().path.starts_with(home)
            && !host.is_dir(home)
            && !host.assume(&format!("the directory {home}"))
        {
            return Err(
                error!("Failed to add the ssh key: the home directory {home} does not exist").with_kind(Kind::Missing)
            );
        }
        super::save(host, self.stored.file(), Some(&self.user))
    }
}
