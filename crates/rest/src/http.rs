//! HTTP/1.1, with one request to a connection.

use std::io::{self, BufRead, BufReader, Read, Write};

use natron_data::{dict, json, posix};

/// For the request line and the headers together.
const MAX_HEAD: u64 = 64 << 10;
const MAX_HEADERS: usize = 100;

/// A status that is not a success, and why.
#[derive(Debug)]
pub(crate) struct Refused(pub u16, pub String);

pub(crate) fn refuse<T>(status: u16, reason: impl ToString) -> Result<T, Refused> {
    Err(Refused(status, reason.to_string()))
}

impl From<io::Error> for Refused {
    fn from(_: io::Error) -> Self {
        Self(408, "the request did not arrive whole in time".to_owned())
    }
}

#[derive(Debug)]
pub(crate) struct Request {
    pub method: String,
    /// Its parts, decoded.
    pub path: Vec<String>,
    pub has_query: bool,
    /// The names are in the form `Content-Type`.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

fn title_case(name: &str) -> String {
    let starts = [true].into_iter().chain(name.chars().map(|letter| !letter.is_ascii_alphabetic()));
    let cased =
        |(letter, starts): (char, bool)| if starts { letter.to_ascii_uppercase() } else { letter.to_ascii_lowercase() };
    name.chars().zip(starts).map(cased).collect()
}

impl Request {
    pub fn read(stream: &mut (impl Read + Write), max_body: usize) -> Result<Self, Refused> {
        let mut reader = BufReader::new(stream);
        let mut request = Self::read_head(&mut reader)?;
        let too_large = || Refused(413, format!("the body is past `max_request_body_size`, {max_body} bytes"));
        let lengths = Vec::from_iter(request.all("Content-Length").map(|length| length.parse::<u64>().ok()));
        let length = match (request.header("Transfer-Encoding"), &lengths[..]) {
            (None, []) => Some(0),
            (None, [Some(length)]) if *length > max_body as u64 => return Err(too_large()),
            (None, [Some(length)]) => Some(*length),
            (Some(coding), []) if coding.eq_ignore_ascii_case("chunked") => None,
            _ => return refuse(400, "the length of the body is not clear"),
        };
        if request.header("Expect").is_some_and(|wish| wish.eq_ignore_ascii_case("100-continue")) {
            reader.get_mut().write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
            reader.get_mut().flush()?;
        }
        match length {
            Some(length) => read_exactly(&mut reader, length, &mut request.body)?,
            None => loop {
                let size = chunk_size(&mut reader)?;
                if size > (max_body - request.body.len()) as u64 {
                    return Err(too_large());
                } else if size == 0 {
                    break;
                }
                read_exactly(&mut reader, size, &mut request.body)?;
                read_exactly(&mut reader, 2, &mut Vec::new())?;
            },
        }
        Ok(request)
    }

    fn read_head(reader: &mut impl BufRead) -> Result<Self, Refused> {
        let (mut head, mut reader) = (Vec::new(), reader.take(MAX_HEAD));
        while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
            match reader.read_until(b'\n', &mut head)? {
                0 if reader.limit() == 0 => {
                    return refuse(431, format!("the headers are past the limit of {MAX_HEAD} bytes"));
                }
                0 => return refuse(400, "the request ends in its headers"),
                _ => {}
            }
        }
        let mut places = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut parsed = httparse::Request::new(&mut places);
        if !parsed.parse(&head).is_ok_and(|status| status.is_complete()) {
            return refuse(400, "this is not HTTP");
        }
        let target = parsed.path.unwrap_or_default();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let header =
            |own: &httparse::Header<'_>| (title_case(own.name), String::from_utf8_lossy(own.value).trim().to_owned());
        Ok(Self {
            method: parsed.method.unwrap_or_default().to_owned(),
            path: path.split('/').filter(|part| !part.is_empty()).map(posix::url_unquote).collect(),
            has_query: !query.is_empty(),
            headers: parsed.headers.iter().map(header).collect(),
            body: Vec::new(),
        })
    }

