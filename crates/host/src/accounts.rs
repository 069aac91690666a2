//! Users and groups, as the name service (NSS) gives them.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::ffi::CString;
use std::rc::Rc;
use std::sync::{Mutex, MutexGuard, PoisonError};

use natron_data::{Kind, Result, error};
use nix::{libc, unistd};

use crate::Host;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct User {
    pub name: String,
    /// The field of `/etc/passwd`, which is nearly always `x`.
    pub passwd: String,
    pub uid: u32,
    pub gid: u32,
    pub gecos: String,
    pub home: String,
    pub shell: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Group {
    pub name: String,
    pub passwd: String,
    pub gid: u32,
    pub members: Vec<String>,
}

/// What users and groups have in common.
trait Account: Sized + Entry {
    fn name(&self) -> &str;
    fn id(&self) -> u32;
    fn find_name(name: &str) -> Option<Self>;
    fn find_id(id: u32) -> Option<Self>;
    fn list() -> Vec<Self>;
    fn answers(cache: &mut Cache) -> &mut Answers<Self>;
    fn plans(planned: &mut Planned) -> &mut Plans<Self>;
}

/// A line of the file that a fake machine keeps its accounts in.
trait Entry: Sized {
    const FILE: &str;

    fn parse(fields: &[&str]) -> Option<Self>;
}

impl Entry for User {
    const FILE: &str = "/etc/passwd";

    fn parse(fields: &[&str]) -> Option<Self> {
        let [name, passwd, uid, gid, gecos, home, shell] = *fields else { return None };
        Some(Self {
            name: name.into(),
            passwd: passwd.into(),
            uid: uid.parse().ok()?,
            gid: gid.parse().ok()?,
            gecos: gecos.into(),
            home: home.into(),
            shell: shell.into(),
        })
    }
}

impl Entry for Group {
    const FILE: &str = "/etc/group";

    fn parse(fields: &[&str]) -> Option<Self> {
        let [name, passwd, gid, members] = *fields else { return None };
        let members = members.split_terminator(',').map(str::to_owned).collect();
        Some(Self { name: name.into(), passwd: passwd.into(), gid: gid.parse().ok()?, members })
    }
}

/// What a job has learnt from the name service.
#[derive(Default)]
pub(crate) struct Accounts {
    cache: RefCell<Cache>,
    own_ids: OnceCell<(u32, u32)>,
}

#[derive(Default)]
struct Cache {
    users: Answers<User>,
    groups: Answers<Group>,
}

#[derive(Default)]
struct Answers<T> {
    by_name: BTreeMap<String, Option<Rc<T>>>,
    by_id: BTreeMap<u32, Option<Rc<T>>>,
}

/// The accounts that a preview has added, changed or (with `None`) removed.
#[derive(Clone, Default)]
pub(crate) struct Planned {
    users: Plans<User>,
    groups: Plans<Group>,
}

type Plans<T> = BTreeMap<String, Option<Rc<T>>>;

impl Host {
    /// The user and group that this process acts as.
    pub fn ids(&self) -> (u32, u32) {
        *self.accounts.own_ids.get_or_init(|| self.system().ids())
    }

    pub fn is_root(&self) -> bool {
        self.ids().0 == 0
    }

    pub fn user(&self, name: &str) -> Option<Rc<User>> {
        self.account_named(name)
    }

    pub fn user_by_id(&self, uid: u32) -> Option<Rc<User>> {
        self.account_numbered(uid)
    }

    pub fn group(&self, name: &str) -> Option<Rc<Group>> {
        self.account_named(name)
    }

    pub fn group_by_id(&self, gid: u32) -> Option<Rc<Group>> {
        self.account_numbered(gid)
    }

    /// The user, or an error of [`Kind::Missing`].
    pub fn require_user(&self, name: &str) -> Result<Rc<User>> {
        self.user(name).ok_or_else(|| error!("User {name} is not available").concerning(name).with_kind(Kind::Missing))
    }

    /// The group, or an error of [`Kind::Missing`].
    pub fn require_group(&self, name: &str) -> Result<Rc<Group>> {
        self.group(name)
            .ok_or_else(|| error!("Group {name} is not available").concerning(name).with_kind(Kind::Missing))
    }

    /// The user that this process runs as.
    pub fn current_user(&self) -> Option<Rc<User>> {
        self.user_by_id(self.ids().0)
    }

    /// Every user that the name service will list.
    pub fn users(&self) -> Vec<Rc<User>> {
        self.all_accounts()
    }

    /// Every group that the name service will list.
    pub fn groups(&self) -> Vec<Rc<Group>> {
        self.all_accounts()
    }

    /// The ids of a user's groups, the primary one first.
    pub fn group_ids(&self, user: &User) -> Vec<u32> {
        let mut ids: Vec<u32> = match self.fake_accounts::<Group>() {
            Some(groups) => groups.iter().filter(|group| group.members.contains(&user.name)).map(Group::id).collect(),
            None => {
                let name = CString::new(user.name.as_str()).ok();
                let listed = name.and_then(|name| unistd::getgrouplist(&name, user.gid.into()).ok());
                listed.into_iter().flatten().map(Into::into).collect()
            }
        };
        let plans = self.preview().map(|preview| preview.accounts.groups.clone()).unwrap_or_default();
        for (name, planned) in plans {
            let real = self.find_name::<Group>(&name).map(|group| group.gid);
            ids.retain(|id| Some(*id) != real);
            ids.extend(planned.filter(|group| group.members.contains(&user.name)).map(|group| group.gid));
        }
        ids.retain(|id| *id != user.gid);
        ids.insert(0, user.gid);
        ids
    }

    /// In a preview, makes later look-ups find this user, or with `None`, no user of that name.
    pub fn preview_user(&self, name: &str, user: Option<User>) {
        self.plan_account(name, user);
    }

    /// In a preview, makes later look-ups find this group, or with `None`, no group of that name.
    pub fn preview_group(&self, name: &str, group: Option<Group>) {
        self.plan_account(name, group);
    }

    pub(crate) fn forget_accounts(&self) {
        self.accounts.cache.take();
    }

    /// All of a fake machine's users or groups. A real machine gives `None`.
    fn fake_accounts<T: Account>(&self) -> Option<Vec<T>> {
        let lines = self.fake.as_ref()?.lines(T::FILE);
        Some(lines.iter().filter_map(|line| T::parse(&line.split(':').collect::<Vec<_>>())).collect())
    }

    fn find_name<T: Account>(&self, name: &str) -> Option<T> {
        match self.fake_accounts::<T>() {
            Some(accounts) => accounts.into_iter().find(|account| account.name() == name),
            None => T::find_name(name),
        }
    }

    fn find_id<T: Account>(&self, id: u32) -> Option<T> {
        match self.fake_accounts::<T>() {
            Some(accounts) => accounts.into_iter().find(|account| account.id() == id),
            None => T::find_id(id),
        }
    }

    fn plan_account<T: Account>(&self, name: &str, account: Option<T>) {
        if let Some(mut preview) = self.preview() {
            T::plans(&mut preview.accounts).insert(name.to_owned(), account.map(Rc::new));
            preview.tally.others += 1;
        }
    }

    fn account_named<T: Account>(&self, name: &str) -> Option<Rc<T>> {
        if let Some(planned) = self.preview().and_then(|mut preview| T::plans(&mut preview.accounts).get(name).cloned())
        {
            return planned;
        }
        let mut cache = self.accounts.cache.borrow_mut();
        let known = &mut T::answers(&mut cache).by_name;
        if let Some(answer) = known.get(name) {
            return answer.clone();
        }
        known.entry(name.to_owned()).or_insert(self.find_name(name).map(Rc::new)).clone()
    }

    fn account_numbered<T: Account>(&self, id: u32) -> Option<Rc<T>> {
        let mut cache = self.accounts.cache.borrow_mut();
        let real = T::answers(&mut cache).by_id.entry(id).or_insert_with(|| self.find_id(id).map(Rc::new)).clone();
        let Some(mut preview) = self.preview() else { return real };
        let plans = T::plans(&mut preview.accounts);
        let planned = || plans.values().flatten().find(|account| account.id() == id).cloned();
        real.filter(|account| !plans.contains_key(account.name())).or_else(planned)
    }

    fn all_accounts<T: Account>(&self) -> Vec<Rc<T>> {
        let mut all: Vec<Rc<T>> = self.fake_accounts().unwrap_or_else(T::list).into_iter().map(Rc::new).collect();
        if let Some(mut preview) = self.preview() {
            let plans = T::plans(&mut preview.accounts);
            all.retain(|account| !plans.contains_key(account.name()));
            all.extend(plans.values().flatten().cloned());
        }
        all
    }
}

impl From<unistd::User> for User {
    fn from(user: unistd::User) -> Self {
        Self {
            name: user.name,
            passwd: user.passwd.to_string_lossy().into_owned(),
            uid: user.uid.as_raw(),
            gid: user.gid.as_raw(),
            gecos: user.gecos.to_string_lossy().into_owned(),
            home: user.dir.to_string_lossy().into_owned(),
            shell: user.shell.to_string_lossy().into_owned(),
        }
    }
}

impl From<unistd::Group> for Group {
    fn from(group: unistd::Group) -> Self {
        let passwd = group.passwd.to_string_lossy().into_owned();
        Self { name: group.name, passwd, gid: group.gid.as_raw(), members: group.mem }
    }
}

/// The C library has one cursor and one buffer for the whole process. Its calls that fill that buffer grow it to fit,
/// where those of `nix` give up at a mebibyte: on a huge group, and on every group after it in the file.
fn lock_name_service() -> MutexGuard<'static, ()> {
    static LOCK: Mutex<()> = Mutex::new(());
    LOCK.lock().unwrap_or_else(PoisonError::into_inner)
}

