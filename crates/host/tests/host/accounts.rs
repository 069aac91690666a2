use natron_data::Kind;
use natron_host::{Group, Host, User};

#[test]
fn a_preview_can_add_and_remove_accounts() {
    let host = Host::new();
    assert_eq!(host.user("root").unwrap().uid, 0);
    assert_eq!(host.require_user("planned").unwrap_err().kind(), Kind::Missing);

    host.begin_preview();
    let user = User { name: "planned".into(), uid: 54321, gid: 0, ..User::default() };
    host.preview_user("planned", Some(user.clone()));
    host.preview_group(
        "crew",
        Some(Group { name: "crew".into(), gid: 54322, members: vec!["planned".into()], ..Group::default() }),
    );
    host.preview_user("root", None);
    assert_eq!(*host.user_by_id(54321).unwrap(), user);
    assert_eq!(host.group_ids(&user), [0, 54322]);
    assert!(host.user_by_id(0).is_none() && host.users().iter().all(|user| user.name != "root"));
    assert!(host.groups().iter().any(|group| group.name == "crew"));

    host.end_preview();
    assert!(host.user("planned").is_none() && host.user_by_id(0).is_some());
}
