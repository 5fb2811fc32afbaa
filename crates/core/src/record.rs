//! A log record: one atomic change to a few pages of one file.
//!
//! Every page's part stands alone, so replay can skip the pages that already have it. On the wire,
//! with numbers as varints:
//!
//! ```text
//! record = kind (1 byte), file, note length * 16 + page count - 1, note, part...
//! part   = page, patch length * 2 + has image, [image], patch
//! image  = bytes before the hole, bytes after it (both counts), those bytes
//! ```
//!
//! A replaced page is an image with an empty patch. A patched page carries an image, of the page
//! as it was before, only when the log asks for one. Images leave out the log position.

use smallvec::SmallVec;

use crate::{Damage, FileId, Lsn, PAGE_SIZE, Page, PageId, varint};

/// The most pages that one record changes, and so the most by which it grows a file.
pub const MAX_RECORD_PAGES: usize = 16;

/// An image starts after the page's log position, which replay sets anyway.
const IMAGE_START: usize = size_of::<Lsn>();

/// What a record does, in its author's numbering. For people and statistics: replay ignores it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RecordKind(pub u8);

/// What a record says besides its page changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Label<'a> {
    /// What the record does.
    pub kind: RecordKind,
    /// The file whose pages it changes.
    pub file: FileId,
    /// Bytes that are logged atomically with the change and mean something only to the caller.
    pub note: &'a [u8],
    /// The keys whose entries the record adds or removes, for a log that tells transactions of
    /// them. They are not logged. A record that only moves entries has none.
    pub keys: Option<KeySpan<'a>>,
}

/// The keys from one to another, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeySpan<'a> {
    /// The lowest.
    pub first: &'a [u8],
    /// The highest. Keys that start with it are within the span too.
    pub last: &'a [u8],
}

impl<'a> KeySpan<'a> {
    /// Every key.
    pub const ALL: KeySpan<'static> = KeySpan::of(&[]);

    /// From `first` to `last`.
    #[inline(always)]
    pub const fn new(first: &'a [u8], last: &'a [u8]) -> KeySpan<'a> {
        KeySpan { first, last }
    }

    /// One key.
    #[inline(always)]
    pub const fn of(key: &'a [u8]) -> KeySpan<'a> {
        KeySpan::new(key, key)
    }
}

impl<'a> Label<'a> {
    /// A label without a note.
    #[inline]
    pub fn new(kind: RecordKind, file: FileId) -> Label<'a> {
        Label { kind, file, note: &[], keys: None }
    }

    /// Attaches a note.
    #[inline]
    pub fn with_note(self, note: &'a [u8]) -> Label<'a> {
        Label { note, ..self }
    }

    /// Says which entries the record adds or removes.
    #[inline]
    pub fn with_keys(self, keys: Option<KeySpan<'a>>) -> Label<'a> {
        Label { keys, ..self }
    }
}

/// What happens to one page.
#[derive(Clone, Copy, Debug)]
pub enum Edit<'a> {
    /// The page becomes this image, whatever it held.
    Replace(&'a Page),
    /// The page is changed as its [`PageFormat`](crate::PageFormat) reads these bytes.
    Patch(&'a [u8]),
}

/// One page's part in a [`Record`].
#[derive(Clone, Copy, Debug)]
pub struct PageChange<'a> {
    /// The page's number.
    pub id: PageId,
    /// The page before the change.
    pub before: &'a Page,
    /// The change.
    pub edit: Edit<'a>,
}

impl<'a> PageChange<'a> {
    #[inline]
    fn logged(&self, checkpoint: Option<Lsn>) -> LoggedChange<'a> {
        match self.edit {
            Edit::Replace(page) => {
                LoggedChange { id: self.id, image: Some(PageImage::of(page)), patch: &[] }
            }
            Edit::Patch(patch) => {
                let first_change = checkpoint.is_some_and(|start| self.before.lsn() <= start);
                let image = first_change.then(|| PageImage::of(self.before));
                LoggedChange { id: self.id, image, patch }
            }
        }
    }
}

/// A record on its way into a [`Log`](crate::Log).
///
/// The `checkpoint` that its methods take is where recovery would start. A page last changed at or
/// before that position is logged whole, since its next write to disk may be torn. `None` logs no
/// such images.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    label: Label<'a>,
    changes: &'a [PageChange<'a>],
}

