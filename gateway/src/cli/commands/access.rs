//! `tokens`, and `audit`.

use clap::Subcommand;
use serde_json::json;

use crate::admin::{add_token, open_access, revoke_token};
use crate::cli::listing::Listing;
use crate::cli::render::output;
use crate::cli::setup::Setup;
use crate::cli::{Exit, Global};
use crate::error::Result;
use crate::model::{AuditEntry, Name, Role, Token, time};
use crate::store::AuditFilter;

#[derive(Subcommand)]
pub enum Command {
    /// Make a token and print it, once. From then on, the API and the console need a token
    Add {
        /// Who it is for, as the audit will name them
        name: Name,
        /// Several are separated by commas
        #[arg(long, required = true, value_delimiter = ',')]
        role: Vec<Role>,
    },
    /// List the tokens, without their secrets
    List,
    /// End a token and its logins
    Revoke { name: Name },
    /// Once all tokens are revoked: let anyone on this machine call without one
    Open,
}

pub async fn tokens(global: &Global, command: Command) -> Result<Exit> {
    let gateway = Setup::required(global)?.open().await?;
    let store = &gateway.store;
    match command {
        Command::Add { name, role } => {
            let token = add_token(&gateway, &global.actor(), &name, role).await?;
            output::either(global.json, &json!({ "name": name, "token": token }), |_| token.clone());
            output::note("keep this token; it cannot be shown again");
        }
        Command::List => {
            for Token { name, roles, created_at, .. } in store.all::<Token>().await? {
                let listed = roles.iter().map(Role::to_string).collect::<Vec<_>>().join(",");
                let view = json!({ "name": name, "roles": roles, "created_at": created_at });
                output::either(global.json, &view, |_| format!("{name:16}  {}  {listed}", time::display(created_at)));
            }
        }
        Command::Revoke { name } => {
            revoke_token(&gateway, &global.actor(), &name).await?;
            if store.all::<Token>().await?.is_empty() {
                output::warning("that was the last token, so nobody may call now; use `tokens add` or `tokens open`");
            }
        }
        Command::Open => {
            open_access(&gateway, &global.actor()).await?;
            output::note("on loopback anyone may now call");
        }
    }
    Ok(Exit::Done)
}

pub async fn audit(global: &Global, listing: Listing, filter: AuditFilter) -> Result<Exit> {
    let gateway = Setup::required(global)?.open().await?;
    let line = |entry: &AuditEntry| {
        let why = entry.why.as_ref().map(|why| format!("; why: {why}")).unwrap_or_default();
        let (AuditEntry { who, action, subject, .. }, result) = (entry, entry.result.as_deref().unwrap_or("not ended"));
        format!("{}  {who}  {action} {subject}: {result}{why}", time::display(entry.at)).replace('\n', " ")
    };
    let print = async |entry| {
        output::either(global.json, &entry, line);
        Ok(())
    };
    listing.each("action", async |page| gateway.store.audit(&filter, page).await, print).await?;
    Ok(Exit::Done)
}
