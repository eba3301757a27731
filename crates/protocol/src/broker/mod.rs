//! The operations of the service `soapbox-broker`.

mod dead_letters;
mod events;
mod messages;
mod publishers;
mod settings;
mod status;
mod steering;
mod subscribers;
mod topics;

pub use dead_letters::*;
pub use events::*;
pub use messages::*;
pub use publishers::*;
pub use settings::*;
pub use status::*;
pub use steering::*;
pub use subscribers::*;
pub use topics::*;

/// Declares a set of words that a setting may take, as they are written in JSON and on the command line.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)* }) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "openapi", derive(schemars::JsonSchema))]
        $(#[$meta])*
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_meta])* #[serde(rename = $word)] $variant,)*
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(match self { $(Self::$variant => $word,)* })
            }
        }

        impl std::str::FromStr for $name {
            type Err = crate::Error;

            fn from_str(text: &str) -> Result<Self, crate::Error> {
                match text.to_ascii_lowercase().as_str() {
                    $($word => Ok(Self::$variant),)*
                    _ => Err(crate::Error::new(
                        crate::ErrorCode::BadRequest,
                        format!("{text:?} is not one of {}", [$($word),*].join(", ")),
                    )),
                }
            }
        }
    };
}
pub(crate) use words;
