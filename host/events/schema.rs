//! Pins the stored format, so that it cannot change without a new version.

use schemars::{Schema, schema_for, transform::RecursiveTransform, transform::Transform};

use super::{Record, VERSION};

/// Holds a type's JSON Schema, less its comments, against the snapshot of this version.
pub fn pin(name: &str, mut schema: Schema) {
    RecursiveTransform(|part: &mut Schema| _ = part.remove("description")).transform(&mut schema);
    insta::with_settings!({
        snapshot_path => format!("../../tests/formats/{VERSION}"),
        prepend_module_to_snapshot => false,
        description => "Once released, this file never changes: raise events::VERSION, and add a \
                        step to store/upgrade.",
        omit_expression => true,
    }, {
        insta::assert_snapshot!(name, format!("{:#}", schema.as_value()));
    });
}

#[test]
fn the_shape_of_a_record_is_pinned() {
    pin("record", schema_for!(Record));
}
