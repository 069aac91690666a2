//! Functions that talk to a server, against one that the test starts on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::thread::JoinHandle;

use natron_api::Args;
use natron_data::{Dict, Value, dict};

use crate::Minion;

/// Answers one request, and gives what it was sent.
fn serve_once(status: &'static str, body: &'static str) -> (String, JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/data", listener.local_addr().unwrap());
    let serve = move || {
        let (mut stream, mut request) = (BufReader::new(listener.accept().unwrap().0), String::new());
        while !request.ends_with("\r\n\r\n") {
            assert_ne!(stream.read_line(&mut request).unwrap(), 0);
        }
        let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        stream.by_ref().take(length.unwrap_or(0)).read_to_string(&mut request).unwrap();
        let head = format!("HTTP/1.1 {status}\r\nContent-Type: application/json\r\nContent-Length: {}", body.len());
        write!(stream.get_mut(), "{head}\r\n\r\n{body}").unwrap();
        request
    };
    (url, std::thread::spawn(serve))
}

#[test]
fn a_query_sends_its_parts_and_decodes_the_answer() {
    let (url, server) = serve_once("200 OK", r#"{"a": 1}"#);
    let args = Args::of([url])
        .with("method", "POST")
        .with("params", dict! { "q" => "a b&" })
        .with("data", dict! { "k" => "甲" });
    let args = args.with("username", "u").with("password", "p").with("decode", true).with("status", true);
    let answer = Minion::new(Dict::new()).run("http.query", args).unwrap();
    assert_eq!(answer, Value::from(dict! { "body" => r#"{"a": 1}"#, "status" => 200, "dict" => dict! { "a" => 1 } }));
    let request = server.join().unwrap();
    assert!(request.starts_with("POST /data?q=a+b%26 ") && request.ends_with("\r\n\r\nk=%E7%94%B2"), "{request}");
    assert!(request.contains("authorization: Basic dTpw"), "{request}");
}

#[test]
fn a_refusal_is_reported_and_a_header_cannot_hold_a_line_break() {
    let (minion, (url, server)) = (Minion::new(Dict::new()), serve_once("404 Not Found", "gone"));
    let smuggled = Args::of([&url]).with("header_dict", dict! { "Token" => "secret\r\nOther: 1" });
    assert!(!minion.run("http.query", smuggled).unwrap_err().to_string().contains("secret"));
    let answer = minion.run("http.query", Args::of([url])).unwrap();
    assert_eq!(answer, Value::from(dict! { "status" => 404, "error" => "HTTP 404: Not Found", "body" => "gone" }));
    assert!(!server.join().unwrap().contains("content-length"));
}

#[test]
fn a_download_and_a_directory_land_where_they_are_told() {
    let (minion, (url, _server)) = (Minion::new(Dict::new()), serve_once("200 OK", "content"));
    minion.write("site/conf/a.conf", "a");
    minion.write("site/config", "not under conf");
    let dest = minion.path("out").to_str().unwrap().to_owned();
    minion.run("cp.get_url", Args::of([url, format!("{dest}/")]).with("makedirs", true)).unwrap();
    assert_eq!(std::fs::read(minion.path("out/data")).unwrap(), b"content");
    let written = minion.run("cp.get_dir", Args::of(["salt://site/conf", &dest])).unwrap();
    assert_eq!(written, Value::from(vec![format!("{dest}/conf/a.conf")]));
}

#[test]
fn a_listening_port_is_reached_and_listed() {
    let (minion, listener) = (Minion::new(Dict::new()), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = listener.local_addr().unwrap();
    let answer =
        minion.run("network.connect", Args::of(["127.0.0.1"]).with("port", u32::from(address.port()))).unwrap();
    assert!(answer.as_dict().unwrap().flag("result"), "{answer}");
    let sockets = minion.run("network.netstat", Args::default()).unwrap().to_vec().unwrap();
    let is_ours = |socket: &&Dict| socket.get("local-address") == Some(address.to_string().into());
    let listening = sockets.iter().filter_map(Value::as_dict).find(is_ours).unwrap();
    assert_eq!(listening.get("state").unwrap(), "LISTEN");
    assert!(listening.get_str("program").unwrap().starts_with(&format!("{}/", std::process::id())));
}

#[test]
fn a_name_cannot_pass_for_an_option() {
    for function in ["network.ping", "network.get_route", "dig.TXT"] {
        let said = Minion::new(Dict::new()).run(function, Args::of(["-h"])).unwrap_err().to_string();
        assert!(said.contains("is not a host name"), "{said}");
    }
}
