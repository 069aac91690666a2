//! Privileges on objects, and membership of roles.

use natron_api::{FromValue, Inspection, Params, State, function};
use natron_data::{Dict, Kind, Result, Value, bad_argument, bail, dict, error};
use natron_modules::{Ctx, refuses_extras};

use super::schema::schemas;
use super::server::{Login, Server, StateLogin};
use super::sql::{identifier, literal};
use crate::catalog::{Catalog, became, settled, text};

/// A kind of object that takes privileges.
pub struct ObjectType {
    name: &'static str,
    privileges: &'static [&'static str],
    /// The query for each object's name, owner and access list.
    source: &'static str,
    /// What `acldefault` calls it.
    letter: char,
}

#[rustfmt::skip]
const TYPES: [ObjectType; 8] = [
    ObjectType { name: "database", privileges: &["CREATE", "TEMPORARY", "CONNECT"], letter: 'd',
        source: "SELECT datname, datdba, datacl FROM pg_database" },
    ObjectType { name: "function", privileges: &["EXECUTE"], letter: 'f',
        source: "SELECT proname || '(' || oidvectortypes(proargtypes) || ')', proowner, proacl FROM pg_proc \
                 JOIN pg_namespace n ON n.oid = pronamespace WHERE prokind <> 'p' AND nspname =" },
    ObjectType { name: "group", privileges: &[], letter: ' ', source: "" },
    ObjectType { name: "language", privileges: &["USAGE"], letter: 'l',
        source: "SELECT lanname, lanowner, lanacl FROM pg_language" },
    ObjectType { name: "schema", privileges: &["USAGE", "CREATE"], letter: 'n',
        source: "SELECT nspname, nspowner, nspacl FROM pg_namespace" },
    ObjectType { name: "sequence", privileges: &["SELECT", "UPDATE", "USAGE"], letter: 's',
        source: "SELECT relname, relowner, relacl FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace \
                 WHERE relkind = 'S' AND nspname =" },
    ObjectType { name: "table", letter: 'r',
        privileges: &["INSERT", "SELECT", "UPDATE", "DELETE", "TRUNCATE", "REFERENCES", "TRIGGER", "MAINTAIN"],
        source: "SELECT relname, relowner, relacl FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace \
                 WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname =" },
    ObjectType { name: "tablespace", privileges: &["CREATE"], letter: 't',
        source: "SELECT spcname, spcowner, spcacl FROM pg_tablespace" },
];

/// What a role holds of a group, in place of a privilege.
const MEMBER: &str = "MEMBER";

#[derive(Clone, Copy)]
pub struct Type(&'static ObjectType);

impl FromValue for Type {
    const KIND: &'static str = "text";

    fn from_value(value: &Value) -> Result<Self> {
        let names = || TYPES.each_ref().map(|kind| kind.name).join(", ");
        let found = TYPES.iter().find(|kind| value.to_str().eq_ignore_ascii_case(kind.name));
        found.map(Self).ok_or_else(|| error!("Invalid object_type: expected one of {}", names()))
    }
}

impl Type {
    fn is_group(self) -> bool {
        self.0.name == "group"
    }

    fn is_in_schema(self) -> bool {
        self.0.source.ends_with('=')
    }

    /// Each object's `owner`, whether its access list `is default`, and its `holders`: for each role, whether it may
    /// pass each of its privileges on.
    fn objects<'a>(self, server: &Server<'a>, schema: &str) -> Result<Catalog<'a>> {
        let ObjectType { name, source, letter, .. } = self.0;
        let schema = if self.is_in_schema() { literal(schema)? } else { String::new() };
        let query = if self.is_group() {
            format!(
                "SELECT pg_get_userbyid(roleid) AS name, pg_get_userbyid(member) AS holder, '{MEMBER}' AS privilege, \
                 admin_option AS grantable FROM pg_auth_members"
            )
        } else {
            format!(
                "SELECT name, pg_get_userbyid(owner) AS owner, acl IS NULL AS is_default, privilege_type AS privilege, \
                 CASE grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(grantee) END AS holder, is_grantable AS grantable \
                 FROM ({source} {schema}) AS objects (name, owner, acl) \
                 LEFT JOIN aclexplode(NULLIF(COALESCE(acl, acldefault('{letter}', owner)), '{{}}')) ON true"
            )
        };

        match *name {
            "database" | "group" | "tablespace" => {
                Ok(server.shared(&format!("{name} privileges"), server.ask_any(&query, arrange)?))
            }
            _ => server.own(&format!("{name} {schema} privileges"), Dict::new(), || server.ask(&query, arrange)),
        }
    }
}

