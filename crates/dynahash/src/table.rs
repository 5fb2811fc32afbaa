//! The buckets and the list, apart from hashing.
//!
//! Invariants: every live node is on one circular doubly linked list; a bucket's nodes are
//! consecutive on it, the bucket points to the first, and only the last has `ENDS_BUCKET` set;
//! `head` is the first node of some bucket. Nodes never move, and dead ones form a free list.

/// A node's place in the table.
pub(crate) type Link = u32;

const NONE: Link = Link::MAX;
const ENDS_BUCKET: u32 = 1 << 31;
const MIN_BUCKETS: usize = 8;

#[derive(Clone)]
pub(crate) struct Node<K, V> {
    pub(crate) pair: Option<(K, V)>,
    /// The low 31 bits of the key's hash, and `ENDS_BUCKET`.
    hash: u32,
    previous: Link,
    next: Link,
}

pub(crate) struct Table<K, V> {
    /// A power of two of them, or none.
    buckets: Vec<Link>,
    pub(crate) nodes: Vec<Node<K, V>>,
    head: Link,
    first_free: Link,
    len: usize,
}

impl<K: Clone, V: Clone> Clone for Table<K, V> {
    /// A vector's own clone has no spare room, which `capacity` promises.
    fn clone(&self) -> Self {
        let mut nodes = Vec::with_capacity(self.capacity());
        nodes.extend_from_slice(&self.nodes);
        Table { buckets: self.buckets.clone(), nodes, ..*self }
    }
}

impl<K, V> Table<K, V> {
    pub(crate) const fn new() -> Self {
        Table { buckets: Vec::new(), nodes: Vec::new(), head: NONE, first_free: NONE, len: 0 }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn capacity(&self) -> usize {
        self.buckets.len()
    }

    pub(crate) fn allocated_bytes(&self) -> usize {
        self.buckets.capacity() * size_of::<Link>()
            + self.nodes.capacity() * size_of::<Node<K, V>>()
    }

    /// Where a scan starts. It means nothing in an empty table.
    pub(crate) fn head(&self) -> Link {
        self.head
    }

    pub(crate) fn next(&self, link: Link) -> Link {
        self.nodes[link as usize].next
    }

    pub(crate) fn pair(&self, link: Link) -> (&K, &V) {
        let (key, value) = self.nodes[link as usize].pair.as_ref().expect("the node is live");
        (key, value)
    }

    pub(crate) fn pair_mut(&mut self, link: Link) -> (&K, &mut V) {
        let (key, value) = self.nodes[link as usize].pair.as_mut().expect("the node is live");
        (key, value)
    }

    #[inline]
    pub(crate) fn find(&self, hash: u32, mut is_match: impl FnMut(&K) -> bool) -> Option<Link> {
        let mut link = *self.buckets.get(self.bucket_of(hash))?;
        loop {
            let node = self.nodes.get(link as usize)?;
            let same_hash = (node.hash ^ hash) & !ENDS_BUCKET == 0;
            if same_hash && node.pair.as_ref().is_some_and(|(key, _)| is_match(key)) {
                return Some(link);
            }
            if node.hash & ENDS_BUCKET != 0 {
                return None;
            }
            link = node.next;
        }
    }

    /// Adds a key that is known to be absent.
    pub(crate) fn insert(&mut self, hash: u32, key: K, value: V) -> Link {
        self.reserve(1);
        let node = Node { pair: Some((key, value)), hash, previous: NONE, next: NONE };
        let link = match self.first_free {
            NONE => {
                self.nodes.push(node);
                (self.nodes.len() - 1) as Link
            }
            free => {
                self.first_free = std::mem::replace(&mut self.nodes[free as usize], node).next;
                free
            }
        };
        self.attach(link);
        self.len += 1;
        link
    }

    pub(crate) fn remove(&mut self, link: Link) -> (K, V) {
        let Node { hash, previous, next, .. } = self.nodes[link as usize];
        let bucket = self.bucket_of(hash);
        if self.buckets[bucket] == link {
            self.buckets[bucket] = if hash & ENDS_BUCKET == 0 { next } else { NONE };
        } else {
            self.nodes[previous as usize].hash |= hash & ENDS_BUCKET;
        }
        self.nodes[previous as usize].next = next;
        self.nodes[next as usize].previous = previous;
        if self.head == link {
            self.head = if next == link { NONE } else { next };
        }
        self.len -= 1;
        let node = &mut self.nodes[link as usize];
        node.next = std::mem::replace(&mut self.first_free, link);
        node.pair.take().expect("the node is live")
    }

    pub(crate) fn pop(&mut self) -> Option<(K, V)> {
        (self.len > 0).then(|| self.remove(self.head))
    }

    #[inline]
    pub(crate) fn reserve(&mut self, additional: usize) {
        if additional > self.capacity() - self.len {
            self.grow(self.len.saturating_add(additional));
        }
    }

    /// Moves the live entries to a table that is just large enough.
    pub(crate) fn shrink_to_fit(&mut self) {
        let mut old = std::mem::replace(self, Table::new());
        self.reserve(old.len);
        while old.len > 0 {
            let hash = old.nodes[old.head as usize].hash;
            let (key, value) = old.remove(old.head);
            self.insert(hash, key, value);
        }
    }

    #[cold]
    fn grow(&mut self, entries: usize) {
        assert!(entries <= ENDS_BUCKET as usize, "a table holds at most 2^31 entries");
        let capacity = entries.next_power_of_two().max(MIN_BUCKETS);
        self.nodes.reserve_exact(capacity - self.nodes.len());
        self.buckets = vec![NONE; capacity];
        self.head = NONE;
        for link in 0..self.nodes.len() {
            if self.nodes[link].pair.is_some() {
                self.attach(link as Link);
            }
        }
    }

    /// Puts a node at the front of its bucket; the first of a bucket goes to the front of the list.
    fn attach(&mut self, link: Link) {
        let hash = self.nodes[link as usize].hash & !ENDS_BUCKET;
        let bucket = self.bucket_of(hash);
        let (next, flag) = match std::mem::replace(&mut self.buckets[bucket], link) {
            NONE => (self.head, ENDS_BUCKET),
            first => (first, 0),
        };
        if next == self.head {
            self.head = link;
        }
        let (previous, next) = match next {
            NONE => (link, link),
            next => (std::mem::replace(&mut self.nodes[next as usize].previous, link), next),
        };
        self.nodes[previous as usize].next = link;
        let node = &mut self.nodes[link as usize];
        (node.hash, node.previous, node.next) = (hash | flag, previous, next);
    }

    #[inline]
    fn bucket_of(&self, hash: u32) -> usize {
        hash as usize & self.buckets.len().wrapping_sub(1)
    }
}