impl<'a> Record<'a> {
    /// A record of `changes`.
    ///
    /// # Panics
    /// Unless there are from one to [`MAX_RECORD_PAGES`] of them.
    #[inline]
    pub fn new(label: Label<'a>, changes: &'a [PageChange<'a>]) -> Record<'a> {
        assert!((1..=MAX_RECORD_PAGES).contains(&changes.len()));
        Record { label, changes }
    }

    /// The record's kind, file and note.
    #[inline]
    pub fn label(&self) -> Label<'a> {
        self.label
    }

    /// The pages that it changes.
    #[inline]
    pub fn changes(&self) -> &'a [PageChange<'a>] {
        self.changes
    }

    /// How many bytes [`Record::encode`] appends.
    #[inline]
    pub fn encoded_len(&self, checkpoint: Option<Lsn>) -> usize {
        let mut len = 0;
        self.write(checkpoint, &mut len);
        len
    }

    /// Appends the record's wire form to `out`.
    #[inline]
    pub fn encode(&self, checkpoint: Option<Lsn>, out: &mut Vec<u8>) {
        self.write(checkpoint, out);
    }

    /// Puts the wire form at the start of `out` and returns its length. If that is more than `out`
    /// holds, what it then holds is of no use.
    #[doc(hidden)]
    #[inline(always)]
    pub fn encode_into(&self, checkpoint: Option<Lsn>, out: &mut [u8]) -> usize {
        let mut out = Bounded { out, len: 0 };
        self.write(checkpoint, &mut out);
        out.len
    }

    #[inline(always)]
    fn write(&self, checkpoint: Option<Lsn>, out: &mut impl Sink) {
        out.bytes(&[self.label.kind.0]);
        out.number(self.label.file.0 as usize);
        out.number(self.label.note.len() * MAX_RECORD_PAGES + self.changes.len() - 1);
        out.bytes(self.label.note);
        for change in self.changes {
            let LoggedChange { id, image, patch } = change.logged(checkpoint);
            out.number(id.0 as usize);
            out.number(patch.len() * 2 + usize::from(image.is_some()));
            if let Some(PageImage { front, back }) = image {
                out.number(front.len());
                out.number(back.len());
                out.bytes(front);
                out.bytes(back);
            }
            out.bytes(patch);
        }
    }
}

/// Lets one routine both measure and write a record.
trait Sink {
    fn number(&mut self, number: usize);
    fn bytes(&mut self, bytes: &[u8]);
}

impl Sink for usize {
    #[inline]
    fn number(&mut self, number: usize) {
        *self += varint::len(number as u64);
    }

    #[inline]
    fn bytes(&mut self, bytes: &[u8]) {
        *self += bytes.len();
    }
}

impl Sink for Vec<u8> {
    #[inline(always)]
    fn number(&mut self, number: usize) {
        match number {
            ..0x80 => self.push(number as u8),
            0x80..0x4000 => self.extend_from_slice(&[number as u8 | 0x80, (number >> 7) as u8]),
            _ => varint::write(number as u64, |byte| self.push(byte)),
        }
    }

    #[inline(always)]
    fn bytes(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.extend_from_slice(bytes);
        }
    }
}

/// Writes what fits, and measures all.
struct Bounded<'a> {
    out: &'a mut [u8],
    len: usize,
}

impl Sink for Bounded<'_> {
    #[inline(always)]
    fn number(&mut self, number: usize) {
        match number {
            ..0x80 => self.bytes(&[number as u8]),
            0x80..0x4000 => self.bytes(&[number as u8 | 0x80, (number >> 7) as u8]),
            _ => varint::write(number as u64, |byte| self.bytes(&[byte])),
        }
    }

    #[inline(always)]
    fn bytes(&mut self, bytes: &[u8]) {
        let end = self.len + bytes.len();
        if let (Some(place), false) = (self.out.get_mut(self.len..end), bytes.is_empty()) {
            place.copy_from_slice(bytes);
        }
        self.len = end;
    }
}

/// A whole page, less its log position and its hole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PageImage<'a> {
    front: &'a [u8],
    back: &'a [u8],
}

