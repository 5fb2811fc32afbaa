//! `highkey-policy` as released.

use std::fmt::{Debug, Display};
use std::ops::RangeInclusive;
use std::sync::Arc;
use highkey_policy::*;

#[derive(Clone, Copy, Debug)]
struct Own<X>(X);

const _: &str = abi::ENTRY_SUFFIX;
fn alias_entry(it: abi::Entry) -> unsafe extern "C" fn() -> *const abi::Descriptor { it }
const _: &str = abi::GENERIC_ENTRY;
const _: u32 = abi::VERSION;
fn call_abi_import(descriptor: *const abi::Descriptor) -> Result<Definition, abi::DescriptorError> { unsafe { abi::import(descriptor) } }
use highkey_policy::export_policy as _;
fn call_testing_check<P: Plugin>(settings: &str, facts: &str, items: &str) { testing::check::<P>(settings, facts, items) }
fn call_testing_check_aim<P: Plugin>(settings: &str, facts: &str, items: &str, aim: f64) { testing::check_aim::<P>(settings, facts, items, aim) }
fn call_testing_check_chain(chain: &Chain, facts: &str, items: &str) { testing::check_chain(chain, facts, items) }

mod the_answer {
    use super::*;
    fn variants(it: &Answer) {
        match it {
            Answer::Pass => {}
            Answer::Aim(f0) => { let _: &f64 = f0; }
            Answer::Split(f0) => { let _: &usize = f0; }
            _ => {}
        }
    }
    fn traits(it: Answer) -> impl Send + Sync + Clone + Copy + Debug + PartialEq { it }
}

mod the_chain {
    use super::*;
    fn new() -> Chain { Chain::new() }
    fn then(it: Chain, name: impl Into<Arc<str>>, policy: impl SplitPolicy + 'static) -> Chain { it.then(name, policy) }
    fn names(it: &Chain) -> impl Iterator<Item = &str> { it.names() }
    fn decide(it: &Chain, view: &SplitView<'_>) -> Decision { it.decide(view) }
    fn traits(it: Chain) -> impl Send + Sync + Clone + Default + Debug { it }
}

mod the_decision {
    use super::*;
    fn fields_of(it: &Decision) {
        let Decision { first_right, decided_by, aimed_by, aim, faults, .. } = it;
        let _: &usize = first_right;
        let _: &Option<Arc<str>> = decided_by;
        let _: &Option<Arc<str>> = aimed_by;
        let _: &f64 = aim;
        let _: &Vec<Fault> = faults;
    }
    fn traits(it: Decision) -> impl Send + Sync + Clone + Debug + PartialEq { it }
}

mod the_definition {
    use super::*;
    fn of<P: Plugin>() -> Definition { Definition::of::<P>() }
    fn new<P: SplitPolicy + 'static>(name: &'static str, description: &'static str, settings: &[Setting], make: impl Fn(&Settings<'_>) -> Result<P, SettingError> + Send + Sync + 'static) -> Definition { Definition::new::<P>(name, description, settings, make) }
    fn name(it: &Definition) -> &'static str { it.name() }
    fn description(it: &Definition) -> &'static str { it.description() }
    fn settings(it: &Definition) -> &[Setting] { it.settings() }
    fn create(it: &Definition, settings: &str) -> Result<Arc<dyn SplitPolicy>, SettingError> { it.create(settings) }
    fn traits(it: Definition) -> impl Send + Sync + Clone + Debug { it }
}

mod the_fault {
    use super::*;
    fn fields_of(it: &Fault) {
        let Fault { policy, problem, .. } = it;
        let _: &Arc<str> = policy;
        let _: &Problem = problem;
    }
    fn traits(it: Fault) -> impl Send + Sync + Clone + Debug + PartialEq + Display + std::error::Error { it }
}

mod the_interval {
    use super::*;
    fn top<'a>(it: &Interval<'a>) -> &'a Point { it.top() }
    fn contains<'a>(it: &Interval<'a>, point: &Point) -> bool { it.contains(point) }
    fn lowest_by<'a, P: Ord>(it: &Interval<'a>, penalty: impl Fn(&Point) -> P) -> &'a Point { it.lowest_by::<P>(penalty) }
    fn traits<'a>(it: Interval<'a>) -> impl Send + Sync + Clone + Copy + Debug { it }
}