/// The dictionary under a key, which is added if need be.
fn inner(outer: &Dict, key: &str) -> Dict {
    let found = outer.get_dict(key).unwrap_or_default();
    outer.insert(key, &found);
    found
}

fn arrange(rows: Vec<Dict>) -> Dict {
    let objects = Dict::new();
    for row in rows {
        let object = inner(&objects, &text(&row, "name"));
        object.update(&dict! { "owner" => text(&row, "owner"), "is default" => text(&row, "is_default") == "t" });
        let privilege = text(&row, "privilege");
        if !privilege.is_empty() {
            let held = inner(&inner(&object, "holders"), &text(&row, "holder"));
            held.insert(&privilege, held.flag(&privilege) || text(&row, "grantable") == "t");
        }
    }
    objects
}

#[derive(Params)]
pub struct Request {
    /// The role, or `public`.
    name: String,
    /// The object. `ALL` means each table, sequence or function of the schema. A function is given with its
    /// arguments' types, as in `add(integer, integer)`, unless its name is enough.
    object_name: String,
    /// `database`, `function`, `group`, `language`, `schema`, `sequence`, `table` or `tablespace`.
    object_type: Type,
    /// Privileges such as `SELECT`, or `ALL`, as a list or with commas. A group takes none.
    privileges: Vec<String>,
    /// The schema of a table, a sequence or a function.
    #[default("public")]
    prepend: String,
}

/// A request, beside what the server has.
struct Standing<'a> {
    request: Request,
    role: String,
    privileges: Vec<&'static str>,
    catalog: Catalog<'a>,
    /// The names of the objects that it is about.
    names: Vec<String>,
}

impl Request {
    fn is_on_all(&self) -> bool {
        self.object_type.is_in_schema() && self.object_name.eq_ignore_ascii_case("ALL")
    }

    fn wanted(&self) -> Result<Vec<&'static str>> {
        let ObjectType { name, privileges: known, .. } = self.object_type.0;
        let words = self.privileges.iter().flat_map(|words| words.split(',')).map(|word| word.trim().to_uppercase());
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        match (self.object_type.is_group(), words.is_empty()) {
            (true, true) => return Ok(vec![MEMBER]),
            (true, false) => return Err(bad_argument!("privileges", "should not be set for object_type group")),
            (false, true) => return Err(bad_argument!("privileges", "is missing")),
            (false, false) => {}
        }
        let find = |word: &String| {
            let word = if word == "TEMP" { "TEMPORARY" } else { word.trim_end_matches(" PRIVILEGES") };
            let found = known.iter().chain(&["ALL"]).find(|own| **own == word).copied();
            found.ok_or_else(|| error!("Invalid privilege(s): {word} provided for object {name}").blaming("privileges"))
        };
        words.iter().map(find).collect()
    }

    fn look<'a>(self, server: &Server<'a>) -> Result<Standing<'a>> {
        let mut privileges = self.wanted()?;
        if privileges.contains(&"ALL") {
            privileges = self.object_type.0.privileges.to_vec();
            if self.object_type.0.name == "table" && server.major_version()? < 17 {
                privileges.retain(|privilege| *privilege != "MAINTAIN");
            }
        }
        let catalog = self.object_type.objects(server, &self.prepend)?;
        let names = match self.is_on_all() {
            // With no schema, it is left to the server to refuse, as an earlier state may yet make one.
            true if schemas(server)?.has(&self.prepend) => catalog.names(),
            _ => vec![resolve(&catalog, self.object_type, &self.object_name)?],
        };
        let role = if self.name.eq_ignore_ascii_case("public") { "public".into() } else { self.name.clone() };
        Ok(Standing { request: self, role, privileges, catalog, names })
    }

    fn shown(&self) -> String {
        if self.object_type.is_group() { self.object_name.clone() } else { self.privileges.join(",") }
    }
}

