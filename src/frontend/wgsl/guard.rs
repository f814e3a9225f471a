//! Keeps naga's recursion and its panics from the caller, and finds what it failed on.

use std::panic;
use std::sync::Once;

use naga::Span;

use super::text::tokens;
use crate::Error;

/// naga recurses on the shape of its input, so it gets a stack of its own.
const STACK_BYTES: usize = 128 << 20;
const THREAD: &str = "genlift-naga";

/// Runs `work` on a large stack. `None` if it panicked.
pub(super) fn guarded<T: Send>(
    work: impl FnOnce() -> Result<T, Error> + Send,
) -> Option<Result<T, Error>> {
    let quietly = || {
        silence_panics();
        work()
    };
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().name(THREAD.into()).stack_size(STACK_BYTES);
        match builder.spawn_scoped(scope, quietly) {
            Ok(thread) => thread.join().ok(),
            Err(error) => {
                Some(Err(Error::Wgsl(format!("cannot start a thread to read WGSL: {error}"))))
            }
        }
    })
}

/// Panics on any other thread still go to the hook that was there.
fn silence_panics() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if std::thread::current().name() != Some(THREAD) {
                previous(info);
            }
        }));
    });
}

/// The statement or declaration that ends the shortest start of `source` that `fails`, as the whole
/// does. That answers `None` for a start that it cannot judge, and then a neighbour is tried.
pub(super) fn find_culprit(source: &str, fails: impl Fn(&str) -> Option<bool>) -> Span {
    const MAX_TRIES: usize = 48;
    let mut pieces = pieces(source);
    let (mut low, mut high) = (0, pieces.len().saturating_sub(1));
    for _ in 0..MAX_TRIES {
        if low >= high {
            break;
        }
        let middle = low.midpoint(high);
        let (span, open_braces) = pieces[middle];
        let start = source[..span.to_range().unwrap_or_default().end].to_owned();
        match fails(&(start + &"}".repeat(open_braces))) {
            Some(true) => high = middle,
            Some(false) => low = middle + 1,
            None => {
                pieces.remove(middle);
                high -= 1;
            }
        }
    }
    pieces.get(high).map_or(Span::UNDEFINED, |piece| piece.0)
}

/// Each run of tokens up to a place where the text can be cut, and the braces that are open there.
fn pieces(source: &str) -> Vec<(Span, usize)> {
    let (mut pieces, mut start, mut braces, mut parentheses) = (Vec::new(), None, 0usize, 0usize);
    for (at, token) in tokens(source) {
        let first = *start.get_or_insert(at);
        match token {
            "(" => parentheses += 1,
            ")" => parentheses = parentheses.saturating_sub(1),
            "{" => braces += 1,
            "}" => braces = braces.saturating_sub(1),
            _ => {}
        }
        if matches!(token, ";" | "{" | "}") && parentheses == 0 {
            pieces.push((Span::new(first as u32, at as u32 + 1), braces));
            start = None;
        }
    }
    pieces
}
