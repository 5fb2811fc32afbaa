//! The interface's layout, which plugins that are already built depend on.
//!
//! A field may be added at the end of the descriptor or a view. For any other change to the
//! snapshot, raise [`VERSION`].

use std::io::Write;
use std::mem::offset_of;
use std::process::{Command, Stdio};

use super::*;

/// Each struct's size and alignment, then each field's offset and size, in the header's names.
#[cfg(target_pointer_width = "64")]
const SNAPSHOT: &str = "
    highkey_bytes 16/8: start 0+8, len 8+8
    highkey_item 24/8: lowest_tid 0+8, highest_tid 8+8, size 16+4, rows 20+2, shared_columns 22+2
    highkey_point 16/4: first_right 0+4, left_free 4+4, right_free 8+4, kept_columns 12+2,
        pivot_size 14+2
    highkey_view 88/8: size 0+4, level 4+4, capacity 8+4, key_columns 12+2,
        columns_shared_with_high_key 14+2, fill_factor 16+8, new_item 24+8, leftmost 32+1,
        rightmost 33+1, items 40+8, item_count 48+8, points 56+8, point_count 64+8, keys 72+8,
        key 80+8
    highkey_answer 24/8: tag 0+4, first_right 8+8, aim 16+8
    highkey_reporter 16/8: context 0+8, report 8+8
    highkey_setting 48/8: name 0+16, default_value 16+16, help 32+16
    highkey_values 16/8: start 0+8, len 8+8
    highkey_descriptor 96/8: size 0+4, version 4+4, name 8+16, description 24+16, settings 40+8,
        setting_count 48+8, create 56+8, choose 64+8, destroy 72+8, spread 80+8, merge 88+8
    highkey_leaf 8/4: id 0+4, used 4+4
    highkey_leaf_view 64/8: size 0+4, capacity 4+4, leaf 8+8, fill_factor 16+8, in_vacuum 24+1,
        high_key 32+16, siblings 48+8, sibling 56+8
    highkey_spread 72/8: tag 0+4, new_page 4+4, siblings 8+8, fills 16+40, kept_columns 56+10
    highkey_merge 24/8: tag 0+4, siblings 8+8, fullest 16+8";

/// The header's name, the value here, and the value that must stay.
const CONSTANTS: [(&str, usize, usize); 10] = [
    ("HIGHKEY_VERSION", VERSION as usize, 1),
    ("HIGHKEY_NO_ITEM", NO_ITEM, usize::MAX),
    ("HIGHKEY_PASS", PASS as usize, 0),
    ("HIGHKEY_AIM", AIM as usize, 1),
    ("HIGHKEY_SPLIT", SPLIT as usize, 2),
    ("HIGHKEY_PANICKED", PANICKED as usize, 3),
    ("HIGHKEY_SPREAD", SPREAD as usize, 4),
    ("HIGHKEY_MERGE", MERGE as usize, 5),
    ("HIGHKEY_KEEP", KEEP as usize, 6),
    ("HIGHKEY_MOST_SIBLINGS", MOST_SIBLINGS, 4),
];

struct Struct {
    name: &'static str,
    size: usize,
    align: usize,
    /// Name, offset and size.
    fields: Vec<(&'static str, usize, usize)>,
}

fn size_of_field<S, F>(_pick: fn(&S) -> &F) -> usize {
    size_of::<F>()
}

/// Measures a struct. A field that the header names otherwise is written `ours as theirs`.
macro_rules! measure {
    ($name:ident = $type:ty: $($($field:ident).+ $(as $theirs:ident)?),+) => {
        Struct {
            name: stringify!($name),
            size: size_of::<$type>(),
            align: align_of::<$type>(),
            fields: vec![$((
                [$(stringify!($theirs),)? stringify!($($field).+)][0],
                offset_of!($type, $($field).+),
                size_of_field(|it: &$type| &it.$($field).+),
            )),+],
        }
    };
}

fn structs() -> [Struct; 13] {
    [
        measure!(highkey_bytes = Bytes: start, len),
        measure!(highkey_item = Item: lowest_tid, highest_tid, size, rows, shared_columns),
        measure!(highkey_point = Point: first_right, left_free, right_free, kept_columns, pivot_size),
        measure!(highkey_view = View:
            size, level, capacity, key_columns, columns_shared_with_high_key, fill_factor, new_item,
            leftmost, rightmost, items.start as items, items.len as item_count,
            points.start as points, points.len as point_count, keys, key),
        measure!(highkey_answer = RawAnswer: tag, first_right, aim),
        measure!(highkey_reporter = Reporter: context, report),
        measure!(highkey_setting = RawSetting: name, default as default_value, help),
        measure!(highkey_values = Array<Bytes>: start, len),
        measure!(highkey_descriptor = Descriptor:
            header.size as size, header.version as version, name, description,
            settings.start as settings, settings.len as setting_count, create, choose, destroy,
            spread, merge),
        measure!(highkey_leaf = Leaf: id, used),
        measure!(highkey_leaf_view = RawLeafView:
            size, capacity, leaf, fill_factor, in_vacuum, high_key, siblings, sibling),
        measure!(highkey_spread = RawSpread: tag, new_page, siblings, fills, kept_columns),
        measure!(highkey_merge = RawMerge: tag, siblings, fullest),
    ]
}

#[test]
#[cfg(target_pointer_width = "64")]
fn the_layout_is_the_released_one() {
    let describe = |Struct { name, size, align, fields }| {
        let fields = fields.iter().map(|(name, offset, size)| format!("{name} {offset}+{size}"));
        format!("{name} {size}/{align}: {}", fields.collect::<Vec<_>>().join(", "))
    };
    let released = SNAPSHOT.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(structs().map(describe).join(" "), released);
}

#[test]
fn the_constants_and_symbols_are_the_released_ones() {
    for (name, value, released) in CONSTANTS {
        assert_eq!(value, released, "{name}");
    }
    assert_eq!((GENERIC_ENTRY, ENTRY_SUFFIX), ("highkey_entry", "_highkey_entry"));
}

#[test]
fn a_c_compiler_lays_the_header_out_in_the_same_way() {
    let mut claims = CONSTANTS.map(|(name, value, _)| format!("{name} == {value}u")).to_vec();
    claims.push(format!("sizeof({GENERIC_ENTRY}()) == {}", size_of::<*const Descriptor>()));
    for Struct { name, size, align, fields } in structs() {
        claims.push(format!("sizeof({name}) == {size} && _Alignof({name}) == {align}"));
        for (field, offset, size) in fields {
            claims.push(format!("offsetof({name}, {field}) == {offset}"));
            claims.push(format!("sizeof((({name} *)0)->{field}) == {size}"));
        }
    }
    let mut source = include_str!("../../include/highkey_policy.h").to_owned();
    source.extend(claims.iter().map(|claim| format!("_Static_assert({claim}, \"{claim}\");\n")));

    let mut cc = Command::new(std::env::var_os("CC").unwrap_or_else(|| "cc".into()));
    cc.args(["-std=c11", "-fsyntax-only", "-x", "c", "-"]);
    let mut cc = cc.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().expect("a C compiler");
    cc.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    let output = cc.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