/// An object's name as the catalog has it.
fn resolve(catalog: &Catalog<'_>, kind: Type, name: &str) -> Result<String> {
    if kind.0.name != "function" || name.eq_ignore_ascii_case("ALL") {
        return Ok(name.to_owned());
    }
    let fits = |own: &String| own.replace(' ', "") == name.replace(' ', "") || own.split('(').next() == Some(name);
    match &catalog.names().into_iter().filter(fits).collect::<Vec<_>>()[..] {
        [one] => Ok(one.clone()),
        [] => Err(error!("there is no function {name}")
            .with_kind(Kind::Missing)
            .hint("write its types as `\\df` shows them")),
        several => bail!("{name} may be any of {}", several.join(", ")),
    }
}

impl<'a> Standing<'a> {
    /// For each object, whether the role owns it, and what it has been granted.
    fn holdings(&self) -> impl Iterator<Item = (bool, Dict)> {
        self.names.iter().map(|name| {
            let object = self.catalog.get(name).unwrap_or_default();
            (text(&object, "owner") == self.role, inner(&inner(&object, "holders"), &self.role))
        })
    }

    fn has_all(&self, grant_option: bool) -> bool {
        let has = |held: &Dict, privilege: &str| held.contains(privilege) && (!grant_option || held.flag(privilege));
        self.holdings().all(|(owns, held)| owns || self.privileges.iter().all(|privilege| has(&held, privilege)))
    }

    fn has_any(&self) -> bool {
        self.holdings().any(|(_, held)| self.privileges.iter().any(|privilege| held.contains(*privilege)))
    }

    /// What stands between `GRANT` and `TO`.
    fn subject(&self) -> Result<String> {
        let Request { object_name, object_type, prepend, .. } = &self.request;
        let (privileges, keyword) = (self.privileges.join(", "), object_type.0.name.to_uppercase());
        let object = match self.names.first().and_then(|name| name.rsplit_once('(')) {
            _ if object_type.is_group() => return identifier(object_name),
            _ if self.request.is_on_all() => format!("ALL {keyword}S IN SCHEMA {}", identifier(prepend)?),
            // The types are as the server wrote them.
            Some((name, types)) if keyword == "FUNCTION" => {
                format!("FUNCTION {}.{}({types}", identifier(prepend)?, identifier(name)?)
            }
            _ if object_type.is_in_schema() => {
                format!("{keyword} {}.{}", identifier(prepend)?, identifier(object_name)?)
            }
            _ => format!("{keyword} {}", identifier(object_name)?),
        };
        Ok(format!("{privileges} ON {object}"))
    }

    fn grant(&self, grant_option: bool) -> Result<Vec<String>> {
        let option = match (grant_option, self.request.object_type.is_group()) {
            (false, _) => "",
            (true, true) => " WITH ADMIN OPTION",
            (true, false) => " WITH GRANT OPTION",
        };
        Ok(vec![format!("GRANT {} TO {}{option}", self.subject()?, identifier(&self.role)?)])
    }

    fn revoke(&self) -> Result<Vec<String>> {
        Ok(vec![format!("REVOKE {} FROM {}", self.subject()?, identifier(&self.role)?)])
    }

    /// Grants with or without the option, or for None revokes. The server only warns when it may not, so this looks again.
    fn change(self, server: &Server<'a>, grant_option: Option<bool>) -> Result<bool> {
        let output = server.run(&grant_option.map_or_else(|| self.revoke(), |option| self.grant(option))?)?;
        let now = self.request.look(server)?;
        if !grant_option.map_or_else(|| !now.has_any(), |option| now.has_all(option)) {
            let problem = error!("the server left the privileges as they were. {}", output.stderr_text().trim());
            return Err(problem.hint("sign in as the object's owner, or as the role that granted them"));
        }
        Ok(true)
    }

