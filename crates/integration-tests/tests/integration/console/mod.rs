//! The console, in headless Chromium. With `SOAPBOX_SCREENSHOTS=FOLDER` each page that is seen is saved there.

mod browser;
mod every_page;
mod journeys;
mod safety;

use crate::lab::*;
use browser::Browser;
