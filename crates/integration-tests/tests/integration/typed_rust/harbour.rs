//! The message of Arrive, in its JSON form.
//!
//! Written by `soapbox contract rust`: change the contract, and write it again.

#![allow(dead_code, missing_docs, non_camel_case_types, unreachable_pub, clippy::all)]

#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Arrival {
    #[serde(rename = "@type")]
    pub type_: Call,
    #[serde(rename = "@cleared", default, skip_serializing_if = "Option::is_none")]
    pub cleared: Option<bool>,
    pub vessel: AnyVessel,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub berth: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub anchorage: Option<i32>,
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    pub dues: Option<Option<OrNil<Money>>>,
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    pub pilot: Option<Option<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tugs: Option<u8>,
    /// In metres, as \`read\` at the \[bow\].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub draught: Option<Double>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manifest: Option<Integer<i64>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub grain: Vec<Decimal>,
    #[serde(rename = "crate", default, skip_serializing_if = "Vec::is_empty")]
    pub crate_: Vec<Crate>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remark: Option<Prose>,
    /// The key of each element in turn. Empty for the usual order.
    #[serde(rename = "#order", default, skip_serializing_if = "Vec::is_empty")]
    pub order: Vec<String>,
    /// The elements and attributes that a wildcard admits.
    #[serde(flatten)]
    pub other: serde_json::Map<String, serde_json::Value>,
}

