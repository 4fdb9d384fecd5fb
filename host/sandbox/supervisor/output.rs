//! Keeps the start and the end of a command's output, in bounded memory.

use std::collections::VecDeque;

pub struct Clipped {
    half: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    left_out: usize,
}

impl Clipped {
    pub fn new(limit: u64) -> Self {
        let half = usize::try_from(limit / 2).unwrap_or(usize::MAX);
        Self { half, head: Vec::new(), tail: VecDeque::new(), left_out: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(self.half);
        self.tail.drain(..excess);
        self.left_out += excess;
    }

    pub fn into_text(mut self) -> String {
        if self.left_out > 0 {
            self.head.extend(format!("\n[… {} bytes left out …]\n", self.left_out).bytes());
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clip(limit: u64, chunks: &[&str]) -> String {
        let mut clipped = Clipped::new(limit);
        chunks.iter().for_each(|chunk| clipped.push(chunk.as_bytes()));
        clipped.into_text()
    }

    #[test]
    fn output_that_fits_is_whole_even_when_a_character_spans_the_halves() {
        assert_eq!(clip(6, &["ab", "écd"]), "abécd");
    }

    #[test]
    fn longer_output_loses_its_middle() {
        assert_eq!(clip(4, &["a", "bcde", "fg"]), "ab\n[… 3 bytes left out …]\nfg");
    }
}