    fn plan(self, server: Server<'a>, grant_option: Option<bool>) -> Result<Inspection<'a>> {
        let (name, shown) = (&self.request.name, self.request.shown());
        let (verb, word) = if grant_option.is_some() { ("granted to", "Present") } else { ("revoked from", "Absent") };
        let would = format!("The privilege(s): {shown} are set to be {verb} {name}");
        let done = became(format!("The privilege(s): {shown} have been {verb} {name}"), name, word);
        let foresee = |name: &String| {
            let object = self.catalog.get(name).unwrap_or_default();
            let held = inner(&inner(&object, "holders"), &self.role);
            for privilege in &self.privileges {
                match grant_option {
                    Some(option) => held.insert(*privilege, option || held.flag(privilege)),
                    None => drop(held.remove(*privilege)),
                }
            }
            self.catalog.would_hold(name, Some(object))
        };
        let steps: Vec<_> = self.names.iter().map(foresee).collect();
        let apply = move || self.change(&server, grant_option).map(drop);
        crate::catalog::plan(would, done, apply, || steps.into_iter().try_for_each(|step| step()))
    }
}

/// Returns, for each role, whether it may pass on each privilege that it has been granted on an object. For a group, it
/// returns whether each member may add others.
#[function("name object_type prepend maintenance_db user host port password runas")]
#[returns(Dict)]
pub fn privileges_list(
    ctx: &Ctx,
    /// The object.
    name: String,
    /// `database`, `function`, `group`, `language`, `schema`, `sequence`, `table` or `tablespace`.
    object_type: Type,
    /// The schema of a table, a sequence or a function.
    #[default("public")]
    prepend: String,
    login: Login,
) -> Result<Dict> {
    let catalog = object_type.objects(&login.server(ctx)?, &prepend)?;
    let object = catalog.get(&resolve(&catalog, object_type, &name)?).filter(|object| !object.flag("is default"));
    let holders = inner(&object.unwrap_or_default(), "holders");
    let may_add = |held: &Value| held.as_dict().is_some_and(|held| held.flag(MEMBER)).into();
    Ok(if object_type.is_group() { holders.map_values(may_add) } else { holders })
}

/// Whether a role owns an object, or has been granted all of some privileges on it.
#[function("name object_name object_type privileges grant_option prepend maintenance_db user host port password runas")]
pub fn has_privileges(
    ctx: &Ctx,
    request: Request,
    /// It must be allowed to pass them on, too.
    #[default(false)]
    grant_option: bool,
    login: Login,
) -> Result<bool> {
    Ok(request.look(&login.server(ctx)?)?.has_all(grant_option))
}

/// Grants privileges. It returns false if the role has them.
#[function("name object_name object_type privileges grant_option prepend maintenance_db user host port password runas")]
pub fn privileges_grant(
    ctx: &Ctx,
    request: Request,
    /// Let the role pass them on.
    #[default(false)]
    grant_option: bool,
    login: Login,
) -> Result<bool> {
    let server = login.server(ctx)?;
    let standing = request.look(&server)?;
    Ok(!standing.has_all(grant_option) && standing.change(&server, Some(grant_option))?)
}

/// Revokes privileges. It returns false if the role has none of them.
#[function("name object_name object_type privileges prepend maintenance_db user host port password runas")]
pub fn privileges_revoke(ctx: &Ctx, request: Request, login: Login) -> Result<bool> {
    let server = login.server(ctx)?;
    let standing = request.look(&server)?;
    Ok(standing.has_any() && standing.change(&server, None)?)
}

/// Makes sure that a role has some privileges. It keeps any others.
#[derive(Params)]
pub struct Present {
    request: Request,
    /// Let the role pass them on.
    #[default(false)]
    grant_option: bool,
    login: StateLogin,
}

impl State<Ctx> for Present {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let server = self.login.server(ctx)?;
        let standing = self.request.look(&server)?;
        if standing.has_all(self.grant_option) {
            return settled("The requested privilege(s) are already set");
        }
        standing.plan(server, Some(self.grant_option))
    }

    fn vet(&self) -> Result<()> {
        self.request.wanted().map(drop)
    }
}

/// Makes sure that a role has been granted none of some privileges.
#[derive(Params)]
pub struct Absent {
    request: Request,
    login: StateLogin,
}

impl State<Ctx> for Absent {
    refuses_extras!();

    fn inspect(self, ctx: &Ctx) -> Result<Inspection<'_>> {
        let server = self.login.server(ctx)?;
        let standing = self.request.look(&server)?;
        if !standing.has_any() {
            return settled("The requested privilege(s) are not set so cannot be revoked");
        }
        standing.plan(server, None)
    }

    fn vet(&self) -> Result<()> {
        self.request.wanted().map(drop)
    }
}
