//! Makes a subroutine of each library routine whose copies would be most of a kernel's code.

use crate::Error;
use crate::editor::{Build, Editor, calls_in_reverse};
use crate::inline::signature_of;
use cranelift_codegen::ir::InstBuilder;
use genlift_dialect::{Body, CallOp, Interface, Intrinsic, Kernel, RoutineName, Stage};
use std::sync::Arc;

/// A call costs about ten instructions, and waits for every message.
const MIN_SHARED_SIZE: usize = 48;
/// The instructions that sharing a routine must save.
const MIN_SAVING: usize = 6000;

fn is_routine(call: Intrinsic) -> bool {
    matches!(call, Intrinsic::Routine(_))
}

pub(crate) fn share_routines(
    kernel: &mut Kernel,
    find: impl Fn(RoutineName) -> Result<Arc<Body>, Error>,
) -> Result<(), Error> {
    let mut counts = Vec::<(RoutineName, usize)>::new();
    for function in kernel.functions() {
        for (_, call) in calls_in_reverse(&function.body, is_routine) {
            let Intrinsic::Routine(name) = call else { continue };
            match counts.iter_mut().find(|(known, _)| *known == name) {
                Some((_, count)) => *count += 1,
                None => counts.push((name, 1)),
            }
        }
    }
    for (name, count) in counts.into_iter().filter(|&(_, count)| count > 1) {
        let routine = find(name)?;
        let size = routine.func.dfg.num_insts();
        if size >= MIN_SHARED_SIZE && size * (count - 1) >= MIN_SAVING {
            share(kernel, name, &routine)?;
        }
    }
    Ok(())
}

fn share(kernel: &mut Kernel, name: RoutineName, routine: &Body) -> Result<(), Error> {
    let (params, results) = signature_of(routine);
    let Ok(index) = u16::try_from(kernel.subroutines.len()) else { return Ok(()) };
    if kernel.interface.stage != Stage::Compute
        || ![&params, &results].into_iter().all(|types| CallOp::can_pass(types.iter().copied()))
        || kernel.call_depths()?.contains(&Kernel::MAX_CALL_DEPTH)
    {
        return Ok(());
    }
    let original = Intrinsic::Routine(name);
    let redirect = |body: &mut Body| {
        let calls = calls_in_reverse(body, |call| call == original);
        let e = Editor::new(body);
        for (inst, _) in calls {
            // Inlining refuses the others.
            if e.types(&e.args(inst)) == params && e.result_types(inst) == results {
                e.change_call(inst, Intrinsic::Subroutine(CallOp::Call(index)), &e.args(inst));
            }
        }
    };
    redirect(&mut kernel.body);
    kernel.subroutines.iter_mut().for_each(|subroutine| redirect(&mut subroutine.body));

    let mut body = Body::default();
    let entry = body.func.dfg.make_block();
    body.func.layout.append_block(entry);
    let e = Editor::new(&mut body);
    e.switch_to(entry);
    let args = e.call(Intrinsic::Subroutine(CallOp::Arguments), &[], &params);
    e.call(Intrinsic::Subroutine(CallOp::Results), &e.call(original, &args, &results), &[]);
    e.with(|cursor| cursor.ins().return_(&[]));
    let mut interface = Interface::default();
    interface.params.clone_from(&kernel.interface.params);
    kernel.subroutines.push(Kernel::new(name.as_str(), interface, body));
    Ok(())
}
