//! Takes jobs through their profiles.
//!
//! A job's way: [`intake`] stores it, the [`dispatcher`] picks it up, and a [`step`] runs its
//! [`mapping`] and then its routes, as far as they go without waiting. Whether a route runs, and
//! how the job ends, is decided in [`decision`], without I/O. A job that need not wait gets a
//! [`head_start`]: it is stored with its first step taken.

mod arrivals;
mod condition;
mod connectors;
mod crashes;
mod decision;
mod dispatcher;
mod draft;
mod errand;
mod expression;
mod head_start;
mod inputs;
mod intake;
mod mapping;
mod objections;
mod profile;
mod recovery;
mod registry;
mod results;
mod routing;
mod scope;
mod step;
mod tree;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

pub use dispatcher::work;
pub use inputs::take_input;
pub use intake::Offer;
pub use profile::Profile;
pub use recovery::{JobAction, Reopening};
pub use registry::{Change, Reloaded, read_profiles};

use parking_lot::Mutex;

use crate::cached::Cached;
use crate::gateway::Gateway;
use crate::id::Name;
use crate::store::VersionId;

pub struct Engine {
    pub gateway: Arc<Gateway>,
    compiled: Mutex<HashMap<VersionId, Arc<Profile>>>,
    with_a_queue: Cached<BTreeSet<Name>>,
    /// Held during the step of a job that was running at several crashes.
    alone: tokio::sync::Mutex<()>,
}

impl Engine {
    pub fn new(gateway: Arc<Gateway>) -> Arc<Self> {
        Arc::new(Self {
            gateway,
            compiled: Mutex::default(),
            with_a_queue: Cached::default(),
            alone: Default::default(),
        })
    }
}
