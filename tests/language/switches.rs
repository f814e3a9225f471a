//! `OpSwitch`: chains of comparisons, searches, and the widths of their literals.

use genlift::{Module, Options, Specialization};

use crate::assembler::elementwise;
use crate::support::{Kernel, from_bytes, to_bytes};

/// What the default gives. A case gives the number of its target.
const DEFAULT: u64 = 16;
const TARGETS: u64 = 6;

fn switch(size: usize, cases: &[(u64, u64)], default: &str) -> Module {
    let words = |literal: u64| match size {
        8 => format!("{} {}", literal as u32, literal >> 32),
        _ => literal.to_string(),
    };
    let listed: String =
        cases.iter().map(|&(literal, target)| format!(" {} %to{target}", words(literal))).collect();
    let blocks: String = (0..TARGETS).map(|n| format!("Label %to{n}; Branch %end;")).collect();
    let pairs: String = (0..TARGETS).map(|n| format!(" %{n} %to{n}")).collect();
    let body = format!(
        "Switch %x0 %default{listed}; {blocks} Label %default; {default}
        Label %end; Phi %u32 %r %{DEFAULT} %default{pairs}"
    );
    elementwise("", &[&format!("u{}", 8 * size), "u32"], &body)
}

fn run(module: &Module, size: usize, selectors: &[u64], optimize: bool) -> Vec<u64> {
    let mut buffers = [to_bytes(size, selectors.to_vec()), vec![0; 4 * selectors.len()]];
    Kernel::with(module, Options::new().optimize(optimize), &Specialization::new())
        .run(selectors.len(), &mut buffers);
    from_bytes(4, &buffers[1])
}

#[test]
fn each_selector_reaches_its_case() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (size, count) in [1, 2, 4, 8].into_iter().flat_map(|size| (0..14).map(move |n| (size, n))) {
        let most = u64::MAX >> (64 - 8 * size);
        let around = |middle: u64| (0..10).map(move |n| middle.wrapping_add(n).wrapping_sub(5));
        let near = [0, most / 2, 1 << 32 | 64].into_iter().flat_map(around);
        let mut selectors: Vec<u64> = near.map(|it| it & most).collect();
        rng.shuffle(&mut selectors);
        let targets = rng.u64(1..=TARGETS);
        let cases: Vec<_> = selectors[..count].iter().map(|&it| (it, rng.u64(..targets))).collect();
        let target = |selector: &u64| cases.iter().find(|case| case.0 == *selector);
        let expected: Vec<_> =
            selectors.iter().map(|it| target(it).map_or(DEFAULT, |case| case.1)).collect();
        let module = switch(size, &cases, "Branch %end");
        for optimize in [false, true] {
            assert_eq!(run(&module, size, &selectors, optimize), expected, "{size}: {cases:?}");
        }
    }
}

#[test]
fn the_last_case_is_not_tested_if_the_default_is_unreachable() {
    for count in [1, 2, 4, 7] {
        let cases: Vec<_> = (0..count).map(|n| (3 * n, n % TARGETS)).collect();
        let (selectors, targets): (Vec<_>, Vec<_>) = cases.iter().copied().unzip();
        let module = switch(4, &cases, "Unreachable");
        assert_eq!(run(&module, 4, &selectors, true), targets);
        let text = module.lower(None, &Specialization::new()).unwrap().to_string();
        assert_eq!(text.matches("return").count(), 1, "{text}");
        assert!(count > 4 || text.matches("brif").count() as u64 == count - 1, "{text}");
    }
}

#[test]
fn a_default_that_no_selector_takes_may_be_reached_from_later_on() {
    let cases: String = (0..256).map(|literal| format!(" {literal} %end")).collect();
    let body = format!(
        "Variable %p_u32 %v Function %0; ULessThan %bool %is_first %x0 %1; UConvert %u8 %byte %x0
        BranchConditional %is_first %first %others; Label %first; Branch %test
        Label %others; Switch %byte %default{cases}
        Label %default; Load %u32 %old %v; IAdd %u32 %new %old %1; Store %v %new; Branch %test
        Label %test; Load %u32 %now %v; ULessThan %bool %more %now %9
        BranchConditional %more %default %end; Label %end; Load %u32 %r %v"
    );
    let module = elementwise("", &["u32"; 2], &body);
    for optimize in [false, true] {
        assert_eq!(run(&module, 4, &[0, 1, 2, 255], optimize), [9, 0, 0, 0]);
    }
}
