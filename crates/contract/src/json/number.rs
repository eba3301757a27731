//! Numbers between XML's spelling and JSON's, as text, so that no digit passes through a double.

use crate::model::Form;

/// A double keeps any number of this many significant digits.
const EXACT_DIGITS: usize = 15;
pub(crate) const LARGEST_EXACT_INTEGER: u64 = (1 << 53) - 1;
/// An exponent is written out only this far, so that `1e999999999` stays short.
const LARGEST_EXPONENT: usize = 400;

struct Number<'a> {
    sign: &'static str,
    whole: &'a str,
    fraction: &'a str,
    exponent: Option<i32>,
}

impl<'a> Number<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let sign = if text.starts_with('-') { "-" } else { "" };
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (digits, exponent) = match unsigned.split_once(['e', 'E']) {
            Some((digits, exponent)) => (digits, Some(exponent.parse().ok()?)),
            None => (unsigned, None),
        };
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let is_number =
            whole.len() + fraction.len() > 0 && whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
        is_number.then_some(Self { sign, whole: whole.trim_start_matches('0'), fraction, exponent })
    }

    fn spelled(&self) -> String {
        let whole = if self.whole.is_empty() { "0" } else { self.whole };
        let point = if self.fraction.is_empty() { "" } else { "." };
        let exponent = self.exponent.map_or(String::new(), |exponent| format!("e{exponent}"));
        [self.sign, whole, point, self.fraction, &exponent].concat()
    }
}

/// The JSON number for an XML value. `None` if it is not a number of that form, or a double would lose digits.
pub(super) fn to_json(form: Form, text: &str) -> Option<String> {
    let number = Number::parse(text)?;
    let spelled = number.spelled();
    let is_exact = match form {
        Form::Float => spelled.parse::<f64>().is_ok_and(f64::is_finite),
        _ if number.exponent.is_some() || (form == Form::Integer && text.contains('.')) => false,
        _ if number.fraction.is_empty() => {
            number.whole.is_empty() || number.whole.parse().is_ok_and(|whole: u64| whole <= LARGEST_EXACT_INTEGER)
        }
        _ => {
            let digits = [number.whole, number.fraction.trim_end_matches('0')].concat();
            digits.trim_start_matches('0').len() <= EXACT_DIGITS && digits.len() < 300
        }
    };
    is_exact.then(|| if form == Form::Integer && number.whole.is_empty() { "0".to_owned() } else { spelled })
}

/// The XML value for a JSON number: decimals have no exponent, and `700.0` is an integer.
pub(super) fn to_xml(form: Form, text: &str) -> String {
    let written_out = || {
        let number = Number::parse(text).filter(|_| matches!(form, Form::Integer | Form::Decimal))?;
        let exponent = number.exponent.unwrap_or(0);
        let zeros = "0".repeat(Some(exponent.unsigned_abs() as usize).filter(|&zeros| zeros <= LARGEST_EXPONENT)?);
        let digits = if exponent < 0 {
            [&zeros, number.whole, number.fraction].concat()
        } else {
            [number.whole, number.fraction, &zeros[number.fraction.len().min(zeros.len())..]].concat()
        };
        let (whole, fraction) = digits.split_at(number.whole.len() + if exponent < 0 { 0 } else { zeros.len() });
        let fraction = if form == Form::Integer { fraction.trim_end_matches('0') } else { fraction };
        Some(Number { whole: whole.trim_start_matches('0'), fraction, exponent: None, ..number }.spelled())
    };
    written_out().unwrap_or_else(|| text.to_owned())
}
