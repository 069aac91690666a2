//! The backend `ldap`, with the options `auth.ldap.*`.

mod connection;

use ldap3::{Scope, SearchEntry, dn_escape, ldap_escape};
use natron_api::{Args, Extra, Input, Job, Params, Pipe, Template};
use natron_data::{Dict, Result, Value, bail, dict};
use natron_session::Session;

use self::connection::{Connection, Server};
use crate::Runner;

/// As a search's only attribute, it asks for none.
const NO_ATTRIBUTES: &[&str] = &["1.1"];

#[derive(Params)]
struct Directory {
    server: Server,
    #[default("")]
    basedn: String,
    #[default(2)]
    scope: i64,
    /// With `bindpw`, the account that searches. Without, a template for each user's own name.
    #[default("")]
    binddn: String,
    #[default("")]
    bindpw: String,
    #[default("")]
    filter: String,
    #[default(false)]
    anonymous: bool,
    #[default(false)]
    auth_by_group_membership_only: bool,
    #[default("Groups")]
    groupou: String,
    #[default("posixGroup")]
    groupclass: String,
    #[default("memberUid")]
    accountattributename: String,
    #[default("memberOf")]
    groupattribute: String,
    #[default(false)]
    activedirectory: bool,
    #[default("person")]
    persontype: String,
    #[default(false)]
    freeipa: bool,
    group_basedn: Option<String>,
    group_filter: Option<String>,
    /// The master has warned of them.
    _others: Extra,
}

/// The user's groups, if the password is theirs.
pub(super) fn check(runner: &Runner, name: &str, password: &str) -> Result<Option<Vec<String>>> {
    if password.is_empty() || is_respelled(&runner.config.opts, name) {
        return Ok(None);
    }
    let directory = Directory::read(&runner.config.opts)?;
    let session = runner.site()?;
    let mut connection = directory.server.connect()?;
    let Some(dn) = directory.find(&mut connection, &session, name)? else { return Ok(None) };
    if !connection.bind(&dn, password)? {
        return Ok(None);
    }
    directory.bind_to_search(&mut connection)?;
    directory.groups(&mut connection, &session, name).map(Some)
}

/// A directory takes `Ann` and ` ann` for `ann`, who could so slip out of her own grants or out of the blacklist.
fn is_respelled(opts: &Dict, name: &str) -> bool {
    let folded = |name: &str| Vec::from_iter(name.split_whitespace()).join(" ").to_lowercase();
    let granted = opts.get_dict("external_auth").and_then(|all| all.get_dict("ldap")).unwrap_or_default().keys();
    let barred = opts.get_dict("publisher_acl_blacklist").and_then(|lists| lists.get("users")).unwrap_or_default();
    let listed =
        granted.into_iter().chain(barred.to_vec().unwrap_or_else(|| Vec::from_iter(barred.as_str().map(Value::from))));
    let alike = Vec::from_iter(listed.filter(|own| folded(&own.to_str()) == folded(name)));
    name.trim() != name || !(alike.is_empty() || alike.iter().any(|own| own == name))
}

/// Fills in one of the options' templates. `name` must be escaped for its place.
fn render(session: &Session, option: &str, text: &str, name: &str) -> Result<String> {
    let context = dict! { "username" => name };
    let (input, pipe) = (Input::Text(text), Pipe::Engine("jinja"));
    let filled = session.render(&Template { input, pipe, saltenv: "base", sls: None, context: &context });
    let filled = filled.map_err(|problem| problem.context(format_args!("`auth.ldap.{option}`")))?;
    Ok(filled.to_str().trim_end_matches('\n').to_owned())
}

/// The same, for one that says which entry is the user's.
fn fill(session: &Session, option: &str, text: &str, name: &str) -> Result<String> {
    if render(session, option, text, "a")? == render(session, option, text, "b")? {
        bail!("`auth.ldap.{option}` has no `{{{{ username }}}}`, so one password would serve for every name");
    }
    render(session, option, text, name)
}

/// `ann`, of `uid=ann,ou=People`. What is not a distinguished name is given whole.
fn first_value(dn: &str) -> &str {
    let value = dn.split_once('=').map_or(dn, |(_, rest)| rest);
    let end = value.match_indices(',').find(|(place, _)| !value[..*place].ends_with('\\'));
    end.map_or(value, |(place, _)| &value[..place])
}

fn values<'a>(entry: &'a SearchEntry, attribute: &'a str) -> impl Iterator<Item = &'a str> {
    let named = entry.attrs.iter().filter(|(name, _)| name.eq_ignore_ascii_case(attribute));
    named.flat_map(|(_, values)| values).map(String::as_str)
}

