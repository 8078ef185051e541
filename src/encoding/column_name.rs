//! Infers the likely role of a column from its name.

/// Words in a column name that denote a transaction or a sequence.
const TRANSACTION_WORDS: &str = "order transaction trans txn tx tid basket cart receipt invoice \
    bill ticket session visit sid sequence case trace";
/// Words that denote an entity that usually identifies a transaction, but can also be an item.
const OWNER_WORDS: &str = "user uid customer client member visitor shopper patient student person \
    account doc document";
const ITEM_WORDS: &str = "item itemset product sku article goods stock description page url event \
    action activity movie song track tag word term category";
const TIME_WORDS: &str = "time timestamp datetime date ts t at when epoch day week month year hour \
    minute second step position pos seq eid eventid rank";
const MEASURE_WORDS: &str = "quantity qty count price amount total weight rating score support \
    frequency duration cost revenue";
const KEY_WORDS: &str = "id no nr num number key index idx row rowid";

/// The role that the name of a column suggests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameHint {
    /// `order_id`, `receipt`, `id`
    Transaction,
    /// `customer`, `userId`
    Owner,
    /// `product`, `movieId`
    Item,
    /// `timestamp`, `order_date`
    Time,
    /// `quantity`, `item_count`
    Measure,
    /// `store_id`: a key of an unknown entity
    Key,
    Unknown,
}

impl NameHint {
    /// Classifies `name` by its last recognized word: `order_item` is an item, and `item_count` is
    /// a measure.
    pub fn from_name(name: &str) -> Self {
        let words = split_words(name);
        let word_lists = [
            (TRANSACTION_WORDS, Self::Transaction),
            (OWNER_WORDS, Self::Owner),
            (TIME_WORDS, Self::Time),
            (ITEM_WORDS, Self::Item),
            (MEASURE_WORDS, Self::Measure),
        ];
        let classify_word = |word: &String| {
            // The stem of `orderid`, `invoiceno` or `products`.
            let stem = ["id", "no", "s"].iter().find_map(|suffix| word.strip_suffix(suffix));
            let is_known = |word_list| {
                contains_word(word_list, word)
                    || stem.is_some_and(|stem| contains_word(word_list, stem))
            };
            word_lists.iter().find(|(word_list, _)| is_known(word_list)).map(|&(_, hint)| hint)
        };
        match words.iter().rev().find_map(classify_word) {
            Some(hint) => hint,
            None if words == ["id"] => Self::Transaction,
            None if words.last().is_some_and(|word| contains_word(KEY_WORDS, word)) => Self::Key,
            None => Self::Unknown,
        }
    }
}

fn contains_word(word_list: &str, word: &str) -> bool {
    word_list.split_whitespace().any(|entry| entry == word)
}

/// Splits `snake_case` and `camelCase` into lowercase words, without digits.
pub fn split_words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lowercase = false;
    for character in name.chars() {
        if follows_lowercase && character.is_uppercase() {
            spaced.push(' ');
        }
        follows_lowercase = character.is_lowercase();
        spaced.push(if character.is_alphabetic() { character } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

/// Whether `name` is the column name that pandas, Dask or readr gives to an unnamed index.
pub fn is_index_name(name: &str) -> bool {
    matches!(name, "" | "...1" | "Unnamed: 0" | "__null_dask_index__")
        || name.starts_with("Unnamed: 0.")
        || name.starts_with("__index_level_")
}
