//! The part of the tour in which a service is found by its words.

use super::tour::{Tour, off_script};
use crate::{commands::service, failure::Outcome};
use soapbox_protocol::index::Search;

impl Tour<'_> {
    pub(super) async fn search(&mut self) -> Outcome {
        self.step("A newcomer searches the registry by words. The topic is there too, with all that its WSDL says.")
            .await?;
        for words in ["tsunami element:magnitude", "siren hill"] {
            let hits = self.admin.call(&Search::new(vec![words.to_owned()])).await?.services;
            if hits.is_empty() {
                return Err(off_script(format!("nothing was found for {words}")));
            }
            self.out.line("")?;
            self.say(format!("soapbox service search {words}"))?;
            service::hits_table(self.out, &hits)?;
        }
        Ok(())
    }
}
