//! Enums that are written as one word, the same in JSON, in tables and in filters.

/// Defines an enum from a list of variants and their words, and implements [`Keyword`], `Display`
/// and serde's traits for it.
macro_rules! keyword_enum {
    (
        $(#[$doc:meta])*
        $name:ident {
            $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)+
        }
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
        #[derive(serde::Deserialize, serde::Serialize)]
        pub enum $name {
            $(
                $(#[$variant_doc])*
                #[doc = concat!("`", $word, "`")]
                #[serde(rename = $word)]
                $variant,
            )+
        }

        impl $crate::keyword::Keyword for $name {
            const ALL: &[Self] = &[$(Self::$variant),+];

            fn word(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad($crate::keyword::Keyword::word(*self))
            }
        }
    };
}

pub(crate) use keyword_enum;

/// What `keyword_enum!` gives an enum.
pub trait Keyword: Copy + 'static {
    /// Every variant, in the order of the definition.
    const ALL: &[Self];

    /// The word that this variant is written as.
    fn word(self) -> &'static str;

    /// The variant written `word`, in any letter case.
    fn from_word(word: &str) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|variant| variant.word().eq_ignore_ascii_case(word))
    }

    /// Every word, for help and completion.
    fn words() -> Vec<&'static str> {
        Self::ALL.iter().map(|variant| variant.word()).collect()
    }
}
