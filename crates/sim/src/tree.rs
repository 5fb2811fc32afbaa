//! Names, in the cache and on the platter, and the files that they lead to.
//!
//! Invariant: the cached names are the durable ones with every unsynced operation applied in order.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::{Component, Path};
use std::sync::Arc;

use crate::file::File;
use crate::odds::Odds;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Node {
    Dir(u64),
    File(u64),
}

const ROOT: Node = Node::Dir(0);

/// A folder, and a name in it.
type Name = (Node, String);
type Names = BTreeMap<Name, Node>;
/// Changes that reach the platter together: two for a rename, otherwise one.
type Operation = Vec<(Name, Option<Node>)>;

#[derive(Clone, Default)]
pub(crate) struct Tree {
    cached: Names,
    durable: Names,
    unsynced: Vec<Operation>,
    /// A fork shares each file until one side changes it.
    files: BTreeMap<Node, Arc<File>>,
    last_id: u64,
    pub(crate) is_windows: bool,
    /// On Windows, the files that have been deleted but are still open, and so still have names.
    deleted: BTreeMap<Node, Name>,
}

impl Tree {
    pub(crate) fn new(is_windows: bool) -> Tree {
        Tree { is_windows, ..Tree::default() }
    }

    pub(crate) fn file(&self, node: Node) -> &File {
        &self.files[&node]
    }

    pub(crate) fn file_mut(&mut self, node: Node) -> &mut File {
        Arc::make_mut(self.files.get_mut(&node).expect("open files are never collected"))
    }

    /// The space that is taken by the files that have a name or are `open`.
    pub(crate) fn used_bytes(&self, open: impl Iterator<Item = Node>) -> u64 {
        let live: BTreeSet<Node> = self.cached.values().copied().chain(open).collect();
        live.iter().filter_map(|node| self.files.get(node)).map(|file| file.used_bytes()).sum()
    }

    pub(crate) fn find(&self, path: &Path) -> io::Result<Node> {
        path.components().try_fold(ROOT, |dir, part| match part {
            Component::Normal(name) => {
                let name = (dir, name.to_string_lossy().into_owned());
                self.cached.get(&name).copied().ok_or(ErrorKind::NotFound.into())
            }
            Component::ParentDir => Err(ErrorKind::InvalidInput.into()),
            _ => Ok(dir),
        })
    }

    pub(crate) fn find_dir(&self, path: &Path) -> io::Result<Node> {
        match self.find(path)? {
            Node::File(_) => Err(ErrorKind::NotADirectory.into()),
            dir => Ok(dir),
        }
    }

    pub(crate) fn find_file(&self, path: &Path) -> io::Result<Node> {
        match self.find(path)? {
            Node::Dir(_) => Err(ErrorKind::IsADirectory.into()),
            file if self.deleted.contains_key(&file) => Err(ErrorKind::PermissionDenied.into()),
            file => Ok(file),
        }
    }

    fn name(&self, path: &Path) -> io::Result<Name> {
        let (dir, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::InvalidInput)?;
        Ok((self.find_dir(dir)?, name.to_string_lossy().into_owned()))
    }

    fn create(&mut self, path: &Path, kind: fn(u64) -> Node) -> io::Result<Node> {
        self.last_id += 1;
        let node = kind(self.last_id);
        self.perform(vec![(self.name(path)?, Some(node))]);
        Ok(node)
    }

    pub(crate) fn find_or_create_file(&mut self, path: &Path) -> io::Result<Node> {
        if self.find(path).is_err() {
            let node = self.create(path, Node::File)?;
            self.files.insert(node, Arc::default());
        }
        self.find_file(path)
    }

    pub(crate) fn create_dir(&mut self, path: &Path) -> io::Result<()> {
        match self.find(path) {
            Ok(Node::Dir(_)) => Ok(()),
            Ok(Node::File(_)) => Err(ErrorKind::AlreadyExists.into()),
            Err(_) => self.create(path, Node::Dir).map(drop),
        }
    }

    pub(crate) fn list(&self, dir: Node) -> Vec<String> {
        let names = self.cached.keys().filter(|name| name.0 == dir);
        names.map(|name| name.1.clone()).collect()
    }

    pub(crate) fn rename(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        let node = self.find(from)?;
        match (node, self.find(to)) {
            _ if self.deleted.contains_key(&node) => return Err(ErrorKind::PermissionDenied.into()),
            (Node::File(_), Ok(Node::Dir(_))) => return Err(ErrorKind::IsADirectory.into()),
            (Node::Dir(_), Ok(Node::File(_))) => return Err(ErrorKind::NotADirectory.into()),
            (_, Ok(dir)) if !self.list(dir).is_empty() => {
                return Err(ErrorKind::DirectoryNotEmpty.into());
            }
            _ => {}
        }
        self.perform(vec![(self.name(from)?, None), (self.name(to)?, Some(node))]);
        Ok(())
    }

