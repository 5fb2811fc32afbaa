//! The fields that the control file and the log records are made of: a number is a varint, and
//! bytes or text follow their length.

use highkey_core::varint;

pub(crate) trait Put: Extend<u8> {
    fn put_number(&mut self, number: impl Into<u64>) {
        varint::write(number.into(), |byte| self.extend([byte]));
    }

    fn put_bytes(&mut self, bytes: &[u8]) {
        self.put_number(bytes.len() as u64);
        self.extend(bytes.iter().copied());
    }
}

impl<T: Extend<u8>> Put for T {}

/// Each method gives `None` if the bytes are cut short or malformed.
pub(crate) trait Take<'a> {
    fn take_byte(&mut self) -> Option<u8>;

    fn take_number<T: TryFrom<u64>>(&mut self) -> Option<T>;

    fn take_bytes(&mut self) -> Option<&'a [u8]>;

    fn take_text(&mut self) -> Option<&'a str> {
        str::from_utf8(self.take_bytes()?).ok()
    }
}

impl<'a> Take<'a> for &'a [u8] {
    fn take_byte(&mut self) -> Option<u8> {
        self.split_off_first().copied()
    }

    fn take_number<T: TryFrom<u64>>(&mut self) -> Option<T> {
        varint::read(self)?.try_into().ok()
    }

    fn take_bytes(&mut self) -> Option<&'a [u8]> {
        let len = self.take_number()?;
        self.split_off(..len)
    }
}
