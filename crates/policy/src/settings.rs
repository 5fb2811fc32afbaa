//! A policy's settings, written `key=value:key=value` after its name.
//!
//! Invariant: a [`Settings`] has one value for each declared setting and no others, so a
//! misspelt key is refused here, for every policy, rather than silently ignored.

use std::fmt;
use std::ops::RangeInclusive;

/// A setting that a policy accepts.
#[non_exhaustive]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Setting {
    /// The key, as written before `=`.
    pub name: &'static str,
    /// The value when none is given, as a user would write it.
    pub default: &'static str,
    /// What it does, in one line.
    pub help: &'static str,
}

impl Setting {
    /// Declares a setting.
    pub const fn new(name: &'static str, default: &'static str, help: &'static str) -> Self {
        Self { name, default, help }
    }
}

/// Why a policy refuses its settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SettingError(String);

impl SettingError {
    /// A refusal. The message should name the setting and the values it may take.
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

impl fmt::Display for SettingError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for SettingError {}

/// The values of a policy's settings, with defaults filled in.
#[derive(Clone, Debug)]
pub struct Settings<'a> {
    pub(crate) declared: &'a [Setting],
    /// One for each of `declared`, in the same order.
    pub(crate) values: Vec<&'a str>,
}

impl<'a> Settings<'a> {
    pub(crate) fn parse(text: &'a str, declared: &'a [Setting]) -> Result<Self, SettingError> {
        let mut given = vec![None; declared.len()];
        for pair in text.split_terminator(':') {
            let (key, value) = pair.split_once('=').ok_or_else(|| {
                SettingError(format!("`{pair}` is not of the form key=value; {}", list(declared)))
            })?;
            let key = key.trim();
            if given[position(key, declared)?].replace(value.trim()).is_some() {
                return Err(SettingError(format!("setting `{key}` is given twice")));
            }
        }
        let values = given.iter().zip(declared).map(|(value, s)| value.unwrap_or(s.default));
        Ok(Self { declared, values: values.collect() })
    }

    /// A setting's value as it was written.
    pub fn text(&self, name: &str) -> Result<&'a str, SettingError> {
        Ok(self.values[position(name, self.declared)?])
    }

    /// A setting that is a number within `range`.
    pub fn number(&self, name: &str, range: RangeInclusive<f64>) -> Result<f64, SettingError> {
        let text = self.text(name)?;
        text.parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
            let (low, high) = range.into_inner();
            SettingError(format!("`{name}` must be a number from {low} to {high}, not `{text}`"))
        })
    }

    /// A setting that is a whole number within `range`.
    pub fn count(&self, name: &str, range: RangeInclusive<usize>) -> Result<usize, SettingError> {
        let text = self.text(name)?;
        text.parse().ok().filter(|count| range.contains(count)).ok_or_else(|| {
            let (low, high) = range.into_inner();
            SettingError(format!(
                "`{name}` must be a whole number from {low} to {high}, not `{text}`"
            ))
        })
    }

    /// A setting that is `true` or `false`. `on`, `yes` and `1`, and their opposites, do too.
    pub fn flag(&self, name: &str) -> Result<bool, SettingError> {
        match self.text(name)? {
            "true" | "on" | "yes" | "1" => Ok(true),
            "false" | "off" | "no" | "0" => Ok(false),
            text => Err(SettingError(format!("`{name}` must be true or false, not `{text}`"))),
        }
    }
}

fn position(name: &str, declared: &[Setting]) -> Result<usize, SettingError> {
    let found = declared.iter().position(|setting| setting.name == name);
    found.ok_or_else(|| SettingError(format!("there is no setting `{name}`; {}", list(declared))))
}

fn list(declared: &[Setting]) -> String {
    if declared.is_empty() {
        return "the policy takes no settings".to_owned();
    }
    let pairs: Vec<_> = declared.iter().map(|s| format!("{}={}", s.name, s.default)).collect();
    format!("the policy takes {}", pairs.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<(f64, bool), SettingError> {
        let declared = [Setting::new("fill", "96", ""), Setting::new("always", "false", "")];
        let settings = Settings::parse(text, &declared)?;
        Ok((settings.number("fill", 10.0..=100.0)?, settings.flag("always")?))
    }

    #[test]
    fn defaults_fill_in_what_is_not_given() {
        assert_eq!(read(""), Ok((96.0, false)));
        assert_eq!(read("always=true"), Ok((96.0, true)));
        assert_eq!(read("always=on: fill = 99.5"), Ok((99.5, true)));
    }

    #[test]
    fn refusals_say_what_would_do() {
        for (text, message) in [
            ("fil=9", "there is no setting `fil`; the policy takes fill=96, always=false"),
            ("fill", "`fill` is not of the form key=value; the policy takes fill=96, always=false"),
            ("fill=90:fill=91", "setting `fill` is given twice"),
            ("fill=0.9", "`fill` must be a number from 10 to 100, not `0.9`"),
            ("fill=NaN", "`fill` must be a number from 10 to 100, not `NaN`"),
            ("fill=", "`fill` must be a number from 10 to 100, not ``"),
            ("always=maybe", "`always` must be true or false, not `maybe`"),
        ] {
            assert_eq!(read(text).unwrap_err().to_string(), message);
        }
    }
}
