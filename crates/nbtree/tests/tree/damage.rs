//! Damaged pages give an error that names them: never a panic, and never a hang.

use std::path::Path;

use highkey_core::*;
use highkey_nbtree::{CheckDepth, KeyRange, Tree, TreeOptions};
use highkey_page::{BuildLevel, Entry, Flags, Links, NewItem, Packed, PageBuilder, Postgres};
use rand::prelude::*;

use crate::support::*;

on_each_layout!(
    a_zeroed_or_flipped_page_is_named,
    a_link_cycle_is_named,
    a_scan_of_a_disordered_leaf_ends,
    a_wild_page_number_is_named,
    any_bytes_with_a_good_checksum_give_an_answer_or_an_error,
    any_patch_is_applied_soundly_or_refused,
);

/// Builds a tree in a file, and returns its leaves.
fn build<L: Layout>(
    path: &Path,
    schema: &str,
    fill: impl FnOnce(&Tree<L, highkey_buffer::PoolFile, CountingLog>),
) -> Vec<PageId> {
    let (pool, file) = pooled(path, OpenMode::Create, 200);
    let tree =
        Tree::create(L::parse(schema), file, CountingLog::new(), TreeOptions::new()).unwrap();
    fill(&tree);
    pool.flush().unwrap();
    level(&tree, 0)
}

fn open<L: Layout>(
    path: &Path,
    schema: &str,
) -> Result<Tree<L, highkey_buffer::PoolFile, CountingLog>> {
    Tree::open(L::parse(schema), pooled(path, OpenMode::Write, 200).1, CountingLog::new())
}

fn scan<L: Layout, S: PageStore, G: Log>(tree: &Tree<L, S, G>, backwards: bool) -> Result<usize> {
    let (mut cursor, mut count) = (tree.scan(KeyRange::all()), 0);
    while if backwards { cursor.next_back() } else { cursor.next() }?.is_some() {
        count += 1;
        assert!(count < 10_000_000, "the scan goes round in circles");
    }
    Ok(count)
}

fn a_zeroed_or_flipped_page_is_named<L: Layout>() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("index");
    let leaf = build::<L>(&path, WIDE, |tree| fill(tree, wide, 0..60))[3];
    for (bytes, damage) in [(&[0xAA][..], "fails its checksum"), (&[0; PAGE_SIZE], "is all zeros")]
    {
        let file = OsDisk.open(&path, OpenMode::Write).unwrap();
        file.write_at(u64::from(leaf.0) * PAGE_SIZE as u64, bytes).unwrap();
        let tree = open::<L>(&path, WIDE).unwrap();
        for backwards in [false, true] {
            let message = scan(&tree, backwards).unwrap_err().to_string();
            assert!(
                message.starts_with(&format!("{}: page {leaf} {damage}", path.display())),
                "{message}"
            );
        }
        assert_eq!(tree.check(CheckDepth::Entries).unwrap().faults[0].page, leaf);
    }
}

fn relink<L: Layout>(tree: &MemoryTree<L>, id: PageId, change: impl FnOnce(Links) -> Links) {
    tamper(tree.store(), id, |page| {
        tree.layout().set_links(page, change(tree.layout().links(page)))
    });
}

fn a_link_cycle_is_named<L: Layout>() {
    let tree = tree::<L>(WIDE);
    fill(&tree, wide, 0..60);
    let leaves = level(&tree, 0);
    relink(&tree, leaves[4], |links| Links { right: Some(leaves[2]), ..links });
    let errors = [
        scan(&tree, false).err(),
        scan(&tree, true).err(),
        tree.vacuum().err(),
        tree.shape().err(),
    ];
    for error in errors {
        assert!(
            matches!(error, Some(Error::Corrupt { page, .. }) if leaves.contains(&page) || page.0 == 3),
            "{error:?}"
        );
    }
    // A split that seems incomplete for ever must not hold a writer either.
    relink(&tree, leaves[4], |links| Links {
        right: Some(leaves[4]),
        flags: links.flags | Flags::HALF_DEAD,
        ..links
    });
    let stuck = (0..60).find_map(|n| tree.insert(Entry::new(&wide(n), Tid(n))).err());
    assert!(matches!(stuck, Some(Error::Corrupt { page, .. }) if page == leaves[4]), "{stuck:?}");
}

#[test]
fn a_link_cycle_is_named_without_row_id_order() {
    let layout = Postgres::version3(WIDE.parse().unwrap());
    let tree = Tree::create(layout, MemoryStore::new(), CountingLog::new(), TreeOptions::new());
    let tree = tree.unwrap();
    fill(&tree, wide, 0..60);
    assert_eq!(scan(&tree, false).unwrap(), 60);
    let leaves = level(&tree, 0);
    relink(&tree, leaves[4], |links| Links { right: Some(leaves[2]), ..links });
    let error = scan(&tree, false).unwrap_err();
    assert!(
        matches!(error, Error::Corrupt { page, .. } if leaves[2..=4].contains(&page)),
        "{error}"
    );
}

/// The scan searches for the last entry of each chunk, so a low one there would send it back.
fn a_scan_of_a_disordered_leaf_ends<L: Layout>() {
    let mut refused = 0;
    for (stray, value) in (0..100).flat_map(|stray| [(stray, 0), (stray, 999)]) {
        let tree = tree::<L>("id:int8");
        let (layout, mut pages) = (tree.layout(), Vec::new());
        let mut builder = layout.builder(BuildLevel::Leaves, 100);
        for n in 0..100 {
            let key = key(layout.schema(), if n == stray { value } else { n as i64 + 1 });
            builder.push(NewItem::Entry(Entry::new(&key, Tid(n))), &mut pages);
        }
        builder.finish(&mut pages);
        tamper(tree.store(), level(&tree, 0)[0], |page| {
            layout.set_links(&mut pages[0], layout.links(page));
            page.clone_from(&pages[0]);
        });
        refused += [false, true].iter().filter(|&&back| scan(&tree, back).is_err()).count();
    }
    assert!(refused > 0);
}

