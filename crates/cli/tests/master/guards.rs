//! What a master must refuse. Each test is one row of the table in `docs/security.md`.

use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;

use natron_data::msgpack::{Map, Packed, Raw, View};
use natron_data::{Value, fields, packed, path};
use natron_ipc::Client;
use natron_wire::client::{Answer, SignIn};
use natron_wire::{Hash, Secret};

use crate::peer::{Peer, connect, identity, is_refusal, now, sign_in, subscribe};
use crate::site::{KEYS, Site, data, eventually};

fn pair(options: &str) -> (Site, Peer, Peer) {
    let site = Site::start(options);
    site.write("pillar/top.sls", "base:\n  db: [db]\n  '*': [all]\n");
    site.write("pillar/db.sls", "password: hunter2\n");
    site.write("pillar/all.sls", "whose: {{ grains['id'] }}\n");
    let (web, db) = (Peer::join(&site, "web", 1), Peer::join(&site, "db", 2));
    (site, web, db)
}

/// The events since a client began to listen, but for sign-ins.
fn events(listener: &mut Client) -> Vec<(String, Packed)> {
    listener.fire("last", View::NIL).unwrap();
    let all = std::iter::from_fn(|| listener.next_event(None).unwrap()).take_while(|(tag, _)| tag != "last");
    all.filter(|(tag, _)| tag != "salt/auth").collect()
}

fn listen(site: &Site) -> Client {
    let mut listener = site.client();
    listener.listen().unwrap();
    listener
}

