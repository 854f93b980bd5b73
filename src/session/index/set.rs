//! A set of small numbers, such as the positions of messages.

/// The numbers in a block.
const BLOCK: u32 = u32::BITS;

/// A bit set that stores only the blocks in use. So a reader of every message costs two bits for
/// each, and an agent with a few messages costs a few bytes, wherever in the history they are.
#[derive(Clone, Default)]
pub struct Set {
    /// A block's number and its bits, in order of number.
    blocks: Vec<(u32, u32)>,
}

impl Set {
    /// Where the block with `number` is or belongs. Most often that is at the end.
    fn find(&self, number: u32) -> Result<usize, usize> {
        match self.blocks.last() {
            Some(&(last, _)) if last == number / BLOCK => Ok(self.blocks.len() - 1),
            Some(&(last, _)) if last < number / BLOCK => Err(self.blocks.len()),
            _ => self
                .blocks
                .binary_search_by_key(&(number / BLOCK), |&(block, _)| block),
        }
    }

    pub fn insert(&mut self, number: u32) {
        let bit = 1 << (number % BLOCK);
        match self.find(number) {
            Ok(index) => self.blocks[index].1 |= bit,
            Err(index) => self.blocks.insert(index, (number / BLOCK, bit)),
        }
    }

    pub fn remove(&mut self, number: u32) {
        if let Ok(index) = self.find(number) {
            self.blocks[index].1 &= !(1 << (number % BLOCK));
        }
    }

    pub fn set(&mut self, number: u32, is_member: bool) {
        if is_member {
            self.insert(number)
        } else {
            self.remove(number)
        }
    }

    pub fn contains(&self, number: u32) -> bool {
        self.find(number)
            .is_ok_and(|index| self.blocks[index].1 & (1 << (number % BLOCK)) != 0)
    }

    pub fn len(&self) -> usize {
        self.blocks
            .iter()
            .map(|(_, bits)| bits.count_ones() as usize)
            .sum()
    }

    /// The blocks from the one that holds `first`.
    fn blocks_from(&self, first: u32) -> &[(u32, u32)] {
        &self.blocks[self.find(first).unwrap_or_else(|index| index)..]
    }

    /// Its numbers from `first` on.
    pub fn from(&self, first: u32) -> Self {
        let mut blocks = self.blocks_from(first).to_vec();
        if let Some((block, bits)) = blocks.first_mut()
            && *block == first / BLOCK
        {
            *bits &= u32::MAX << (first % BLOCK);
        }
        Self { blocks }
    }

    pub fn add_all(&mut self, other: &Self) {
        let Some(&(first, _)) = other.blocks.first() else {
            return;
        };
        let start = self.find(first * BLOCK).unwrap_or_else(|index| index);
        let mut own = self.blocks.split_off(start).into_iter().peekable();
        for &(block, bits) in &other.blocks {
            while let Some(earlier) = own.next_if(|&(own_block, _)| own_block < block) {
                self.blocks.push(earlier);
            }
            let same = own.next_if(|&(own_block, _)| own_block == block);
            let own_bits = same.map_or(0, |(_, bits)| bits);
            self.blocks.push((block, bits | own_bits));
        }
        self.blocks.extend(own);
    }

    pub fn remove_all(&mut self, other: &Self) {
        self.combine(other, |own, other| own & !other);
    }

    pub fn keep_only(&mut self, other: &Self) {
        self.combine(other, |own, other| own & other);
    }

    /// Gives each block the bits that `merge` makes of its own and those of `other`, and drops the
    /// blocks that end up empty.
    fn combine(&mut self, other: &Self, merge: impl Fn(u32, u32) -> u32) {
        let Some(&(first, _)) = self.blocks.first() else {
            return;
        };
        let mut others = other.blocks_from(first * BLOCK);
        self.blocks.retain_mut(|(block, bits)| {
            while let [(earlier, _), rest @ ..] = others
                && earlier < block
            {
                others = rest;
            }
            let other_bits = match others {
                [(same, other_bits), ..] if same == block => *other_bits,
                _ => 0,
            };
            *bits = merge(*bits, other_bits);
            *bits != 0
        });
    }

    pub fn retain(&mut self, is_kept: impl FnMut(&u32) -> bool) {
        *self = self.iter().filter(is_kept).collect();
    }

    /// In rising order.
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.blocks.iter().flat_map(|&(block, mut bits)| {
            std::iter::from_fn(move || {
                let lowest = bits.trailing_zeros();
                bits &= bits.checked_sub(1)?;
                Some(block * BLOCK + lowest)
            })
        })
    }

    /// Its greatest number that is not in `other`.
    pub fn last_outside(&self, other: &Self) -> Option<u32> {
        self.blocks.iter().rev().find_map(|&(block, bits)| {
            let shared = other
                .find(block * BLOCK)
                .map_or(0, |index| other.blocks[index].1);
            Some(block * BLOCK + (bits & !shared).checked_ilog2()?)
        })
    }
}

/// It is quick only if the numbers come in rising order.
impl FromIterator<u32> for Set {
    fn from_iter<I: IntoIterator<Item = u32>>(numbers: I) -> Self {
        let mut set = Self::default();
        for number in numbers {
            set.insert(number);
        }
        set
    }
}
