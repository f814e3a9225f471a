//! Every subgroup and work-group operation against the host, under divergence and in a partly
//! filled thread.

use genlift::{Options, Specialization};

use crate::assembler::elementwise;
use crate::support::{Kernel, dwords, to_dwords, wgsl};

/// Neither subgroup size divides it.
const GROUP: usize = 44;
const DECLARATIONS: &str =
    "Constant %u32 %subgroup 3; Constant %u32 %workgroup 2; TypePointer %in_u32 Input %u32
    TypePointer %in_mask Input %u32x4; Constant %u32 %skipped 77777";

/// What a work-item can see of its subgroup.
struct Lanes<'a> {
    values: &'a [u32],
    is_active: &'a [bool],
    own: usize,
    size: usize,
    index: usize,
}

impl Lanes<'_> {
    fn active(&self) -> impl Iterator<Item = (usize, u32)> {
        self.values.iter().copied().enumerate().filter(|&(lane, _)| self.is_active[lane])
    }

    /// `None`, for undefined, if the lane is not active.
    fn read(&self, lane: usize) -> Option<u32> {
        self.active().find(|active| active.0 == lane).map(|active| active.1)
    }

    fn value(&self) -> u32 {
        self.values[self.own]
    }

    /// The active lanes whose value is odd.
    fn ballot(&self) -> u32 {
        self.active().map(|(lane, value)| (value & 1) << lane).sum()
    }
}

/// `body` makes `%y` from `%x0`, or from `%odd`. Unless `all_active`, a third of the lanes skip it.
fn check(
    declarations: &str,
    body: &str,
    all_active: bool,
    expected: impl Fn(&Lanes) -> Option<u32>,
) {
    let mut rng = fastrand::Rng::with_seed(9);
    let values: Vec<_> = (0..GROUP)
        .map(|item| if (16..32).contains(&item) { 5 } else { rng.i32(-3..4) as u32 })
        .collect();
    let is_active: Vec<_> = (0..GROUP).map(|_| all_active || rng.u8(..3) != 0).collect();
    let text = format!(
        "BitwiseAnd %u32 %bit %x0 %1; IEqual %bool %odd %bit %1; IEqual %bool %runs %x1 %1; BranchConditional %runs %then %end
        Label %then; {body}; Branch %end; Label %end; Phi %u32 %r %y %then %skipped %start"
    );
    for size in [8, 16] {
        let modes = format!(
            "ExecutionMode %main LocalSize {GROUP} 1 1; ExecutionMode %main SubgroupSize {size}"
        );
        let kernel = Kernel::new(&elementwise(
            &format!("{modes}; {DECLARATIONS}; {declarations}"),
            &["u32"; 3],
            &text,
        ));
        let mut buffers = [
            dwords(values.clone()),
            dwords(is_active.iter().map(|&active| active.into())),
            vec![0; 4 * GROUP],
        ];
        kernel.run(GROUP, &mut buffers);
        let span = if body.contains("%workgroup") { GROUP } else { size };
        for (item, got) in to_dwords(&buffers[2]).into_iter().enumerate() {
            let range = item / span * span..GROUP.min((item / span + 1) * span);
            let lanes = Lanes {
                values: &values[range.clone()],
                is_active: &is_active[range],
                own: item % span,
                size,
                index: item / span,
            };
            let want = if is_active[item] { expected(&lanes) } else { Some(77777) };
            assert_eq!(got, want.unwrap_or(got), "{body}: work-item {item} in SIMD{size}");
        }
    }
}

fn value(instruction: &str, expected: impl Fn(&Lanes) -> Option<u32>) {
    check("", &instruction.replacen(' ', " %u32 %y ", 1), false, expected);
}

fn boolean(before: &str, instruction: &str, expected: impl Fn(&Lanes) -> bool) {
    let body = format!(
        "{before}; {}; Select %u32 %y %holds %1 %0",
        instruction.replacen(' ', " %bool %holds ", 1)
    );
    check("", &body, instruction.contains("%workgroup"), |lanes| Some(expected(lanes).into()));
}

