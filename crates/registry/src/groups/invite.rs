//! All that a site needs to join a group, as one word that survives being pasted.

use super::seal::GroupKey;
use crate::{limits, refusal::bad};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use soapbox_protocol::{Error, Name, Token, wire};

const PREFIX: &str = "sbxg1_";
const CHECK_BYTES: usize = 4;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Invite {
    pub(crate) group: Name,
    /// Tells the group from any other of its name.
    pub(crate) number: u64,
    pub(crate) link: String,
    pub(crate) key: GroupKey,
    /// Counts the group's keys, from 1.
    pub(crate) generation: u64,
}

impl Invite {
    pub(super) fn write(&self) -> Token {
        let body = wire::pack(self);
        let checked = [&body, &Sha256::digest(&body)[..CHECK_BYTES]].concat();
        format!("{PREFIX}{}", BASE64_URL_SAFE_NO_PAD.encode(checked)).as_str().into()
    }

    /// Passes over whatever mail and chat have put around it and into it. No error repeats it.
    pub(super) fn read(text: &Token) -> Result<Self, Error> {
        let text = text.reveal().chars().filter(|c| c.is_ascii_alphanumeric() || "-_".contains(*c));
        let text: String = text.take(8 * limits::LINK_URL_BYTES).collect();
        let (_, rest) = text.split_once(PREFIX).ok_or_else(|| {
            bad(format!("that is not an invite, which begins with {PREFIX}. `soapbox group invite` prints one"))
        })?;
        let read = || {
            // The invite knows its own length, so what follows it only has to decode.
            let bytes =
                BASE64_URL_SAFE_NO_PAD.decode(rest.to_owned() + &"AAA"[..rest.len().wrapping_neg() % 4]).ok()?;
            let (invite, after) = wire::unpack(&bytes).ok()?;
            let digest = Sha256::digest(&bytes[..bytes.len() - after.len()]);
            after.starts_with(&digest[..CHECK_BYTES]).then_some(invite)
        };
        read().ok_or_else(|| bad("the invite is mistyped or cut short: copy it again, whole"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_invite_survives_a_mail_and_no_slip_goes_unnoticed() {
        for link in ["nats://a", "nats://ab", "nats://abc"] {
            let (group, link) = ("partners".parse().unwrap(), link.to_owned());
            let invite = Invite { group, number: 7, link, key: GroupKey::new().unwrap(), generation: 1 };
            let text = invite.write().reveal().to_owned();
            let read = |text: &str| Invite::read(&text.into()).ok();
            let (start, end) = (text[..40].replace('_', "\\_"), &text[40..]);
            let mail = format!("\u{feff}> Invite: “<{start}\u{200b}\r\n> {end}>”.\r\n\r\nRegards, Ann");
            assert_eq!([read(&text), read(&mail)], [Some(invite.clone()), Some(invite)]);
            // The last characters have bits to spare.
            for at in 0..text.len() - 3 {
                let slip = if &text[at..=at] == "A" { "B" } else { "A" };
                let slipped = format!("{}{slip}{}", &text[..at], &text[at + 1..]);
                assert_eq!([read(&text[..at]), read(&slipped)], [None, None]);
            }
        }
    }
}
