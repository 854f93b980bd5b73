//! The tala library.
