//! Finds the end of a log and makes it safe to append there.
//!
//! Invariant: nothing is changed until the log has been verified, and nothing is replayed or
//! appended until every byte before the end is durable and every byte after it is durably zero.
//! A crash in between therefore loses only what nobody has been shown.

use highkey_core::{Lsn, OpenMode, Result};

use crate::Options;
use crate::cursor::{Batch, Cursor, Place};
use crate::folder::{Folder, Segment};
use crate::format::{Point, Stamp, corrupt};
use crate::mark::Mark;
use crate::spares::{Spares, write_zeros};
use crate::writer::Writer;

struct End {
    point: Point,
    place: Place,
    /// The offset in that segment from which bytes may exist only in the cache.
    unsynced_from: u64,
}

pub(crate) fn recover(folder: &Folder, options: &Options, synced: Lsn) -> Result<Writer> {
    let segments = folder.segments()?;
    let end = find_end(folder, &segments, synced)?;

    // The last writer may have died with names unsynced.
    folder.sync()?;
    // These hold only part of a batch. Newest first, so that a crash leaves no gap.
    for &start in segments.iter().rev().take_while(|&&start| start > end.place.segment) {
        folder.disk.remove(&folder.segment_path(start))?;
        folder.sync()?;
    }
    let segment = folder.open_segment(end.place.segment, OpenMode::Write)?;
    settle(&segment, &end)?;

    let (stamp, model) = (Stamp { id: segment.stamp.id, point: end.point }, segment.file.path());
    let mark = Mark::establish(folder, &Mark::path(folder), stamp, Some(model))?;
    folder.sync()?;
    let spares = Spares::find(folder.clone(), options, Some(model))?;
    Ok(Writer::resume(spares, mark, options, segment, end.place.offset, end.point))
}

/// Reads on to the last whole record, which must not be before what is known to be synced. It also
/// finds where the part that may not be synced begins.
fn find_end(folder: &Folder, segments: &[Lsn], synced: Lsn) -> Result<End> {
    let from = segments.first().map(|&oldest| oldest.max(synced));
    let mut cursor = Cursor::open(folder.clone(), folder.locate(segments, from)?)?;
    let synced = synced.max(Mark::read_if_sound(folder, cursor.id())?);

    let (mut point, mut place) = (cursor.point(), cursor.place());
    let mut trusted = place;
    let mut batch = Batch::default();
    while cursor.next_batch(&mut batch)? {
        (point, place) = (cursor.point(), cursor.place());
        if point.lsn <= synced {
            trusted = place;
        }
    }
    cursor.confirm_end(point.lsn, synced)?;

    // A segment that starts exactly at the end stays, since a tailing reader may have it open.
    if segments.contains(&point.lsn) {
        place = Place::first_in(point.lsn);
    }
    if trusted.segment != place.segment {
        trusted = Place::first_in(place.segment);
    }
    Ok(End { point, place, unsynced_from: trusted.offset })
}

fn settle(segment: &Segment, end: &End) -> Result<()> {
    // After a failed sync the cache calls lost bytes clean, so they must be written again.
    let mut bytes = vec![0; (end.place.offset - end.unsynced_from) as usize];
    if segment.file.read_at(end.unsynced_from, &mut bytes)? < bytes.len() {
        return Err(corrupt(segment.file.path(), end.unsynced_from, "the segment has shrunk"));
    }
    segment.file.write_at(end.unsynced_from, &bytes)?;
    // Otherwise a later torn write could fill the holes in this one.
    write_zeros(&*segment.file, end.place.offset, segment.size)?;
    segment.file.sync()
}