mod the_item {
    use super::*;
    fn fields_of(it: &Item) {
        let Item { lowest_tid, highest_tid, size, rows, shared_columns } = it;
        let _: &u64 = lowest_tid;
        let _: &u64 = highest_tid;
        let _: &u32 = size;
        let _: &u16 = rows;
        let _: &u16 = shared_columns;
    }
    fn traits(it: Item) -> impl Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq { it }
}

mod the_page_facts {
    use super::*;
    fn fields_of(it: &PageFacts) {
        let PageFacts { level, leftmost, rightmost, key_columns, fill_factor, capacity, new_item, columns_shared_with_high_key, .. } = it;
        let _: &u32 = level;
        let _: &bool = leftmost;
        let _: &bool = rightmost;
        let _: &u16 = key_columns;
        let _: &f64 = fill_factor;
        let _: &u32 = capacity;
        let _: &Option<usize> = new_item;
        let _: &u16 = columns_shared_with_high_key;
    }
    fn is_leaf(it: &PageFacts) -> bool { it.is_leaf() }
    fn starting_aim(it: &PageFacts) -> f64 { it.starting_aim() }
    fn traits(it: PageFacts) -> impl Send + Sync + Clone + Copy + Debug + Default + PartialEq { it }
}

mod the_point {
    use super::*;
    fn fields_of(it: &Point) {
        let Point { first_right, left_free, right_free, kept_columns, pivot_size } = it;
        let _: &u32 = first_right;
        let _: &u32 = left_free;
        let _: &u32 = right_free;
        let _: &u16 = kept_columns;
        let _: &u16 = pivot_size;
    }
    fn split(it: &Point) -> Answer { it.split() }
    fn traits(it: Point) -> impl Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq { it }
}

mod the_problem {
    use super::*;
    fn variants(it: &Problem) {
        match it {
            Problem::IllegalPoint(f0) => { let _: &usize = f0; }
            Problem::BadAim(f0) => { let _: &f64 = f0; }
            Problem::UnknownTag(f0) => { let _: &u32 = f0; }
            Problem::Panicked(f0) => { let _: &String = f0; }
            _ => {}
        }
    }
    fn traits(it: Problem) -> impl Send + Sync + Clone + Debug + PartialEq + Display { it }
}

mod the_ranking {
    use super::*;
    fn top<'a>(it: &Ranking<'a>) -> &'a Point { it.top() }
    fn best_where<'a>(it: &Ranking<'a>, wanted: impl Fn(&Point) -> bool) -> Option<&'a Point> { it.best_where(wanted) }
    fn interval<'a>(it: &Ranking<'a>, width: f64) -> Interval<'a> { it.interval(width) }
    fn traits<'a>(it: Ranking<'a>) -> impl Send + Sync + Clone + Copy + Debug { it }
}

mod the_setting {
    use super::*;
    fn fields_of(it: &Setting) {
        let Setting { name, default, help, .. } = it;
        let _: &&'static str = name;
        let _: &&'static str = default;
        let _: &&'static str = help;
    }
    const fn new(name: &'static str, default: &'static str, help: &'static str) -> Setting { Setting::new(name, default, help) }
    fn traits(it: Setting) -> impl Send + Sync + Clone + Copy + Debug + PartialEq + Eq { it }
}

mod the_setting_error {
    use super::*;
    fn new(message: impl Into<String>) -> SettingError { SettingError::new(message) }
    fn traits(it: SettingError) -> impl Send + Sync + Clone + Debug + PartialEq + Eq + Display + std::error::Error { it }
}

mod the_settings {
    use super::*;
    fn text<'a>(it: &Settings<'a>, name: &str) -> Result<&'a str, SettingError> { it.text(name) }
    fn number<'a>(it: &Settings<'a>, name: &str, range: RangeInclusive<f64>) -> Result<f64, SettingError> { it.number(name, range) }
    fn flag<'a>(it: &Settings<'a>, name: &str) -> Result<bool, SettingError> { it.flag(name) }
    fn traits<'a>(it: Settings<'a>) -> impl Send + Sync + Clone + Debug { it }
}