fn a_wild_page_number_is_named<L: Layout>() {
    let tree = tree::<L>(WIDE);
    fill(&tree, wide, 0..60);
    let wild = PageId(4_000_000_000);
    relink(&tree, level(&tree, 0)[2], |links| Links { right: Some(wild), ..links });
    assert!(matches!(scan(&tree, false), Err(Error::Corrupt { page, .. }) if page == wild));
}

/// Keys that give dense, slotted and posting leaves, under inner pages.
fn mixed(n: u64) -> highkey_key::KeyBuf {
    let text = match n % 3 {
        0 => format!("dense {n:05}"),
        1 => format!("slotted {}", n.to_string().repeat(n as usize % 50)),
        _ => format!("posting {}", n % 4),
    };
    key(&"name:text".parse().unwrap(), text.as_str())
}

fn mutate(bytes: &mut [u8], rng: &mut impl RngExt) {
    for _ in 0..rng.random_range(1..4) {
        let span = *[64, 300, bytes.len()].choose(rng).unwrap();
        let at = rng.random_range(0..span.min(bytes.len()));
        let at = if rng.random_ratio(1, 4) { bytes.len() - 1 - at } else { at };
        let choices =
            [rng.random(), bytes[at] ^ 1 << rng.random_range(0..8), bytes[at].wrapping_add(1), 0];
        bytes[at] = *choices.choose(rng).unwrap();
    }
}

fn any_bytes_with_a_good_checksum_give_an_answer_or_an_error<L: Layout>() {
    let (rng, folder) = (&mut rng(), tempfile::tempdir().unwrap());
    let path = folder.path().join("index");
    build::<L>(&path, "name:text", |tree| {
        fill(tree, mixed, 0..3000);
        drain(tree, mixed, (1..1000).step_by(3));
        tree.vacuum().unwrap();
    });
    let (original, mut noticed) = (std::fs::read(&path).unwrap(), 0);
    for _ in 0..300 {
        let (mut bytes, mut page) = (original.clone(), Page::boxed());
        let id = rng.random_range(0..bytes.len() / PAGE_SIZE);
        page.put(0, &bytes[id * PAGE_SIZE..][..PAGE_SIZE]);
        mutate(page.bytes_mut(), rng);
        page.seal(PageId(id as u32));
        bytes[id * PAGE_SIZE..][..PAGE_SIZE].copy_from_slice(page.bytes());
        std::fs::write(&path, bytes).unwrap();

        let Ok(tree) = open::<L>(&path, "name:text") else { continue };
        noticed += u32::from(!tree.check(CheckDepth::Parents).unwrap().is_sound());
        let _ = (scan(&tree, false), scan(&tree, true), tree.shape());
        for n in (0..3000).step_by(7) {
            let _ = tree.insert(Entry::new(&mixed(n), Tid(n + rng.random_range(1..90_000))));
            let _ = (tree.first(&mixed(n)), tree.delete(&mixed(n + 1), Tid(n + 1)));
        }
        let _ = tree.delete_range(&KeyRange::all());
    }
    assert!(noticed > 50, "only {noticed} changes were noticed");
}

fn any_patch_is_applied_soundly_or_refused<L: Layout>() {
    let (rng, tree) =
        (&mut rng(), tree_with::<L, _>("name:text", TreeOptions::new(), Tape::default()));
    fill(&tree, mixed, 0..2500);
    drain(&tree, mixed, (0..2500).step_by(2));
    let format = highkey_nbtree::TreeFormat::new(tree.layout().clone());
    let (records, mut applied) = (tree.log().0.lock(), 0);
    for _ in 0..40_000 {
        let record = LoggedRecord::decode(records.choose(rng).unwrap()).unwrap();
        let change = record.changes().choose(rng).unwrap();
        let (mut page, mut patch) = (page_of(tree.store(), change.id), change.patch.to_vec());
        patch.resize(
            patch.len().saturating_add_signed(*[0, 0, 0, 1, -1].choose(rng).unwrap()).max(1),
            0,
        );
        mutate(&mut patch, rng);
        if format.patch(change.id, &mut page, &patch).is_ok() {
            assert_eq!(format.validate(change.id, &page), Ok(()), "after {patch:?}");
            applied += 1;
        }
    }
    assert!(applied > 1000);
}

#[test]
fn a_tree_is_not_opened_as_another_kind_or_version() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("index");
    build::<Packed>(&path, WIDE, |tree| fill(tree, wide, 0..60));
    assert_eq!(tids(&open::<Packed>(&path, "renamed:int8,too:text").unwrap()).len(), 60);
    let refusal = |schema| open::<Packed>(&path, schema).unwrap_err().to_string();
    assert!(
        refusal("id:int8:desc,padding:text")
            .contains("made as `packed (int8,text) () deduplicated`")
    );

    let (pool, file) = pooled(&path, OpenMode::Write, 0);
    tamper(&file, PageId::META, |page| page.set_u32(40, 2));
    pool.flush().unwrap();
    assert!(
        refusal(WIDE)
            .ends_with("its format version is 2 and this release reads 1; upgrade highkey")
    );
}
