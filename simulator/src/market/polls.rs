//! Pages of queued items, and items that a test queues itself.

use edsn_schemas::{Element, HEADER, Header, LookupError, Operation, PartyId, Shape};
use jiff::Timestamp;

use super::Market;
use super::queues::{Address, Item};
use super::subscriptions::NEW_READINGS;

/// P4 allows 5 MB a message. The rest of that is for the envelope, the header and a signature.
const MAX_PAGE_BYTES: usize = 4_950_000;

/// Why an item was not queued.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum QueueError {
    #[error(transparent)]
    Lookup(#[from] LookupError),
    #[error("{operation} is not a poll; name one that is, such as GainResult")]
    NotAPoll { operation: String },
    #[error("{operation} has one queue for each party; leave out the receiver, which is for P4")]
    NeedlessReceiver { operation: String },
    #[error("the item does not fit a page of {operation}: {reason}")]
    Invalid { operation: String, reason: String },
}

impl Market {
    pub(crate) fn queue_item(
        &self,
        party: &PartyId,
        receiver: Option<&PartyId>,
        operation: &str,
        item: Element,
    ) -> Result<(), QueueError> {
        let poll = self.catalogue.operation(operation, None)?;
        let operation = poll.name().to_owned();
        if !poll.is_poll() {
            return Err(QueueError::NotAPoll { operation });
        }
        if receiver.is_some() && !poll.is_p4() {
            return Err(QueueError::NeedlessReceiver { operation });
        }
        let item = fit(&poll, item, self.now()).map_err(|reason| QueueError::Invalid { operation, reason })?;
        self.queue(Address { receiver: receiver.cloned(), ..Address::new(party, poll.name()) }, item);
        Ok(())
    }

    /// Takes a page off the sender's queue.
    pub(super) fn page(&self, poll: &Operation, request: &Element) -> Element {
        let header = Header::of(request);
        let mut reply = poll.reply().empty();
        let Some(party) = header.sender.and_then(|id| id.parse().ok()) else { return reply };
        if poll.name() == NEW_READINGS {
            // Days also pass while the clock has not been set.
            self.serve_subscriptions(&mut self.connections.lock());
        }
        let anywhere = Address::new(&party, poll.name());
        let receiver = header.receiver.filter(|_| poll.is_p4()).and_then(|id| id.parse().ok());
        let items = self.take([Address { receiver, ..anywhere.clone() }, anywhere]);
        let holder = reply.ensure(&Vec::from_iter(poll.page_path().into_iter().skip(1).map(Shape::name)));
        holder.children.extend(items.into_iter().map(|item| item.into_element(poll.name())));
        reply
    }

    fn take(&self, addresses: [Address; 2]) -> Vec<Item> {
        let (mut items, mut bytes) = (Vec::new(), 0);
        let mut queues = self.queues.lock();
        for address in &addresses {
            while items.len() < self.page_size
                && let Some(item) =
                    queues.pop_if(address, |item| bytes == 0 || bytes + item.page_bytes() <= MAX_PAGE_BYTES)
            {
                bytes += item.page_bytes();
                items.push(item);
            }
        }
        items
    }
}

fn fit(poll: &Operation, item: Element, now: Timestamp) -> Result<Item, String> {
    let shape = place_of(poll.page_path().pop().unwrap_or(poll.reply()), &item)?;
    let mut arranged = item;
    shape.arrange(&mut arranged);
    let completed = shape.complete_at(arranged.clone(), &Element::default(), now);
    if let Some(violation) = shape.validate(&completed).first() {
        return Err(violation.to_string());
    }
    if let Some(name) = dropped(&arranged, &completed) {
        return Err(format!("{name} is there too often, or excludes an element beside it; leave one out"));
    }
    let item = Item::stored(completed);
    if item.page_bytes() > MAX_PAGE_BYTES {
        return Err("it is larger than a page of 5 MB; split it".into());
    }
    Ok(item)
}

/// The shape of `element`, if the schema knows every name in it.
fn place_of<'a>(parent: Shape<'a>, element: &Element) -> Result<Shape<'a>, String> {
    let Some(shape) = parent.child(&element.name).filter(|shape| shape.name() != HEADER) else {
        let known: Vec<_> = parent.fields().map(|field| field.shape.name()).filter(|name| *name != HEADER).collect();
        return Err(format!("{} has no {:.60}; it has: {}", parent.name(), element.name, known.join(", ")));
    };
    element.children.iter().try_for_each(|child| place_of(shape, child).map(drop))?;
    Ok(shape)
}

/// The name of an element that completing found no place for.
fn dropped<'a>(given: &'a Element, completed: &Element) -> Option<&'a str> {
    let mut kept = completed.children.iter();
    given.children.iter().find_map(|child| match kept.find(|kept| kept.name == child.name) {
        Some(kept) => dropped(child, kept),
        None => Some(child.name.as_str()),
    })
}
