"""mocks.py CERTIFICATE KEY: stand-ins on loopback for Elasticsearch, PagerDuty and a PECL channel with one package."""

import io
import json
import ssl
import sys
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CHANNEL = """<?xml version="1.0"?><channel version="1.0" xmlns="http://pear.php.net/channel-1.0">
<name>localhost</name><summary>Local</summary><servers><primary><rest>
<baseurl type="REST1.0">http://localhost/rest/</baseurl></rest></primary></servers></channel>"""
PACKAGE = """<?xml version="1.0"?><package version="2.0" xmlns="http://pear.php.net/dtd/package-2.0">
<name>greeting</name><channel>localhost</channel><summary>Greets</summary><description>Greets</description>
<lead><name>Test</name><user>test</user><email>test@example.com</email><active>yes</active></lead><date>2020-01-01</date>
<version><release>1.0.0</release><api>1.0.0</api></version><stability><release>stable</release><api>stable</api></stability>
<license>MIT</license><notes>First</notes><contents><dir name="/"><file name="greeting.php" role="php"/></dir></contents>
<dependencies><required><php><min>5.0.0</min></php><pearinstaller><min>1.4.0</min></pearinstaller></required></dependencies>
<phprelease/></package>"""


def archive() -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", format=tarfile.USTAR_FORMAT) as tar:
        for name, text in (("package.xml", PACKAGE), ("greeting-1.0.0/greeting.php", "<?php")):
            member = tarfile.TarInfo(name)
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


PAGES = {
    "/channel.xml": CHANNEL.encode(),
    "/rest/p/greeting/info.xml": b"<p><n>greeting</n><c>localhost</c></p>",
    "/rest/r/greeting/allreleases.xml": b"<a><p>greeting</p><c>localhost</c><r><v>1.0.0</v><s>stable</s></r></a>",
    "/rest/r/greeting/1.0.0.xml": b'<r><p href="">greeting</p><c>localhost</c><v>1.0.0</v><st>stable</st><g>http://localhost/greeting</g></r>',
    "/rest/r/greeting/package.1.0.0.xml": PACKAGE.encode(),
    "/rest/r/greeting/deps.1.0.0.txt": b'a:1:{s:8:"required";a:0:{}}',
    "/greeting.tgz": archive(),
}
# Each write, in order, so that a second one shows.
written: list[tuple[str, dict[str, object]]] = []


class Handler(BaseHTTPRequestHandler):
    def reply(self, status: int, body: object) -> None:
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/xml" if self.path.endswith(".xml") else "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.send_header("X-Elastic-Product", "Elasticsearch")
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content)

    def body(self) -> dict[str, object]:
        return dict(json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}"))

    def do_GET(self) -> None:
        self.body()
        path = self.path.partition("?")[0]
        stored = [body for own, body in written if own == path]
        if path in PAGES:
            self.reply(200, PAGES[path])
        elif path == "/":
            self.reply(200, {"version": {"number": "7.17.0", "build_flavor": "default"}})
        elif path == "/written":
            self.reply(200, " ".join(sorted(own for own, _ in written)).encode() + b"\n")
        elif path == "/api/v1/users":
            self.reply(200, {"users": [{"id": "1", **user} for user in stored]})
        else:
            self.reply(200 if stored else 404, {path.rpartition("/")[2]: stored[0]} if stored else {})

    def do_PUT(self) -> None:
        written.append((self.path.partition("?")[0], self.body()))
        self.reply(200, {"acknowledged": True, "shards_acknowledged": True})

    do_HEAD, do_POST = do_GET, do_PUT

    def log_message(self, *_: object) -> None:
        pass


def main() -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sys.argv[1], sys.argv[2])
    for port in (80, 443, 9200):
        server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        if port == 443:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever).start()


if __name__ == "__main__":
    main()
