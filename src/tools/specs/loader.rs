//! The terms in which a tool's file says which specs the tool loads.

use serde_json::Value;

/// What a tool demands of a spec file.
pub struct Loader {
    /// It is compared in exact case.
    pub extension: &'static str,
    /// The tool passes over a file whose name begins with this.
    pub skipped_prefix: Option<char>,
    pub follows_links: bool,
    /// Whether the first line must be `---` alone, with no byte order mark or space.
    pub needs_exact_start: bool,
    /// Whether one stray byte, even in the prose, makes it refuse the file.
    pub needs_valid_utf8: bool,
    /// Whether a key with a bad value keeps the whole tool from starting.
    pub bad_value_is_fatal: bool,
    /// The key that turns a spec off when it is true.
    pub off_switch: Option<&'static str>,
    pub keys: &'static [Key],
    pub other_keys: OtherKeys,
    pub remote: Option<Remote>,
}

impl Loader {
    pub const DEFAULT: Self = Self {
        extension: ".md",
        skipped_prefix: None,
        follows_links: true,
        needs_exact_start: false,
        needs_valid_utf8: false,
        bad_value_is_fatal: false,
        off_switch: None,
        keys: &[],
        other_keys: OtherKeys::Ignored,
        remote: None,
    };
}

/// The form of a spec for an agent that runs elsewhere, and has its description there. A file may
/// hold a list of these.
pub struct Remote {
    /// A spec has this form if it has one of these keys.
    pub marks: &'static [&'static str],
    /// These stand in for the loader's own.
    pub keys: &'static [Key],
}

/// What the tool does about a key that is not among its `keys`.
#[derive(Clone, Copy)]
pub enum OtherKeys {
    Ignored,
    Refused,
    /// It refuses these. Nothing is known of the rest.
    RefusedAmong(&'static [&'static str]),
}

pub struct Key {
    /// It is compared in exact case.
    pub name: &'static str,
    pub need: Need,
    pub shape: Shape,
}

#[derive(PartialEq)]
pub enum Need {
    Optional,
    Required,
    /// Required, unless the tool's settings declare the spec.
    RequiredAlone,
}

impl Key {
    pub const fn new(name: &'static str, need: Need, shape: Shape) -> Self {
        Self { name, need, shape }
    }

    pub const fn optional(name: &'static str, shape: Shape) -> Self {
        Self::new(name, Need::Optional, shape)
    }

    pub const fn required(name: &'static str, shape: Shape) -> Self {
        Self::new(name, Need::Required, shape)
    }
}

/// The values that a key may have.
pub struct Shape {
    /// The words that follow "must be" in a warning.
    pub expected: &'static str,
    pub fits: fn(&Value) -> bool,
}

impl Shape {
    pub const ANY: Self = Self::new("anything", |_| true);
    pub const TEXT: Self = Self::new("text", Value::is_string);
    pub const WORDS: Self = Self::new("text that is not empty", |value| {
        value.as_str().is_some_and(|text| !text.trim().is_empty())
    });
    pub const NUMBER: Self = Self::new("a number", Value::is_number);
    pub const COUNT: Self = Self::new("a whole number above 0", |value| {
        let is_count = |number: f64| number > 0.0 && number.fract() == 0.0;
        value.as_f64().is_some_and(is_count)
    });
    pub const SWITCH: Self = Self::new("true or false", Value::is_boolean);
    pub const MAP: Self = Self::new("a map", Value::is_object);

    pub const fn new(expected: &'static str, fits: fn(&Value) -> bool) -> Self {
        Self { expected, fits }
    }
}

/// Whether `value` is a list whose items all fit.
pub fn is_list_of(value: &Value, fits: fn(&Value) -> bool) -> bool {
    value.as_array().is_some_and(|list| list.iter().all(fits))
}

/// Whether `value` is a map whose values all fit.
pub fn is_map_of(value: &Value, fits: fn(&Value) -> bool) -> bool {
    value.as_object().is_some_and(|map| map.values().all(fits))
}

/// Whether `value` is one of `words`.
pub fn is_one_of(value: &Value, words: &[&str]) -> bool {
    value.as_str().is_some_and(|word| words.contains(&word))
}
