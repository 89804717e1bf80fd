//! What lets a data connection resume the TLS session of its login, which servers demand.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rustls::NamedGroup;
use rustls::client::{ClientSessionStore, Tls12ClientSessionValue, Tls13ClientSessionValue};
use rustls::pki_types::ServerName;

const MAX_TICKETS: usize = 8;

/// For one login, and so for one server.
#[derive(Debug, Default)]
pub struct Tickets(Mutex<Held>);

#[derive(Debug, Default)]
struct Held {
    group: Option<NamedGroup>,
    tls12: Option<Tls12ClientSessionValue>,
    /// `None` until the server gives one.
    tls13: Option<Vec<Tls13ClientSessionValue>>,
}

impl Tickets {
    /// A TLS 1.3 ticket works once, and ProFTPD gives no new one for an upload.
    pub fn are_spent(&self) -> bool {
        self.held().tls13.as_ref().is_some_and(Vec::is_empty)
    }

    fn held(&self) -> MutexGuard<'_, Held> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ClientSessionStore for Tickets {
    fn set_kx_hint(&self, _: ServerName<'static>, group: NamedGroup) {
        self.held().group = Some(group);
    }

    fn kx_hint(&self, _: &ServerName<'_>) -> Option<NamedGroup> {
        self.held().group
    }

    fn set_tls12_session(&self, _: ServerName<'static>, session: Tls12ClientSessionValue) {
        self.held().tls12 = Some(session);
    }

    fn tls12_session(&self, _: &ServerName<'_>) -> Option<Tls12ClientSessionValue> {
        self.held().tls12.clone()
    }

    fn remove_tls12_session(&self, _: &ServerName<'static>) {
        self.held().tls12 = None;
    }

    fn insert_tls13_ticket(&self, _: ServerName<'static>, ticket: Tls13ClientSessionValue) {
        let mut held = self.held();
        let tickets = held.tls13.get_or_insert_default();
        tickets.insert(0, ticket);
        tickets.truncate(MAX_TICKETS);
    }

    fn take_tls13_ticket(&self, _: &ServerName<'static>) -> Option<Tls13ClientSessionValue> {
        self.held().tls13.as_mut().filter(|tickets| !tickets.is_empty()).map(|tickets| tickets.remove(0))
    }
}
