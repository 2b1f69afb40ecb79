//! Choices that follow from a seed, alike on every machine and with every version of a dependency.

/// SplitMix64.
pub struct Random(u64);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// A generator for another part of the run, whose numbers then do not depend on when this part draws its own.
    pub fn split(&mut self) -> Self {
        Self(self.draw())
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.draw() % bound as u64) as usize
    }

    pub fn chance(&mut self, percent: usize) -> bool {
        self.below(100) < percent
    }

    pub fn pick<T>(&mut self, choices: impl IntoIterator<Item = T>) -> Option<T> {
        self.shuffled(choices).pop()
    }

    pub fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub fn some_of<T>(&mut self, choices: impl IntoIterator<Item = T>, percent: usize) -> Vec<T> {
        choices.into_iter().filter(|_| self.chance(percent)).collect()
    }

    pub fn shuffled<T>(&mut self, items: impl IntoIterator<Item = T>) -> Vec<T> {
        let (mut items, mut random) = (Vec::from_iter(items), self.split());
        items.sort_by_cached_key(|_| random.draw());
        items
    }

    fn draw(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }
}
