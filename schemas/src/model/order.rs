//! Checks the order and number of an element's children.
//!
//! XSD requires content models to be deterministic, so one child of look-ahead decides each step.

use super::{Particle, Schema, Term};
use crate::Element;

/// Where the children stop fitting, and the names that would have fitted there.
pub(super) struct Misfit<'a> {
    pub(super) position: usize,
    pub(super) expected: Vec<&'a str>,
    /// Those of `expected` of which one is required.
    pub(super) required: Vec<&'a str>,
}

pub(super) fn check<'a>(schema: &'a Schema, order: &Particle, children: &[Element]) -> Result<(), Misfit<'a>> {
    if fits(schema, order, children) {
        return Ok(());
    }
    let mut walk = Walk { schema, children, position: 0, explains: true, expected: Vec::new(), required: Vec::new() };
    walk.particle(order);
    Err(Misfit { position: walk.position, expected: walk.expected, required: walk.required })
}

pub(super) fn fits(schema: &Schema, order: &Particle, children: &[Element]) -> bool {
    let mut walk = Walk { schema, children, position: 0, explains: false, expected: Vec::new(), required: Vec::new() };
    walk.particle(order) && walk.position == children.len()
}

struct Walk<'a, 'b> {
    schema: &'a Schema,
    children: &'b [Element],
    position: usize,
    /// Whether to gather the names below.
    explains: bool,
    expected: Vec<&'a str>,
    required: Vec<&'a str>,
}

impl Walk<'_, '_> {
    fn particle(&mut self, particle: &Particle) -> bool {
        let mut count = 0;
        while count < particle.max && self.starts(particle) {
            if !self.term(&particle.term) {
                return false;
            }
            count += 1;
        }
        let satisfied = count >= particle.min || particle.may_be_empty();
        if !satisfied && self.explains {
            self.required = first_required(self.schema, particle);
        }
        satisfied
    }

    /// Consumes one occurrence of a term that the next child starts.
    fn term(&mut self, term: &Term) -> bool {
        match term {
            Term::Element(_) | Term::Wildcard(_) => {
                self.position += 1;
                self.expected.clear();
                true
            }
            Term::Sequence(parts) => parts.iter().all(|part| self.particle(part)),
            Term::Choice(parts) => parts.iter().find(|part| self.starts(part)).is_some_and(|part| self.particle(part)),
            Term::All(parts) => {
                let mut unused: Vec<_> = parts.iter().collect();
                while let Some(index) = unused.iter().position(|part| self.starts(part)) {
                    self.particle(unused.remove(index));
                }
                unused.iter().all(|part| part.may_be_empty())
            }
        }
    }

    fn starts(&mut self, particle: &Particle) -> bool {
        let next = self.children.get(self.position);
        particle.max > 0
            && match &particle.term {
                Term::Element(element) => {
                    let shape = self.schema.shape(*element);
                    if self.explains && !self.expected.contains(&shape.name()) {
                        self.expected.push(shape.name());
                    }
                    next.is_some_and(|child| shape.names(child))
                }
                Term::Wildcard(wildcard) => next.is_some_and(|child| wildcard.admits(&child.namespace)),
                Term::Choice(parts) | Term::All(parts) => parts.iter().any(|part| self.starts(part)),
                Term::Sequence(parts) => {
                    let reachable = parts.iter().position(|part| !part.may_be_empty()).map_or(parts.len(), |i| i + 1);
                    parts[..reachable].iter().any(|part| self.starts(part))
                }
            }
    }
}

/// The names of which one must come first in a particle that may not be empty.
fn first_required<'a>(schema: &'a Schema, particle: &Particle) -> Vec<&'a str> {
    let needed = particle.parts().iter().filter(|part| !part.may_be_empty());
    match particle.term {
        Term::Element(element) => vec![schema.shape(element).name()],
        Term::Choice(_) => needed.flat_map(|part| first_required(schema, part)).collect(),
        _ => needed.take(1).flat_map(|part| first_required(schema, part)).collect(),
    }
}
