//! The JDK's classes: a hierarchy for the other tests, and a large body of valid code.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};

use weft_classfile::{
    Hierarchy, Hints, Instruction, Kind, ParseOptions, ReferenceMaps, RomClass, RomMethod, RuntimeImage, Symbol,
    VerifyError, verify,
};

pub static IMAGE: LazyLock<RuntimeImage> = LazyLock::new(|| {
    let home = PathBuf::from(std::env::var_os("JAVA_HOME").expect("JAVA_HOME names a JDK 25"));
    RuntimeImage::open(home.join("lib/modules")).unwrap()
});

pub fn bytes_of(name: &str) -> &'static [u8] {
    IMAGE.find_class(name.as_bytes()).unwrap().bytes
}

fn class(name: Symbol) -> Option<&'static RomClass> {
    static CLASSES: LazyLock<Mutex<HashMap<Symbol, Option<&'static RomClass>>>> = LazyLock::new(Mutex::default);
    *CLASSES.lock().unwrap().entry(name).or_insert_with(|| {
        let options = ParseOptions { trusted: true, ..ParseOptions::default() };
        Some(Box::leak(Box::new(RomClass::parse(IMAGE.find_class(name.bytes())?.bytes, options).unwrap())))
    })
}

/// One class on top of the JDK, in one loader. `None` stands for that class.
pub struct OnJdk<'a> {
    current: &'a RomClass,
    pub is_hidden: bool,
    pub loaded: Vec<Symbol>,
}

impl<'a> OnJdk<'a> {
    pub fn new(current: &'a RomClass) -> Self {
        OnJdk { current, is_hidden: false, loaded: Vec::new() }
    }
}

impl Hierarchy for OnJdk<'_> {
    type Class = Option<Symbol>;
    /// The name that is missing.
    type Error = Symbol;

    fn current(&self) -> Option<Symbol> {
        None
    }

    fn is_hidden(&self) -> bool {
        self.is_hidden
    }

    fn load(&mut self, name: Symbol) -> Result<Option<Symbol>, Symbol> {
        self.loaded.push(name);
        class(name).map(|_| Some(name)).ok_or(name)
    }

    fn rom(&self, name: Option<Symbol>) -> &RomClass {
        name.and_then(class).unwrap_or(self.current)
    }

    fn superclass(&self, of: Option<Symbol>) -> Option<Option<Symbol>> {
        let name = self.rom(of).super_name()?;
        if name == self.current.name() { Some(None) } else { class(name).map(|_| Some(name)) }
    }

    fn shares_loader(&self, _: Option<Symbol>) -> bool {
        true
    }
}

pub fn verify_on_jdk(class: &RomClass) -> Result<(), VerifyError<Symbol>> {
    // Damage can make a class its own ancestor, which a loader would refuse.
    let mut ancestors = std::iter::successors(class.super_name(), |&name| self::class(name)?.super_name());
    if ancestors.any(|name| name == class.name()) {
        return Err(VerifyError::Load(class.name()));
    }
    verify(class, &mut OnJdk::new(class))
}

fn classes_of(is_wanted: fn(&str) -> bool) -> impl Iterator<Item = RomClass> {
    let files = IMAGE.classes().filter(move |file| is_wanted(file.module));
    files.filter_map(|file| match RomClass::parse(file.bytes, ParseOptions::default()) {
        Err(error) if error.to_string().contains("ACC_MODULE") => None,
        parsed => Some(parsed.unwrap()),
    })
}

/// Whatever an instruction takes as a reference is one in its map, and what it takes as a number is not.
fn check_maps(class: &RomClass, method: &RomMethod) {
    let Some(code) = method.code() else { return };
    let maps = ReferenceMaps::compute(class, method).unwrap();
    for (bci, instruction) in code.instructions() {
        let Some(map) = maps.at(bci) else { continue };
        let top = usize::from(code.max_locals()) + map.stack_depth();
        let (slot, kind) = match instruction.unwrap() {
            Instruction::Load(kind, local) => (local.into(), kind),
            Instruction::Store(kind, _) | Instruction::ArrayStore(kind) | Instruction::If { kind, .. } => {
                (top - 1, kind)
            }
            Instruction::GetField(_) | Instruction::Throw => (top - 1, Kind::Reference),
            Instruction::ArrayLoad(_) => (top - 2, Kind::Reference),
            _ => continue,
        };
        assert_eq!(map.is_reference(slot), kind == Kind::Reference, "{}.{} at {bci}", class.name(), method.name());
    }
}

#[test]
fn every_class_is_accepted_and_mapped() {
    let checked = classes_of(|_| true).inspect(|class| {
        verify_on_jdk(class).unwrap_or_else(|error| panic!("{error}"));
        class.methods().iter().for_each(|method| check_maps(class, method));
    });
    assert!(checked.count() > 20_000);
}

#[test]
fn type_inference_accepts_what_javac_writes() {
    let mut checked = 0;
    for class in classes_of(|module| module == "java.base") {
        let mut bytes = class.bytes().to_vec();
        bytes[7] = 49;
        // Leave out the classes that use what Java 5 did not have.
        let Ok(old) = RomClass::parse(bytes, ParseOptions::default()) else { continue };
        match verify_on_jdk(&old) {
            Err(VerifyError::Rejected(message)) if message.starts_with("Illegal type at constant pool") => continue,
            outcome => outcome.unwrap_or_else(|error| panic!("{error}")),
        }
        checked += 1;
    }
    assert!(checked > 4000, "{checked}");
}

#[test]
fn hints_count_only_in_trusted_classes() {
    let hints = |trusted| {
        let class =
            RomClass::parse(bytes_of("java/lang/String"), ParseOptions { trusted, ..Default::default() }).unwrap();
        class.find_field(Symbol::new("value"), Symbol::new("[B")).unwrap().hints()
    };
    assert_eq!((hints(true), hints(false)), (Hints::STABLE, Hints::empty()));
    let class = class(Symbol::new("java/lang/Class")).unwrap();
    let for_name = class.find_method(Symbol::new("forName"), Symbol::new("(Ljava/lang/String;)Ljava/lang/Class;"));
    assert!(for_name.unwrap().hints().contains(Hints::CALLER_SENSITIVE));
}

#[test]
fn attributes_are_read() {
    let named = |name| class(Symbol::new(name)).unwrap();
    let entry = named("java/util/Map$Entry");
    assert_eq!(entry.class_name(entry.nest_host().unwrap()).unwrap(), "java/util/Map");
    assert_eq!(entry.source_file().unwrap(), "Map.java");
    assert!(entry.signature().unwrap().bytes().starts_with(b"<K:"));
    assert!(entry.inner_classes().iter().any(|inner| inner.simple_name == Some(Symbol::new("Entry"))));
    assert!(!entry.bootstrap_methods().is_empty());
    assert!(named("java/lang/constant/ConstantDesc").permitted_subclasses().unwrap().len() > 5);
    assert_eq!(named("jdk/net/UnixDomainPrincipal").record_components().unwrap()[0].name(), "user");
    assert!(named("java/lang/Deprecated").methods().iter().all(|method| method.annotation_default().is_some()));
    let code = entry.methods().iter().find_map(RomMethod::code).unwrap();
    assert!(code.line_number(1).is_some_and(|line| Some(line) == code.line_number(0)));
}
