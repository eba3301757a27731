//! The operation of the service `soapbox-index`: finding services by their words.

use crate::{Name, registry::Service};

operation! {
    /// Finds the services that have every one of some words.
    index."search" for User -> Hits,
    GET "/search";
    Search {
        /// Case is ignored, and `getQuote` is `get` and `quote`. A word that begins with `service:`, `operation:`,
        /// `port:`, `binding:`, `message:` or `element:` must stand in one name of that kind.
        words: Vec<String>,
    }
    optional {
        /// Where to look: by default, in every group that the caller may read.
        groups: Vec<Name>,
        /// The most services to give: 25 by default, 1,000 at most.
        limit: Option<usize>,
    }
}

record! {
    /// The answer to [`Search`].
    Hits {
        /// As many as were asked for, or all that there are. The most relevant come first.
        services: Vec<Hit>,
    }
}

record! {
    /// A service that has every word.
    Hit {
        /// The service, whose fields JSON has beside the others.
        #[serde(flatten)]
        service: Service,
        /// From 0 to 1, which is when every word is in the service's name. Rare words count for more.
        relevance: f64,
        /// Where each word stands.
        matched: Vec<Match>,
    }
}

record! {
    /// The most telling place in which a service has a word.
    Match {
        /// The word as it was asked for, or one term of it.
        word: String,
        /// `service`, `operation`, `port`, `binding`, `message`, `element`, `type`, `url` or `documentation`.
        place: String,
    }
    optional {
        /// The whole name that has the word, unless it is in a URL or in documentation.
        name: Option<String>,
    }
}
