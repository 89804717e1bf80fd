//! wiremock, as a peer that shares no code with the gateway or the simulator.

use std::sync::atomic::{AtomicUsize, Ordering};

use edsn_schemas::soap;
use wiremock::{MockServer, MockServerBuilder, Request, Respond, ResponseTemplate, matchers};

use super::{block_on, hub};

pub struct Mock(MockServer);

impl Mock {
    /// Gives these answers in turn, and then keeps giving the last.
    pub fn answering(answers: impl Into<Vec<ResponseTemplate>>) -> Self {
        let (answers, count) = (answers.into(), AtomicUsize::new(0));
        Self::with(move |_: &Request| answers[count.fetch_add(1, Ordering::Relaxed).min(answers.len() - 1)].clone())
    }

    pub fn with(responder: impl Respond + 'static) -> Self {
        Self::start(MockServer::builder(), responder)
    }

    /// For more requests than can be kept.
    pub fn unrecorded(responder: impl Respond + 'static) -> Self {
        Self::start(MockServer::builder().disable_request_recording(), responder)
    }

    fn start(builder: MockServerBuilder, responder: impl Respond + 'static) -> Self {
        block_on(async {
            let server = builder.start().await;
            wiremock::Mock::given(matchers::any()).respond_with(responder).mount(&server).await;
            Self(server)
        })
    }

    /// An answer with SOAP's content type.
    pub fn xml(status: u16, body: impl Into<Vec<u8>>) -> ResponseTemplate {
        ResponseTemplate::new(status).set_body_raw(body.into(), soap::CONTENT_TYPE)
    }

    /// A maintenance page.
    pub fn html(status: u16) -> ResponseTemplate {
        ResponseTemplate::new(status).set_body_raw("<!DOCTYPE html><html><p>Onderhoud&nbsp;<br></html>", "text/html")
    }

    pub fn url(&self) -> String {
        self.0.uri()
    }

    pub fn requests(&self) -> Vec<Request> {
        block_on(self.0.received_requests()).unwrap()
    }

    /// As [`super::Hub::id_pattern`].
    #[track_caller]
    pub fn id_pattern(&self) -> String {
        hub::id_pattern(self.requests().iter().map(|request| request.body.as_slice()))
    }
}
