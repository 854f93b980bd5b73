//! XXH64 with seed 0: the checksum of journal records and the content hash of specs.
//!
//! It detects accidents, not forgery. Its values are stored, so they must never change.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const P1: u64 = 0x9E37_79B1_85EB_CA87;
const P2: u64 = 0xC2B2_AE3D_27D4_EB4F;
const P3: u64 = 0x1656_67B1_9E37_79F9;
const P4: u64 = 0x85EB_CA77_C2B2_AE63;
const P5: u64 = 0x27D4_EB2F_1656_67C5;

fn mix(lane: u64, word: u64) -> u64 {
    lane.wrapping_add(word.wrapping_mul(P2))
        .rotate_left(31)
        .wrapping_mul(P1)
}

/// Hashes whole stripes of 32 bytes in four lanes, and merges the lanes.
fn hash_stripes(stripes: &[[[u8; 8]; 4]]) -> u64 {
    let mut lanes = [P1.wrapping_add(P2), P2, 0, P1.wrapping_neg()];
    for stripe in stripes {
        for (lane, &word) in lanes.iter_mut().zip(stripe) {
            *lane = mix(*lane, u64::from_le_bytes(word));
        }
    }
    let mut sum: u64 = 0;
    for (lane, rotation) in lanes.iter().zip([1, 7, 12, 18]) {
        sum = sum.wrapping_add(lane.rotate_left(rotation));
    }
    for lane in lanes {
        sum = (sum ^ mix(0, lane)).wrapping_mul(P1).wrapping_add(P4);
    }
    sum
}

pub fn hash(bytes: &[u8]) -> u64 {
    let (words, mut tail) = bytes.as_chunks::<8>();
    let (stripes, words) = words.as_chunks::<4>();
    let mut sum = if stripes.is_empty() {
        P5
    } else {
        hash_stripes(stripes)
    };
    sum = sum.wrapping_add(bytes.len() as u64);
    for &word in words {
        sum = (sum ^ mix(0, u64::from_le_bytes(word)))
            .rotate_left(27)
            .wrapping_mul(P1)
            .wrapping_add(P4);
    }
    if let Some((&half, rest)) = tail.split_first_chunk::<4>() {
        let half = u64::from(u32::from_le_bytes(half));
        sum = (sum ^ half.wrapping_mul(P1))
            .rotate_left(23)
            .wrapping_mul(P2)
            .wrapping_add(P3);
        tail = rest;
    }
    for &byte in tail {
        sum = (sum ^ u64::from(byte).wrapping_mul(P5))
            .rotate_left(11)
            .wrapping_mul(P1);
    }
    sum = (sum ^ (sum >> 33)).wrapping_mul(P2);
    sum = (sum ^ (sum >> 29)).wrapping_mul(P3);
    sum ^ (sum >> 32)
}

/// The hash as sixteen hex digits, as `xxhsum` prints it.
pub fn hex(bytes: &[u8]) -> String {
    format!("{:016x}", hash(bytes))
}

/// A hash that names something, written as sixteen hex digits.
#[derive(
    Clone, Copy, Debug, Default, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize,
)]
#[serde(into = "String", try_from = "String")]
pub struct Id(u64);

impl Id {
    pub fn of(text: &str) -> Self {
        Self(hash(text.as_bytes()))
    }
}

impl FromStr for Id {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = u64::from_str_radix(text, 16);
        number.map(Self).map_err(|_| "not an id of hex digits")
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl From<Id> for String {
    fn from(id: Id) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for Id {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn agrees_with_xxhsum() {
        assert_eq!(super::hex(b""), "ef46db3751d8e999");
        assert_eq!(super::hex(b"abc"), "44bc2cf5ad770999");
        assert_eq!(super::hex(&[b'x'; 111]), "f58db621328cedfb");
    }
}
