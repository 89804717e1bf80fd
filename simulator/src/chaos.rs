//! Failures drawn at random, which a correct client survives.

use std::fmt;
use std::hash::Hash;
use std::time::Duration;

use edsn_schemas::FaultCode;
use serde::{Deserialize, Serialize};

use crate::Step;
use crate::tally::digest;

/// Gives a share of the requests a step other than `ok`. The same seed and requests give the same steps.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chaos {
    rate: f64,
    seed: u64,
}

/// Why a number is not a rate of chaos.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("the rate of chaos is {0}; give a number from 0 to 1, such as 0.3 for 30% of the requests")]
pub struct ChaosError(f64);

/// What decides which steps a client can survive.
pub(crate) struct Target {
    pub is_p4: bool,
    pub is_idempotent: bool,
    pub is_processed: bool,
}

impl Chaos {
    /// `rate` is from 0 to 1. Without a seed it picks one, which is logged.
    pub fn new(rate: f64, seed: Option<u64>) -> Result<Self, ChaosError> {
        let seed = seed.unwrap_or_else(|| fastrand::u32(..).into());
        if (0.0..=1.0).contains(&rate) { Ok(Self { rate, seed }) } else { Err(ChaosError(rate)) }
    }

    /// The seed that repeats this chaos.
    pub fn seed(self) -> u64 {
        self.seed
    }

    /// No stream of random numbers is shared, so other requests cannot shift this one's draw.
    pub(crate) fn draw(self, occasion: impl Hash, target: &Target) -> Option<Step> {
        let mut random = fastrand::Rng::with_seed(digest((self.seed, occasion)));
        if random.f64() >= self.rate {
            return None;
        }
        let pause = Duration::from_millis(random.u64(1..=50));
        let mut steps =
            vec![Step::Delay(pause), Step::Drip(pause), Step::TimeoutBefore, Step::ResetBefore, Step::Http(502)];
        let refusals: &[u32] = if target.is_p4 { &[37] } else { &[1, 3, 5] };
        // These say that nothing was processed, and would make a client send it again under a new ID.
        let refusal = |code: &u32| if target.is_processed { Step::ResetBefore } else { Step::Fault(FaultCode(*code)) };
        steps.extend(refusals.iter().map(refusal));
        // Without a replay, no client can recover a lost reply.
        if target.is_idempotent {
            steps.extend([Step::TimeoutAfter, Step::ResetAfter, Step::Truncate, Step::Fault(FaultCode(6))]);
        }
        random.choice(steps)
    }
}

impl fmt::Display for Chaos {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "--chaos {} --seed {}", self.rate, self.seed)
    }
}