    fn all(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.headers.iter().filter(move |(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    pub fn header(&self, name: &'static str) -> Option<&str> {
        self.all(name).next()
    }

    /// The token in its header, or else in its cookie.
    pub fn token(&self) -> Option<&str> {
        let cookie =
            || self.all("Cookie").flat_map(|all| all.split(';')).find_map(|own| own.trim().strip_prefix("session_id="));
        self.header("X-Auth-Token").filter(|token| !token.is_empty()).or_else(cookie)
    }
}

fn read_exactly(reader: &mut impl Read, length: u64, out: &mut Vec<u8>) -> Result<(), Refused> {
    if reader.take(length).read_to_end(out)? as u64 == length { Ok(()) } else { refuse(400, "the body is cut short") }
}

fn chunk_size(reader: &mut impl BufRead) -> Result<u64, Refused> {
    let mut line = Vec::new();
    reader.take(1024).read_until(b'\n', &mut line)?;
    match httparse::parse_chunk_size(&line) {
        Ok(httparse::Status::Complete((_, size))) => Ok(size),
        _ => refuse(400, "a chunk of the body has no size"),
    }
}

pub(crate) struct Response {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    /// With none, the caller writes it in chunks.
    pub body: Option<Vec<u8>>,
}

impl From<Refused> for Response {
    fn from(Refused(status, reason): Refused) -> Self {
        let body = json::dump(
            &dict! { "status" => u32::from(status), "return" => reason }.into(),
            &json::DumpOptions::default(),
        );
        Self::new(status, "application/json", body.unwrap_or_default().into_bytes())
    }
}

impl Response {
    pub fn new(status: u16, content_type: &str, body: Vec<u8>) -> Self {
        Self { status, headers: vec![("Content-Type", content_type.to_owned())], body: Some(body) }
    }

    /// The value must have no line break.
    pub fn with(mut self, header: &'static str, value: impl ToString) -> Self {
        self.headers.push((header, value.to_string()));
        self
    }

    pub fn write(&self, stream: &mut impl Write) -> io::Result<()> {
        let reason = ::http::StatusCode::from_u16(self.status).ok().and_then(|status| status.canonical_reason());
        let length = self
            .body
            .as_ref()
            .map_or_else(|| "Transfer-Encoding: chunked".into(), |body| format!("Content-Length: {}", body.len()));
        let headers = String::from_iter(self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        // Pages of any origin may call with a token of their own, but never with the user's cookie.
        let head = format!(
            "HTTP/1.1 {} {}\r\n{headers}{length}\r\nConnection: close\r\nCache-Control: no-store\r\n\
            Access-Control-Allow-Origin: *\r\n\r\n",
            self.status,
            reason.unwrap_or_default(),
        );
        stream.write_all(&[head.as_bytes(), self.body.as_deref().unwrap_or_default()].concat())?;
        stream.flush()
    }
}

/// Sends a part of a body at once. An empty one ends it.
pub(crate) fn write_chunk(stream: &mut impl Write, text: &str) -> io::Result<()> {
    stream.write_all(format!("{:x}\r\n{text}\r\n", text.len()).as_bytes())?;
    stream.flush()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn read(text: &str) -> Result<Request, Refused> {
        Request::read(&mut io::Cursor::new(text.as_bytes().to_vec()), 8)
    }

    #[test]
    fn a_body_is_read_whole_or_refused() {
        let outcome =
            |rest: &str| read(&format!("POST /a%20b//c?d HTTP/1.1\r\n{rest}")).map(|own| own.body).map_err(|own| own.0);
        assert_eq!(outcome("content-length: 2\r\n\r\nabc"), Ok(b"ab".to_vec()));
        assert_eq!(outcome("Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\n"), Ok(b"abc".to_vec()));
        assert_eq!(outcome("Transfer-Encoding: chunked\r\n\r\n5\r\nabcde\r\n5\r\nabcde\r\n0\r\n\r\n"), Err(413));
        assert_eq!(outcome("Content-Length: 9\r\n\r\n"), Err(413));
        assert_eq!(outcome("Content-Length: 5\r\n\r\nab"), Err(400));
        assert_eq!(outcome("Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"), Err(400));
        assert_eq!(outcome(&format!("Long: {}\r\n\r\n", "x".repeat(70_000))), Err(431));
        assert_eq!(read("GET /a%20b//c?d HTTP/1.1\r\n\r\n").unwrap().path, ["a b", "c"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn no_request_passes_the_limit(
            text in "POST /[a%0-9/?]{0,6} HTTP/1.1\r\n(Content-Length: -?[0-9]{1,22}\r\n|Transfer-Encoding: chunked\r\n){0,2}\r\n([0-9a-f]{1,18}\r\n.{0,9}\r\n){0,4}"
        ) {
            prop_assert!(read(&text).ok().is_none_or(|request| request.body.len() <= 8));
        }
    }
}
