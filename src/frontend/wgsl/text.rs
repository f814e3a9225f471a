//! Rewrites the parts of standard WGSL that naga has but will not admit to. Positions are kept.

use std::ops::Range;

/// Extensions that naga implements, or that genlift supplies, and whose names naga refuses.
const SUPPLIED: [&str; 3] = ["subgroups", "subgroup_id", "unrestricted_pointer_parameters"];
const ELECT: &str = "\nfn subgroupElect() -> bool { return subgroupExclusiveAdd(1u) == 0u; }\n";

/// Each word and each other character outside comments, with its offset.
pub(super) fn tokens(source: &str) -> impl Iterator<Item = (usize, &str)> {
    let (mut at, mut depth) = (0, 0u32);
    std::iter::from_fn(move || {
        loop {
            let rest = &source[at..];
            let first = rest.chars().next()?;
            let is_in_word = |it: char| it.is_alphanumeric() || it == '_';
            let until = |end: Option<usize>| end.unwrap_or(rest.len());
            at += match rest.get(..2) {
                Some("/*") => {
                    depth += 1;
                    2
                }
                Some("*/") if depth > 0 => {
                    depth -= 1;
                    2
                }
                _ if depth > 0 || first.is_whitespace() => first.len_utf8(),
                Some("//") => until(rest.find(['\n', '\r'])),
                _ => {
                    let length = until(rest.find(|it| !is_in_word(it))).max(first.len_utf8());
                    at += length;
                    return Some((at - length, &rest[..length]));
                }
            };
        }
    })
}

/// `source` as naga takes it.
pub(super) fn for_naga(source: &str) -> String {
    let mut text = source.to_owned();
    for range in supplied_directives(source) {
        text.replace_range(range.clone(), &" ".repeat(range.len()));
    }
    if source.contains("subgroupElect") {
        let pairs = || tokens(source).zip(tokens(source).skip(1)).map(|(a, b)| [a.1, b.1]);
        if pairs().any(|pair| pair == ["subgroupElect", "("])
            && !pairs().any(|pair| pair == ["fn", "subgroupElect"])
        {
            text += ELECT;
        }
    }
    text
}

/// The tokens to blank: each supplied name with its comma, and any directive that this empties.
fn supplied_directives(source: &str) -> Vec<Range<usize>> {
    let (mut tokens, mut blanks) = (tokens(source), Vec::new());
    while let Some(keyword @ (_, "enable" | "requires" | "diagnostic")) = tokens.next() {
        let mut list = Vec::new();
        let Some(end) = tokens.by_ref().inspect(|&it| list.push(it)).find(|it| it.1 == ";") else {
            break;
        };
        list.pop();
        let items = list.split_inclusive(|token| token.1 == ",");
        let is_supplied =
            |item: &&[(_, &str)]| matches!(item, [it] | [it, (_, ",")] if SUPPLIED.contains(&it.1));
        blanks.extend(items.clone().filter(is_supplied).flatten().copied());
        if !list.is_empty() && items.clone().all(|item| is_supplied(&item)) {
            blanks.extend([keyword, end]);
        }
    }
    blanks.into_iter().map(|(at, token)| at..at + token.len()).collect()
}
