//! Making tokens, and the two hashes that are kept of each.

use crate::limits;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use soapbox_protocol::{Error, ErrorCode, Token};

/// Lets a scanner for leaked secrets know one.
const PREFIX: &str = "sbx_";

/// All that is stored of a token.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Hashes {
    /// For HTTP, where every request is checked.
    pub(super) sha256: String,
    /// For NATS, which knows no other hash.
    pub(super) bcrypt: String,
}

impl Hashes {
    pub(super) fn of(token: &Token) -> Result<Self, Error> {
        Ok(Self { sha256: digest(token), bcrypt: hash_for_nats(token, "SOAPBOX_TOKEN")? })
    }
}

/// A token that nobody can guess.
pub fn new_token() -> Result<Token, Error> {
    let mut random = [0; limits::TOKEN_BYTES];
    getrandom::fill(&mut random).map_err(|cause| Error::new(ErrorCode::Internal, cause))?;
    Ok(format!("{PREFIX}{}", hex::encode(random)).as_str().into())
}

/// Whether a person may have chosen it, as it is not of the form that [`new_token`] gives.
pub fn is_guessable(token: &Token) -> bool {
    token.reveal().strip_prefix(PREFIX).is_none_or(|random| random.len() != 2 * limits::TOKEN_BYTES)
}

/// What stands for a password in a NATS server's configuration. `source` is where a chosen one came from.
pub fn hash_for_nats(token: &Token, source: &str) -> Result<String, Error> {
    let (text, lengths) = (token.reveal(), limits::CHOSEN_TOKEN_BYTES);
    if !lengths.contains(&text.len()) || text.starts_with('-') || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
        let (least, most) = lengths.into_inner();
        let rule = format!("{least}-{most} ASCII characters, with no space, and not begin with -");
        return Err(Error::new(ErrorCode::BadRequest, format!("{source} must have {rule}")));
    }
    let hash = bcrypt::non_truncating_hash_with_result(text, limits::BCRYPT_COST);
    Ok(hash.map_err(|cause| Error::new(ErrorCode::Internal, cause))?.format_for_version(bcrypt::Version::TwoA))
}

pub(super) fn digest(token: &Token) -> String {
    hex::encode(Sha256::digest(token.reveal()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_token_is_unlike_any_other_and_is_not_in_its_hashes() {
        let [one, other] = [(); 2].map(|()| new_token().unwrap());
        assert!(one.reveal() != other.reveal() && !is_guessable(&one));
        let hashes = Hashes::of(&one).unwrap();
        assert!(bcrypt::verify(one.reveal(), &hashes.bcrypt).unwrap());
        assert!(!format!("{hashes:?} {one:?}").contains(&one.reveal()[PREFIX.len()..]));
    }

    #[test]
    fn a_chosen_token_must_be_long_and_plain() {
        for text in ["", "short", "-0123456789abcdefgh", "0123456789 abcdefgh", "0123456789abcdefgé", &"x".repeat(71)]
        {
            assert_eq!(Hashes::of(&text.into()).unwrap_err().code, ErrorCode::BadRequest, "{text}");
        }
        let chosen = Token::from("correct-horse-battery\r\n");
        assert!(Hashes::of(&chosen).is_ok() && is_guessable(&chosen));
    }
}
