//! The memory in which compiled code runs, and the one place that calls it.

use std::alloc::{self, Layout};
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;
use std::sync::Arc;

#[cfg(test)]
use super::fences::{self, Fenced};
use super::memory::{padded, Cell, Content, FAILED_AT, INTERRUPT, INTERRUPTED, KERNELS, LINE};
use super::parallel::{Team, TEAM_FAILED};
use super::Program;
use crate::ir::{Scalar, Tensor};
use crate::{Error, ErrorKind, Result};

/// One allocation: the tiles, the cells, then the buffers. A run allocates nothing, once its parallel
/// loops have their workspaces.
pub(crate) struct Workspace {
    program: Arc<Program>,
    allocation: NonNull<u8>,
    layout: Layout,
    cells: *mut u64,
    /// One for each parallel loop, in the order of their cells.
    teams: Vec<Team>,
    /// Keeps alive the word that the cell [`INTERRUPT`] points to.
    interrupt: Option<Arc<AtomicU64>>,
    was_interrupted: bool,
    #[cfg(test)]
    fenced: Vec<Fenced>,
}

static NEVER_RAISED: AtomicU64 = AtomicU64::new(0);

// SAFETY: the pointers lead to memory that this owns, or to an atomic or the `Program`, which are `Sync`. Those to the
// arguments of an earlier run are set again before they are followed.
unsafe impl Send for Workspace {}

impl Workspace {
    pub(super) fn new(program: Arc<Program>) -> Result<Workspace> {
        let memory = &program.memory;
        let tiles = memory.tile_words.next_multiple_of(LINE);
        let header = tiles + memory.cells.len().next_multiple_of(LINE);
        let words = header + memory.buffer_lens().map(padded).sum::<usize>();
        let refused =
            || Error::new(ErrorKind::Limit, format!("cannot allocate the {} MB that the model needs", words >> 17));
        // Aligning by hand lets the allocator give untouched zero pages, so a tape costs only the part that is used.
        let layout = Layout::array::<u64>(words + LINE).map_err(|_| refused())?;
        // SAFETY: the size is not zero.
        let allocation = NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).ok_or_else(refused)?;
        let start = allocation.as_ptr().map_addr(|address| address.next_multiple_of(8 * LINE)).cast::<u64>();
        let mut workspace = Workspace {
            program: program.clone(),
            allocation,
            layout,
            cells: start.wrapping_add(tiles),
            teams: vec![],
            interrupt: None,
            was_interrupted: false,
            #[cfg(test)]
            fenced: vec![],
        };

