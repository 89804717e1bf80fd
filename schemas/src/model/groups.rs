//! Finds the repeating groups that a sheet or JSON cannot express, since these list each field's values apart.

use super::{Content, Particle, Schema, Shape, Term, Violation};
use crate::Element;

impl Shape<'_> {
    /// The first repeating group in `element` whose values could be paired in more than one way.
    ///
    /// They can in one way only if each round of the group has one of each.
    pub fn unclear_group(self, element: &Element) -> Option<Violation> {
        let shape = self.typed(element);
        let Content::Children { order, .. } = &shape.definition().content else { return None };
        let own = unclear(self.schema, order, false, element).map(|names| Violation {
            line: element.line,
            path: element.name.clone(),
            cause: format!(
                "{} repeat as a group, and it is not clear which belong together; write this request in XML",
                names.join(" and ")
            ),
        });
        own.or_else(|| element.children.iter().find_map(|child| shape.child(&child.name)?.unclear_group(child)))
    }
}

/// A field of a group.
struct Member<'a> {
    name: &'a str,
    /// Within one round of the group.
    repeats: bool,
}

fn unclear<'a>(schema: &'a Schema, particle: &Particle, repeats: bool, parent: &Element) -> Option<Vec<&'a str>> {
    let repeats = repeats || particle.max > 1;
    if !repeats || !matches!(particle.term, Term::Sequence(_)) {
        return particle.parts().iter().find_map(|part| unclear(schema, part, repeats, parent));
    }
    let count = |member: &Member| parent.children_named(member.name).count();
    let mut given: Vec<_> = particle.parts().iter().flat_map(|part| members(schema, part, false)).collect();
    given.retain(|member| count(member) > 0);
    let rounds = given.iter().filter(|member| !member.repeats).map(count).max().unwrap_or(1);
    let is_clear = given.len() < 2 || rounds == 1 || given.iter().all(|one| !one.repeats && count(one) == rounds);
    (!is_clear).then(|| given.iter().map(|member| member.name).collect())
}

fn members<'a>(schema: &'a Schema, particle: &Particle, repeats: bool) -> Vec<Member<'a>> {
    let repeats = repeats || particle.max > 1;
    match particle.term {
        Term::Element(element) => vec![Member { name: schema.shape(element).name(), repeats }],
        _ => particle.parts().iter().flat_map(|part| members(schema, part, repeats)).collect(),
    }
}
