//! Chooses a request's step: from the script, else from its rule, else from chaos.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use edsn_schemas::Header;
use serde::{Deserialize, Serialize};

use super::reading::Call;
use crate::chaos::Target;
use crate::scenario::Rule;
use crate::tally::Tally;
use crate::{Chaos, Scenario, Script, Step};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Director {
    pub script: Script,
    scenario: Scenario,
    /// By rule and business key.
    matches: Tally,
    chaos: Option<Chaos>,
    /// By sender and content.
    arrivals: Tally,
}

pub(super) struct Direction {
    pub step: Step,
    /// The `down` that follows the step.
    pub outage: Option<Duration>,
    /// The rule that matched, and how often it has for this key, from 1.
    pub rule: Option<(Arc<Rule>, u64)>,
    pub by_chaos: bool,
    /// Why no rule matched.
    pub note: Option<String>,
}

impl Director {
    /// Returns the outage that the script starts with.
    pub(super) fn set_script(&mut self, script: Script) -> Option<Duration> {
        self.script = script;
        self.script.take_outage()
    }

    pub(super) fn set_scenario(&mut self, scenario: Scenario) {
        (self.scenario, self.matches) = (scenario, Tally::default());
    }

    pub(super) fn set_chaos(&mut self, chaos: Option<Chaos>) {
        (self.chaos, self.arrivals) = (chaos, Tally::default());
    }

    /// Drops the script. The scenario and chaos start over.
    pub(super) fn reset(&mut self) {
        *self = Self { scenario: std::mem::take(&mut self.scenario), chaos: self.chaos, ..Self::default() };
    }

    /// `valid` has the call and its fingerprint. A refused request meets only the script.
    pub(super) fn direct(&mut self, valid: Option<(&Call, u64, Target)>) -> Direction {
        let is_scripted = !self.script.is_finished();
        let (step, outage) = (self.script.take_step(), self.script.take_outage());
        let mut direction = Direction { step, outage, rule: None, by_chaos: false, note: None };
        let Some((call, content, target)) = valid else { return direction };
        match self.scenario.find(&call.operation, &call.message, |rule| !self.is_for_one_connection(rule, call)) {
            Ok(Some(rule)) => {
                let before = self.matches.count((rule.number, rule.key(&call.message)));
                let scripted = rule.script.step_after(before).filter(|_| !is_scripted);
                direction.rule = Some((rule, before + 1));
                if let Some((step, outage)) = scripted {
                    return Direction { step, outage, ..direction };
                }
            }
            Ok(None) => {}
            Err(why) => direction.note = Some(why),
        }
        if is_scripted {
            return direction;
        }
        let request = (Header::of(&call.message).sender, content);
        match self.chaos.and_then(|chaos| chaos.draw((request, self.arrivals.count(request)), &target)) {
            Some(step) => Direction { step, by_chaos: true, ..direction },
            None => direction,
        }
    }

    /// Takes a step of the first rule for each connection of a batch. Returns the rules and codes that reject, by EAN.
    pub(super) fn reject_connections(
        &mut self,
        call: &Call,
        applied: Option<usize>,
    ) -> BTreeMap<String, (Arc<Rule>, String)> {
        let (mut seen, mut rejections) = (BTreeSet::new(), BTreeMap::new());
        for rule in self.scenario.matching(&call.operation, &call.message) {
            if let Some(ean) = rule.connection()
                && seen.insert(ean)
                && Some(rule.number) != applied
                && self.is_for_one_connection(rule, call)
            {
                let before = self.matches.count((rule.number, rule.key(&call.message)));
                if let Some((Step::Reject(code), _)) = rule.script.step_after(before) {
                    rejections.insert(ean.to_owned(), (rule.clone(), code));
                }
            }
        }
        rejections
    }

    /// Whether the rule's next step is about one connection of a batch, and leaves the request to other rules.
    fn is_for_one_connection(&self, rule: &Rule, call: &Call) -> bool {
        call.operation.is_batch() && rule.connection().is_some() && rule.reply.is_none() && {
            let before = self.matches.get((rule.number, rule.key(&call.message)));
            matches!(rule.script.step_after(before), None | Some((Step::Ok | Step::Reject(_), None)))
        }
    }
}
