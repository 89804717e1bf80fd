//! A market with three connections, and the parties in it.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use edsn_schemas::{Catalogue, Element, Origin, Rejection};
use edsn_simulator::{Builder, Simulator};

use crate::client::{Request, ask};

/// The party of every sample.
pub const US: &str = "8719999000015";
pub const RIVAL: &str = "8719999000022";
pub const GRID: &str = "8719999000039";
pub const STRANGER: &str = "8719999000053";
/// The connection of every sample.
pub const HOME: &str = "871999900000000011";
pub const GAS: &str = "871999900000000028";
pub const OLD_METER: &str = "871999900000000035";
pub const UNLISTED: &str = "871999900000000042";

pub struct Market {
    pub simulator: Simulator,
    catalogue: Arc<Catalogue>,
}

/// Runs each scenario with the bundled services and with EDSN's own.
macro_rules! with_both_catalogues {
    ($($scenario:ident),* $(,)?) => {$(
        mod $scenario {
            #[tokio::test]
            async fn bundled() {
                super::$scenario(edsn_schemas::Catalogue::bundled()).await;
            }

            #[tokio::test]
            #[ignore = "needs xmllint, and EDSN's schemas in EDSN_OFFICIAL_SCHEMAS"]
            async fn official() {
                super::$scenario($crate::support::official()).await;
            }
        }
    )*};
}
pub(crate) use with_both_catalogues;

pub fn official() -> Catalogue {
    let folder = std::env::var_os("EDSN_OFFICIAL_SCHEMAS").expect("set EDSN_OFFICIAL_SCHEMAS");
    // The newer services lie in `more`, beside it.
    let catalogue = Catalogue::load(&Path::new(&folder).join("..")).unwrap();
    assert!(matches!(catalogue.service("Subscriptions").unwrap().origin(), Origin::File(_)));
    catalogue
}

pub fn seeded() -> Builder {
    let address = "{ postcode = '3811 ab', house_number = 7, street = 'Lange Gracht', city = 'Amersfoort' }";
    let register = format!(
        "suppliers = ['{US}', '{RIVAL}']
         connection = [
             {{ ean = '{HOME}', grid_operator = '{GRID}', supplier = '{RIVAL}', address = {address} }},
             {{ ean = '{GAS}', grid_operator = '{GRID}', supplier = '{US}', product = 'GAS', address = {address} }},
             {{ ean = '{OLD_METER}', grid_operator = '{GRID}', supplier = '{US}', smart_meter = false }},
         ]"
    );
    Simulator::builder().register(register.parse().unwrap())
}

impl Market {
    pub async fn start(builder: Builder, catalogue: Catalogue) -> Self {
        let catalogue = Arc::new(catalogue);
        Self { simulator: builder.catalogue(catalogue.clone()).start().await.unwrap(), catalogue }
    }

    /// A sample that `party` sends, as the supplier if it names one.
    pub fn request(&self, party: &str, operation: &str) -> Request {
        let request = Request::of(self.catalogue.operation(operation, None).unwrap()).with("SenderID", party);
        match request.message.find("BalanceSupplier_Company") {
            Some(_) => request.under("BalanceSupplier_Company", party),
            None => request,
        }
    }

    /// The reply, which must be valid.
    pub async fn send(&self, request: &Request) -> Element {
        let reply = request.reply(&self.simulator).await;
        assert_eq!(request.operation.reply().validate(&reply), []);
        if let Origin::File(wsdl) = self.catalogue.service(request.operation.service()).unwrap().origin() {
            xmllint(wsdl, &reply);
        }
        reply
    }

    pub async fn codes(&self, request: &Request) -> Vec<String> {
        codes(&self.send(request).await)
    }

    pub async fn poll(&self, party: &str, operation: &str) -> Vec<Element> {
        let request = self.request(party, operation);
        request.operation.items(&self.send(&request).await).into_iter().cloned().collect()
    }

    /// These fields of each item, with spaces between them.
    pub async fn polled(&self, party: &str, operation: &str, names: &[&str]) -> Vec<String> {
        self.poll(party, operation).await.iter().map(|item| fields(item, names)).collect()
    }

    pub async fn set_clock(&self, now: &str) {
        ask(&self.simulator, "POST /_sim/clock", &format!(r#"{{"now": "{now}"}}"#)).await;
    }

    /// P4's result for the start of a day.
    pub async fn p4(&self, party: &str, ean: &str, day: &str) -> Element {
        let query = self.request(party, "P4CollectedDataBatchRequest").about([ean]);
        self.send(&query.with("QueryReason", "DAY").with("QueryDate", day)).await;
        self.poll(party, "P4CollectedDataBatchResultRequest").await.remove(0)
    }
}

impl Request {
    /// Sets the `ID` of a company or a dossier.
    pub fn under(mut self, parent: &str, id: &str) -> Self {
        let shape = self.operation.request();
        self.message.ensure(&shape.path_to(parent).unwrap()).ensure(&["ID"]).text = id.into();
        shape.arrange(&mut self.message);
        self
    }

    /// Repeats the request's item for each of these connections.
    pub fn about(mut self, eans: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let items = &mut self.message.children.last_mut().unwrap().children;
        let mut item = items.remove(0);
        for ean in eans {
            item.ensure(&["EANID"]).text = ean.into();
            items.push(item.clone());
        }
        self
    }
}

pub fn codes(element: &Element) -> Vec<String> {
    Rejection::all_in(element).into_iter().map(|rejection| rejection.code).collect()
}

/// The text of a field, or the `ID` in it.
pub fn field<'a>(element: &'a Element, name: &str) -> Option<&'a str> {
    element.find(name).map(|found| found.child("ID").unwrap_or(found).text.as_str())
}

pub fn fields(element: &Element, names: &[&str]) -> String {
    Vec::from_iter(names.iter().map(|name| field(element, name).unwrap_or("-"))).join(" ")
}

fn xmllint(wsdl: &Path, reply: &Element) {
    let mut files = std::fs::read_dir(wsdl.parent().unwrap()).unwrap().map(|file| file.unwrap().path());
    let is_schema =
        |file: &PathBuf| file.file_name().unwrap().to_string_lossy().starts_with(&reply.name.replace("Envelope", "_"));
    let mut document = tempfile::NamedTempFile::new().unwrap();
    document.write_all(reply.to_xml().as_bytes()).unwrap();
    let mut xmllint = Command::new("xmllint");
    xmllint
        .args(["--noout", "--nonet", "--schema"])
        .arg(files.find(is_schema).expect(&reply.name))
        .arg(document.path());
    let output = xmllint.output().expect("xmllint must be installed");
    assert!(output.status.success(), "{:.2000}", String::from_utf8_lossy(&output.stderr));
}