macro_rules! account {
    ($type:ident, $id:ident, $table:ident, $by_name:ident, $by_id:ident, $start:ident, $next:ident, $end:ident) => {
        impl Account for $type {
            fn name(&self) -> &str {
                &self.name
            }

            fn id(&self) -> u32 {
                self.$id
            }

            fn find_name(name: &str) -> Option<Self> {
                let name = CString::new(name).ok()?;
                let _lock = lock_name_service();
                // SAFETY: the entry is copied while the lock is held.
                unsafe { libc::$by_name(name.as_ptr()).as_ref() }.map(|entry| unistd::$type::from(entry).into())
            }

            fn find_id(id: u32) -> Option<Self> {
                let _lock = lock_name_service();
                // SAFETY: the entry is copied while the lock is held.
                unsafe { libc::$by_id(id).as_ref() }.map(|entry| unistd::$type::from(entry).into())
            }

            fn list() -> Vec<Self> {
                let mut all = Vec::new();
                let _lock = lock_name_service();
                // SAFETY: the lock is held, and each entry is copied before the next is read.
                unsafe {
                    libc::$start();
                    while let Some(entry) = libc::$next().as_ref() {
                        all.push(unistd::$type::from(entry).into());
                    }
                    libc::$end();
                }
                all
            }

            fn answers(cache: &mut Cache) -> &mut Answers<Self> {
                &mut cache.$table
            }

            fn plans(planned: &mut Planned) -> &mut Plans<Self> {
                &mut planned.$table
            }
        }
    };
}

account!(User, uid, users, getpwnam, getpwuid, setpwent, getpwent, endpwent);
account!(Group, gid, groups, getgrnam, getgrgid, setgrent, getgrent, endgrent);
