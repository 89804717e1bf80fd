//! A client that writes HTTP by hand, so that it sees exactly what the socket does.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use edsn_schemas::{Catalogue, Element, Fault, Operation, Party, Stamp, soap};
use edsn_simulator::{Effect, Simulator};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

#[derive(Clone)]
pub struct Request {
    pub operation: Arc<Operation>,
    pub path: String,
    pub soap_action: String,
    pub message: Element,
}

pub async fn simulator(script: &str) -> Simulator {
    Simulator::builder().script(script.parse().unwrap()).start().await.unwrap()
}

pub fn effects(simulator: &Simulator) -> Vec<Effect> {
    simulator.ledger().entries.iter().map(|entry| entry.effect).collect()
}

pub fn steps(simulator: &Simulator) -> Vec<String> {
    simulator.ledger().entries.iter().map(|entry| entry.step.to_string()).collect()
}

/// A simulator, or the address of a session.
pub trait Hub {
    fn address(&self) -> SocketAddr;
}

impl Hub for Simulator {
    fn address(&self) -> SocketAddr {
        Simulator::address(self)
    }
}

impl Hub for SocketAddr {
    fn address(&self) -> SocketAddr {
        *self
    }
}

impl Request {
    pub fn new(operation: &str) -> Self {
        Self::of(Catalogue::bundled().operation(operation, None).unwrap())
    }

    pub fn of(operation: Arc<Operation>) -> Self {
        let mut message = operation.request().sample();
        Stamp::new(&Party::example()).apply(operation.request(), &mut message);
        Self { path: operation.path().into(), soap_action: operation.soap_action().into(), operation, message }
    }

    pub fn with(mut self, field: &str, value: &str) -> Self {
        self.message.ensure(&self.operation.request().path_to(field).unwrap()).text = value.into();
        self
    }

    pub fn head(&self, extra: &str) -> String {
        let Self { path, soap_action, .. } = self;
        let length = self.body().len();
        format!("POST {path} HTTP/1.1\r\nSOAPAction: \"{soap_action}\"\r\nContent-Length: {length}\r\n{extra}\r\n")
    }

    pub fn body(&self) -> String {
        soap::envelope(&self.message)
    }

    pub async fn start(&self, simulator: &impl Hub) -> io::Result<TcpStream> {
        write(simulator, &(self.head("Connection: close\r\n") + &self.body())).await
    }

    /// The whole HTTP response.
    pub async fn send(&self, simulator: &impl Hub) -> io::Result<String> {
        read_all(self.start(simulator).await?).await
    }

    pub async fn reply(&self, simulator: &impl Hub) -> Element {
        match self.call(simulator).await {
            soap::Body::Message(message) => message,
            soap::Body::Fault(fault) => panic!("{}: {fault}", self.operation.name()),
        }
    }

    pub async fn fault(&self, simulator: &impl Hub) -> Fault {
        match self.call(simulator).await {
            soap::Body::Fault(fault) => fault,
            soap::Body::Message(message) => panic!("not a fault: {}", message.to_xml()),
        }
    }

    pub async fn call(&self, simulator: &impl Hub) -> soap::Body {
        let response = self.send(simulator).await.unwrap();
        let content_type = response.lines().find_map(|line| line.strip_prefix("content-type: ")).unwrap();
        let parts = edsn_schemas::Package::read(content_type, body_of(&response).to_owned().into()).unwrap();
        soap::open(Element::parse(&parts.envelope).unwrap()).unwrap()
    }
}

pub async fn write(simulator: &impl Hub, text: &str) -> io::Result<TcpStream> {
    let mut stream = TcpStream::connect(simulator.address()).await?;
    stream.write_all(text.as_bytes()).await?;
    Ok(stream)
}

/// The whole response to a request that starts with `line`, such as `GET /`.
pub async fn http(simulator: &impl Hub, line: &str, headers: &str, body: &str) -> String {
    let (host, length) = (simulator.address(), body.len());
    let head = format!("{line} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\nContent-Length: {length}\r\n{headers}");
    read_all(write(simulator, &format!("{head}\r\n{body}")).await.unwrap()).await.unwrap()
}

pub async fn read_all(mut stream: TcpStream) -> io::Result<String> {
    let mut response = String::new();
    stream.read_to_string(&mut response).await?;
    Ok(response)
}

pub fn body_of(response: &str) -> &str {
    response.split_once("\r\n\r\n").unwrap().1
}

pub async fn ask(simulator: &impl Hub, line: &str, body: &str) -> Value {
    let response = http(simulator, line, "", body).await;
    assert!(response.starts_with("HTTP/1.1 200"), "{response}");
    serde_json::from_str(body_of(&response)).unwrap()
}