mod the_split_view {
    use super::*;
    fn new<'a>(page: PageFacts, items: &'a [Item], points: &'a [Point], keys: &'a dyn Keys) -> SplitView<'a> { SplitView::<'a>::new(page, items, points, keys) }
    fn page<'s, 'a>(it: &'s SplitView<'a>) -> &'s PageFacts { it.page() }
    fn items<'a>(it: &SplitView<'a>) -> &'a [Item] { it.items() }
    fn points<'a>(it: &SplitView<'a>) -> &'a [Point] { it.points() }
    fn point<'a>(it: &SplitView<'a>, first_right: usize) -> Option<&'a Point> { it.point(first_right) }
    fn key<'a>(it: &SplitView<'a>, item: usize) -> &'a [u8] { it.key(item) }
    fn divides_duplicates<'a>(it: &SplitView<'a>, point: &Point) -> bool { it.divides_duplicates(point) }
    fn ranking<'a>(it: &SplitView<'a>, aim: f64) -> Ranking<'a> { it.ranking(aim) }
    fn traits<'a>(it: SplitView<'a>) -> impl Clone + Copy { it }
    fn traits_2(it: SplitView<'_>) -> impl Debug { it }
}

mod the_abi_descriptor {
    use super::*;
    fn of<P: Plugin>() -> abi::Descriptor { abi::Descriptor::of::<P>() }
    fn traits(it: abi::Descriptor) -> impl Debug + Send + Sync { it }
}

mod the_abi_descriptor_error {
    use super::*;
    fn variants(it: &abi::DescriptorError) {
        match it {
            abi::DescriptorError::Version(f0) => { let _: &u32 = f0; }
            abi::DescriptorError::Malformed(f0) => { let _: &&'static str = f0; }
            _ => {}
        }
    }
    fn traits(it: abi::DescriptorError) -> impl Send + Sync + Clone + Debug + PartialEq + Eq + Display + std::error::Error { it }
}

mod the_testing_page {
    use super::*;
    fn parse(facts: &str, items: &str) -> testing::Page { testing::Page::parse(facts, items) }
    fn view(it: &testing::Page) -> SplitView<'_> { it.view() }
    fn traits(it: testing::Page) -> impl Send + Sync + Clone + Debug { it }
}

mod the_keys {
    use super::*;
    fn key<X: Keys>(it: &X, item: usize) -> &[u8] { it.key(item) }
    fn as_object(_: &dyn Keys) {}
    fn traits(it: Vec<Vec<u8>>) -> impl Keys { it }
    impl<X: Keys> Keys for Own<X> {
        fn key(&self, item: usize) -> &[u8] { X::key(&self.0, item) }
    }
}

mod the_plugin {
    use super::*;
    const fn name_constant<X: Plugin>() -> &'static str { X::NAME }
    const fn description_constant<X: Plugin>() -> &'static str { X::DESCRIPTION }
    const fn settings_constant<X: Plugin>() -> &'static [Setting] { X::SETTINGS }
    fn new<X: Plugin>(settings: &Settings<'_>) -> Result<X, SettingError> { X::new(settings) }
    impl<X: Plugin> Plugin for Own<X> {
        const NAME: &'static str = X::NAME;
        const DESCRIPTION: &'static str = X::DESCRIPTION;
        fn new(settings: &Settings<'_>) -> Result<Self, SettingError> { X::new(settings).map(Own) }
    }
}

mod the_split_policy {
    use super::*;
    fn choose<X: SplitPolicy>(it: &X, view: &SplitView<'_>, aim: f64) -> Answer { it.choose(view, aim) }
    fn as_object(_: &dyn SplitPolicy) {}
    fn traits<P: SplitPolicy + ?Sized>(it: Arc<P>) -> impl SplitPolicy { it }
    impl<X: SplitPolicy> SplitPolicy for Own<X> {
        fn choose(&self, view: &SplitView<'_>, aim: f64) -> Answer { X::choose(&self.0, view, aim) }
    }
}
