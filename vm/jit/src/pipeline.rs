//! One compilation, from bytecode to registered code.

use std::time::Instant;

use weft_runtime::Context;
use weft_runtime::execution::code::CompiledMethod;

use crate::backend::{Backend, MachineCode};
use crate::build::{Plans, Request, build};
use crate::emit::Constants;
use crate::optimize::optimize;
use crate::tiering::Version;
use crate::{Refusal, arch, memory, switches};

#[derive(Default)]
pub struct Pipeline {
    /// Made for the first method.
    backend: Option<Box<Backend>>,
    plans: Plans,
}

/// Code that is ready to run.
pub struct Installed {
    /// Checks the stack, and then goes on at `body`.
    pub entry: usize,
    pub body: usize,
    pub frame_bytes: usize,
    pub bytes: usize,
}

impl Pipeline {
    /// The calling thread is running. With `cx`, it lets collections go on meanwhile.
    pub(crate) fn compile(
        &mut self,
        request: Request,
        version: &'static Version,
        cx: Option<&mut Context>,
    ) -> Result<Installed, Refusal> {
        let (started, method) = (Instant::now(), request.method);
        let backend = match &mut self.backend {
            Some(backend) => backend,
            none => none.insert(Box::new(Backend::new()?)),
        };
        let handles = &version.belongings.constants;
        let mut known = Constants::new(handles, cx.is_some());
        known.depend_on(method.holder());
        let mut emitter = build(request, known, &mut self.plans)?;
        let graph = optimize(&mut emitter);
        let is_printed = switches().prints(method);
        if is_printed {
            eprintln!("{method:?}\n{graph}");
        }
        let graph_time = started.elapsed();
        let MachineCode { bytes, entry_offset, body_offset, frame_bytes, sites, scopes, references, constants } =
            match cx {
                Some(cx) => cx.stopped(|| backend.compile(&graph, version, is_printed))?,
                None => backend.compile(&graph, version, is_printed)?,
            };

        if is_printed {
            let hex: String = bytes[body_offset..].iter().map(|byte| format!("{byte:02x}")).collect();
            eprintln!("bytes of {method:?}: {hex}");
        }
        let code = memory::install(&bytes).ok_or(Refusal::Full)?;
        emitter.constants.keep_only(&constants);
        let installed = Installed {
            entry: code.start + entry_offset,
            body: code.start + body_offset,
            frame_bytes,
            bytes: bytes.len(),
        };
        let entered = request.loop_entry.map_or(String::new(), |bci| format!("@{bci}"));
        switches().log(format_args!(
            "compiled {:x} {:x} {method:?}{entered}, frame {frame_bytes}, graph {graph_time:.1?}, all {:.1?}",
            code.start,
            code.len(),
            started.elapsed()
        ));
        let (sites, scopes, references) = (sites.into(), scopes.into(), references.into());
        let compiled =
            CompiledMethod { method: method.get(), code, frame_bytes, sites, scopes, references, constants: handles };
        let compiled = version.belongings.compiled.get_or_init(|| compiled);
        compiled.register();
        // Last, since compiled code loads a callee's entry with no ordering.
        arch::show_to_all_cores(compiled.code.clone());
        Ok(installed)
    }
}
