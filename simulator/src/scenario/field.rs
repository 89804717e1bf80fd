//! A value in a request, by its element's name or the end of its path: `EANID`, `Dossier/ID`.

use edsn_schemas::{Element, Shape};

pub(crate) fn values_at<'a>(message: &'a Element, path: &str) -> Vec<&'a str> {
    let mut found: Vec<_> = message.descendants().collect();
    for name in path.split('/') {
        found = found.into_iter().flat_map(|parent| &parent.children).filter(|child| child.name == name).collect();
    }
    found.into_iter().map(|element| element.text.trim()).collect()
}

pub(crate) fn has_value_at(request: Shape, path: &str) -> bool {
    let mut seen = Vec::new();
    let mut waiting = vec![("", request)];
    while let Some((parent, shape)) = waiting.pop() {
        let end = path.split('/').try_fold(shape, |shape, name| shape.child(name));
        if end.is_some_and(|end| end.fields().next().is_none()) {
            return true;
        }
        // A schema may be recursive.
        if !seen.contains(&(parent, shape.name())) {
            seen.push((parent, shape.name()));
            waiting.extend(shape.fields().map(|field| (shape.name(), field.shape)));
        }
    }
    false
}
