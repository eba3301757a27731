//! A buoy that publishes one warning to the topic `tsunami`, then a hundred at once.
//!
//! With a node running and the topic created from `examples/tsunami`:
//!
//! ```text
//! cargo run --example buoy
//! ```

use soapbox_provider_sdk::{Error, Provider};

fn warning(bulletin: u32) -> String {
    format!(
        "<Warning xmlns='urn:soapbox:example:tsunami'>\
         <bulletin>{bulletin}</bulletin><coast>Andaman</coast><magnitude>8.2</magnitude></Warning>"
    )
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    let url = std::env::var("NATS_URL").unwrap_or_else(|_| "nats://127.0.0.1:4222".to_owned());
    let provider = Provider::connect(&url, "buoy", "tsunami").await?;

    let receipt = provider.publish(warning(1)).await?;
    println!("Stored bulletin 1 at sequence {}.", receipt.sequence);

    let receipts = provider.publish_all((2..=101).map(warning)).await.into_iter().collect::<Result<Vec<_>, _>>()?;
    println!("Stored {} more, in order.", receipts.len());
    Ok(())
}
