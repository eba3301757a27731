//! Messages for `examples/vehicles`, of any size and as varied as a real feed's, made from a seed.

use bytes::Bytes;
use fastrand::Rng;
use std::fmt::Write;

pub(crate) const WSDL: &str = include_str!("../../../examples/vehicles/vehicles.wsdl");
/// The smallest message that can be made.
pub(crate) const LEAST_BYTES: usize = 200;

const START: &str = "<Positions xmlns=\"urn:soapbox:example:vehicles\"><number>";
const DIGITS: usize = 12;
const END: &str = "</remark></Positions>";
/// Messages repeat only after this much, far beyond what any compression looks back.
const POOL_BYTES: usize = 4 << 20;

const SYLLABLES: [&str; 24] = [
    "al", "bor", "cas", "den", "el", "fair", "gate", "ham", "ing", "kirk", "ley", "mar", "nor", "ock", "pen", "quay",
    "ros", "stan", "thorpe", "un", "vik", "wood", "york", "ø",
];
const KINDS: [&str; 8] = ["Road", "Square", "Station", "Bridge", "School", "Hospital", "Park", "Terminal"];

/// An endless run of valid messages of one size.
pub(crate) struct Vehicles(Vec<String>);

impl Vehicles {
    pub(crate) fn of_size(bytes: usize) -> Self {
        let (bytes, mut random) = (bytes.max(LEAST_BYTES), Rng::with_seed(bytes as u64));
        // A city's worth of stops.
        let stops: Vec<_> =
            (0..2_000).map(|_| format!("{} {}", word(&mut random), pick(&mut random, &KINDS))).collect();
        Self((0..POOL_BYTES.div_ceil(bytes)).map(|index| message(bytes, index, &stops, &mut random)).collect())
    }

    /// The message that carries `number`.
    pub(crate) fn message(&self, number: u64) -> Bytes {
        let mut bytes = self.0[number as usize % self.0.len()].as_bytes().to_vec();
        bytes[START.len()..][..DIGITS].copy_from_slice(format!("{number:0DIGITS$}").as_bytes());
        bytes.into()
    }
}

/// The number of a message, bare or in an envelope.
pub(crate) fn number(message: &[u8]) -> Option<u64> {
    const TAG: &[u8] = b"<number>";
    let start = match message.starts_with(START.as_bytes()) {
        true => START.len(),
        false => message.windows(TAG.len()).position(|window| window == TAG)? + TAG.len(),
    };
    str::from_utf8(message.get(start..start + DIGITS)?).ok()?.parse().ok()
}

fn message(bytes: usize, index: usize, stops: &[String], random: &mut Rng) -> String {
    let mut text = format!("{START}{:0DIGITS$}</number><operator>OP{}</operator>", 0, random.u8(1..30));
    let room = bytes - "<remark>".len() - END.len();
    loop {
        let vehicle = vehicle(index, stops, random);
        if text.len() + vehicle.len() > room {
            break;
        }
        text.push_str(&vehicle);
    }
    text.push_str("<remark>");
    while text.len() < bytes {
        let _ = write!(text, "{} ", pick(random, stops));
    }
    text.truncate(text.floor_char_boundary(bytes - END.len()));
    format!("{text}{}{END}", " ".repeat(bytes - END.len() - text.len()))
}

fn vehicle(second: usize, stops: &[String], random: &mut Rng) -> String {
    let time =
        |second: usize| format!("2026-05-04T{:02}:{:02}:{:02}", 7 + second / 3600 % 12, second / 60 % 60, second % 60);
    let (fleet, line) = (pick(random, &["BU", "TR", "MT", "FE"]), random.u16(1..400));
    let mut text = format!(
        "<vehicle id=\"{fleet}-{:04}\"><recordedAt>{}.{:03}+02:00</recordedAt><line>{fleet}:Line:{line}</line>\
         <journey>{line}:{:08x}</journey><destination>{}</destination>\
         <latitude>{:.6}</latitude><longitude>{:.6}</longitude>",
        random.u16(..10_000),
        time(second + random.usize(..30)),
        random.u16(..1_000),
        random.u32(..),
        pick(random, &stops[..200]),
        59.7 + random.f64() / 2.,
        10.4 + random.f64(),
    );
    if random.u8(..10) > 0 {
        let _ = write!(text, "<bearing>{}</bearing>", random.u16(..360));
    }
    if random.bool() {
        let _ = write!(
            text,
            "<occupancy>{}</occupancy>",
            pick(random, &["empty", "seatsAvailable", "standingOnly", "full"])
        );
    }
    let (stop, arrival) = (pick(random, stops), time(second + random.usize(30..600)));
    format!(
        "{text}<nextStop><name>{stop}</name><expectedArrival>{arrival}+02:00</expectedArrival></nextStop></vehicle>"
    )
}

fn word(random: &mut Rng) -> String {
    let rest: String = (0..random.u8(1..4)).map(|_| *pick(random, &SYLLABLES)).collect();
    format!("{}{rest}", random.uppercase())
}

fn pick<'a, T>(random: &mut Rng, choices: &'a [T]) -> &'a T {
    &choices[random.usize(..choices.len())]
}

#[cfg(test)]
mod tests {
    use super::*;
    use soapbox_contract::{Bundle, Contract, Limits, SoapVersion};

    #[test]
    fn messages_are_valid_numbered_varied_and_of_the_size_asked_for() {
        let contract = Contract::read(Bundle::from_text("vehicles.wsdl", WSDL), Limits::default()).unwrap();
        let mut schema = contract.interface(None).unwrap().compile().unwrap();
        for size in [LEAST_BYTES, 1_024, 40_960] {
            let vehicles = Vehicles::of_size(size);
            assert_ne!(vehicles.0[0], vehicles.0[1]);
            for wanted in (0..20).map(|index| index * 997) {
                let message = String::from_utf8(vehicles.message(wanted).into()).unwrap();
                assert_eq!((message.len(), number(message.as_bytes())), (size, Some(wanted)));
                assert_eq!(number(SoapVersion::V11.envelope("", &message).as_bytes()), Some(wanted));
                assert_eq!(schema.check(&message, &[]).unwrap().problems, []);
            }
        }
    }
}
