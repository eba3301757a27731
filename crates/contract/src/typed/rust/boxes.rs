//! Which fields hold their struct in a `Box`: enough to break every circle, and to keep structs small on the stack.

use std::collections::{HashMap, HashSet};

use crate::limits::DEFINITION_DEPTH;
use crate::model::TypeId;
use crate::typed::{Property, Shape, Shapes};

/// The most fields, counting those of the structs within, that a struct may have and still be held directly.
const INLINE_FIELDS: usize = 32;

#[derive(Default)]
pub(super) struct Boxes {
    /// The fields of each struct. One that is still being counted has too many.
    sizes: HashMap<TypeId, usize>,
    /// A struct, and one that it boxes.
    boxed: HashSet<(TypeId, TypeId)>,
}

impl Boxes {
    pub(super) fn is_boxed(&mut self, shapes: &Shapes<'_>, holder: TypeId, property: &Property<'_>) -> bool {
        self.size(shapes, holder, 0);
        held(property).is_some_and(|held| self.boxed.contains(&(holder, held)))
    }

    fn size(&mut self, shapes: &Shapes<'_>, ty: TypeId, depth: usize) -> usize {
        if let Some(known) = self.sizes.get(&ty).copied().or((depth > DEFINITION_DEPTH).then_some(usize::MAX)) {
            return known;
        }
        self.sizes.insert(ty, usize::MAX);
        let mut size = 0;
        for property in shapes.properties(ty) {
            size += match held(&property).map(|held| (held, self.size(shapes, held, depth + 1))) {
                Some((_, fields)) if fields <= INLINE_FIELDS => fields,
                large => {
                    self.boxed.extend(large.map(|(held, _)| (ty, held)));
                    1
                }
            };
        }
        self.sizes.insert(ty, size);
        size
    }
}

/// The struct that a field would hold directly. A `Vec` and a variant keep theirs on the heap already.
fn held(property: &Property<'_>) -> Option<TypeId> {
    match property.shape {
        Shape::Object(ty) if property.max <= 1 => Some(ty),
        _ => None,
    }
}
