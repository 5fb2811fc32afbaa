//! Packed pages that fuzzing found to validate, and then to break the code that changes them.

use highkey_core::{Damage, Page, PageId, Tid};
use highkey_page::*;

const CHILD: PageId = PageId(0x0BAD_CAFE);

/// An inner page whose second child is [`CHILD`].
fn inner_page(layout: &Packed, keys: [&str; 2]) -> Box<Page> {
    let mut builder = layout.builder(BuildLevel::Inner { first_child: PageId(1) }, 100);
    let mut pages = Vec::new();
    for (key, child) in keys.into_iter().zip([CHILD, PageId(3)]) {
        builder.push(NewItem::Downlink(&Pivot { key: key.into(), tid: None }, child), &mut pages);
    }
    builder.finish(&mut pages);
    layout.set_links(&mut pages[0], Links::alone(1));
    pages.remove(0)
}

#[test]
fn a_downlink_to_the_metapage_is_refused_on_a_page_and_in_a_patch() {
    let layout = Packed::new("name:text".parse().unwrap());
    let refusal = Err(Damage::from("has a downlink to the metapage"));
    // A dense page, and a slotted one.
    for keys in [["b", "d"], ["b", "dd"]] {
        let mut page = inner_page(&layout, keys);
        assert_eq!(layout.validate(&page), Ok(()));

        let (pivot, mut patch) = (Pivot { key: "c".into(), tid: None }, Patch::new());
        let item = NewItem::Downlink(&pivot, PageId::META);
        assert!(layout.insert_patch(&page, Position::before(2), item, &mut patch));
        assert_eq!(layout.patch(&mut page.clone(), &patch), refusal);

        let at = page.bytes().windows(4).position(|bytes| bytes == CHILD.0.to_le_bytes());
        page.set_u32(at.unwrap(), PageId::META.0);
        assert_eq!(layout.validate(&page), refusal);
    }
}

#[test]
fn included_bytes_are_refused_on_a_leaf_that_could_get_posting_lists() {
    let writer = Packed::new("name:text;note:text".parse().unwrap());
    let reader = Packed::new("name:text".parse().unwrap());
    // A dense page, and a slotted one.
    for keys in [["b\0", "d\0"], ["b\0", "dd\0"]] {
        let (mut builder, mut pages) = (writer.builder(BuildLevel::Leaves, 100), Vec::new());
        for key in keys {
            let entry = Entry { key: key.as_bytes(), tid: Tid(1), included: b"note\0" };
            builder.push(NewItem::Entry(entry), &mut pages);
        }
        builder.finish(&mut pages);
        writer.set_links(&mut pages[0], Links::alone(0));
        assert_eq!(writer.validate(&pages[0]), Ok(()));
        assert_eq!(
            reader.validate(&pages[0]),
            Err("has a shape that this index does not use".into())
        );
    }
}