impl<'a> PageImage<'a> {
    fn of(page: &'a Page) -> PageImage<'a> {
        let hole = if page.has_sound_hole() { page.hole() } else { PAGE_SIZE..PAGE_SIZE };
        let bytes = page.bytes();
        PageImage { front: &bytes[IMAGE_START..hole.start], back: &bytes[hole.end..] }
    }

    /// The bytes that the image takes in the log.
    pub fn size(&self) -> usize {
        self.front.len() + self.back.len()
    }

    /// Makes `page` what the image shows, apart from its log position.
    pub fn restore(&self, page: &mut Page) {
        let hole = IMAGE_START + self.front.len()..PAGE_SIZE - self.back.len();
        page.put(IMAGE_START, self.front);
        page.put(hole.end, self.back);
        page.bytes_mut()[hole].fill(0);
    }

    pub(crate) fn copy(from: &Page, to: &mut Page) {
        PageImage::of(from).restore(to);
    }
}

/// One page's part in a [`LoggedRecord`]: restore the image if there is one, then apply the patch
/// unless it is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoggedChange<'a> {
    /// The page's number.
    pub id: PageId,
    /// What the page holds before the patch.
    pub image: Option<PageImage<'a>>,
    /// Bytes for [`PageFormat::patch`](crate::PageFormat::patch).
    pub patch: &'a [u8],
}

/// A record read back from a log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoggedRecord<'a> {
    label: Label<'a>,
    changes: SmallVec<[LoggedChange<'a>; 5]>,
}

impl<'a> LoggedRecord<'a> {
    /// Parses what [`Record::encode`] wrote. Any other bytes are an error.
    pub fn decode(mut input: &'a [u8]) -> Result<LoggedRecord<'a>, Damage> {
        let record = LoggedRecord::take(&mut input).filter(|_| input.is_empty());
        record.ok_or_else(|| "a page record is malformed".into())
    }

    /// Parses a record that only patches one page and has no note, as most do, and no other.
    #[doc(hidden)]
    #[inline(always)]
    pub fn decode_sole_patch(mut input: &'a [u8]) -> Option<(FileId, PageId, &'a [u8])> {
        let rest = &mut input;
        rest.split_off_first()?;
        let file = FileId(take_number(rest)?);
        rest.split_off_first().filter(|&&counts| counts == 0)?;
        let (id, form): (_, usize) = (PageId(take_number(rest)?), take_number(rest)?);
        (form == input.len() * 2).then_some((file, id, input))
    }

    /// Leaves out the parts that have no image, which may be all of them.
    #[doc(hidden)]
    pub fn keep_only_images(&mut self) {
        self.changes.retain(|change| change.image.is_some());
    }

    /// The record's kind, file and note.
    #[inline]
    pub fn label(&self) -> Label<'a> {
        self.label
    }

    /// The pages that it changes, each once.
    #[inline]
    pub fn changes(&self) -> &[LoggedChange<'a>] {
        &self.changes
    }

    fn take(input: &mut &'a [u8]) -> Option<LoggedRecord<'a>> {
        let kind = RecordKind(*input.split_off_first()?);
        let file = FileId(take_number(input)?);
        let counts: usize = take_number(input)?;
        let note = input.split_off(..counts / MAX_RECORD_PAGES)?;
        let mut changes = SmallVec::<[LoggedChange<'a>; 5]>::new();
        for _ in 0..=counts % MAX_RECORD_PAGES {
            let change = take_change(input)?;
            // Replay would wait for ever on a latch of its own.
            if changes.iter().any(|earlier| earlier.id == change.id) {
                return None;
            }
            changes.push(change);
        }
        Some(LoggedRecord { label: Label::new(kind, file).with_note(note), changes })
    }
}

#[inline(always)]
fn take_change<'a>(input: &mut &'a [u8]) -> Option<LoggedChange<'a>> {
    let id = PageId(take_number(input)?);
    let form: usize = take_number(input)?;
    let image = if form % 2 == 1 { Some(take_image(input)?) } else { None };
    Some(LoggedChange { id, image, patch: input.split_off(..form / 2)? })
}

fn take_image<'a>(input: &mut &'a [u8]) -> Option<PageImage<'a>> {
    let (front, back): (usize, usize) = (take_number(input)?, take_number(input)?);
    let image = PageImage { front: input.split_off(..front)?, back: input.split_off(..back)? };
    (IMAGE_START + image.size() <= PAGE_SIZE).then_some(image)
}

#[inline(always)]
fn take_number<T: TryFrom<u64>>(input: &mut &[u8]) -> Option<T> {
    varint::read(input)?.try_into().ok()
}
