//! Instructions and messages survive encoding, and any bytes decode or are refused.

use arbitrary::Unstructured;
use genlift_asm::message::{Message, SampleOp};
use genlift_asm::{Inst, Op, Swsb, Target, Token, assemble, disassemble, listing};

use crate::{Failure, Verdict, instructions};

/// Checks the input as machine code, as a message, and as a program of valid instructions.
pub fn check(input: &[u8]) -> Result<Verdict, Failure> {
    let mut verdict = Verdict::Discarded;
    for &target in Target::ALL {
        for bytes in input.chunks(16) {
            // What decodes may have no encoding, but looking at it must be safe.
            let Ok(decoded) = disassemble(target, bytes) else { continue };
            let text = decoded.to_string();
            if decoded.insts.iter().all(|inst| inst.validate(target).is_ok()) {
                round_trip(target, &decoded.insts).map_err(|error| format!("{text}{error}"))?;
            }
        }
        if let Ok(message) = instructions::message(&mut Unstructured::new(input)) {
            message_round_trip(target, message)?;
        }
        let insts = program(target, input);
        round_trip(target, &insts)?;
        if !insts.is_empty() {
            verdict = Verdict::Passed;
        }
    }
    Ok(verdict)
}

/// The valid instructions that an input stands for. The judges give batches of them to `iga64`.
pub fn program(target: Target, input: &[u8]) -> Vec<Inst> {
    instructions::program(target, &mut Unstructured::new(input))
}

/// Regions have several spellings, so the text is compared, and the effects.
fn round_trip(target: Target, insts: &[Inst]) -> Result<(), Failure> {
    let mut code = Vec::new();
    assemble(target, insts, &mut code, &mut Vec::new())?;
    let decoded = disassemble(target, &code)?.insts;
    let describe = |inst: &Inst| {
        let effects = inst.effects(target);
        format!(
            "{} reading {:?}, writing {:?}",
            inst.display(target),
            &*effects.reads,
            &*effects.writes
        )
    };
    if let Some((before, after)) =
        insts.iter().zip(&decoded).find(|(a, b)| describe(a) != describe(b))
    {
        return Err(
            format!("{target:?}: {}\ncomes back as {}", describe(before), describe(after)).into()
        );
    }
    if decoded.len() != insts.len() {
        return Err(
            format!("{target:?}: instructions are lost from\n{}", listing(target, insts)).into()
        );
    }
    Ok(())
}

fn message_round_trip(target: Target, message: Message) -> Result<(), Failure> {
    // The two have one number, and a target has only one of them.
    let absent = if target.facts().more_gradient_messages {
        SampleOp::Gather4Po
    } else {
        SampleOp::SampleDCMlod
    };
    if matches!(message, Message::Sample(it) if it.op == absent) {
        return Ok(());
    }
    for exec_size in [1, 8, 16, 32] {
        let lengths = message.lengths_on(target, exec_size);
        let inst = Inst::send(target, exec_size, message, Some(1), 40, Some(80));
        let Op::Send(send) = inst.op else { continue };
        // The validator refuses what the target lacks, or what has no such width.
        let is_valid = inst.with_swsb(Swsb::token(Token::Set(0))).validate(target).is_ok();
        let decoded = Message::decode(target, send, exec_size);
        if is_valid && decoded != Some(message) {
            return Err(format!(
                "SIMD{exec_size} {message:?} ({lengths:?}) comes back as {decoded:?}"
            )
            .into());
        }
    }
    Ok(())
}
