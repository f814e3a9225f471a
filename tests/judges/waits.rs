//! Shows that the emulator notices a missing wait, by removing IGC's one at a time.

use genlift_asm::{Swsb, Token, assemble, disassemble};
use genlift_emu::{Error, Options, Rule};
use genlift_zebin::Zebin;

use crate::outside::Result;
use crate::piglit::{self, Section};

/// Of the waits of one kind, how many were removed, and how many of those removals faulted.
#[derive(Debug, Default)]
pub struct Removals {
    pub tried: usize,
    pub caught: usize,
}

/// Removes in turn each wait for a distance, for a result and for sources.
pub fn remove_each(case: &Section, zebin: &Zebin, removals: &mut [Removals; 3]) -> Result {
    let target = genlift_emu::target_of(zebin.product).ok_or("unknown product")?;
    let mut zebin = zebin.clone();
    zebin.kernels.retain(|kernel| Some(&*kernel.name) == case.get("kernel_name"));
    piglit::run(case, &zebin, Options::new())?;
    let program = disassemble(target, &zebin.kernels[0].code)?;
    for (index, inst) in program.insts.iter().enumerate() {
        let Swsb { distance, token } = inst.swsb;
        let weakened = [
            distance.map(|_| Swsb { distance: None, token }),
            matches!(token, Some(Token::Dst(_))).then_some(Swsb { distance, token: None }),
            matches!(token, Some(Token::Src(_))).then_some(Swsb { distance, token: None }),
        ];
        for (swsb, removals) in weakened.into_iter().zip(&mut *removals) {
            let Some(swsb) = swsb else { continue };
            let mut insts = program.insts.clone();
            insts[index].swsb = swsb;
            assemble(target, &insts, &mut zebin.kernels[0].code, &mut Vec::new())?;
            let error = piglit::run(case, &zebin, Options::new()).err();
            let fault = error.and_then(|error| error.downcast::<Error>().ok());
            removals.tried += 1;
            removals.caught += usize::from(matches!(
                fault.as_deref(),
                Some(Error::Fault(fault)) if matches!(fault.rule, Rule::MissingWait(_))
            ));
        }
    }
    Ok(())
}
