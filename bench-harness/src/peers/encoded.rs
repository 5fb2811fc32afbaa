//! A workload's keys in highkey's encoding, for the benchmarks that leave encoding out.

/// Keys end to end in memory, so that fetching the next costs next to nothing.
#[derive(Clone, Debug, Default)]
pub struct Keys {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Keys {
    /// The keys in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        (0..self.ends.len()).map(|index| self.get(index))
    }

    /// The key of a row.
    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        let start = if index == 0 { 0 } else { self.ends[index - 1] };
        &self.bytes[start..self.ends[index]]
    }
}

impl<Key: AsRef<[u8]>> FromIterator<Key> for Keys {
    fn from_iter<I: IntoIterator<Item = Key>>(source: I) -> Self {
        let mut keys = Self::default();
        for key in source {
            keys.bytes.extend_from_slice(key.as_ref());
            keys.ends.push(keys.bytes.len());
        }
        keys
    }
}
