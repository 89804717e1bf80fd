//! Generates valid documents, or the missing parts of one.

use jiff::Timestamp;

use super::arrange::Waiting;
use super::sample_value::{Place, arbitrary_value, plausible_value};
use super::simple::SimpleType;
use super::{Content, Particle, Shape, Term};
use crate::xml::{MAX_DEPTH, MAX_ELEMENTS};
use crate::{Attribute, Element, HEADER};

/// Below this depth a recursive type gets only what it requires.
const OPTIONAL_DEPTH: usize = 10;

impl Shape<'_> {
    /// A valid element with plausible values that shows the optional parts too.
    pub fn sample(self) -> Element {
        Generator::new(self, Style::Example, 0).element(self, self.empty(), "", 0)
    }

    /// A valid element with arbitrary structure and values, the same for the same seed.
    pub fn arbitrary(self, seed: u64) -> Element {
        Generator::new(self, Style::Arbitrary, seed).element(self, self.empty(), "", 0)
    }

    /// Makes `partial` fit: orders it, drops what has no place and adds what is required.
    ///
    /// Added values come from the same-named elements of `like` where those are valid here,
    /// which is how a reply gets its request's EAN, reference and date.
    pub fn complete(self, partial: Element, like: &Element) -> Element {
        self.complete_at(partial, like, Timestamp::now())
    }

    /// Like [`Shape::complete`], with the dates that it adds counted from `now`.
    pub fn complete_at(self, partial: Element, like: &Element, now: Timestamp) -> Element {
        Generator { now, ..Generator::new(self, Style::Like(like), 0) }.element(self, partial, "", 0)
    }
}

#[derive(Clone, Copy)]
enum Style<'a> {
    Example,
    Arbitrary,
    Like(&'a Element),
}

struct Generator<'a> {
    message: &'a str,
    style: Style<'a>,
    random: fastrand::Rng,
    /// Stops at a type that requires itself, which has no valid document.
    budget: usize,
    now: Timestamp,
}

impl<'a> Generator<'a> {
    fn new(message: Shape<'a>, style: Style<'a>, seed: u64) -> Self {
        Self {
            message: message.name(),
            style,
            random: fastrand::Rng::with_seed(seed),
            budget: MAX_ELEMENTS,
            now: Timestamp::now(),
        }
    }

    fn element(&mut self, shape: Shape, mut element: Element, parent: &str, depth: usize) -> Element {
        element.namespace = shape.declaration.namespace.clone();
        shape.bind_type(&mut element);
        if shape.typed(&element).definition().is_abstract {
            // The smallest is the least likely to require its own kind.
            let smallest = shape.alternatives().min_by_key(|(_, typed)| typed.fields().count());
            if let Some(((namespace, name), _)) = smallest {
                element.set_instance_type(namespace, name);
            }
        }
        let shape = shape.typed(&element);
        let definition = shape.definition();
        for declared in definition.attributes.iter().filter(|declared| declared.required) {
            if element.attribute_in(&declared.namespace, &declared.name).is_none() {
                let value = self.value(&declared.value, shape.name(), &declared.name);
                let (namespace, name) = (declared.namespace.clone(), declared.name.clone());
                element.attributes.push(Attribute { namespace, name, value });
            }
        }
        match &definition.content {
            Content::Text(simple) if element.text.is_empty() => {
                let fixed = shape.declaration.fixed.clone();
                element.text = fixed.unwrap_or_else(|| self.value(simple, parent, shape.name()));
            }
            Content::Children { order, .. } if depth < MAX_DEPTH => {
                let mut given = Waiting::new(shape, std::mem::take(&mut element.children));
                self.particle(shape, order, &mut given, &mut element.children, depth);
            }
            _ => {}
        }
        element
    }

    fn particle(
        &mut self,
        parent: Shape,
        particle: &Particle,
        given: &mut Waiting,
        made: &mut Vec<Element>,
        depth: usize,
    ) {
        let wanted = particle.min.max(self.optional_count(parent, particle, depth));
        for count in 0..particle.max {
            if (count >= wanted || self.budget == 0) && !given.fills(particle) {
                return;
            }
            self.budget = self.budget.saturating_sub(1);
            match &particle.term {
                Term::Element(element) => {
                    let shape = parent.schema.shape(*element);
                    let child = given.take(shape.name()).unwrap_or_else(|| shape.empty());
                    made.push(self.element(shape, child, parent.name(), depth + 1));
                }
                Term::Choice(branches) => {
                    if let Some(branch) = given.best_branch(branches).or_else(|| self.branch(parent, branches)) {
                        self.particle(parent, branch, given, made, depth);
                    }
                }
                _ => particle.parts().iter().for_each(|part| self.particle(parent, part, given, made, depth)),
            }
        }
    }

    fn optional_count(&mut self, parent: Shape, particle: &Particle, depth: usize) -> u32 {
        let name = element_name(parent, particle);
        match self.style {
            _ if depth > OPTIONAL_DEPTH => 0,
            Style::Arbitrary => self.random.u32(0..=2),
            // A made-up dossier or header field would tie a real request to nothing.
            Style::Example if matches!(parent.name(), HEADER | "Destination") || name == "Dossier" => 0,
            Style::Example => {
                let lists_rejections = self.message.contains("Rejection") && !self.message.contains("Acknowledgement");
                u32::from(lists_rejections || !name.contains("Rejection"))
            }
            Style::Like(like) => u32::from(
                matches!(name, "ExternalReference" | "QueryDate" | "ReferenceInformation") && like.find(name).is_some(),
            ),
        }
    }

    fn branch<'p>(&mut self, parent: Shape, branches: &'p [Particle]) -> Option<&'p Particle> {
        if let Style::Arbitrary = self.style {
            return self.random.choice(branches);
        }
        branches.iter().find(|branch| !element_name(parent, branch).contains("Rejection")).or(branches.first())
    }

    fn value(&mut self, simple: &SimpleType, parent: &str, name: &str) -> String {
        let known = match self.style {
            Style::Arbitrary => return arbitrary_value(simple, &mut self.random),
            Style::Example => None,
            // `ID` alone says nothing: it may be a party's, a meter's or a dossier's.
            Style::Like(like) if matches!(name, "ID" | "mRID") => like.find(parent).and_then(|found| found.child(name)),
            Style::Like(like) => like.find(name),
        };
        match known.filter(|known| simple.check(&known.text).is_ok()) {
            Some(known) => known.text.clone(),
            None => {
                plausible_value(simple, Place { message: self.message, parent, name, now: self.now }, &mut self.random)
            }
        }
    }
}

fn element_name<'a>(parent: Shape<'a>, particle: &Particle) -> &'a str {
    match particle.term {
        Term::Element(element) => parent.schema.shape(element).name(),
        _ => "",
    }
}
