//! The operations of the service `soapbox-adaff`.

mod handlers;
mod processes;
mod runs;

pub use handlers::*;
pub use processes::*;
pub use runs::*;
