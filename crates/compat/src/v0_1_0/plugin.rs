//! `highkey-plugin` as released.

use std::fmt::{Debug, Display};
use std::path::{Path, PathBuf};
use highkey_policy::{Chain, Definition, SettingError};
use highkey_policy::abi::DescriptorError;
use highkey_plugin::*;

mod the_alias {
    use super::*;
    fn fields_of(it: &Alias) {
        let Alias { name, chain, description, .. } = it;
        let _: &&'static str = name;
        let _: &&'static str = chain;
        let _: &&'static str = description;
    }
    fn traits(it: Alias) -> impl Send + Sync + Clone + Copy + Debug + PartialEq + Eq { it }
}

mod the_entry {
    use super::*;
    fn fields_of(it: &Entry) {
        let Entry { definition, origin, .. } = it;
        let _: &Definition = definition;
        let _: &Origin = origin;
    }
    fn traits(it: Entry) -> impl Send + Sync + Clone + Debug { it }
}

mod the_error {
    use super::*;
    fn variants(it: &Error) {
        match it {
            Error::UnknownPolicy { name, nearest, known } => { let _: &String = name; let _: &Option<String> = nearest; let _: &Vec<String> = known; }
            Error::EmptyElement(f0) => { let _: &String = f0; }
            Error::Settings { policy, cause } => { let _: &String = policy; let _: &SettingError = cause; }
            Error::LoadingForbidden(f0) => { let _: &PathBuf = f0; }
            Error::BadName(f0) => { let _: &String = f0; }
            Error::Load { path, cause } => { let _: &PathBuf = path; let _: &LoadError = cause; }
            _ => {}
        }
    }
    fn traits(it: Error) -> impl Send + Sync + Debug + std::error::Error + Display { it }
}

mod the_load_error {
    use super::*;
    fn variants(it: &LoadError) {
        match it {
            LoadError::Read(f0) => { let _: &std::io::Error = f0; }
            LoadError::NotALibrary(f0) => { let _: &String = f0; }
            LoadError::NoEntry(f0) => { let _: &String = f0; }
            LoadError::Copy(f0) => { let _: &std::io::Error = f0; }
            LoadError::Loader(f0) => { let _: &String = f0; }
            LoadError::Descriptor(f0) => { let _: &DescriptorError = f0; }
            LoadError::BadName(f0) => { let _: &String = f0; }
            LoadError::SameName(f0) => { let _: &PathBuf = f0; }
            _ => {}
        }
    }
    fn traits(it: LoadError) -> impl Send + Sync + Debug + std::error::Error + Display { it }
}

mod the_origin {
    use super::*;
    fn variants(it: &Origin) {
        match it {
            Origin::Builtin => {}
            Origin::Registered => {}
            Origin::Library(f0) => { let _: &PathBuf = f0; }
            _ => {}
        }
    }
    fn traits(it: Origin) -> impl Send + Sync + Clone + Debug + PartialEq + Eq + Display { it }
}

mod the_registry {
    use super::*;
    fn builtin() -> Registry { Registry::builtin() }
    fn register(it: &Registry, definition: Definition) -> Result<(), Error> { it.register(definition) }
    fn load_library(it: &Registry, path: impl AsRef<Path>) -> Result<Entry, Error> { it.load_library(path) }
    fn load_folder(it: &Registry, folder: impl AsRef<Path>) -> Result<Vec<Entry>, Error> { it.load_folder(folder) }
    fn policies(it: &Registry) -> Vec<Entry> { it.policies() }
    fn aliases(it: &Registry) -> &[Alias] { it.aliases() }
    fn chain(it: &Registry, text: &str) -> Result<Chain, Error> { it.chain(text) }
    fn chain_without_loading(it: &Registry, text: &str) -> Result<Chain, Error> { it.chain_without_loading(text) }
    fn traits(it: Registry) -> impl Send + Sync + Clone + Debug + Default { it }
}