        let mut buffer = start.wrapping_add(header);
        for (index, content) in memory.cells.iter().enumerate() {
            match content {
                Content::Word => {}
                Content::Number(bits) => workspace.set(Cell(index), *bits),
                Content::Tensor(tensor) => workspace.point(Cell(index), tensor.words().as_ptr()),
                Content::Code(code) => workspace.point(Cell(index), code.entry as *const u8),
                Content::Data { words, start } => workspace.point(Cell(index), words[*start..].as_ptr()),
                Content::Custom(custom) => workspace.point(Cell(index), &raw const **custom),
                Content::Team(body) => workspace.teams.push(Team::new(Cell(index), body.clone())),
                Content::Buffer(len) => {
                    workspace.point(Cell(index), buffer);
                    buffer = buffer.wrapping_add(padded(*len));
                }
            }
        }
        workspace.point(KERNELS, &program.kernels);
        workspace.watch(None);
        #[cfg(test)]
        workspace.fence();
        Ok(workspace)
    }

    /// Makes runs fail at their next call, such as that of a gradient, once `flag` is not 0.
    pub(crate) fn watch(&mut self, flag: Option<Arc<AtomicU64>>) {
        self.point(INTERRUPT, flag.as_deref().unwrap_or(&NEVER_RAISED).as_ptr());
        self.interrupt = flag;
    }

    /// Whether the flag that is watched ended the last run.
    pub(crate) fn was_interrupted(&self) -> bool {
        self.interrupt.is_some() && self.was_interrupted
    }

    pub(crate) fn bytes(&self) -> usize {
        self.layout.size()
    }

    fn cell(&self, cell: Cell) -> &u64 {
        assert!(cell.0 < self.program.memory.cells.len());
        // SAFETY: the cell lies in the allocation, which changes only through `&mut self`.
        unsafe { &*self.cells.add(cell.0) }
    }

    fn set(&mut self, cell: Cell, word: u64) {
        assert!(cell.0 < self.program.memory.cells.len());
        // SAFETY: the cell lies in the allocation, which `&mut self` holds alone.
        unsafe { self.cells.add(cell.0).write(word) }
    }

    fn point<T>(&mut self, cell: Cell, target: *const T) {
        self.set(cell, target.expose_provenance() as u64);
    }

    /// Runs the function on the elements of its arguments. Its results stay until the next run.
    ///
    /// A bool that is neither all zeros nor all ones gives a meaningless result, but no access outside an array.
    pub(crate) fn run(&mut self, args: &[&[u64]]) -> Result<()> {
        if !args.iter().map(|arg| arg.len()).eq(self.program.interface.params.iter().map(|port| port.ty.len())) {
            return Err(Error::new(ErrorKind::Internal, "compiled code was given arguments of the wrong size"));
        }
        #[cfg(test)]
        let copies: Vec<Fenced> = args.iter().map_while(|arg| Fenced::read_only(arg)).collect();
        #[cfg(test)]
        let args = &(0..args.len()).map(|k| copies.get(k).map_or(args[k], Fenced::words)).collect::<Vec<_>>();
        let word =
            |k: usize, is_scalar| if is_scalar { args[k][0] } else { args[k].as_ptr().expose_provenance() as u64 };
        // SAFETY: the lengths were checked above.
        unsafe { self.run_on(word) }
    }

    /// Runs the function on the `word` of each parameter, which is asked for by its position and whether it is a scalar.
    ///
    /// # Safety
    ///
    /// The word of an array is the address of its elements, which nothing changes meanwhile.
    pub(super) unsafe fn run_on(&mut self, word: impl Fn(usize, bool) -> u64) -> Result<()> {
        for k in 0..self.program.interface.params.len() {
            let port = &self.program.interface.params[k];
            self.set(port.cell, word(k, port.ty.is_scalar()));
        }
        for k in 0..self.teams.len() {
            let (cell, team) = (self.teams[k].cell, self.teams.as_mut_ptr().wrapping_add(k));
            self.point(cell, team);
        }
        let Content::Code(code) = &self.program.memory.cells[self.program.interface.code.0] else {
            unreachable!("a program's functions are implemented")
        };
        // SAFETY: the cells are laid out as the code was compiled to expect. It only reads the arguments, and the data,
        // which the program holds; it writes only to this workspace. Nothing unwinds through it, since all that it calls
        // is `extern "C"`, where a panic aborts.
        let status = unsafe { (code.entry)(self.cells) };
        self.was_interrupted = status == INTERRUPTED;
        if self.was_interrupted {
            return Err(Error::new(ErrorKind::Internal, "compiled code was interrupted"));
        }
        if status == TEAM_FAILED {
            return self.teams.iter_mut().find_map(|team| team.failure.take()).map_or(Ok(()), Err);
        }
        let Some(site) = (status as usize).checked_sub(1).map(|failed| &self.program.checks[failed]) else {
            return Ok(());
        };
        let values = site.values.iter().map(|port| Scalar { dtype: port.ty.dtype, bits: *self.cell(port.cell) });
        Err(site.check.failure(&site.shape, *self.cell(FAILED_AT) as usize, values.collect()))
    }

    /// The elements of a result of the last run.
    pub(crate) fn result(&self, position: usize) -> &[u64] {
        let port = &self.program.interface.results[position];
        let cell = self.cell(port.cell);
        if port.ty.is_scalar() {
            return std::slice::from_ref(cell);
        }
        // SAFETY: an array result has a buffer cell of its own length, and compiled code exchanges only buffers of
        // equal length. The buffer is initialised, and changes only through `&mut self`.
        unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(*cell as usize), port.ty.len()) }
    }

    /// A scalar result of the last run: true is 1.
    pub(crate) fn number(&self, position: usize) -> f64 {
        Scalar { dtype: self.program.interface.results[position].ty.dtype, bits: self.result(position)[0] }.to_f64()
    }

    pub(crate) fn call(&mut self, args: &[Tensor]) -> Result<Vec<Tensor>> {
        self.run(&args.iter().map(Tensor::words).collect::<Vec<_>>())?;
        let ports = self.program.interface.results.iter().enumerate();
        Ok(ports.map(|(position, port)| Tensor::new(port.ty.clone(), self.result(position).to_vec())).collect())
    }
}

#[cfg(test)]
impl Workspace {
    /// Moves the cells, and each array that they point to, behind [fences], if those are asked for.
    fn fence(&mut self) {
        let program = self.program.clone();
        let contents = &program.memory.cells;
        let Some(table) = Fenced::zeros(contents.len()) else { return };
        // SAFETY: both hold all the cells, and they are separate allocations.
        unsafe { table.start.copy_from_nonoverlapping(self.cells, contents.len()) };
        self.cells = table.start;
        self.fenced.push(table);
        for (index, content) in contents.iter().enumerate() {
            if let Some(array) = fences::array_of(content) {
                self.point(Cell(index), array.start);
                self.fenced.push(array);
            }
        }
    }

    /// Plants an overrun.
    pub(super) fn displace(&mut self, cell: Cell, words: i64) {
        self.set(cell, self.cell(cell).wrapping_add_signed(8 * words));
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { alloc::dealloc(self.allocation.as_ptr(), self.layout) }
    }
}