impl Arrival {
    /// With only what the contract requires.
    pub fn new(type_: Call, vessel: AnyVessel) -> Self {
        Self {
            type_,
            cleared: Default::default(),
            vessel,
            berth: Default::default(),
            anchorage: Default::default(),
            dues: Default::default(),
            pilot: Default::default(),
            tugs: Default::default(),
            draught: Default::default(),
            manifest: Default::default(),
            grain: Default::default(),
            crate_: Default::default(),
            remark: Default::default(),
            order: Default::default(),
            other: Default::default(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Copy, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Call {
    #[serde(rename = "scheduled")]
    Scheduled,
    #[serde(rename = "in distress")]
    InDistress,
    #[serde(rename = "24h")]
    Value24h,
}

#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(tag = "@xsi:type")]
pub enum AnyVessel {
    #[serde(rename = "Tanker")]
    Tanker(Box<Tanker>),
    #[serde(untagged)]
    Vessel(Box<Vessel>),
}

#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Money {
    #[serde(rename = "@currency", default, skip_serializing_if = "Option::is_none")]
    pub currency: Option<String>,
    #[serde(rename = "#text")]
    pub text: Decimal,
}

impl Money {
    /// With only what the contract requires.
    pub fn new(text: Decimal) -> Self {
        Self {
            currency: Default::default(),
            text,
        }
    }
}

#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Crate {
    pub label: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holds: Option<Box<Crate>>,
}

impl Crate {
    /// With only what the contract requires.
    pub fn new(label: String) -> Self {
        Self {
            label,
            holds: Default::default(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Default, serde::Serialize, serde::Deserialize)]
pub struct Prose {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub em: Vec<String>,
    /// The text around the elements.
    #[serde(rename = "#text", default, skip_serializing_if = "Option::is_none")]
    pub text: Option<Text>,
    /// The key of each element in turn. Empty for the usual order.
    #[serde(rename = "#order", default, skip_serializing_if = "Vec::is_empty")]
    pub order: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Tanker {
    pub name: String,
    pub barrels: Integer<i128>,
}

#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Vessel {
    pub name: String,
}

/// What a subscriber implements. Give it to `Subscriber::run` in a [`ArriveHandler`].
pub trait HarbourOffice {
    /// A vessel asks to enter.
    fn arrive(
        &mut self,
        arrival: Arrival,
        delivery: &soapbox_subscriber_sdk::Message<'_>,
    ) -> impl std::future::Future<Output = Result<(), soapbox_subscriber_sdk::Failure>> + Send;
}

/// Calls a [`HarbourOffice`] with each message.
pub struct ArriveHandler<T>(pub T);

impl<T: HarbourOffice + Send> soapbox_subscriber_sdk::Handler for ArriveHandler<T> {
    const FORMAT: soapbox_subscriber_sdk::Format = soapbox_subscriber_sdk::Format::Json;

    async fn handle(
        &mut self,
        delivery: &soapbox_subscriber_sdk::Message<'_>,
    ) -> Result<(), soapbox_subscriber_sdk::Failure> {
        let message = delivery.json().await?;
        HarbourOffice::arrive(&mut self.0, message, delivery).await
    }
}

/// A number as text, so that it keeps every digit: `Decimal::from("19.99")`.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub struct Decimal(pub String);

impl Decimal {
    /// The nearest double, if this is a number.
    pub fn to_f64(&self) -> Option<f64> {
        self.0.parse().ok()
    }
}

impl From<&str> for Decimal {
    fn from(digits: &str) -> Self {
        Self(digits.to_owned())
    }
}

impl From<f64> for Decimal {
    fn from(number: f64) -> Self {
        Self(number.to_string())
    }
}

impl TryFrom<serde_json::Value> for Decimal {
    type Error = String;

    fn try_from(json: serde_json::Value) -> Result<Self, String> {
        match (json.as_str(), json.as_i64(), json.as_f64()) {
            (Some(digits), ..) => Ok(digits.into()),
            (_, Some(whole), _) => Ok(Self(whole.to_string())),
            // A JSON number here has at most 15 digits, so rounding to them undoes any error in parsing it.
            (.., Some(number)) => Ok(format!("{number:.14e}").parse().unwrap_or(number).into()),
            _ => Err(format!("{json} is not a decimal")),
        }
    }
}

impl std::fmt::Display for Decimal {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// A whole number that JSON holds as a string when a double would lose digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Integer<T>(pub T);

impl<T> From<T> for Integer<T> {
    fn from(number: T) -> Self {
        Self(number)
    }
}

impl<T: std::fmt::Display> serde::Serialize for Integer<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let digits = self.0.to_string();
        match digits.parse::<i64>() {
            Ok(number) if number.unsigned_abs() < 1 << 53 => serializer.serialize_i64(number),
            _ => serializer.serialize_str(&digits),
        }
    }
}

impl<'de, T: std::str::FromStr> serde::Deserialize<'de> for Integer<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json: serde_json::Value = serde::Deserialize::deserialize(deserializer)?;
        let number = json.as_str().map_or_else(|| json.to_string().parse(), str::parse);
        number.map(Self).map_err(|_| serde::de::Error::custom(format!("{json} is not an integer of this size")))
    }
}

/// A floating-point number. JSON holds `INF`, `-INF` and `NaN` as strings.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "serde_json::Value", into = "serde_json::Value")]
pub struct Double(pub f64);

impl From<f64> for Double {
    fn from(number: f64) -> Self {
        Self(number)
    }
}

impl From<Double> for serde_json::Value {
    fn from(Double(number): Double) -> Self {
        match number {
            f64::INFINITY => "INF".into(),
            f64::NEG_INFINITY => "-INF".into(),
            _ if number.is_nan() => "NaN".into(),
            _ => number.into(),
        }
    }
}

impl TryFrom<serde_json::Value> for Double {
    type Error = String;

    fn try_from(json: serde_json::Value) -> Result<Self, String> {
        let number = json.as_f64().or_else(|| json.as_str()?.parse().ok());
        number.map(Self).ok_or_else(|| format!("{json} is not a number"))
    }
}

/// The text of mixed content.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(untagged)]
pub enum Text {
    /// With no elements.
    Whole(String),
    /// Each run between elements, placed by `order`.
    Runs(Vec<String>),
}

/// An element that may be nil and still have attributes. A nil one that has none is `None`.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(untagged)]
pub enum OrNil<T> {
    Nil {
        #[serde(rename = "@xsi:nil")]
        nil: bool,
        #[serde(flatten)]
        attributes: serde_json::Map<String, serde_json::Value>,
    },
    Value(T),
}

/// Tells a nil element, `Some(None)`, from an absent one, `None`.
fn present<'de, D: serde::Deserializer<'de>, T: serde::Deserialize<'de>>(json: D) -> Result<Option<T>, D::Error> {
    T::deserialize(json).map(Some)
}
