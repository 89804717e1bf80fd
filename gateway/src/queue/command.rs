//! What the writer applies.

use std::marker::PhantomData;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use jiff::Timestamp;

use crate::error::{Error, Result};
use crate::store::{Record, StoreError, Transaction, Wanted};

/// A decision about what is stored, with the changes that follow. It must be short, since all others wait for it.
pub trait Command: Send + Sync + 'static {
    type Output: Send + 'static;

    /// Names records that it will read, so that a whole group's come in one exchange.
    fn wants(&self, _wanted: &mut Wanted) {}

    /// If it fails, what it has saved is undone.
    async fn apply(&self, tx: &mut Transaction) -> Result<Self::Output>;

    /// The command with which a user finds what it has stored.
    fn trace(&self, _output: &Self::Output) -> Option<String> {
        None
    }

    /// Sees what the rest of its group has made of its records.
    fn review(&self, _output: &mut Self::Output, _tx: &Transaction) {}
}

/// A command of any type, and what happens once its group has committed or failed.
pub struct Order(pub(super) Box<dyn AnyOrder>);

pub(super) trait AnyOrder: Send {
    fn wants(&self, wanted: &mut Wanted);
    fn apply<'a>(&'a mut self, tx: &'a mut Transaction) -> LocalBoxFuture<'a, ()>;
    fn finish(self: Box<Self>, committed: Result<&Transaction, StoreError>);
}

struct Placed<C: Command, F> {
    command: Arc<C>,
    output: Option<Result<C::Output>>,
    then: F,
}

/// Changes one record, which may be absent before or after.
pub(super) struct ChangeRecord<R, F>(pub String, pub F, pub PhantomData<R>);

/// Stores records that are new.
pub struct AddAll<R>(pub Vec<R>);

impl<R: Record> Command for AddAll<R> {
    type Output = ();

    async fn apply(&self, tx: &mut Transaction) -> Result<()> {
        self.0.iter().for_each(|record| tx.save(record.clone()));
        Ok(())
    }
}

impl Order {
    /// `then` runs on the writer's thread, before the next group.
    pub fn new<C: Command>(command: impl Into<Arc<C>>, then: impl FnOnce(Result<C::Output>) + Send + 'static) -> Self {
        Self(Box::new(Placed { command: command.into(), output: None, then }))
    }
}

impl<C: Command, F: FnOnce(Result<C::Output>) + Send> AnyOrder for Placed<C, F> {
    fn wants(&self, wanted: &mut Wanted) {
        self.command.wants(wanted);
    }

    fn apply<'a>(&'a mut self, tx: &'a mut Transaction) -> LocalBoxFuture<'a, ()> {
        Box::pin(async {
            let mark = tx.mark();
            let output = AssertUnwindSafe(self.command.apply(tx)).catch_unwind().await;
            let output =
                output.unwrap_or_else(|_| Err(Error::NotAllowed("the gateway has a fault; see its log".into())));
            self.output = Some(output.inspect_err(|_| tx.undo(mark)));
        })
    }

    fn finish(self: Box<Self>, committed: Result<&Transaction, StoreError>) {
        let Self { command, output, then } = *self;
        then(match (committed, output) {
            (Ok(tx), Some(Ok(mut output))) => {
                command.review(&mut output, tx);
                Ok(output)
            }
            (Ok(_), output) => output.expect("its group was applied"),
            (Err(StoreError::InDoubt(cause)), Some(Ok(output))) => {
                Err(Error::InDoubt { cause, trace: command.trace(&output) })
            }
            (Err(StoreError::InDoubt(cause)), _) => Err(StoreError::Unavailable(cause).into()),
            (Err(error), _) => Err(error.into()),
        });
    }
}

impl<R: Record, T: Send + 'static, F> Command for ChangeRecord<R, F>
where
    F: Fn(&mut Option<R>, Timestamp) -> Result<T> + Send + Sync + 'static,
{
    type Output = T;

    fn wants(&self, wanted: &mut Wanted) {
        wanted.add::<R>([&self.0]);
    }

    async fn apply(&self, tx: &mut Transaction) -> Result<T> {
        let mut record = tx.get(&self.0).await?;
        let output = self.1(&mut record, tx.now)?;
        match record {
            Some(record) => tx.save(record),
            None => tx.delete::<R>(&self.0),
        }
        Ok(output)
    }
}
