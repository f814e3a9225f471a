//! A walk over naga's statements that does not recurse.

use naga::{Block, Function, Statement};

/// Gives each block of `function` to `visit`, outer ones first. The function's body is empty meanwhile.
pub(super) fn each_block(
    function: &mut Function,
    mut visit: impl FnMut(&mut Block, &mut Function),
) {
    let mut body = std::mem::take(&mut function.body);
    let mut blocks = vec![&mut body];
    while let Some(block) = blocks.pop() {
        visit(block, function);
        for statement in block.iter_mut() {
            match statement {
                Statement::Block(inner) => blocks.push(inner),
                Statement::If { accept, reject, .. } => blocks.extend([accept, reject]),
                Statement::Loop { body, continuing, .. } => blocks.extend([body, continuing]),
                Statement::Switch { cases, .. } => {
                    blocks.extend(cases.iter_mut().map(|case| &mut case.body))
                }
                _ => {}
            }
        }
    }
    function.body = body;
}
