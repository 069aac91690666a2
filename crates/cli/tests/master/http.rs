//! The two HTTP servers: connections are kept alive, and requests are held to the limits.

use std::io::{self, Write};
use std::net::TcpStream;
use std::process::Stdio;

use crate::site::{Running, Site, eventually, free_port};

/// All that a server says to some bytes, up to where it closes the connection.
fn exchange(port: u16, requests: &str) -> String {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    stream.write_all(requests.as_bytes()).unwrap();
    io::read_to_string(stream).unwrap()
}

fn twice(path: &str) -> String {
    format!("GET {path} HTTP/1.1\r\n\r\nGET {path} HTTP/1.1\r\nConnection: close\r\n\r\n")
}

#[test]
fn metrics_keep_a_connection_alive() {
    let site = Site::start("");
    eventually(|| TcpStream::connect(("127.0.0.1", site.metrics_port)).is_ok());
    assert_eq!(exchange(site.metrics_port, &twice("/metrics")).matches("\nnatron_jobs_total 0").count(), 2);
    assert_eq!(exchange(site.metrics_port, &twice("/other")).matches("HTTP/1.1 404").count(), 2);
}

#[test]
fn the_api_keeps_a_connection_alive_and_reads_a_body_whole_or_refuses_it() {
    let port = free_port();
    let site = Site::new(&format!(
        "rest_cherrypy: {{host: 127.0.0.1, port: {port}, disable_ssl: true, max_request_body_size: 8}}"
    ));
    let _api = Running(site.command("api", &[]).stderr(Stdio::null()).spawn().unwrap());
    eventually(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
    assert_eq!(exchange(port, &twice("/")).matches("Welcome").count(), 2);

    let chunked = "Transfer-Encoding: chunked\r\n\r\n";
    for (rest, status) in [
        ("Content-Length: 2\r\n\r\n[]".to_owned(), 200),
        (format!("{chunked}1\r\n[\r\n1\r\n]\r\n0\r\n\r\n"), 200),
        (format!("{chunked}5\r\n[    \r\n5\r\n    ]\r\n0\r\n\r\n"), 413),
        (format!("{chunked}nonsense\r\n"), 400),
        (format!("Content-Length: 500000\r\n\r\n{}", " ".repeat(500_000)), 413),
        ("Content-Length: 2\r\nContent-Length: 3\r\n\r\n[] ".to_owned(), 400),
        (format!("Long: {}\r\n\r\n", "x".repeat(200_000)), 431),
    ] {
        let request = format!("POST /run HTTP/1.1\r\nConnection: close\r\nContent-Type: application/json\r\n{rest}");
        let response = exchange(port, &request);
        assert!(response.starts_with(&format!("HTTP/1.1 {status}")), "{rest:.60}: {response}");
    }
}
