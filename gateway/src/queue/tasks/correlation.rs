//! Which CorrelationID a request carries. One belongs to the dossier that it came with, and to that one's process.

use crate::model::{Correlation, Process, ProcessKey, Task, dossier_key};
use crate::store::{StoreError, Transaction};

impl Task {
    pub fn dossier_key(&self) -> Option<String> {
        self.subject.dossier.as_ref().map(|dossier| dossier_key(&self.lane, dossier))
    }
}

impl Transaction {
    /// That of the dossier that it names, or else the newest of its process.
    pub async fn correlation_id_for(&mut self, task: &Task) -> Result<Option<String>, StoreError> {
        let mut received = self.get::<Process>(task.process).await?.map_or(Vec::new(), |process| process.correlations);
        if let Some(key) = task.dossier_key() {
            if let Some(own) = self.get::<ProcessKey>(key).await?.and_then(|key| key.correlation_id) {
                return Ok(Some(own));
            }
            // In a migrated store, only the tasks say which dossier one came with.
            let tasks = self.get_many::<Task>(&Vec::from_iter(received.iter().map(|one| one.task))).await?;
            if let Some(about) = tasks.iter().rfind(|other| other.subject.dossier == task.subject.dossier) {
                received.retain(|one| one.task == about.id);
            }
        }
        Ok(received.pop().map(|one| one.correlation_id))
    }

    /// For the reply to `task`, which is about these dossiers of `process`.
    pub async fn correlate(
        &mut self,
        mut process: Process,
        task: &Task,
        dossiers: &[String],
        correlation_id: &str,
    ) -> Result<(), StoreError> {
        let keys = Vec::from_iter(dossiers.iter().map(|dossier| dossier_key(&task.lane, dossier)));
        let (mut keys, correlation_id) = (self.get_many::<ProcessKey>(&keys).await?, correlation_id.to_owned());
        let is_known = |key: &ProcessKey| key.correlation_id.as_ref() == Some(&correlation_id);
        // A reply that repeats an older dossier's does not make that the newest.
        if !keys.iter().any(is_known) {
            process.correlate([Correlation {
                correlation_id: correlation_id.clone(),
                received_at: self.now,
                task: task.id,
            }]);
            self.save(process);
        }
        keys.retain(|key| !is_known(key));
        keys.into_iter().for_each(|key| self.save(ProcessKey { correlation_id: Some(correlation_id.clone()), ..key }));
        Ok(())
    }
}
