//! Gives elements that are known by local name their schema's namespaces and order.

use std::collections::VecDeque;

use super::{Content, Particle, Shape, Term};
use crate::Element;
use crate::xml::XSI;

impl Shape<'_> {
    /// Puts `element` and everything in it into the schema's namespaces and order.
    ///
    /// What the schema does not know moves to the end, for validation to report. A JSON `null`
    /// is left out, unless the element may be nil. So is an optional value that is empty, unless
    /// its type allows that.
    pub fn arrange(self, element: &mut Element) {
        self.bind_type(element);
        self.typed(element).arrange_typed(element);
    }

    fn arrange_typed(self, element: &mut Element) {
        if *element.namespace != *self.declaration.namespace {
            element.namespace = self.declaration.namespace.clone();
        }
        for given in element.attributes.iter_mut().filter(|given| &*given.namespace != XSI) {
            if let Some(declared) = self.definition().attributes.iter().find(|known| known.name == given.name) {
                given.namespace = declared.namespace.clone();
            }
        }
        element.children.retain_mut(|child| {
            let Some(shape) = self.child(&child.name) else { return true };
            shape.arrange(child);
            if child.is_nil() {
                return shape.declaration.nillable;
            }
            let is_blank = child.text.is_empty() && child.children.is_empty() && child.attributes.is_empty();
            !is_blank || self.requires(&child.name) || shape.validate(child).is_empty()
        });
        self.sort_children(element);
    }

    fn requires(self, name: &str) -> bool {
        let Content::Children { order, .. } = &self.definition().content else { return false };
        self.always_holds(order, name)
    }

    fn always_holds(self, particle: &Particle, name: &str) -> bool {
        particle.min > 0
            && match &particle.term {
                Term::Element(element) => self.schema.shape(*element).name() == name,
                Term::Choice(branches) => branches.iter().all(|branch| self.always_holds(branch, name)),
                _ => particle.parts().iter().any(|part| self.always_holds(part, name)),
            }
    }

    fn sort_children(self, element: &mut Element) {
        let Content::Children { order, .. } = &self.definition().content else { return };
        if super::order::fits(self.schema, order, &element.children) {
            return;
        }
        let mut waiting = Waiting::new(self, std::mem::take(&mut element.children));
        waiting.place(order, &mut element.children);
        element.children.extend(waiting.known.into_iter().flatten().chain(waiting.unknown));
    }
}

/// Children that have no place yet, queued by field.
pub(super) struct Waiting<'a> {
    parent: Shape<'a>,
    known: Vec<VecDeque<Element>>,
    unknown: Vec<Element>,
}

impl<'a> Waiting<'a> {
    pub(super) fn new(parent: Shape<'a>, children: Vec<Element>) -> Self {
        let mut waiting =
            Self { parent, known: parent.fields().map(|_| VecDeque::new()).collect(), unknown: Vec::new() };
        for child in children {
            match waiting.queue_of(&child.name) {
                Some(queue) => waiting.known[queue].push_back(child),
                None => waiting.unknown.push(child),
            }
        }
        waiting
    }

    pub(super) fn take(&mut self, name: &str) -> Option<Element> {
        self.queue_of(name).and_then(|queue| self.known[queue].pop_front())
    }

    /// Whether a waiting child belongs somewhere in `particle`.
    pub(super) fn fills(&self, particle: &Particle) -> bool {
        self.kinds_for(particle) > 0
    }

    /// The branch that has a place for most kinds of waiting children; the first of equals.
    pub(super) fn best_branch<'p>(&self, branches: &'p [Particle]) -> Option<&'p Particle> {
        branches.iter().rev().filter(|branch| self.fills(branch)).max_by_key(|branch| self.kinds_for(branch))
    }

    fn kinds_for(&self, particle: &Particle) -> usize {
        match particle.term {
            _ if particle.max == 0 => 0,
            Term::Element(element) => {
                let queue = self.queue_of(self.parent.schema.shape(element).name());
                usize::from(queue.is_some_and(|queue| !self.known[queue].is_empty()))
            }
            _ => particle.parts().iter().map(|part| self.kinds_for(part)).sum(),
        }
    }

    fn queue_of(&self, name: &str) -> Option<usize> {
        self.parent.fields().position(|field| field.shape.name() == name)
    }

    fn place(&mut self, particle: &Particle, placed: &mut Vec<Element>) {
        for _ in 0..particle.max {
            if !self.fills(particle) {
                return;
            }
            match &particle.term {
                Term::Element(element) => placed.extend(self.take(self.parent.schema.shape(*element).name())),
                Term::Choice(branches) => {
                    if let Some(branch) = self.best_branch(branches) {
                        self.place(branch, placed);
                    }
                }
                _ => particle.parts().iter().for_each(|part| self.place(part, placed)),
            }
        }
    }
}
