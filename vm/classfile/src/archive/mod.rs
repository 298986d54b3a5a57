//! The archive: what parsing and verification gave in an earlier run of the same program, mapped read-only.
//!
//! It remembers the results of two pure functions, and so trusts no file's name, size or time:
//!
//! - A ROM class depends on the class file's bytes and on the [`ParseOptions`]. A record has both, and is used only when
//!   both are equal to those in hand.
//! - The verifier's verdict depends on the ROM class, and on the answers to its questions about other classes. A record
//!   has those facts, and the verifier asks each question again.
//!
//! | Module | Its job |
//! |---|---|
//! | `folder` | the files: who may have written them, how one is replaced, and how many are kept |
//! | `layout` | a file's header and checksum, and mapping it |
//! | `writer` | copies ROM classes and symbols to the addresses that they will be mapped at |

mod folder;
mod layout;
mod writer;

use std::borrow::Cow;
use std::hash::Hash;
use std::io;
use std::path::Path;
use std::ptr;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use crate::rom::Part;
use crate::symbol::{Symbol, SymbolLease, SymbolTable};
use crate::verify::Fact;
use crate::{FormatError, ParseOptions, RomClass};
use folder::Place;
use layout::Build;
pub(crate) use layout::holds;
use writer::Writer;

/// An archive takes no more classes once it is this large.
const FULL_BYTES: usize = 128 << 20;
/// A larger class file is parsed in every run.
const MOST_CLASS_BYTES: usize = 1 << 20;
/// Bounds the list of sources in a process that defines classes without end.
const MOST_SOURCES: usize = 1 << 16;
/// The archive is written again when more than one class in this many was new to it.
const TOLERANCE: usize = 32;

static ARCHIVE: OnceLock<Archive> = OnceLock::new();

struct Archive {
    place: Place,
    build: Build,
    contents: Option<&'static Contents>,
    /// Those of this run's classes, which the archive does not keep alive.
    sources: Mutex<Vec<Weak<Source>>>,
}

struct Contents {
    /// An index for [`SymbolTable::adopt`].
    symbols: Part<[Option<Symbol>]>,
    /// Sorted by the address of the class's name.
    records: Part<[Record]>,
    is_full: bool,
}

struct Record {
    options: ParseOptions,
    class: RomClass,
    /// What the verifier relied on, if it has accepted the class.
    facts: Option<Part<[Fact]>>,
}

/// What a class was made from, and what its verification found.
pub(crate) struct Source {
    pub(crate) bytes: Cow<'static, [u8]>,
    pub(crate) options: ParseOptions,
    /// Of every symbol in the class and in its facts.
    pub(crate) lease: SymbolLease,
    record: Option<&'static Record>,
    new_facts: OnceLock<Box<[Fact]>>,
}

impl Source {
    fn of(record: &'static Record, lease: SymbolLease) -> Source {
        let bytes = Cow::Borrowed(record.class.bytes());
        Source { bytes, options: record.options, lease, record: Some(record), new_facts: OnceLock::new() }
    }

    /// The facts on which the verifier accepted the class in an earlier run.
    pub(crate) fn archived_facts(&self) -> Option<&'static [Fact]> {
        self.record?.facts.as_deref()
    }

    pub(crate) fn note_facts(&self, facts: Vec<Fact>) {
        if ARCHIVE.get().is_some() {
            self.new_facts.get_or_init(|| facts.into());
        }
    }

    fn is_new(&self) -> bool {
        self.record.is_none() || self.new_facts.get().is_some()
    }
}

/// Takes classes from `program`'s archive in `folder` from now on, if it has a sound one, and gets ready to [`save`] one.
/// It must come before the first symbol.
pub fn open(folder: &Path, program: impl Hash) -> io::Result<()> {
    let build = Build::current()?;
    let place = Place::new(folder, (build, program))?;
    ARCHIVE.get_or_init(|| {
        let contents = place.open().and_then(|file| layout::map(&file, build)).ok();
        let contents = contents.filter(|contents| SymbolTable::lock().adopt(&contents.symbols));
        Archive { place, build, contents, sources: Mutex::default() }
    });
    Ok(())
}

impl RomClass {
    /// Parses a class file, or finds it in the archive. The class keeps the bytes: pass a `Vec<u8>`, or a
    /// `&'static [u8]` to copy nothing.
    pub fn parse(bytes: impl Into<Cow<'static, [u8]>>, options: ParseOptions) -> Result<RomClass, FormatError> {
        Self::parse_with(bytes.into(), options, SymbolLease::PERMANENT)
    }