impl Directory {
    fn read(opts: &Dict) -> Result<Self> {
        let own = |(name, value): (Value, Value)| Some((Value::from(name.to_str().strip_prefix("auth.ldap.")?), value));
        let named = opts.items().into_iter().filter_map(own).collect();
        let args = Args { positional: Vec::new(), named };
        let directory: Self = args.bind().map_err(|problem| problem.context("the options `auth.ldap.*`"))?;
        if directory.anonymous && directory.auth_by_group_membership_only {
            bail!(
                "`auth.ldap.auth_by_group_membership_only` with `anonymous` would check no password, so nobody may sign in"
            );
        }
        Ok(directory)
    }

    /// Becomes the account that searches, if there is one.
    fn bind_to_search(&self, connection: &mut Connection) -> Result<()> {
        if !self.bindpw.is_empty() && !connection.bind(&self.binddn, &self.bindpw)? {
            bail!("the LDAP server refuses `auth.ldap.binddn` with `auth.ldap.bindpw`");
        }
        Ok(())
    }

    /// The name to bind as, if exactly one entry is the user's.
    fn find(&self, connection: &mut Connection, session: &Session, name: &str) -> Result<Option<String>> {
        if self.bindpw.is_empty() && !(self.anonymous && self.binddn.is_empty()) {
            return fill(session, "binddn", &self.binddn, &dn_escape(name)).map(Some);
        }
        let scope = match self.scope {
            0 => Scope::Base,
            1 => Scope::OneLevel,
            2 => Scope::Subtree,
            _ => bail!("`auth.ldap.scope` must be 0, 1 or 2"),
        };
        let filter = fill(session, "filter", &self.filter, &ldap_escape(name))?;
        self.bind_to_search(connection)?;
        let mut found = connection.search(&self.basedn, scope, &filter, NO_ATTRIBUTES)?;
        if found.len() > 1 {
            bail!("`auth.ldap.filter` finds {} entries for one user", found.len());
        }
        Ok(found.pop().map(|entry| entry.dn))
    }

    fn groups(&self, connection: &mut Connection, session: &Session, name: &str) -> Result<Vec<String>> {
        let (account, membership) = (&*self.accountattributename, &*self.groupattribute);
        let escaped = ldap_escape(name);
        let mut search =
            |base: &str, filter: &str| connection.search(base, Scope::Subtree, filter, &["cn", account, membership]);
        let common_name = |entry: &SearchEntry| values(entry, "cn").next().map(str::to_owned);
        if self.activedirectory {
            let users = search(&self.basedn, &format!("(&({account}={escaped})(objectClass={}))", self.persontype))?;
            let [user] = &users[..] else { return Ok(Vec::new()) };
            let filter = format!("(&(member={})(objectClass={}))", ldap_escape(&user.dn), self.groupclass);
            return Ok(search(&self.basedn, &filter)?.iter().filter_map(common_name).collect());
        }
        if self.freeipa {
            let (Some(base), Some(filter)) = (&self.group_basedn, &self.group_filter) else {
                bail!("`auth.ldap.freeipa` needs `auth.ldap.group_basedn` and `auth.ldap.group_filter`");
            };
            let groups = search(base, &render(session, "group_filter", filter, &escaped)?)?;
            let has_user = |group: &&SearchEntry| {
                values(group, account).chain(values(group, membership)).any(|member| first_value(member) == name)
            };
            return Ok(groups.iter().filter(has_user).map(|group| first_value(&group.dn).to_owned()).collect());
        }
        let base = match &*self.groupou {
            "" => self.basedn.clone(),
            unit => format!("ou={unit},{}", self.basedn),
        };
        let mut groups = Vec::new();
        // An entry is a group that lists the user, or else the user's own, which lists groups.
        for entry in search(&base, &format!("(&({account}={escaped})(objectClass={}))", self.groupclass))? {
            groups.extend(common_name(&entry).filter(|_| values(&entry, account).any(|member| member == name)));
            if first_value(&entry.dn) == name {
                groups.extend(values(&entry, membership).map(|group| first_value(group).to_owned()));
            }
        }
        Ok(groups)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pass_for_another_groups() {
        let names = ["cn=ops,ou=Groups", "ops", "cn=x=ops,ou=Groups", r"cn=ops\, retired,ou=Groups", ""];
        assert_eq!(names.map(first_value), ["ops", "ops", "x=ops", r"ops\, retired", ""]);
    }
}
