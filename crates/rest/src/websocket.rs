//! `/ws`: events over a WebSocket, in the words of Salt's.

use futures_util::{SinkExt, StreamExt};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc::Receiver;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Message, Result};

use crate::http::{Refused, Request, Response, refuse};

/// A client has nothing to say but that it is ready.
const MAX_MESSAGE: usize = 4 << 10;

pub(crate) fn handshake(request: &Request) -> Result<Response, Refused> {
    let is_upgrade = request.header("Upgrade").is_some_and(|name| name.eq_ignore_ascii_case("websocket"))
        && request.header("Sec-Websocket-Version") == Some("13");
    let Some(key) = request.header("Sec-Websocket-Key").filter(|_| is_upgrade) else {
        return refuse(400, "this path takes only a WebSocket, of version 13");
    };
    let response = Response { status: 101, headers: Vec::new(), body: Vec::new() };
    Ok((response.with("Upgrade", "websocket").with("Connection", "Upgrade"))
        .with("Sec-WebSocket-Accept", derive_accept_key(key.as_bytes())))
}

/// Sends each event once the client is ready, until either ends. `early` came with the request.
pub(crate) async fn serve(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    early: Vec<u8>,
    mut events: Receiver<String>,
) -> Result<()> {
    let limit = Some(MAX_MESSAGE);
    let config = WebSocketConfig::default().read_buffer_size(MAX_MESSAGE).max_message_size(limit).max_frame_size(limit);
    let mut socket = WebSocketStream::from_partially_read(stream, early, Role::Server, Some(config)).await;
    let mut is_ready = false;
    loop {
        tokio::select! {
            message = socket.next() => match message.transpose()? {
                Some(message @ (Message::Text(_) | Message::Binary(_))) => {
                    is_ready |= message.into_data() == "websocket client ready";
                    socket.send(Message::text("server received message")).await?;
                }
                Some(_) => socket.flush().await?,
                None => return Ok(()),
            },
            event = events.recv(), if is_ready => match event {
                Some(event) => socket.send(Message::text(event)).await?,
                None => return socket.close(None).await,
            },
        }
    }
}
