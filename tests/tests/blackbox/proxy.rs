//! Reaching the hub through an HTTP proxy.

use std::sync::{Arc, Mutex};

use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::support::{Hub, Mock, Tls, Workspace, block_on};

#[test]
fn mutual_tls_goes_through_a_tunnel() {
    let Tls { hub, workspace, .. } = Tls::start("");
    let proxy = Proxy::to(&hub);
    workspace.configure(&format!("hub.proxy = 'http://{}'", proxy.address)).run("send move-in.xml").exits(0);
    assert!(proxy.first_head().starts_with(&format!("CONNECT {} HTTP/1.1\r\n", authority(&hub))));
    assert_eq!(hub.id_pattern(), "A");
}

#[test]
fn one_service_can_have_a_proxy_of_its_own() {
    let hub = Hub::start("");
    let proxy = Proxy::to(&hub);
    let workspace = Workspace::new(hub.url());
    workspace.configure(&format!("services.TMR.proxy = 'http://{}'", proxy.address));
    workspace.run("send move-in.xml").exits(0);
    assert!(proxy.heads.lock().unwrap().is_empty());
    workspace.run("send tmr.xml").exits(0);
    assert!(proxy.first_head().lines().next().unwrap().contains(authority(&hub)));
    assert_eq!(hub.id_pattern(), "AB");
}

#[test]
fn a_refused_tunnel_is_a_connection_failure() {
    let Tls { hub, workspace, .. } = Tls::start("");
    let proxy = Mock::answering([Mock::html(407)]);
    let _sending = workspace.configure(&format!("hub.proxy = '{}'", proxy.url())).spawn("send move-in.xml");
    let task = workspace.wait_for_task(|task| !task.outcomes().is_empty()).is("pending");
    assert_eq!(task.outcomes()[0], "connection-failure");
    assert!(task.of_attempts("detail")[0].contains("proxy"), "{task}");
    assert_eq!(hub.id_pattern(), "");
}

/// Passes every connection on to one hub, and keeps the head of its first request.
struct Proxy {
    address: String,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    fn to(hub: &Hub) -> Self {
        block_on(async {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let proxy = Self { address: listener.local_addr().unwrap().to_string(), heads: Arc::default() };
            let (hub, heads) = (authority(hub).to_owned(), proxy.heads.clone());
            tokio::spawn(async move {
                while let Ok((client, _)) = listener.accept().await {
                    tokio::spawn(relay(client, hub.clone(), heads.clone()));
                }
            });
            proxy
        })
    }

    fn first_head(&self) -> String {
        self.heads.lock().unwrap()[0].clone()
    }
}

async fn relay(mut client: TcpStream, hub: String, heads: Arc<Mutex<Vec<String>>>) -> io::Result<()> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(client.read_u8().await?.into());
    }
    heads.lock().unwrap().push(head.clone());
    let mut hub = TcpStream::connect(hub).await?;
    if head.starts_with("CONNECT ") {
        client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?;
    } else {
        hub.write_all(head.as_bytes()).await?;
    }
    io::copy_bidirectional(&mut client, &mut hub).await.map(drop)
}

fn authority(hub: &Hub) -> &str {
    hub.url().split_once("://").unwrap().1
}
