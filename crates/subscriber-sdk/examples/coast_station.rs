//! A coast station that prints every warning of the topic `tsunami`, until Ctrl-C.
//!
//! With a node running and the topic created from `examples/tsunami`:
//!
//! ```text
//! cargo run --example coast_station
//! ```

use soapbox_subscriber_sdk::{Error, Failure, Handler, Message, Subscriber};

struct Station;

impl Handler for Station {
    async fn handle(&mut self, warning: &Message<'_>) -> Result<(), Failure> {
        println!("#{} from {}, attempt {}", warning.sequence(), warning.publisher(), warning.attempt());
        println!("{}", warning.body().await?);
        Ok(())
    }
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    let url = std::env::var("NATS_URL").unwrap_or_else(|_| "nats://127.0.0.1:4222".to_owned());
    let subscriber = Subscriber::connect(&url, "coast-station", "tsunami").await?;
    println!("Waiting for warnings. Those published while this is stopped arrive when it is back.");
    subscriber.run_until(Station, tokio::signal::ctrl_c()).await
}