#[test]
fn commands_come_from_two_closed_lists_and_jobs_only_through_the_socket() {
    let (site, mut web, _) = pair("");
    let job = || fields! { "tgt" => "*", "fun" => "test.ping", "arg" => [(); 0], "user" => "root", "key" => "" };
    for command in
        ["publish", "runner", "wheel", "mk_token", "get_token", "_prep_auth_info", "_send_pub", "_file_envs", "_pillar"]
    {
        let clear = packed! { "enc" => "clear", "version" => 3, "load" => job().with("cmd", command) };
        let reply = connect(&site).request(clear.bytes()).unwrap();
        assert!(is_refusal(&reply) || View::parse(&reply).unwrap().get("error").is_some(), "{command}");
    }
    for command in ["publish", "runner", "wheel", "_auth", "commit"] {
        assert_eq!(web.ask(command, job()), data("{}"), "{command}");
    }
    assert_eq!(site.metric("jobs_total"), 0);
    assert_eq!(fs::metadata(site.path("var/run/salt/master/natron.sock")).unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn every_message_needs_version_3() {
    let (_site, mut web, _) = pair("");
    let attempt = SignIn::new(&web.me, None, None).unwrap().message;
    for version in [Packed::of(0), Packed::of(2), Packed::of("3"), Packed::default()] {
        assert!(web.is_refused(&Map::without(attempt.view(), &["version"]).with("version", &version).finish()));
        assert!(web.is_refused(&web.forge(fields! {}, fields! { "version" => version })));
    }
    assert!(!web.is_refused(&attempt) && !web.is_refused(&web.forge(fields! {}, fields! {})));
}

#[test]
fn a_caller_is_who_its_session_key_and_its_tok_say() {
    let (site, mut web, db) = pair("");
    assert!(web.is_refused(&web.forge(fields! { "id" => "db" }, fields! {})));
    assert!(web.is_refused(&web.forge(fields! { "id" => "db", "tok" => Raw(&db.me.tok) }, fields! { "id" => "db" })));
    assert!(!web.is_refused(&web.forge(fields! {}, fields! {})));
    assert!(web.is_refused(&web.forge(fields! { "tok" => Raw(&db.me.tok) }, fields! {})));
    assert!(web.is_refused(&web.forge(fields! { "tok" => () }, fields! {})));
    // The publish key is no session key, and a second key for the id gets neither.
    web.credentials.session = web.credentials.publish.clone();
    assert!(web.is_refused(&web.forge(fields! {}, fields! {})));
    assert!(matches!(sign_in(&site, &identity("web", 2)), Answer::Refused));
    assert!(matches!(sign_in(&site, &identity("new", 2)), Answer::Pending));
}

#[test]
fn a_minion_speaks_only_for_itself_and_only_of_its_own_jobs() {
    let (site, mut web, mut db) = pair("");
    let jid = site.send(&["db", "test.ping"]);
    assert!(
        !web.answer(&jid, "forged") && !web.answer("20260101000000000000", "forged") && !web.answer("../x", "forged")
    );
    assert_eq!(web.ask("_job_state", fields! { "jid" => jid, "state" => "skipped" }), Value::Bool(true));
    let of_resource = fields! { "jid" => jid, "return" => "forged", "resource_id" => "web" };
    assert_eq!(db.ask("_return", of_resource), Value::Bool(false));
    web.ask(
        "_syndic_return",
        fields! { "load" => [packed! { "jid" => jid, "id" => "db", "return" => packed! { "db" => "forged" } }] },
    );
    assert_eq!(site.state(&jid, "db"), "delivered");
    assert!(db.answer(&jid, "true"));
    assert_eq!(site.runner(&["jobs.lookup_jid", &jid]), data(r#"{"db": "true"}"#));

    web.ask("_mine", fields! { "data" => packed! { "port" => 80 }, "minion" => "db" });
    assert_eq!(site.runner(&["mine.get", "*", "port"]), data(r#"{"web": 80}"#));
}

#[test]
fn a_key_that_goes_takes_everything_with_it_and_disturbs_nobody_else() {
    let (site, mut web, mut db) = pair("");
    for ending in [&["-y", "-d", "web"][..], &["-y", "--include-accepted", "-r", "web"]] {
        web.ask("_pillar", fields! { "grains" => packed! { "role" => "old" } });
        let (old, jid) = (web.credentials.clone(), site.send(&["--deliver-within=1h", "web", "test.echo"]));
        site.succeed("key", ending);
        assert_eq!(web.try_ask("_file_envs", fields! {}), None);
        assert!(web.jobs.read_to_end(&mut Vec::new()).is_ok(), "its subscription is closed");
        web.connection = connect(&site);
        assert_eq!(web.try_ask("_file_envs", fields! {}), None);
        eventually(|| site.state(&jid, "web") == "expired");

        site.succeed("key", &["-y", "-d", "web"]);
        web = Peer::join(&site, "web", 1);
        assert!(web.credentials.session != old.session && web.credentials.publish != old.publish);
        assert_eq!(site.runner(&["cache.grains", "web"]), data(r#"{"web": {}}"#));
    }
    // So does a key that is replaced by hand.
    fs::write(site.pki().join("minions/web"), KEYS[2].public().pem()).unwrap();
    eventually(|| web.try_ask("_file_envs", fields! {}).is_none());

    let jid = site.send(&["db", "test.ping"]);
    assert_eq!(db.next_job().1, jid);
    assert!(db.answer(&jid, true));
}

#[test]
fn a_repeat_is_answered_and_not_acted_on() {
    let (site, mut web, _) = pair("request_server_ttl: 600");
    let mut listener = listen(&site);
    let event = web.credentials.request(&web.me, "_minion_event", fields! { "tag" => "once", "data" => () });
    let mine = web.credentials.request(&web.me, "_mine", fields! { "data" => packed! { "n" => 1 } });
    let report =
        web.credentials.request(&web.me, "_return", fields! { "jid" => "req", "fun" => "test.ping", "return" => true });
    for _ in 0..2 {
        for request in [&event, &mine, &report] {
            assert!(
                web.credentials
                    .open_reply(request, &web.connection.request(request.message.bytes()).unwrap())
                    .is_some()
            );
        }
        web.ask("_mine_delete", fields! { "fun" => "absent" });
        assert_ne!(web.ask("_mine_get", fields! { "tgt" => "web", "fun" => "n" }), data("{}"));
        web.ask("_mine", fields! { "data" => packed! { "n" => 2 } });
    }
    web.connection.request(mine.message.bytes()).unwrap();
    assert_eq!(web.ask("_mine_get", fields! { "tgt" => "web", "fun" => "n" }), data(r#"{"web": 2}"#));
    assert_eq!(events(&mut listener).len(), 2, "one event and one result");

    for (skew, is_refused) in [(-300, false), (300, false), (-900, true), (900, true)] {
        assert_eq!(web.is_refused(&web.forge(fields! { "ts" => now() + skew }, fields! {})), is_refused, "{skew}");
    }
}

#[test]
fn a_repeat_is_not_acted_on_after_a_restart() {
    let (mut site, mut web, _) = pair("");
    let ahead = fields! { "cmd" => "_minion_event", "tag" => "once", "data" => (), "ts" => now() + 3600 };
    let event = web.forge(ahead, fields! {});
    assert!(!web.is_refused(&event));
    site.restart();
    web.reconnect(&site);
    let mut listener = listen(&site);
    assert!(!web.is_refused(&event), "a refusal would have the minion send it again as a new one");
    assert!(events(&mut listener).is_empty());
}

#[test]
fn no_name_from_a_peer_leads_out_of_its_directory() {
    let (site, mut web, _) = pair("auto_accept: true");
    for id in ["../evil", "a/b", "a\\b", "a\0b", "..", "", ".hidden", "a\nb", &"x".repeat(300)] {
        assert!(matches!(sign_in(&site, &identity(id, 1)), Answer::Refused), "{id:?}");
    }
    assert_eq!(fs::read_dir(site.pki().join("minions")).unwrap().count(), 2);

    site.write("states/open", "for all");
    site.write("envs/dev/open", "for all");
    nix::unistd::mkfifo(&site.path("states/pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    let secret = site.path("pillar/db.sls").to_string_lossy().into_owned();
    let mut fetch = |saltenv: &str, name: &str| {
        let chunk = web.ask("_serve_file", fields! { "saltenv" => saltenv, "path" => name, "loc" => 0 });
        let is_hashed = web.ask("_file_hash", fields! { "saltenv" => saltenv, "path" => name }).is_truthy();
        (path::get(&chunk, "data", ":").unwrap().to_string(), is_hashed)
    };
    assert_eq!([fetch("base", "open"), fetch("dev", "open")], [(); 2].map(|()| ("for all".to_owned(), true)));
    let ways = [
        ("base", "../pillar/db.sls"),
        ("base", "a/../../pillar/db.sls"),
        ("base", &secret),
        ("base", "pipe"),
        ("base", "open\0"),
    ];
    for (saltenv, name) in
        ways.into_iter().chain([("../pillar", "db.sls"), ("..", "pillar/db.sls"), ("base", "db.sls?saltenv=../pillar")])
    {
        assert_eq!(fetch(saltenv, name), (String::new(), false), "{saltenv} {name}");
    }
    for (saltenv, prefix) in [("../pillar", ""), ("base", "../pillar"), ("..", "")] {
        assert_eq!(web.ask("_file_list", fields! { "saltenv" => saltenv, "prefix" => prefix }), data("[]"));
    }
}

#[test]
fn pushed_files_are_off_until_allowed_and_then_confined() {
    let push = |peer: &mut Peer, parts: &[&str], start: i64| {
        peer.ask("_file_recv", fields! { "path" => parts, "loc" => start, "data" => "text" }).is_truthy()
    };
    assert!(!push(&mut pair("").1, &["note"], 0));

    let (site, mut web, _) = pair("file_recv: true\nfile_recv_max_size: 1");
    assert!(push(&mut web, &["etc", "note"], 0) && push(&mut web, &["etc", "note"], 4));
    assert_eq!(fs::read_to_string(site.path("var/cache/salt/master/minions/web/files/etc/note")).unwrap(), "texttext");
    for parts in [&["..", "..", "db", "files", "note"][..], &["../note"], &["/note"], &[], &["a\0"]] {
        assert!(!push(&mut web, parts, 0), "{parts:?}");
    }
    assert!(!push(&mut web, &["big"], 1 << 20) && !push(&mut web, &["big"], -1));
}

#[test]
fn an_event_bears_its_true_sender_and_none_of_the_masters_tags() {
    let (site, mut web, _) = pair("");
    let mut listener = listen(&site);
    let event = |tag: &str| packed! { "tag" => tag, "data" => packed! { "id" => "db" } };
    for tag in ["salt/key", "salt/auth", "salt/job/1/ret/db", "salt/minion/db/start", "app/deployed"] {
        web.ask("_minion_event", Map::without(event(tag).view(), &[]));
        web.ask("_minion_event", fields! { "events" => [event(tag)] });
    }
    web.ask("_minion_event", fields! { "pretag" => "salt", "events" => [event("key")] });
    web.ask(
        "_minion_event",
        fields! { "pretag" => "salt/minion", "events" => [event("db/start"), event("web/start")] },
    );
    let events = events(&mut listener);
    assert_eq!(
        Vec::from_iter(events.iter().map(|(tag, _)| tag)),
        ["app/deployed", "app/deployed", "salt/minion/web/start"]
    );
    assert!(events.iter().all(|(_, data)| data.view().text("id") == Some("web") && data.view().get("tok").is_none()));
}

#[test]
fn no_event_starts_a_job_or_changes_a_key() {
    let (site, mut web, _) = pair("");
    assert!(matches!(sign_in(&site, &identity("new", 1)), Answer::Pending));
    let job = packed! { "tgt" => "*", "fun" => "cmd.run", "arg" => ["id"], "jid" => "20260101000000000000", "act" => "accept", "id" => "new" };
    for tag in [
        "salt/job/20260101000000000000/publish",
        "salt/job/20260101000000000000/new",
        "salt/key",
        "salt/auth",
        "rotate_aes_key",
    ] {
        site.client().fire(tag, job.view()).unwrap();
    }
    let jid = site.send(&["web", "test.ping"]);
    assert_eq!(web.next_job(), ("test.ping".to_owned(), jid));
    assert!(matches!(sign_in(&site, &identity("new", 1)), Answer::Pending));
}

#[test]
fn pillar_is_the_callers_own_whatever_it_claims() {
    let (site, mut web, mut db) = pair("");
    let claims = || fields! { "grains" => packed! { "id" => "db" }, "opts" => packed! { "id" => "db" }, "extra_minion_data" => packed! { "id" => "db" } };
    for command in ["_pillar", "_own_pillar"] {
        assert_eq!(web.ask(command, claims()), data(r#"{"whose": "web"}"#));
    }
    assert_eq!(site.runner(&["cache.grains", "web"]), data(r#"{"web": {"id": "web"}}"#));
    assert_eq!(db.ask("_pillar", claims()), data(r#"{"password": "hunter2", "whose": "db"}"#));

    let marker = site.path("ran");
    let demand = packed! { "cmd_yaml" => format!("touch {}", marker.display()) };
    assert!(web.ask("_pillar", claims().with("ext", demand)).to_string().contains("_errors") && !marker.exists());

    // Nor can it guess at another's through the mine, or learn it from an error.
    db.ask("_mine", fields! { "data" => packed! { "up" => true } });
    let mut guess = |kind: &str, tgt: &str| {
        web.ask("_mine_get", fields! { "tgt" => tgt, "tgt_type" => kind, "fun" => "up" }).is_truthy()
    };
    assert!(guess("pillar", "password:hunter2"));
    for (kind, tgt) in [
        ("pillar", "password:h*"),
        ("pillar_pcre", "password:h.*"),
        ("compound", "I@password:h*"),
        ("compound", "J@password:h.*"),
    ] {
        assert!(!guess(kind, tgt), "{tgt}");
    }
    site.write("pillar/all.sls", "{% set secrets = {'db': hunter2.x} %}\n");
    let failed = web.ask("_pillar", claims()).to_string();
    assert!(failed.contains("Rendering SLS 'all' failed") && !failed.contains("hunter2"), "{failed}");
    assert!(site.log().contains("all.sls"));
}

#[test]
fn replies_and_jobs_are_signed_and_bound_to_their_recipient() {
    let (site, mut web, mut db) = pair("");
    let master = KEYS[0].public();
    let [first, second] = [(); 2].map(|()| SignIn::new(&web.me, Some(&master), None).unwrap());
    let welcome = web.connection.request(first.message.bytes()).unwrap();
    assert!(first.finish(&web.me, Some(&master), &welcome).is_ok());
    assert!(
        second.finish(&web.me, Some(&master), &welcome).is_err()
            && first.finish(&db.me, Some(&master), &welcome).is_err()
    );

    let [first, second] =
        [(); 2].map(|()| web.credentials.request(&web.me, "_pillar", fields! { "grains" => packed! {} }));
    let pillar = web.connection.request(first.message.bytes()).unwrap();
    assert!(web.credentials.open_pillar(&web.me, &first, &pillar).unwrap().is_some());
    assert!(
        web.credentials.open_pillar(&web.me, &second, &pillar).is_err()
            && db.credentials.open_pillar(&db.me, &first, &pillar).is_err()
    );

    // One that only claims web's id gets what it cannot open, and db gets nothing at all.
    let (_impostor, _) = (subscribe(&site, "web"), site.send(&["web", "test.echo"]));
    let publish = web.next_publish().unwrap();
    assert!(web.credentials.open_publish(true, &publish).unwrap().is_some());
    assert!(db.credentials.open_publish(true, &publish).unwrap().is_none());
    site.send(&["db", "test.ping"]);
    assert_eq!(db.next_job().0, "test.ping");
}

#[test]
fn all_failures_to_open_look_alike_and_nothing_chosen_is_signed() {
    let (_site, mut web, _) = pair("");
    let sound = web.forge(fields! {}, fields! {});
    let sealed = sound.view().field("load").as_bytes().unwrap();
    let flipped = [0, 20, sealed.len() - 33, sealed.len() - 1]
        .map(|at| Vec::from_iter(sealed.iter().enumerate().map(|(own, byte)| byte ^ u8::from(own == at))));
    let others = [
        Vec::new(),
        sealed[..48].to_vec(),
        Secret::generate().seal(b"", sound.view()),
        web.credentials.session.seal(b"", View::NIL),
    ];
    for load in flipped.into_iter().chain(others) {
        assert!(web.is_refused(&web.forge(fields! {}, fields! { "load" => Raw(&load) })));
    }

    let attempt = SignIn::new(&web.me, None, None).unwrap().message;
    let mut welcome = |token: &[u8]| {
        let load = Map::without(attempt.view().field("load"), &[])
            .with("token", Raw(token))
            .with("aes", "chosen")
            .with("sig", "chosen");
        let reply =
            web.connection.request(packed! { "enc" => "clear", "version" => 3, "load" => load }.bytes()).unwrap();
        let signed = View::parse(View::parse(&reply).unwrap().field("load").as_bytes().unwrap()).unwrap();
        (signed.get("token").is_some(), signed.field("sig").to_packed())
    };
    let (echoed, signature) = welcome(&KEYS[0].public().wrap_key(Hash::Sha1, b"chosen").unwrap());
    assert!(echoed);
    for broken in [&[0; 256][..], &[0xff; 256], &[1; 7]] {
        assert_eq!(welcome(broken), (false, signature.clone()));
    }
}

#[test]
fn a_minion_reaches_its_peers_only_as_far_as_it_is_granted() {
    let job = |function: &str, tgt: &str| fields! { "fun" => function, "arg" => [(); 0], "tgt" => tgt, "ret" => "" };
    let (site, mut web, _) = pair("");
    assert_eq!(
        [web.ask("minion_pub", job("test.ping", "*")), web.ask("minion_runner", job("manage.present", ""))],
        [data("{}"), data("{}")]
    );
    assert_eq!(site.metric("jobs_total"), 0);

    let (site, mut web, mut db) =
        pair("peer: {we: ['.*'], web: [{db: [test.ping]}]}\npeer_run: {web: [manage.present]}");
    for (function, tgt) in [("cmd.run", "db"), ("test.ping", "*"), ("test.ping,cmd.run", "db")] {
        assert_eq!(web.ask("minion_pub", job(function, tgt)), data("{}"), "{function} {tgt}");
    }
    assert_eq!(db.ask("minion_pub", job("test.ping", "db")), data("{}"));
    let jid = path::get(&web.ask("minion_pub", job("test.ping", "db")), "jid", ":").unwrap().to_string();
    assert!(db.next_job().1 == jid && db.answer(&jid, "pong"));
    assert_eq!(web.ask("pub_ret", fields! { "jid" => jid }), data(r#"{"db": {"retcode": 0, "ret": "pong"}}"#));
    assert_eq!(db.ask("pub_ret", fields! { "jid" => jid }), data("{}"));
    assert_eq!(web.ask("pub_ret", fields! { "jid" => site.send(&["web", "test.ping"]) }), data("{}"));
    assert_eq!(web.ask("minion_runner", job("manage.present", "")), data(r#"["db", "web"]"#));
    assert_eq!(web.ask("minion_runner", job("cache.pillar", "")), data("{}"));
}
