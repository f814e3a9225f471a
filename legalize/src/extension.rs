//! Resolves Intel's motion-estimation built-ins: queries become implicit arguments, and handles
//! become the values that they wrap.

use crate::Error;
use crate::cfg::{edge_args, exits, map_edges, new_edge, reverse_postorder, target};
use crate::editor::{
    Build, Editor, Types, Values, calls_in_reverse, instructions, replace_inst, resolve_aliases,
};
use crate::optimize::{prune, remove_dead_code};
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{
    Block, Function, Inst, InstructionData, Opcode, Type, Value, ValueDef,
};
use genlift_dialect::{Body, Extension, Input, Intrinsic, Kernel, ParamKind};
use rustc_hash::FxHashMap;

pub(crate) fn resolve_extensions(kernel: &mut Kernel) -> Result<(), Error> {
    let is_extension = |intrinsic| matches!(intrinsic, Intrinsic::Extension(_));
    if calls_in_reverse(&kernel.body, is_extension).is_empty() {
        return Ok(());
    }
    prune(&mut kernel.body.func);
    remove_dead_code(&mut kernel.body);
    let mut handles = Handles::default();
    for (inst, intrinsic) in calls_in_reverse(&kernel.body, is_extension) {
        match intrinsic {
            Intrinsic::Extension(Extension::Query(query)) => {
                if !kernel.interface.params.iter().any(|param| param.kind == ParamKind::Sampler) {
                    return Err(Error::invalid(format!(
                        "`{intrinsic}` needs an accelerator: the kernel has no sampler argument"
                    )));
                }
                let func = &mut kernel.body.func;
                let input = kernel.interface.input(func, Input::Vme(query), I32);
                replace_inst(func, inst, input.as_slice());
            }
            Intrinsic::Extension(Extension::Unwrap) => handles.unwrap(&mut kernel.body, inst)?,
            _ => {}
        }
    }
    resolve_aliases(&mut kernel.body.func);
    remove_dead_code(&mut kernel.body);
    if instructions(&kernel.body.func)
        .any(|inst| kernel.body.intrinsic(inst).is_some_and(is_extension))
    {
        return Err(escaped());
    }
    Ok(())
}

fn escaped() -> Error {
    Error::Unsupported("a motion-estimation handle that passes through memory or arithmetic".into())
}

/// The contents of each handle, as values that live beside it. A handle made in a loop therefore
/// keeps its own iteration's contents.
#[derive(Default)]
struct Handles {
    contents: FxHashMap<Value, Values>,
    /// Selects and block parameters whose contents have been named but not yet connected.
    unconnected: Vec<Value>,
}

impl Handles {
    fn unwrap(&mut self, body: &mut Body, inst: Inst) -> Result<(), Error> {
        let e = Editor::new(body);
        let (handle, types) = (e.args(inst)[0], e.result_types(inst));
        let contents = self.contents(&e, handle, &types)?;
        while let Some(merge) = self.unconnected.pop() {
            self.connect(&e, merge, &types)?;
        }
        e.replace(inst, &contents);
        Ok(())
    }

    fn contents(&mut self, e: &Editor<'_>, handle: Value, types: &[Type]) -> Result<Values, Error> {
        let (handle, def) = e.with(|cursor| {
            (cursor.func.dfg.resolve_aliases(handle), cursor.func.dfg.value_def(handle))
        });
        let contents = match (self.contents.get(&handle), def) {
            (Some(contents), _) => contents.clone(),
            (_, ValueDef::Param(block, _))
                if e.with(|cursor| cursor.func.layout.entry_block()) != Some(block) =>
            {
                self.unconnected.push(handle);
                e.with(|cursor| {
                    types.iter().map(|&ty| cursor.func.dfg.append_block_param(block, ty)).collect()
                })
            }
            (_, ValueDef::Result(inst, _)) => {
                e.goto(inst);
                let zeros = types.iter().map(|&ty| e.number(ty, 0));
                match (e.intrinsic(inst), e.data(inst)) {
                    (Some(Intrinsic::Extension(Extension::Wrap)), _) => e.args(inst),
                    // A variable that has not been set on this path.
                    (_, InstructionData::UnaryImm { .. }) => zeros.collect(),
                    (_, InstructionData::Ternary { opcode: Opcode::Select, args: [cond, ..] }) => {
                        self.unconnected.push(handle);
                        zeros.map(|zero| e.select(cond, zero, zero)).collect()
                    }
                    _ => return Err(escaped()),
                }
            }
            _ => return Err(escaped()),
        };
        if e.types(&contents) != Types::from(types) {
            return Err(Error::invalid(
                "a motion-estimation handle is unwrapped as another type than it wraps",
            ));
        }
        self.contents.insert(handle, contents.clone());
        Ok(contents)
    }

    fn connect(&mut self, e: &Editor<'_>, merge: Value, types: &[Type]) -> Result<(), Error> {
        let merged = self.contents(e, merge, types)?;
        match e.with(|cursor| cursor.func.dfg.value_def(merge)) {
            ValueDef::Result(select, _) => {
                for (position, &handle) in e.args(select).iter().enumerate().skip(1) {
                    for (&part, value) in merged.iter().zip(self.contents(e, handle, types)?) {
                        e.with(|cursor| {
                            let dfg = &mut cursor.func.dfg;
                            if let Some(inst) = dfg.value_def(part).inst() {
                                dfg.inst_args_mut(inst)[position] = value;
                            }
                        });
                    }
                }
            }
            ValueDef::Param(block, position) => {
                for (branch, handles) in e.with(|cursor| incoming(cursor.func, block, position)) {
                    let contents = handles.iter().map(|&handle| self.contents(e, handle, types));
                    let contents = contents.collect::<Result<Vec<_>, _>>()?;
                    e.with(|cursor| pass_along(cursor.func, branch, block, &merged, &contents));
                }
            }
            ValueDef::Union(..) => {}
        }
        Ok(())
    }
}

/// Each branch to `block`, with what its edges pass for the parameter at `position`.
fn incoming(func: &Function, block: Block, position: usize) -> Vec<(Inst, Values)> {
    let from = |source| {
        let edges = exits(func, source).iter().filter(|&&edge| target(func, edge) == block);
        let args: Values = edges.map(|&edge| edge_args(func, edge)[position]).collect();
        func.layout.last_inst(source).filter(|_| !args.is_empty()).map(|branch| (branch, args))
    };
    reverse_postorder(func).into_iter().filter_map(from).collect()
}

/// Makes each edge from `branch` to `block` pass its own `contents` for `params`.
fn pass_along(
    func: &mut Function,
    branch: Inst,
    block: Block,
    params: &[Value],
    contents: &[Values],
) {
    let mut contents = contents.iter();
    map_edges(func, branch, |func, edge| {
        let Some(values) = (target(func, edge) == block).then(|| contents.next()).flatten() else {
            return edge;
        };
        let mut args = edge_args(func, edge);
        // Parameters added for other handles get their own arguments when those are connected.
        args.resize(func.dfg.num_block_params(block), values[0]);
        for (&param, &value) in params.iter().zip(values) {
            args[func.dfg.value_def(param).num()] = value;
        }
        new_edge(func, block, &args)
    });
}