    pub(crate) fn remove(&mut self, path: &Path) -> io::Result<()> {
        self.find_file(path)?;
        self.perform(vec![(self.name(path)?, None)]);
        Ok(())
    }

    /// Has a file lose its name once it is closed, and refuses that name until then.
    pub(crate) fn delete_on_close(&mut self, path: &Path) -> io::Result<()> {
        self.deleted.insert(self.find_file(path)?, self.name(path)?);
        Ok(())
    }

    pub(crate) fn finish_deletions(&mut self, is_open: impl Fn(Node) -> bool) {
        let closed: Vec<_> = self.deleted.extract_if(.., |&file, _| !is_open(file)).collect();
        closed.into_iter().for_each(|(_, name)| self.perform(vec![(name, None)]));
    }

    pub(crate) fn remove_dir(&mut self, path: &Path) -> io::Result<()> {
        if !self.list(self.find_dir(path)?).is_empty() {
            return Err(ErrorKind::DirectoryNotEmpty.into());
        }
        self.perform(vec![(self.name(path)?, None)]);
        Ok(())
    }

    /// Durably makes a file, or a folder and all in it, as `other` has it.
    pub(crate) fn copy_from(&mut self, other: &Tree, path: &Path) -> io::Result<()> {
        let names = |tree: &Tree| tree.find_dir(path).map(|dir| tree.list(dir)).unwrap_or_default();
        match other.find(path) {
            Ok(Node::Dir(_)) => {
                self.create_dir(path)?;
                let names: BTreeSet<_> = names(self).into_iter().chain(names(other)).collect();
                names.iter().try_for_each(|name| self.copy_from(other, &path.join(name)))?;
            }
            Ok(theirs) => {
                let ours = self.find_or_create_file(path)?;
                self.files.insert(ours, Arc::new(other.file(theirs).settled()));
            }
            Err(_) => self.remove(path)?,
        }
        self.sync_dir(self.name(path)?.0);
        Ok(())
    }

    fn perform(&mut self, operation: Operation) {
        apply(&mut self.cached, &operation);
        self.unsynced.push(operation);
    }

    pub(crate) fn sync_dir(&mut self, dir: Node) {
        for operation in std::mem::take(&mut self.unsynced) {
            if operation.iter().all(|(name, _)| name.0 != dir) {
                self.unsynced.push(operation);
                continue;
            }
            apply(&mut self.durable, &operation);
            // A rename between folders overtakes what its other folder has yet to sync.
            for earlier in &mut self.unsynced {
                earlier.retain(|(name, _)| operation.iter().all(|(newer, _)| newer != name));
            }
        }
    }

    /// Makes a file's name durable, and every change to a name that came before it.
    pub(crate) fn commit_journal_through(&mut self, file: Node) {
        let names_it = |operation: &Operation| operation.iter().any(|(_, it)| *it == Some(file));
        let count = self.unsynced.iter().rposition(names_it).map_or(0, |last| last + 1);
        self.unsynced.drain(..count).for_each(|operation| apply(&mut self.durable, &operation));
    }

    /// Frees the files that are not `open` and that no name leads to, or could after a power cut.
    pub(crate) fn collect(&mut self, open: impl Iterator<Item = Node>) {
        let unsynced = self.unsynced.iter().flatten().filter_map(|(_, node)| *node);
        let live: BTreeSet<Node> =
            self.durable.values().copied().chain(unsynced).chain(open).collect();
        self.files.retain(|node, _| live.contains(node));
    }

    pub(crate) fn power_cut(&mut self, rng: &mut rand_pcg::Pcg64Mcg) {
        let mut odds = Odds::draw(rng);
        for operation in std::mem::take(&mut self.unsynced) {
            if odds.keeps() {
                apply(&mut self.durable, &operation);
            }
        }
        self.cached = self.durable.clone();
        self.collect(std::iter::empty());
        for file in self.files.values_mut() {
            Arc::make_mut(file).power_cut(&mut Odds::draw(rng));
        }
    }
}

fn apply(names: &mut Names, operation: &Operation) {
    for (name, node) in operation {
        match node {
            Some(node) => names.insert(name.clone(), *node),
            None => names.remove(name),
        };
    }
}