#[test]
fn votes() {
    boolean("", "GroupNonUniformElect %subgroup", |lanes| {
        lanes.active().next().unwrap().0 == lanes.own
    });
    for form in
        ["GroupNonUniform# %subgroup", "Subgroup#KHR", "Group# %subgroup", "Group# %workgroup"]
    {
        boolean("", &format!("{} %odd", form.replace('#', "All")), |lanes| {
            lanes.active().all(|(_, value)| value & 1 == 1)
        });
        boolean(
            "IEqual %bool %five %x0 %5",
            &format!("{} %five", form.replace('#', "Any")),
            |lanes| lanes.active().any(|(_, value)| value == 5),
        );
    }
    for instruction in ["GroupNonUniformAllEqual %subgroup %x0", "SubgroupAllEqualKHR %x0"] {
        boolean("", instruction, |lanes| lanes.active().all(|(_, value)| value == lanes.value()));
    }
}

#[test]
fn ballots() {
    let ballot = "GroupNonUniformBallot %u32x4 %mask %subgroup %odd";
    let inspect = |instruction: &str, expected: &dyn Fn(&Lanes) -> Option<u32>| {
        check(
            "",
            &format!("{ballot}; {}", instruction.replacen(' ', " %u32 %y ", 1)),
            false,
            expected,
        );
    };
    inspect("CompositeExtract %mask 0", &|lanes| Some(lanes.ballot()));
    inspect("CompositeExtract %mask 1", &|_| Some(0));
    check(
        "",
        "SubgroupBallotKHR %u32x4 %mask %odd; CompositeExtract %u32 %y %mask 0",
        false,
        |lanes| Some(lanes.ballot()),
    );
    boolean(ballot, "GroupNonUniformInverseBallot %subgroup %mask", |lanes| lanes.value() & 1 == 1);
    boolean(ballot, "GroupNonUniformBallotBitExtract %subgroup %mask %3", |lanes| {
        lanes.ballot() & 8 != 0
    });
    inspect("GroupNonUniformBallotFindLSB %subgroup %mask", &|lanes| {
        (lanes.ballot() & lanes.ballot().wrapping_neg()).checked_ilog2()
    });
    inspect("GroupNonUniformBallotFindMSB %subgroup %mask", &|lanes| {
        lanes.ballot().checked_ilog2()
    });
    for (kind, first_excluded) in [("Reduce", 16), ("InclusiveScan", 1), ("ExclusiveScan", 0)] {
        let count = |lanes: &Lanes| {
            Some((lanes.ballot() & ((1 << (lanes.own + first_excluded)) - 1)).count_ones())
        };
        inspect(&format!("GroupNonUniformBallotBitCount %subgroup {kind} %mask"), &count);
    }
}

#[test]
fn broadcasts_and_shuffles() {
    for instruction in
        ["GroupNonUniformBroadcastFirst %subgroup %x0", "SubgroupFirstInvocationKHR %x0"]
    {
        value(instruction, |lanes| Some(lanes.active().next()?.1));
    }
    for instruction in [
        "GroupNonUniformBroadcast %subgroup",
        "SubgroupReadInvocationKHR",
        "GroupBroadcast %subgroup",
    ] {
        value(&format!("{instruction} %x0 %2"), |lanes| lanes.read(2));
    }
    check("", "GroupBroadcast %u32 %y %workgroup %x0 %16", true, |lanes| lanes.read(16));
    for form in ["GroupNonUniform# %subgroup", "Subgroup#INTEL"] {
        value(&format!("{} %x0 %x0", form.replace('#', "Shuffle")), |lanes| {
            lanes.read(lanes.value() as usize)
        });
        value(&format!("{} %x0 %5", form.replace('#', "ShuffleXor")), |lanes| {
            lanes.read(lanes.own ^ 5)
        });
    }
    value("GroupNonUniformShuffleUp %subgroup %x0 %2", |lanes| {
        lanes.read(lanes.own.checked_sub(2)?)
    });
    value("GroupNonUniformShuffleDown %subgroup %x0 %3", |lanes| lanes.read(lanes.own + 3));
    value("SubgroupShuffleUpINTEL %bit %x0 %2", |lanes| {
        Some(
            lanes.read((lanes.own + lanes.size - 2) % lanes.size)?
                & if lanes.own < 2 { 1 } else { !0 },
        )
    });
    value("SubgroupShuffleDownINTEL %x0 %bit %3", |lanes| {
        Some(
            lanes.read((lanes.own + 3) % lanes.size)?
                & if lanes.own + 3 < lanes.size { !0 } else { 1 },
        )
    });
    value("GroupNonUniformRotateKHR %subgroup %x0 %3", |lanes| {
        lanes.read((lanes.own + 3) % lanes.size)
    });
    value("GroupNonUniformRotateKHR %subgroup %x0 %3 %4", |lanes| {
        lanes.read(lanes.own / 4 * 4 + (lanes.own + 3) % 4)
    });
    value("GroupNonUniformQuadBroadcast %subgroup %x0 %1", |lanes| {
        lanes.read(lanes.own / 4 * 4 + 1)
    });
    for direction in 0..3 {
        value(&format!("GroupNonUniformQuadSwap %subgroup %x0 %{direction}"), |lanes| {
            lanes.read(lanes.own ^ (direction + 1))
        });
    }
}

