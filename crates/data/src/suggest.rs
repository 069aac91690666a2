/// The candidate that a word is most likely a misspelling of.
pub fn closest<T: AsRef<str>>(word: &str, candidates: impl IntoIterator<Item = T>) -> Option<T> {
    // Comparing is quadratic in the length, and nobody mistypes a page of text.
    if word.len() > 256 {
        return None;
    }
    let word = word.to_lowercase();
    let allowed = (word.chars().count() / 3).clamp(1, 4);
    candidates
        .into_iter()
        .filter(|candidate| candidate.as_ref().len().abs_diff(word.len()) <= allowed * 3)
        .map(|candidate| (distance(&word, &candidate.as_ref().to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// One letter that has strayed, as in `gourp`, is a single slip.
fn distance(word: &str, candidate: &str) -> usize {
    let letters = |text: &str| {
        let mut letters: Vec<_> = text.chars().collect();
        letters.sort_unstable();
        letters
    };
    match strsim::osa_distance(word, candidate) {
        2 if letters(word) == letters(candidate) => 1,
        distance => distance,
    }
}