    /// As [`RomClass::parse`], for a class that may be dropped. The lease has the expected name already.
    pub fn parse_with(
        bytes: Cow<'static, [u8]>,
        options: ParseOptions,
        lease: SymbolLease,
    ) -> Result<RomClass, FormatError> {
        // A class that is defined with no name is hidden, or else rare.
        let archive = ARCHIVE.get().filter(|_| options.expected_name.is_some() && bytes.len() <= MOST_CLASS_BYTES);
        let (class, source) = match archive.and_then(|archive| archive.contents?.find(&bytes, options)) {
            // SAFETY: a record's class has no source, and its parts lie in the archive, so it owns nothing.
            Some(record) => (unsafe { ptr::read(&record.class) }, Source::of(record, lease)),
            None => {
                let source = Source { bytes, options, lease, record: None, new_facts: OnceLock::new() };
                // SAFETY: the class is given the source below, and the bytes do not move with it.
                (unsafe { crate::parse::parse(&source) }?, source)
            }
        };
        let source = Arc::new(source);
        if let Some(archive) = archive.filter(|_| source.record.is_some() || writer::can_copy(&class)) {
            let mut sources = archive.sources.lock();
            if sources.len() == sources.capacity() {
                // Those of unloaded classes.
                sources.retain(|source| source.strong_count() > 0);
                let living = sources.len();
                sources.reserve(living + 1);
            }
            if sources.len() < MOST_SOURCES {
                sources.push(Arc::downgrade(&source));
            }
        }
        Ok(RomClass { source: Some(source), ..class })
    }

    /// A symbol that lasts for as long as the class does.
    pub fn intern(&self, bytes: &[u8]) -> Symbol {
        self.source.as_ref().map_or(&SymbolLease::PERMANENT, |source| &source.lease).intern(bytes)
    }

    /// Whether it came from the archive.
    pub fn is_archived(&self) -> bool {
        self.source.as_ref().is_some_and(|source| source.record.is_some())
    }
}

impl Record {
    fn key(&self) -> usize {
        self.class.name().address()
    }
}

impl Contents {
    fn find(&self, bytes: &[u8], options: ParseOptions) -> Option<&Record> {
        let key = options.expected_name?.address();
        let first = self.records.partition_point(|record| record.key() < key);
        let mut namesakes = self.records[first..].iter().take_while(|record| record.key() == key);
        namesakes.find(|record| record.options == options && record.class.bytes() == bytes)
    }
}

impl Archive {
    fn live_sources(&self) -> Vec<Arc<Source>> {
        self.sources.lock().iter().filter_map(Weak::upgrade).collect()
    }
}

/// Whether this run has parsed or verified enough to make it worth [saving](save).
pub fn is_outdated() -> bool {
    ARCHIVE.get().is_some_and(|archive| {
        let sources = archive.live_sources();
        let new = sources.iter().filter(|source| source.is_new()).count();
        let is_full_and_useful =
            |contents: &Contents| contents.is_full && 2 * (sources.len() - new) > contents.records.len();
        new * TOLERANCE > sources.len() && !archive.contents.is_some_and(is_full_and_useful)
    })
}

/// Replaces the archive with one of this run's classes. After an error the old one is still whole, or gone.
pub fn save() -> io::Result<()> {
    let Some(archive) = ARCHIVE.get() else { return Ok(()) };
    let draft = archive.place.draft()?;
    let mut sources = archive.live_sources();
    // Another run may need what this one did not. Keeping only some lets what is obsolete die out.
    let names: FxHashSet<_> = sources.iter().map(|source| source.options.expected_name).collect();
    let earlier = archive.contents.iter().flat_map(|contents| contents.records.iter());
    let unused = earlier.filter(|record| !names.contains(&record.options.expected_name));
    sources.extend(unused.take(sources.len()).map(|record| Arc::new(Source::of(record, SymbolLease::PERMANENT))));

    let (mut writer, mut seen) = (Writer::new(), FxHashSet::default());
    for source in sources.iter().filter(|source| seen.insert((source.options, &*source.bytes))) {
        // A class in use may have been renamed or freed, so it is parsed afresh.
        // SAFETY: the source outlives the class.
        let class = unsafe { crate::parse::parse(source) }.map_err(io::Error::other)?;
        writer.add(&class, source.options, source.new_facts.get().map(Box::as_ref).or(source.archived_facts()));
        if writer.is_full() {
            break;
        }
    }
    draft.commit(&writer.finish(archive.build))
}
