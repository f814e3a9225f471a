//! A failing case as a file test.

use super::Case;
use crate::Failure;
use genlift_filetests::Argument;

/// `bytes` as a file test writes them, with runs of one word shortened.
fn words(bytes: &[u8]) -> String {
    let runs = bytes.as_chunks::<4>().0.chunk_by(PartialEq::eq).map(|run| {
        match (i32::from_le_bytes(run[0]), run.len()) {
            (word, 1) => format!(" {word}"),
            (word, times) => format!(" {word}*{times}"),
        }
    });
    format!("i32{}", runs.collect::<String>())
}

impl Case {
    pub fn compare(&self, expected: &[Vec<u8>], actual: &[Vec<u8>]) -> Result<(), Failure> {
        for (index, (expected, actual)) in expected.iter().zip(actual).enumerate() {
            if let Some(at) =
                expected.iter().zip(actual).position(|(x, y)| x != y).map(|byte| byte / 4 * 4)
            {
                let [expected, actual] = [expected, actual].map(|bytes| words(&bytes[at..at + 4]));
                return Err(
                    format!("at byte {at}, buffer b{index} has {actual}, not {expected}").into()
                );
            }
        }
        Ok(())
    }

    pub fn as_filetest(
        &self,
        command: &str,
        note: &str,
        lanes: u32,
        expected: &[Vec<u8>],
    ) -> String {
        let mut kernel = self.program.kernels[0].clone();
        kernel.interface.subgroup_size = Some(lanes);
        let mut text = format!("; {}\n{command}\n\n{kernel}", note.replace('\n', "\n; "));
        let mut changed = Vec::new();
        for (index, (before, after)) in self.launch.buffers.iter().zip(expected).enumerate() {
            text += &format!("; buffer: b{index} = {}\n", words(before));
            if before != after || index == 0 {
                changed.push(format!("b{index} = {}", words(after)));
            }
        }
        let arguments = self.launch.arguments.iter().map(|argument| match argument {
            Argument::Bytes(bytes) => words(bytes),
            Argument::Buffer(index) => format!("b{index}"),
            Argument::Texture => "texture".into(),
            Argument::Sampler => "sampler".into(),
            Argument::Local(bytes) => format!("local {bytes}"),
            Argument::Accelerator([a, b, c, d]) => format!("accelerator {a} {b} {c} {d}"),
        });
        let (arguments, launch) = (arguments.collect::<Vec<_>>().join(", "), &self.launch);
        text + &format!(
            "; run: %fuzz({arguments}) on {}/{} -> {}\n",
            launch.items,
            launch.group_size,
            changed.join("; ")
        )
    }
}