#[test]
fn reductions_and_scans() {
    // The name, the identity as an integer, and the operation. Floats are small whole numbers.
    type Row = (&'static str, i32, fn(i32, i32) -> i32);
    let rows: [Row; 16] = [
        ("IAdd", 0, i32::wrapping_add),
        ("IMul", 1, i32::wrapping_mul),
        ("SMin", i32::MAX, i32::min),
        ("SMax", i32::MIN, i32::max),
        ("UMin", -1, |a, b| (a as u32).min(b as u32) as i32),
        ("UMax", 0, |a, b| (a as u32).max(b as u32) as i32),
        ("BitwiseAnd", -1, |a, b| a & b),
        ("BitwiseOr", 0, |a, b| a | b),
        ("BitwiseXor", 0, |a, b| a ^ b),
        ("LogicalAnd", 1, |a, b| a & b),
        ("LogicalOr", 0, |a, b| a | b & 1),
        ("LogicalXor", 0, |a, b| a ^ b & 1),
        ("FAdd", 0, i32::wrapping_add),
        ("FMul", 1, i32::saturating_mul),
        ("FMin", i32::MAX, i32::min),
        ("FMax", i32::MIN, i32::max),
    ];
    for (name, identity, combine) in rows {
        let has_group_form =
            name.ends_with("Add") || name.ends_with("Min") || name.ends_with("Max");
        let forms = [("GroupNonUniform", "subgroup"), ("Group", "workgroup")];
        for (prefix, scope) in forms.into_iter().take(1 + usize::from(has_group_form)) {
            for kind in ["Reduce", "InclusiveScan", "ExclusiveScan", "ClusteredReduce"]
                .into_iter()
                .take(if prefix == "Group" { 3 } else { 4 })
            {
                let call = |typed: &str, operand: &str| {
                    format!("{prefix}{name} {typed} %{scope} {kind} {operand} %4")
                };
                let body = match &name[..1] {
                    "F" => format!(
                        "ConvertSToF %f32 %f %x0; {}; ConvertFToS %u32 %y %g",
                        call("%f32 %g", "%f")
                    ),
                    "L" => format!("{}; Select %u32 %y %holds %1 %0", call("%bool %holds", "%odd")),
                    _ => call("%u32 %y", "%x0"),
                };
                check("", &body, prefix == "Group", |lanes| {
                    let counts = |lane: usize| match kind {
                        "InclusiveScan" => lane <= lanes.own,
                        "ExclusiveScan" => lane < lanes.own,
                        "ClusteredReduce" => lane / 4 == lanes.own / 4,
                        _ => true,
                    };
                    let result = lanes
                        .active()
                        .filter(|active| counts(active.0))
                        .fold(identity, |all, (_, value)| combine(all, value as i32));
                    Some(result as u32)
                        .filter(|_| name != "FMul" || result.unsigned_abs() < 1 << 24)
                });
            }
        }
    }
}

#[test]
fn built_in_variables() {
    let variable = |name: &str, ty: &str| {
        format!("Decorate %variable BuiltIn {name}; Variable %in_{ty} %variable Input")
    };
    let scalar = |name, expected: fn(&Lanes) -> usize| {
        check(&variable(name, "u32"), "Load %u32 %y %variable", false, |lanes| {
            Some(expected(lanes) as u32)
        })
    };
    scalar("SubgroupSize", |lanes| lanes.values.len());
    scalar("SubgroupMaxSize", |lanes| lanes.size);
    scalar("SubgroupId", |lanes| lanes.index);
    scalar("NumSubgroups", |lanes| GROUP.div_ceil(lanes.size));
    scalar("SubgroupLocalInvocationId", |lanes| lanes.own);
    type Relation = fn(&usize, &usize) -> bool;
    for (name, holds) in [
        ("Eq", usize::eq as Relation),
        ("Ge", usize::ge),
        ("Gt", usize::gt),
        ("Le", usize::le),
        ("Lt", usize::lt),
    ] {
        let body = "Load %u32x4 %mask %variable; CompositeExtract %u32 %y %mask 0";
        check(&variable(&format!("Subgroup{name}Mask"), "mask"), body, false, |lanes| {
            Some((0..lanes.size).map(|lane| u32::from(holds(&lane, &lanes.own)) << lane).sum())
        });
    }
}

#[test]
fn block_reads_and_writes_interleave_the_lanes() {
    let body = "SubgroupBlockReadINTEL %u32x2 %v %a0; VectorShuffle %u32x2 %w %v %v 1 0; SubgroupBlockWriteINTEL %a1 %w";
    let kernel = Kernel::new(&crate::assembler::opencl(
        "ExecutionMode %main SubgroupSize 8",
        &["u32"; 2],
        body,
    ));
    let mut buffers = [dwords(0..16), vec![0; 64]];
    kernel.run(8, &mut buffers);
    assert_eq!(buffers[1], dwords((8..16).chain(0..8)));
}

/// Runs eight work-items with these keys, optimised and not, and gives the second buffer.
fn by_key(body: &str) -> [Vec<u32>; 2] {
    let module = wgsl(&format!(
        "@group(0) @binding(0) var<storage> keys: array<u32>;
        @group(0) @binding(1) var<storage, read_write> out: array<atomic<u32>>;
        fn count(key: u32) {{ atomicMax(&out[key], subgroupAdd(1u)); }}
        @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) id: u32) {{
            let key = keys[id];
            {body}
        }}"
    ));
    [true, false].map(|optimize| {
        let mut buffers = [dwords([0, 1, 2, 1, 0, 2, 2, 3]), dwords([0; 4])];
        let options = Options::new().optimize(optimize).verify(true);
        Kernel::with(&module, options, &Specialization::new()).run(8, &mut buffers);
        to_dwords(&buffers[1])
    })
}

#[test]
fn an_operation_before_a_break_sees_the_lanes_of_its_iteration() {
    for body in [
        "loop { if subgroupBroadcastFirst(key) == key { count(key); break; } }",
        "loop { if subgroupBroadcastFirst(key) == key { count(key); return; } }",
        "for (var i = 0u; i < 2; i++) { for (var j = 0u; j < 2; j++) {
            if key == 2 * i + j { count(key); return; } } }",
    ] {
        assert_eq!(by_key(body), [[2, 2, 3, 1]; 2], "{body}");
    }
}

#[test]
fn an_operation_after_a_loop_sees_all_its_lanes() {
    let body = "loop { if subgroupBroadcastFirst(key) == key { break; } } count(key);";
    assert_eq!(by_key(body), [[8; 4]; 2]);
}

#[test]
fn a_lock_is_released_before_the_break() {
    let body = "loop { if atomicExchange(&out[0], 1u) == 0 {
        atomicAdd(&out[1], key); atomicStore(&out[0], 0u); break; } }";
    assert_eq!(by_key(body), [[0, 11, 0, 0]; 2]);
}
