//! nginx as the hub, and as a proxy in front of it that stores nothing.

use std::net::TcpStream;

use edsn_schemas::soap;

use crate::support::postgres::free_port;
use crate::support::{Process, Program, Workspace, documents, wait_until};

pub struct Nginx {
    pub url: String,
    _process: Process,
    _folder: Workspace,
}

impl Nginx {
    /// The reply is fixed but for its dossier: one dossier would merge all processes.
    pub fn hub() -> Self {
        let mut reply = documents::reply_element("MoveIn", "order-1001");
        let dossier = reply.ensure(&["Portaal_Content", "Portaal_MeteringPoint", "Portaal_Mutation", "Dossier", "ID"]);
        dossier.text = "${connection}-${connection_requests}".into();
        Self::start("", &format!("default_type text/xml; return 200 '{}';", soap::envelope(&reply)))
    }

    pub fn proxy_to(hub: &Self) -> Self {
        let upstream = format!("upstream hub {{ server {}; keepalive 64; }}", hub.url.trim_start_matches("http://"));
        Self::start(&upstream, "proxy_pass http://hub; proxy_http_version 1.1; proxy_set_header Connection '';")
    }

    fn start(upstream: &str, location: &str) -> Self {
        let (folder, port) = (Workspace::empty(), free_port());
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path t;"));
        let configuration = format!(
            "daemon off; master_process off; pid nginx.pid; events {{}} http {{ {} access_log off; \
             keepalive_requests 99999; {upstream} server {{ listen 127.0.0.1:{port}; location / {{ {location} }} }} }}",
            temporary.concat()
        );
        let home = folder.write("nginx.conf", configuration).path("");
        let process = Program::new("nginx", &home, "-e stderr -c nginx.conf -p").arg(&home).spawn();
        wait_until("nginx to listen", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { url: format!("http://127.0.0.1:{port}"), _process: process, _folder: folder }
    }
}
