//! Messages.

use genlift_asm::message::{AtomicOp, Sample, SampleOp};
use genlift_emu::{Rule, decode_printf};

use super::*;

fn add(dst: u8, source: u8, value: i16) -> Inst {
    Inst::binary(Alu::Add, 8, d(dst), d(source), Operand::w(value))
}

#[test]
fn a_surface_reads_zero_and_drops_writes_past_its_end() {
    let body = [
        add(20, OFFSET, 32),
        send(8, buffer(LscOp::Store(1)), None, 20, Some(LANE)),
        add(20, OFFSET, 16),
        send(8, buffer(LscOp::Load(1)), Some(OUT), 20, None),
    ];
    assert_eq!(result(&body), [40, 50, 60, 70, 0, 0, 0, 0]);
}

#[test]
fn resinfo_gives_the_size_of_a_buffer() {
    let query = Message::Sample(Sample::new(SampleOp::ResInfo, 0, 0, 1));
    assert_eq!(
        result(&[Inst::mov(8, d(20), Operand::w(0)), message(8, query, Some(OUT), 20, None)]),
        [32; 8]
    );
}

#[test]
fn an_unmapped_address_names_its_work_item() {
    let body = [
        add(22, OFFSET, 12),
        Inst::binary(Alu::Add, 8, d(20).stride(2), d(22), d(1).scalar()),
        Inst::mov(8, d(20).at(1).stride(2), d(1).at(1).scalar()),
        send(8, Lsc::global(LscOp::Load(1), DataSize::D32), Some(OUT), 20, None),
    ];
    let fault = fault(&body);
    assert_eq!(fault.work_item, [5, 0, 0]);
    assert!(fault.to_string().contains("offset 32 of a buffer of 32 bytes"), "{fault}");
}

#[test]
fn bad_accesses_are_faults() {
    let local = |op| send(8, Lsc::local(op, DataSize::D32), Some(OUT), 20, None);
    assert!(matches!(fault(&[add(20, OFFSET, 4), local(LscOp::Load(1))]).rule, Rule::Memory(_)));
    assert!(matches!(
        fault(&[Inst::mov(8, d(20), Operand::w(2)), local(LscOp::Load(2))]).rule,
        Rule::Memory(_)
    ));
    assert_eq!(fault(&[local(LscOp::Load(1))]).rule, Rule::Undefined("an address"));
    assert_eq!(fault(&[add(OUT, 50, 1)]).rule, Rule::Undefined("stored data"));
}

#[test]
fn scratch_keeps_what_is_undefined_and_counts_spills() {
    let scratch = |op| Lsc::buffer(op, DataSize::D32, Surface::State(2));
    let through = |offset, source| {
        let body = [
            Inst::binary(Alu::And, 1, d(21), d(0).at(5), Operand::w(-1024)),
            Inst::binary(Alu::Shr, 1, Operand::address(Type::UD).at(2), d(21), Operand::w(4)),
            add(20, OFFSET, offset),
            send(8, scratch(LscOp::Store(1)), None, 20, Some(source)),
            send(8, scratch(LscOp::Load(1)), Some(OUT), 20, None),
        ];
        let outcome = launch(&serialized(&body), 1, Options::new());
        outcome.map(|(out, stats)| (out[7], stats.spill_sends)).map_err(|fault| fault.rule)
    };
    assert_eq!(through(32, LANE), Ok((7, 2)));
    assert_eq!(through(64, LANE), Ok((7, 0)));
    assert_eq!(through(32, 50), Err(Rule::Undefined("stored data")));
    assert!(matches!(through(100, LANE), Err(Rule::Memory(_))));
}

#[test]
fn atomics_go_lane_by_lane() {
    let body = [
        Inst::mov(8, d(20), Operand::w(0)),
        Inst::mov(8, f(21), Operand::f(1.5)),
        send(8, buffer(LscOp::Atomic(AtomicOp::FAdd)), Some(OUT), 20, Some(21)),
    ];
    assert_eq!(result(&body).map(f32::from_bits), [0.0, 1.5, 3.0, 4.5, 6.0, 7.5, 9.0, 10.5]);
}

#[test]
fn slots_count_registers() {
    let stats = |body: &[Inst]| {
        launch(&[body, &serialized(&[Inst::mov(8, d(OUT), d(LANE))])].concat(), 1, Options::new())
            .unwrap()
            .1
    };
    let load = send(8, buffer(LscOp::Load(3)), Some(30), OFFSET, None);
    let (none, some) = (stats(&[]), stats(&[Inst::mov(16, d(20), Operand::w(0)), load]));
    assert_eq!(some.instructions - none.instructions, 2);
    assert_eq!(some.sends - none.sends, 1);
    assert_eq!(some.slots - none.slots, 2 + (1 + 3));
}

#[test]
fn printf_formats_as_c_does() {
    const INT: u32 = 3;
    const FLOAT: u32 = 4;
    let cases: [(&str, &[u32], &str); 12] = [
        ("%5d|%-5d|%05d 100%%", &[INT, 42, INT, 42, INT, -42i32 as u32], "   42|42   |-0042 100%"),
        (
            "%#x %#o %X %.0d|%u",
            &[INT, 255, INT, 8, INT, 255, INT, 0, INT, u32::MAX],
            "0xff 010 FF |4294967295",
        ),
        ("%hhd %c", &[INT, 200, 1, 65], "-56 A"),
        ("%ld", &[6, 0, u32::MAX], "-4294967296"),
        (
            "%.2f %+e",
            &[FLOAT, 1.005f32.to_bits(), FLOAT, 1234.5f32.to_bits()],
            "1.00 +1.234500e+03",
        ),
        (
            "%g %g %G",
            &[FLOAT, 100f32.to_bits(), FLOAT, 1e-5f32.to_bits(), FLOAT, 1e6f32.to_bits()],
            "100 1e-05 1E+06",
        ),
        ("%a %.1A", &[FLOAT, 0.75f32.to_bits(), FLOAT, 3f32.to_bits()], "0x1.8p-1 0X1.8P+1"),
        ("%05f", &[FLOAT, f32::NEG_INFINITY.to_bits()], " -inf"),
        ("%2v2hld", &[11, 2, 1, 2], " 1, 2"),
        ("%v2hhd!", &[9, 2, 0x02FF, 0], "-1,2!"),
        ("%.3s", &[5, 0, 0], "%.3"),
        ("cut %d", &[INT], "cut "),
    ];
    for (format, record, expected) in cases {
        let dwords = [&[4 * (3 + record.len() as u32), 0, 0], record].concat();
        let buffer: Vec<u8> = dwords.iter().flat_map(|dword| dword.to_le_bytes()).collect();
        assert_eq!(decode_printf(&buffer, |_| Some(format.as_bytes())), expected);
    }
}
