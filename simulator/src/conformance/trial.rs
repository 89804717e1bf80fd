//! Runs one case: a hub of its own, a folder, and the client.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use edsn_schemas::{Catalogue, Party};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::cases::{CASES, Case, Ending, Transport};
use super::client::{Client, Environment, read};
use super::ending::{self, Habit};
use super::evidence::{Arrival, Evidence};
use super::impostor::{Contact, Impostor};
use super::requests::Given;
use super::verdict::{self, Verdict};
use super::{Result, Suite, watch};
use crate::{Authority, Builder, Simulator};

const PFX_PASSWORD: &str = "simulator";

pub(super) struct Trials<'a> {
    suite: &'a Suite,
    catalogue: Arc<Catalogue>,
    habit: OnceCell<Habit>,
}

impl<'a> Trials<'a> {
    pub(super) fn new(suite: &'a Suite, catalogue: Arc<Catalogue>) -> Self {
        Self { suite, catalogue, habit: OnceCell::new() }
    }

    pub(super) async fn judge(&self, case: &'static Case) -> Result<Verdict> {
        let started = Instant::now();
        let evidence = self.run(case).await?;
        let ending =
            Some(case.ending).filter(|_| !self.suite.service.as_ref().is_some_and(|service| service.wire_only));
        let mut problems = verdict::on_the_wire(case, &evidence);
        // After a wrong exchange, there is no right thing to say about it.
        if problems.is_empty() {
            problems = ending::outcomes(&evidence);
            problems.extend(ending.and_then(|ending| ending::status(ending, evidence.end)));
        }
        if problems.is_empty() && ending == Some(Ending::Exit(1)) {
            let habit = if evidence.reported().next().is_none() { Some(self.habit().await?) } else { None };
            problems.extend(ending::crash(&evidence.output, habit));
        }
        if self.suite.service.is_some()
            && evidence.connected()
            && (!problems.is_empty() || evidence.arrivals.is_empty())
        {
            let hub = self.hub().start().await?;
            watch::drain(&hub, self.suite.timing).await;
            hub.stop().await;
        }
        Ok(Verdict::of(case, ending, &evidence, problems, started.elapsed()))
    }

    /// From one more run of the first case, in which nothing goes wrong.
    async fn habit(&self) -> Result<Habit> {
        let observe = || async {
            let evidence = self.run(&CASES[0]).await?;
            let reports = evidence.reported().next().is_some();
            Ok(Habit { end: evidence.end, reports })
        };
        self.habit.get_or_try_init(observe).await.copied()
    }

    async fn run(&self, case: &Case) -> Result<Evidence> {
        let (suite, temporary, run) = (self.suite, tempfile::tempdir()?, fastrand::u32(10_000_000..100_000_000));
        let folder = temporary.path();
        let requests =
            case.requests.iter().zip(1..).map(|(request, number)| request.make(number, run, &self.catalogue));
        let given = requests.collect::<Result<Vec<_>>>()?;
        let mut client = Client { suite, environment: self.prepare(folder, &given)?, log: folder.join("output") };
        let mut hub = self.hub().script(suite.timing.scale(case.script).parse()?);
        if case.transport != Transport::Plain && suite.service.is_none() {
            let authority = issue_certificates(folder, &mut client.environment)?;
            hub = hub.tls(authority.issue_server(&["127.0.0.1", "localhost"])?, authority.identity().certificate_pem());
        }
        let (end, entries, contact) = if case.transport == Transport::UntrustedHub {
            let address = self.address();
            let identity = Authority::generate()?.issue_server(&[&address.ip().to_string(), "localhost"])?;
            let impostor = Impostor::start(address, &identity).await?;
            client.environment.push(("EDSN_URL", format!("https://{}", impostor.address).into()));
            (watch::at_impostor(&client, &impostor).await?, Vec::new(), impostor.stop().await)
        } else {
            let hub = hub.start().await?;
            client.environment.push(("EDSN_URL", hub.url().into()));
            (watch::at_hub(case, &client, &hub).await?, hub.stop().await.entries, Contact::None)
        };
        let arrivals = entries.into_iter().zip(1..).map(|(entry, number)| Arrival::of(entry, number, &given)).collect();
        let (outcomes, output) = (read(&folder.join("outcomes")), read(&client.log));
        Ok(Evidence { timing: suite.timing, given, arrivals, contact, end, outcomes, output })
    }

    fn address(&self) -> SocketAddr {
        self.suite.service.as_ref().map_or((Ipv4Addr::LOCALHOST, 0).into(), |service| service.listen)
    }

    fn hub(&self) -> Builder {
        let hub = Simulator::builder().catalogue(self.catalogue.clone()).listen(self.address());
        match self.suite.service.as_ref().and_then(|service| service.tls.clone()) {
            Some((identity, authority_pem)) => hub.tls(identity, authority_pem),
            None => hub,
        }
    }

    fn prepare(&self, folder: &Path, given: &[Given]) -> Result<Environment> {
        let [requests, attachments, state] = ["requests", "attachments", "state"].map(|name| folder.join(name));
        [&requests, &attachments, &state].into_iter().try_for_each(std::fs::create_dir)?;
        let manifest = given.iter().map(|given| given.write(&requests, &attachments)).collect::<Result<Value>>()?;
        let (party, timing) = (Party::example(), self.suite.timing);
        let mut environment: Environment = vec![
            ("EDSN_MANIFEST", manifest.to_string().into()),
            ("EDSN_REQUESTS", requests.into()),
            ("EDSN_STATE_DIR", state.into()),
            ("EDSN_OUTCOMES", folder.join("outcomes").into()),
            ("EDSN_RUN_ID", uuid::Uuid::new_v4().to_string().into()),
            ("EDSN_SENDER", party.id.to_string().into()),
            ("EDSN_ROLE", party.role.to_string().into()),
            ("EDSN_TIMEOUT_MS", timing.timeout.as_millis().to_string().into()),
            ("EDSN_RETRY_MS", timing.retry.as_millis().to_string().into()),
        ];
        if given.iter().any(|given| !given.attachments.is_empty()) {
            environment.push(("EDSN_ATTACHMENTS", attachments.into()));
        }
        if let Some(schemas) = &self.suite.schemas {
            environment.push(("EDSN_SCHEMAS", std::path::absolute(schemas)?.into()));
        }
        Ok(environment)
    }
}

fn issue_certificates(folder: &Path, environment: &mut Environment) -> Result<Authority> {
    let authority = Authority::generate()?;
    let party = authority.issue_party(&Party::example().id)?;
    for (variable, name, content) in [
        ("EDSN_CA", "ca.pem", authority.identity().certificate_pem().as_bytes()),
        ("EDSN_CERT", "party.pem", party.certificate_pem().as_bytes()),
        ("EDSN_KEY", "party.key", party.key_pem().as_bytes()),
        ("EDSN_PFX", "party.p12", &party.to_pkcs12(PFX_PASSWORD)?),
    ] {
        std::fs::write(folder.join(name), content)?;
        environment.push((variable, folder.join(name).into()));
    }
    environment.push(("EDSN_PFX_PASSWORD", PFX_PASSWORD.into()));
    Ok(authority)
}
